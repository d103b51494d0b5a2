// Names the blocks that are still unknown, after the place that points at them:
//
//     shop::Page+0x8      a member of a known class
//     g_index             a global; g_index+0x10 for a member of one
//     g_index[]           an element of a container or array there
//
// Only pointers to a block's very start count, and no idle word. A block that two different
// places point at gets no such name, unless one is a global, which is often a mere cursor.
#include "shape.h"

#include <heapcore/util/work.h>

// A place, packed so that it can wait in the unknown block's entry of `holders`. The greater rank
// wins. The low bits are a global's address, or a label and an offset.
#define PLACE (1ULL << 63)
#define HIGH_RANK (1ULL << 62)
#define DISPUTED (1ULL << 61)
#define IN_GLOBAL (1ULL << 60)
#define IN_TAIL (1ULL << 59) // where malloc's rounding may be, and so a stale word
#define ONE_DEEPER (1ULL << 56)
enum {
	OFFSET_BITS = 24,
	DEEPEST = 3,
	FILTER_BITS = 1 << 18,
	MOST_MEMBERS = 24 // a variable or class that owns through more is taken for an array
};

struct owners {
	struct hc_naming *types;
	const struct hc_heap *heap;
	uint64_t *unknown;
	uint64_t *filter; // has a bit for each unknown block's address; NULL where they are many
	struct {
		_Alignas(64) struct hc_map uses; // of each place
		uint32_t *instances;		 // of each label
	} counts[HC_MAX_THREADS];
	struct hc_map labels; // of each place
	uint32_t contents_labels[HC_CONTENTS_POINTERS + 1];
};

static void find_unknown(void *context, size_t from, size_t to, unsigned worker)
{
	struct owners *owners = context;

	for (size_t id = from; id < to; id++)
		if (owners->types->labels.numbers[id])
			owners->counts[worker].instances[owners->types->labels.numbers[id]]++;
		else if (hc_bit_test(owners->heap->used, id) && !owners->types->holders[id])
			hc_bit_set(owners->unknown, id);
}

static bool is_class(const struct hc_naming *types, hc_id id)
{
	const struct hc_label *label = hc_naming_label(types, id);

	return label->source >= HC_FROM_VTABLE && label->confidence == HC_SURE_TYPE &&
	       !types->holders[id];
}

// The place that a slot is, or is in a container at; 0 where that has no name.
static uint64_t place_of(const struct owners *owners, uint64_t slot)
{
	enum {
		ROUNDING = 16
	};
	const struct hc_naming *types = owners->types;

	for (uint64_t depth = 0; slot && depth <= DEEPEST; depth++) {
		uint64_t place = PLACE | depth * ONE_DEEPER;
		hc_id id = hc_heap_find(owners->heap, slot);
		if (id == HC_NO_ID)
			return hc_core_module(types->roots->process->core, slot)
				       ? place | IN_GLOBAL | (depth ? HIGH_RANK : 0) | slot
				       : 0;
		if (hc_bit_test(owners->unknown, id))
			return 0;
		if (is_class(types, id)) {
			struct hc_allocation owner = hc_heap_get(owners->heap, id);
			uint64_t offset = slot - owner.address;
			if (!depth && owner.size - offset < ROUNDING)
				place |= IN_TAIL;
			return place | HIGH_RANK |
			       (uint64_t)types->labels.numbers[id] << OFFSET_BITS |
			       HC_MIN(offset, (1U << OFFSET_BITS) - 1);
		}
		slot = hc_naming_header(types, id);
	}
	return 0;
}

static uint64_t merge(uint64_t held, uint64_t place)
{
	if (!held || (held ^ place) & HIGH_RANK)
		return HC_MAX(held, place);
	if (!((held ^ place) & ~IN_TAIL))
		return held & place;
	return PLACE | DISPUTED | (held & HIGH_RANK);
}

static void follow(struct owners *owners, struct hc_words *words)
{
	const hc_u64s *idle = &owners->types->spare_words;

	while (hc_words_next(words)) {
		hc_id id = hc_heap_find_start(owners->heap, words->value);
		if (id == HC_NO_ID || !hc_bit_test(owners->unknown, id))
			continue;
		size_t up_to = HC_COUNT_UP_TO(idle, words->address);
		if (up_to && idle->items[up_to - 1] == words->address)
			continue;
		uint64_t place = place_of(owners, words->address), held = 0;
		while (place && !__atomic_compare_exchange_n(&owners->types->holders[id], &held,
							     merge(held, place), true,
							     __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
		}
	}
}

static void follow_globals(void *context, size_t index, unsigned worker)
{
	struct owners *owners = context;
	const struct hc_root_range *root = &owners->types->roots->ranges.items[index];

	(void)worker;
	if (root->kind == HC_ROOT_MODULE)
		follow(owners, &(struct hc_words){.mem = owners->heap->mem, .rest = root->range});
}

static size_t filter_bit(uint64_t address)
{
	return (address >> 3) % FILTER_BITS;
}

// Where most blocks have names, this spares nearly every pointer its look-up.
static void build_filter(struct owners *owners)
{
	if (hc_bitmap_count(owners->unknown, owners->heap->count) > FILTER_BITS / 16)
		return;
	owners->filter = hc_bitmap_create(FILTER_BITS);
	HC_EACH_ALLOCATION(block, owners->heap, owners->unknown, 0, owners->heap->count)
		hc_bit_set(owners->filter, filter_bit(block.address));
}

static bool may_point_at_unknown(const struct owners *owners, const struct hc_allocation *block)
{
	unsigned word = owners->heap->mem->word;

	if (!owners->filter || !block->bytes || block->size > HC_PAGE)
		return true;
	for (uint64_t at = 0; at + word <= block->size; at += word)
		if (hc_bit_test(owners->filter, filter_bit(hc_load(block->bytes + at, word))))
			return true;
	return false;
}

static void follow_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	struct owners *owners = context;
	struct hc_allocation block = {0};

	(void)worker;
	for (size_t id = from; id < to; id++) {
		if (!owners->types->labels.numbers[id])
			continue;
		const struct hc_shape *shape = hc_claim_shape(owners->types->holders[id]);
		if (shape ? shape->pattern.holds_text
			  : !owners->types->holders[id] && !is_class(owners->types, id))
			continue;
		hc_block_advance(owners->heap, &block, id);
		if (!may_point_at_unknown(owners, &block))
			continue;
		struct hc_words words = hc_allocation_words(owners->heap, &block);
		follow(owners, &words);
	}
}

static void count_uses(void *context, size_t from, size_t to, unsigned worker)
{
	struct owners *owners = context;

	for (size_t id = from; (id = hc_bitmap_next(owners->unknown, id, to)) < to; id++) {
		uint64_t place = owners->types->holders[id];
		if (place && !(place & DISPUTED))
			++*hc_map_at(&owners->counts[worker].uses, place);
	}
}

struct member {
	uint64_t place, uses;
	const char *owner; // NULL where it earns no name
	uint64_t offset;
	bool is_whole;
};
typedef HC_VEC(struct member) members;

static void identify(struct owners *owners, struct member *member)
{
	uint64_t where = member->place & (ONE_DEEPER - 1), instances = 0;
	struct hc_symbol symbol;

	if (member->place & IN_GLOBAL) {
		if (!hc_binaries_symbol(owners->types->binaries, where, &symbol))
			return;
		member->owner = symbol.name;
		member->offset = where - symbol.range.start;
		// A container's header is at most a comparator away from its start.
		member->is_whole = member->place & HIGH_RANK
					   ? member->offset <= owners->heap->mem->word
					   : hc_range_size(symbol.range) <= owners->heap->mem->word;
		return;
	}
	for (unsigned i = 0; i < hc_threads(); i++)
		instances += owners->counts[i].instances[where >> OFFSET_BITS];
	if (member->place & IN_TAIL && 2 * member->uses < instances)
		return;
	member->owner = owners->types->labels.list.items[where >> OFFSET_BITS].name;
	member->offset = where & ((1U << OFFSET_BITS) - 1);
}

static void label_member(struct owners *owners, const struct member *member, bool is_array)
{
	HC_AUTO_TEXT name = {0};

	hc_text_add(&name, member->owner);
	if (is_array)
		hc_text_add(&name, "[]");
	else if (!member->is_whole)
		hc_text_printf(&name, "+0x%llx", (unsigned long long)member->offset);
	for (unsigned depth = member->place / ONE_DEEPER % (DEEPEST + 1); depth; depth--)
		hc_text_add(&name, "[]");
	*hc_map_at(&owners->labels, member->place) =
		hc_labels_add(&owners->types->labels, (struct hc_label){.name = hc_text_get(&name),
									.source = HC_FROM_OWNER});
}

static void label_places(struct owners *owners)
{
	HC_AUTO_MAP uses = {0};
	HC_AUTO_MAP members_of = {0};
	HC_FREE_VEC members list = {0};
	uint64_t place, count;

	for (unsigned i = 0; i < hc_threads(); i++)
		for (size_t at = 0; hc_map_next(&owners->counts[i].uses, &at, &place, &count);)
			*hc_map_at(&uses, place) += count;
	for (size_t at = 0; hc_map_next(&uses, &at, &place, &count);)
		HC_PUSH(&list, {.place = place, .uses = count});
	HC_SORT(&list, hc_compare_u64);
	HC_EACH(member, &list) {
		identify(owners, member);
		if (member->owner)
			++*hc_map_at(&members_of, hc_hash_text(member->owner));
	}
	HC_EACH(member, &list)
		if (member->owner)
			label_member(owners, member,
				     *hc_map_at(&members_of, hc_hash_text(member->owner)) >
					     MOST_MEMBERS);
}

static void apply_labels(void *context, size_t from, size_t to, unsigned worker)
{
	struct owners *owners = context;
	struct hc_naming *types = owners->types;

	(void)worker;
	HC_EACH_ALLOCATION(block, owners->heap, owners->unknown, from, to) {
		const uint64_t *label = NULL;
		if (types->holders[block.id]) {
			label = hc_map_find(&owners->labels, types->holders[block.id]);
			types->holders[block.id] = 0;
		}
		uint32_t chosen =
			label ? *label
			      : owners->contents_labels[hc_contents_of(owners->heap, &block)];
		if (chosen)
			types->labels.numbers[block.id] = chosen;
	}
}

void hc_types_name_the_rest(struct hc_naming *types)
{
	const struct hc_heap *heap = types->roots->heap;
	struct owners owners = {
		.types = types, .heap = heap, .unknown = hc_bitmap_create(heap->count)};

	for (unsigned i = 0; i < hc_threads(); i++)
		owners.counts[i].instances = hc_alloc(types->labels.list.count, sizeof(uint32_t));
	for (enum hc_contents kind = HC_CONTENTS_ZEROS; kind <= HC_CONTENTS_POINTERS; kind++)
		owners.contents_labels[kind] = hc_labels_add(
			&types->labels, (struct hc_label){.name = hc_contents_name(kind),
							  .source = HC_FROM_CONTENTS});

	hc_heap_parallel(heap, "finding owners", find_unknown, &owners);
	build_filter(&owners);
	hc_parallel(types->roots->ranges.count, follow_globals, &owners);
	hc_heap_parallel(heap, "finding owners", follow_blocks, &owners);
	hc_heap_parallel(heap, "finding owners", count_uses, &owners);
	label_places(&owners);
	hc_heap_parallel(heap, "reading contents", apply_labels, &owners);

	for (unsigned i = 0; i < hc_threads(); i++) {
		hc_map_deinit(&owners.counts[i].uses);
		free(owners.counts[i].instances);
	}
	hc_map_deinit(&owners.labels);
	free(owners.unknown);
	free(owners.filter);
}
