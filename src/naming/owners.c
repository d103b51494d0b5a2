//     shop::Page+0x8      a member of a known class
//     struct job.data     the same, where debug information has the member
//     g_index             a global; g_index+0x10 for a member of one
//     g_index[]           an element of a container or array there
//
// Only pointers to a block's very start count, and no spare word. A block that two different
// places point at gets no such name, unless one is a global, which is often a mere cursor.
#include "naming/owners.h"

#include "naming/members.h"
#include "naming/roles.h"

#include <heapcore/util/work.h>

enum {
	DEEPEST = 3,
	FILTER_BITS = 1 << 18,
	MOST_MEMBERS = 24 // a variable or class that owns through more is taken for an array
};

struct owning_place {
	uint32_t label; // of the owner; 0 for a global
	unsigned depth; // containers on the way from there
	uint64_t where; // an offset in the owner, or the global's address
};

// What is known of one block's owner. All zeros is nothing.
union vote {
	struct {
		uint32_t place : 30;	 // its number; DISPUTED for several
		uint32_t is_strong : 1;	 // it is more than a global's plain pointer
		uint32_t is_in_tail : 1; // where the allocator's rounding may be, and so a stale
					 // word
	};
	uint32_t all;
};
enum {
	DISPUTED = 1,
	FIRST_PLACE
};

struct owner_search {
	struct hc_naming *naming;
	const struct hc_heap *heap;
	uint64_t *unknown, *voted;
	uint64_t *filter;  // has a bit for each unknown block's address; NULL where they are many
	union vote *votes; // by id
	pthread_mutex_t lock;
	HC_VEC(struct owning_place) places; // numbered from FIRST_PLACE
	struct hc_map numbers;
	struct owner_worker {
		_Alignas(64) struct hc_map numbers;
		uint32_t *instances; // of each label
	} workers[HC_MAX_THREADS];
};

static bool has_no_type(const struct hc_label *label)
{
	return label->confidence == HC_NO_TYPE;
}

static bool is_class(const struct hc_naming *naming, hc_id id)
{
	const struct hc_label *label = hc_naming_label(naming, id);

	return label->source >= HC_FROM_VTABLE && label->confidence == HC_SURE_TYPE &&
	       !label->is_part && !hc_naming_in_container(naming, id);
}

static uint32_t number_of(struct owner_search *search, struct owner_worker *worker,
			  struct owning_place place)
{
	uint64_t key = hc_hash_mix(hc_hash_mix(place.label, place.depth), place.where);
	uint64_t *own = hc_map_at(&worker->numbers, key);

	if (*own)
		return *own;
	pthread_mutex_lock(&search->lock);
	uint64_t *shared = hc_map_at(&search->numbers, key);
	if (!*shared) {
		*shared = FIRST_PLACE + search->places.count;
		HC_PUSH(&search->places, place);
	}
	*own = *shared;
	pthread_mutex_unlock(&search->lock);
	return *own;
}

// For the place that a slot is, or is in a container at; nothing where that has no name.
static union vote vote_for(struct owner_search *search, struct owner_worker *worker, uint64_t slot)
{
	const struct hc_naming *naming = search->naming;

	for (unsigned depth = 0; slot && depth <= DEEPEST; depth++) {
		hc_id id = hc_heap_find(search->heap, slot);
		if (id == HC_NO_ID && hc_core_module(naming->roots->process->core, slot))
			return (union vote){
				{number_of(search, worker, (struct owning_place){0, depth, slot}),
				 depth > 0, false}};
		if (id == HC_NO_ID || hc_bit_test(search->unknown, id))
			break;
		if (is_class(naming, id)) {
			struct hc_allocation owner = hc_heap_get(search->heap, id);
			struct owning_place place = {hc_labels_number(&naming->labels, id), depth,
						     slot - owner.address};
			bool is_in_tail =
				!depth && place.where &&
				hc_request_fit(search->heap, &owner, place.where) == HC_FIT_TIGHT;
			return (union vote){{number_of(search, worker, place), true, is_in_tail}};
		}
		slot = hc_naming_header(naming, id);
	}
	return (union vote){0};
}

// The result does not depend on the order.
static union vote combine(union vote held, union vote vote)
{
	if (!held.all || held.is_strong != vote.is_strong)
		return held.is_strong ? held : vote;
	if (held.place != vote.place)
		return (union vote){{DISPUTED, vote.is_strong, false}};
	vote.is_in_tail &= held.is_in_tail;
	return vote;
}

static void follow(struct owner_search *search, struct owner_worker *worker, struct hc_words words)
{
	const hc_u64s *spare = &search->naming->spare_words;

	while (hc_words_next(&words)) {
		hc_id id = hc_heap_find_start(search->heap, words.value);
		if (id == HC_NO_ID || !hc_bit_test(search->unknown, id))
			continue;
		size_t up_to = HC_COUNT_UP_TO(spare, words.address);
		if (up_to && spare->items[up_to - 1] == words.address)
			continue;
		union vote vote = vote_for(search, worker, words.address), held = {0};
		if (!vote.all)
			continue;
		hc_bit_set_shared(search->voted, id);
		while (!__atomic_compare_exchange_n(&search->votes[id].all, &held.all,
						    combine(held, vote).all, true, __ATOMIC_RELAXED,
						    __ATOMIC_RELAXED)) {
		}
	}
}

static void follow_globals(void *context, size_t index, unsigned worker)
{
	struct owner_search *search = context;
	const struct hc_root_range *root = &search->naming->roots->ranges.items[index];

	if (root->kind == HC_ROOT_MODULE)
		follow(search, &search->workers[worker],
		       (struct hc_words){.mem = search->heap->mem, .rest = root->range});
}

static size_t filter_bit(uint64_t address)
{
	return (address >> 3) % FILTER_BITS;
}

// Where most blocks have types, this spares nearly every pointer its look-up.
static uint64_t *build_filter(const struct owner_search *search)
{
	if (hc_bitmap_count(search->unknown, search->heap->count) > FILTER_BITS / 16)
		return NULL;
	uint64_t *filter = hc_bitmap_create(FILTER_BITS);
	HC_EACH_ALLOCATION(block, search->heap, search->unknown, 0, search->heap->count)
		hc_bit_set(filter, filter_bit(block.address));
	return filter;
}

static bool may_point_at_unknown(const struct owner_search *search,
				 const struct hc_allocation *block)
{
	unsigned word = search->heap->mem->word;
	bool found = false;

	if (!search->filter || !block->bytes || block->size > HC_PAGE)
		return true;
	for (uint64_t at = 0; at + word <= block->size; at += word)
		found |= hc_bit_test(search->filter, filter_bit(hc_load(block->bytes + at, word)));
	return found;
}

static void follow_blocks(void *context, size_t from, size_t to, unsigned index)
{
	struct owner_search *search = context;
	struct owner_worker *worker = &search->workers[index];
	const struct hc_naming *naming = search->naming;
	struct hc_allocation block = {0};

	for (size_t first = from; first < to; first += 64) {
		for (uint64_t rest = naming->scope[first / 64] & ~search->unknown[first / 64]; rest;
		     rest &= rest - 1) {
			hc_id id = first + __builtin_ctzll(rest);
			const struct hc_pattern *pattern = hc_naming_pattern(naming, id);
			if (is_class(naming, id))
				worker->instances[hc_labels_number(&naming->labels, id)]++;
			else if (pattern ? pattern->holds_text
					 : !hc_naming_in_container(naming, id))
				continue;
			hc_heap_seek(search->heap, &block, id);
			hc_block_fetch_ahead(&block);
			if (may_point_at_unknown(search, &block))
				follow(search, worker, hc_allocation_words(search->heap, &block));
		}
	}
}

// A place that has won blocks.
struct owning_member {
	struct owning_place place;
	union vote vote;
	uint64_t uses;
	const char *owner; // NULL where it earns no name
	uint64_t offset;
	bool is_whole;
};

static void identify(const struct owner_search *search, struct owning_member *member)
{
	struct owning_place place = member->place;
	unsigned word = search->heap->mem->word;
	uint64_t instances = 0;
	struct hc_symbol symbol;

	if (!place.label) {
		if (!hc_binaries_symbol(search->naming->survey->binaries, place.where, &symbol))
			return;
		member->owner = symbol.name;
		member->offset = place.where - symbol.range.start;
		// A container's header is at most a comparator away from its start.
		member->is_whole =
			place.depth ? member->offset <= word : hc_range_size(symbol.range) <= word;
		return;
	}
	for (unsigned i = 0; i < hc_threads(); i++)
		instances += search->workers[i].instances[place.label];
	if (member->vote.is_in_tail && 2 * member->uses < instances)
		return;
	member->owner = search->naming->labels.list.items[place.label].name;
	member->offset = place.where;
}

static void write_name(const struct hc_naming *naming, const struct owning_member *member,
		       bool is_array, struct hc_text *out)
{
	const struct hc_role *role = naming->labels.list.items[member->place.label].role;
	struct hc_member_path path = {0};

	if (role->kind == HC_ROLE_INNER && !role->is_dynamic)
		return hc_text_printf(out, "owned by a block with %s", role->type->name);
	// The name stands for many blocks, so no one's bytes may choose a union's member.
	if (!is_array && role->kind == HC_ROLE_OBJECT &&
	    member->offset - role->offset < role->type->size)
		hc_extend_member_path(naming, &(struct hc_object){0}, role->type,
				      member->offset - role->offset, &path);
	if (!is_array && !member->is_whole && !path.count)
		hc_member_path_set(&path, HC_STEP_OFFSET, member->offset);
	hc_text_add(out, member->owner);
	hc_member_path_write(&path, 0, out);
	for (unsigned depth = member->place.depth + is_array; depth; depth--)
		hc_text_add(out, "[]");
}

static int by_place(const void *left, const void *right)
{
	const struct owning_place *a = left, *b = right;

	if (a->label != b->label)
		return HC_COMPARE(a->label, b->label);
	return a->where != b->where ? HC_COMPARE(a->where, b->where)
				    : HC_COMPARE(a->depth, b->depth);
}

static size_t index_of(union vote vote)
{
	return 2 * vote.place + vote.is_in_tail;
}

static void apply_votes(struct owner_search *search)
{
	struct hc_naming *naming = search->naming;
	// By index_of(): first how many blocks each vote has won, and then its label.
	HC_FREE uint32_t *results =
		hc_alloc(2 * (FIRST_PLACE + search->places.count), sizeof(*results));
	HC_FREE_VEC HC_VEC(struct owning_member) members = {0};
	HC_AUTO_MAP members_of = {0};
	HC_AUTO_TEXT name = {0};

	HC_EACH_BIT(id, search->voted, search->heap->count) {
		union vote vote = search->votes[id];
		if (vote.place != DISPUTED && !results[index_of(vote)]++)
			HC_PUSH(&members,
				{search->places.items[vote.place - FIRST_PLACE], .vote = vote});
	}
	HC_SORT(&members, by_place);
	HC_EACH(member, &members) {
		member->uses = results[index_of(member->vote)];
		results[index_of(member->vote)] = 0;
		identify(search, member);
		if (member->owner)
			++*hc_map_at(&members_of, hc_hash_text(member->owner));
	}
	HC_EACH(member, &members) {
		if (!member->owner)
			continue;
		hc_text_truncate(&name, 0);
		write_name(naming, member,
			   *hc_map_at(&members_of, hc_hash_text(member->owner)) > MOST_MEMBERS,
			   &name);
		results[index_of(member->vote)] = hc_labels_add(
			&naming->labels, (struct hc_label){name.chars, .source = HC_FROM_OWNER});
	}
	HC_EACH_BIT(id, search->voted, search->heap->count)
		if (results[index_of(search->votes[id])])
			hc_rename_block(naming, id, results[index_of(search->votes[id])]);
}

void hc_name_after_owners(struct hc_naming *naming)
{
	const struct hc_heap *heap = naming->heap;
	HC_FREE uint64_t *unknown =
		hc_labels_select(&naming->labels, heap, naming->scope, has_no_type);
	HC_FREE uint64_t *voted = hc_bitmap_create(heap->count);
	struct owner_search search = {naming,
				      heap,
				      unknown,
				      voted,
				      .votes = hc_alloc_table(heap->count, sizeof(union vote)),
				      .lock = PTHREAD_MUTEX_INITIALIZER};

	for (unsigned i = 0; i < hc_threads(); i++)
		search.workers[i].instances = hc_alloc(naming->labels.list.count, sizeof(uint32_t));
	search.filter = build_filter(&search);
	hc_parallel(naming->roots->ranges.count, follow_globals, &search);
	hc_heap_parallel(heap, "finding owners", follow_blocks, &search);
	if (!hc_cancelled())
		apply_votes(&search);
	for (unsigned i = 0; i < hc_threads(); i++) {
		hc_map_deinit(&search.workers[i].numbers);
		free(search.workers[i].instances);
	}
	hc_map_deinit(&search.numbers);
	free(search.places.items);
	hc_free_table(search.votes);
	free(search.filter);
}
