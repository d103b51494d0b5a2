// Two passes in address order: the first names the link by which each allocation hangs from its
// parent, and the second numbers the distinct kinds. Threads remember what they have seen, and
// take the lock only for what is new. The numbers depend on timing, but no answer does.
#include "analysis/owners/edge_labels.h"

#include <heapcore/analysis/owning.h>
#include <heapcore/naming/script.h>

#include <heapcore/util/work.h>

#include <pthread.h>

enum {
	LARGEST_CACHED_OFFSET = 4096
};
// An index among the members, or one of these; and a flag beside it.
enum {
	NO_MEMBER,
	WITHIN_CONTAINER,
	STALE_WORD,
	HIDDEN_LINK, // from a runtime's object to its buffer
	SECONDARY = 1 << 30
};

#define IS_NAMED 0x80000000U
#define NO_PARENT (IS_NAMED - 1)

struct member {
	uint32_t text, declared_type; // among the strings
	enum hc_step_kind first_step;
	uint64_t offset;
};

struct finder {
	const struct hc_naming *naming;
	const struct hc_tree *tree;
	const struct hc_map *large_fields;
	const uint64_t *anchored;
	// By id: first its parent, or NO_PARENT; then its member, with IS_NAMED; at last its label.
	uint32_t *entries;
	uint64_t *has_stale_link, *is_parent;
	// For each thread: what it found for a label and an offset, and for a path's hash.
	struct hc_map seen[HC_MAX_THREADS], seen_paths[HC_MAX_THREADS];

	pthread_mutex_t lock;
	struct hc_names *strings;
	HC_VEC(struct member) members;
	struct hc_map member_by_text, number_by_key;
	struct hc_text text;
	struct hc_edge_labels edge_labels;
};

struct block {
	struct finder *finder;
	struct hc_map *seen, *seen_paths;
	uint64_t last_container;
	struct hc_allocation source;
};

static uint32_t add_member(struct finder *finder, const char *text, const char *declared_type,
			   enum hc_step_kind first_step, uint64_t offset)
{
	struct member member = {hc_names_add(finder->strings, text),
				declared_type ? hc_names_add(finder->strings, declared_type) : 0,
				first_step, offset};
	uint64_t *index =
		hc_map_at(&finder->member_by_text,
			  hc_hash_mix((uint64_t)member.text << 32 | member.declared_type, offset));

	if (!*index) {
		*index = finder->members.count;
		HC_PUSH(&finder->members, member);
	}
	return *index;
}

static uint32_t member_for_path(struct block *block, const struct hc_member_path *path)
{
	struct finder *finder = block->finder;
	uint64_t *member = hc_map_at(block->seen_paths, hc_member_path_hash(path));

	if (*member)
		return *member;
	pthread_mutex_lock(&finder->lock);
	hc_text_truncate(&finder->text, 0);
	hc_member_path_write(path, 0, &finder->text);
	*member = add_member(finder, hc_text_get(&finder->text), path->type,
			     hc_member_path_first(path), path->count ? path->steps[0].number : 0);
	pthread_mutex_unlock(&finder->lock);
	return *member;
}

// Blocks with one label have the same member at an offset, unless a union or an enum lies there.
static uint32_t member_at(struct block *block, hc_id source, uint64_t offset, bool is_array)
{
	const struct hc_naming *naming = block->finder->naming;
	uint64_t key =
		(uint64_t)hc_labels_number(&naming->labels, source) << 32 | offset << 1 | is_array;
	const uint64_t *known =
		offset < LARGEST_CACHED_OFFSET ? hc_map_find(block->seen, key) : NULL;
	struct hc_member_path path;

	if (known)
		return *known;
	struct hc_allocation allocation = hc_heap_get(naming->heap, source);
	if (!hc_naming_member_path(naming, &allocation, offset, &path) && is_array)
		hc_member_path_set(&path, HC_STEP_ANY_INDEX, 0);
	hc_member_path_merge_indexes(&path);
	uint32_t member = member_for_path(block, &path);
	if (offset < LARGEST_CACHED_OFFSET && !path.depends_on_contents)
		*hc_map_at(block->seen, key) = member;
	return member;
}

// A runtime names each reference by what the object holds, so there is nothing to remember.
static uint32_t member_in_script(struct block *block, const struct hc_link *link)
{
	const struct hc_naming *naming = block->finder->naming;
	struct hc_member_path path;

	hc_heap_seek(naming->heap, &block->source, link->source);
	if (!hc_naming_member_path(naming, &block->source, link->slot - block->source.address,
				   &path)) {
		// An offset in an object's private data means nothing to the script's author.
		if (hc_naming_label(naming, link->target)->is_part)
			return HIDDEN_LINK;
		if (!hc_is_field(block->finder->large_fields, link))
			hc_member_path_set(&path, HC_STEP_ANY_INDEX, 0);
	}
	if (!path.count)
		return HIDDEN_LINK;
	hc_member_path_merge_indexes(&path);
	return member_for_path(block, &path);
}

static uint32_t member_of_link(struct block *block, const struct hc_link *link)
{
	const struct hc_naming *naming = block->finder->naming;
	uint64_t container = hc_naming_header(naming, link->target);

	if (container && container == hc_naming_header(naming, link->source))
		return WITHIN_CONTAINER;
	if (hc_naming_is_script(naming, link->source))
		return member_in_script(block, link);
	uint32_t flag = container && container == block->last_container ? SECONDARY : 0;
	block->last_container = container;

	const struct hc_label *type = hc_naming_label(naming, link->source);
	const struct hc_pattern *pattern = hc_naming_pattern(naming, link->source);
	bool is_described = hc_naming_has_members(naming, link->source);
	bool is_array =
		pattern ? !pattern->is_node
			: (type->source != HC_FROM_VTABLE || type->confidence != HC_SURE_TYPE) &&
				  !hc_is_field(block->finder->large_fields, link);
	// Without DWARF, a container is known by its first word, whichever one points.
	uint64_t slot = !is_described && hc_range_has(link->source_range, container) ? container
										     : link->slot;
	uint64_t offset = is_array && !is_described ? 0 : slot - link->source_range.start;
	return member_at(block, link->source, offset, is_array) | flag;
}

// Only the thread that scans an allocation's parent writes its entry, though others read it.
static void note_links(void *context, const struct hc_link *links, size_t count)
{
	struct block *block = context;
	struct finder *finder = block->finder;
	bool weak[HC_LINK_BATCH];
	uint32_t parents[HC_LINK_BATCH];
	uint16_t in_tree[HC_LINK_BATCH];
	size_t kept = 0;

	// A loop of its own, so that the reads overlap.
	for (size_t i = 0; i < count; i++)
		parents[i] = __atomic_load_n(&finder->entries[links[i].target], __ATOMIC_RELAXED);
	for (size_t i = 0; i < count; i++) {
		in_tree[kept] = i;
		kept += parents[i] == links[i].source;
	}
	hc_weigh_links(&finder->naming->spare_words, links, count, weak);
	for (size_t i = 0; i < kept; i++)
		hc_naming_prefetch(finder->naming, links[in_tree[i]].target);
	for (size_t i = 0; i < kept; i++) {
		const struct hc_link *link = &links[in_tree[i]];
		uint32_t *entry = &finder->entries[link->target];
		if (*entry != link->source)
			continue;
		if (weak[in_tree[i]])
			hc_bit_set_shared(finder->has_stale_link, link->target);
		else
			__atomic_store_n(entry, IS_NAMED | member_of_link(block, link),
					 __ATOMIC_RELAXED);
	}
}

static void note_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct finder *finder = context;

	hc_scan_links(finder->naming->roots, finder->is_parent, from, to, note_links,
		      &(struct block){
			      finder, &finder->seen[worker], &finder->seen_paths[worker], 0, {0}});
}

// Memory that several roots hold directly is named after the first few of them.
static void label_shared_root_links(struct finder *finder, const struct hc_root_owners *owners,
				    const struct hc_root_link *first,
				    const struct hc_root_link *end)
{
	enum {
		MOST_NAMED = 3
	};
	size_t named = 0;

	hc_text_truncate(&finder->text, 0);
	for (const struct hc_root_link *link = first; link < end; link++)
		if ((link == first || link[-1].owner != link->owner) && ++named <= MOST_NAMED)
			hc_text_printf(
				&finder->text, "%s%s", named == 1 ? "held by " : ", ",
				owners->strings.list.items[owners->list.items[link->owner].name]);
	hc_text_add(&finder->text, named == 1 || named > MOST_NAMED ? " and others" : "");
	finder->entries[first->target] =
		IS_NAMED | add_member(finder, finder->text.chars, NULL, HC_STEP_NONE, 0);
}

static void label_root_links(struct finder *finder, const struct hc_root_owners *owners)
{
	char *const *strings = owners->strings.list.items;
	size_t id_count = finder->naming->heap->count;
	HC_AUTO_MAP containers = {0};

	HC_EACH(link, &owners->links) {
		uint32_t parent = finder->entries[link->target];
		uint64_t container = hc_naming_header(finder->naming, link->target);
		const struct hc_root_link *end = link;
		if (parent & IS_NAMED)
			continue;
		if (parent == id_count + link->owner)
			finder->entries[link->target] =
				IS_NAMED |
				add_member(finder, strings[link->member],
					   link->type ? strings[link->type] : NULL,
					   link->first_step, 0) |
				(container && (*hc_map_at(&containers, container))++ ? SECONDARY
										     : 0);
		if (parent != NO_PARENT)
			continue;
		while (end < owners->links.items + owners->links.count &&
		       end->target == link->target)
			end++;
		label_shared_root_links(finder, owners, link, end);
	}
}

static struct hc_edge_label edge_label_of(struct finder *finder,
					  const struct hc_allocation *allocation,
					  uint32_t flagged_member)
{
	const struct hc_label *type = hc_naming_label(finder->naming, allocation->id);
	const struct hc_pattern *pattern = hc_naming_pattern(finder->naming, allocation->id);
	uint32_t index = flagged_member & ~SECONDARY;
	struct member member = finder->members.items[index];
	struct hc_edge_label edge = {.member = member.text,
				     .first_step = member.first_step,
				     .offset = member.offset,
				     .is_guess = type->confidence == HC_GUESSED_TYPE,
				     .is_container =
					     hc_naming_header(finder->naming, allocation->id),
				     .is_node = pattern && pattern->is_node,
				     .is_secondary = flagged_member & SECONDARY,
				     .follows_container = index == WITHIN_CONTAINER,
				     .is_stale = index == STALE_WORD,
				     .is_indirect = index == NO_MEMBER};

	uint64_t entries;

	edge.is_script = hc_naming_is_script(finder->naming, allocation->id);
	edge.is_collection = hc_script_count_entries(finder->naming, allocation, &entries);
	edge.follows_container |= type->is_part && index == HIDDEN_LINK;
	if (edge.is_container && member.declared_type)
		edge.type = member.declared_type;
	else if (pattern)
		edge.type = hc_names_add(finder->strings, pattern->container);
	else if (hc_label_type(type))
		edge.type = hc_names_add(finder->strings, type->name);
	else
		edge.size = allocation->size;
	return edge;
}

static void classify_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct finder *finder = context;
	const struct hc_naming *naming = finder->naming;

	HC_EACH_ALLOCATION(allocation, naming->heap, finder->anchored, from, to) {
		hc_id id = allocation.id;
		const struct hc_pattern *pattern = hc_naming_pattern(naming, id);
		bool has_name = pattern || hc_label_type(hc_naming_label(naming, id));
		uint32_t member = finder->entries[id] & IS_NAMED ? finder->entries[id] & ~IS_NAMED
				  : hc_bit_test(finder->has_stale_link, id) ? STALE_WORD
									    : NO_MEMBER;
		uint64_t key = hc_hash_mix(
			(uint64_t)member << 32 | hc_labels_number(&naming->labels, id),
			(has_name ? (uintptr_t)pattern : allocation.size << 1 | 1) << 1 |
				!hc_naming_header(naming, id));
		uint64_t *kind = hc_map_at(&finder->seen[worker], key);
		if (!*kind) {
			pthread_mutex_lock(&finder->lock);
			uint64_t *shared = hc_map_at(&finder->number_by_key, key);
			if (!*shared) {
				HC_PUSH(&finder->edge_labels.list,
					edge_label_of(finder, &allocation, member));
				*shared = finder->edge_labels.list.count;
			}
			*kind = *shared;
			pthread_mutex_unlock(&finder->lock);
		}
		finder->entries[id] = *kind - 1;
	}
}

static void note_parents(void *context, size_t from, size_t to)
{
	const struct finder *finder = context;
	const struct hc_tree *tree = finder->tree;
	size_t id_count = finder->naming->heap->count;
	uint32_t last = HC_NO_ID;

	for (size_t at = from; at < to; at++) {
		uint32_t parent = HC_MIN(tree->nodes[tree->parents[at]], NO_PARENT);
		if (tree->nodes[at] < id_count)
			finder->entries[tree->nodes[at]] = parent;
		if (parent != last && parent < id_count)
			hc_bit_set_shared(finder->is_parent, parent);
		last = parent;
	}
}

static void run_pass(struct finder *finder,
		     void (*task)(void *context, size_t from, size_t to, unsigned worker))
{
	hc_heap_parallel(finder->naming->heap, "naming the owners", task, finder);
	for (unsigned worker = 0; worker < HC_MAX_THREADS; worker++) {
		hc_map_deinit(&finder->seen[worker]);
		hc_map_deinit(&finder->seen_paths[worker]);
	}
}

struct hc_edge_labels hc_edge_labels_find(const struct hc_owner_tree *owner_tree,
					  struct hc_names *strings)
{
	const struct hc_naming *naming = owner_tree->naming;
	const struct hc_tree *tree = &owner_tree->tree;
	size_t count = naming->heap->count;
	struct finder finder = {.naming = naming,
				.anchored = owner_tree->members,
				.tree = tree,
				.large_fields = &owner_tree->large_fields,
				.entries = hc_alloc_table(count, sizeof(uint32_t)),
				.has_stale_link = hc_bitmap_create(count),
				.is_parent = hc_bitmap_create(count),
				.lock = PTHREAD_MUTEX_INITIALIZER,
				.strings = strings};

	HC_PUSH(&finder.members, {0});
	HC_PUSH(&finder.members, {0});
	HC_PUSH(&finder.members,
		{hc_names_add(strings, "(by a word that looks stale)"), 0, HC_STEP_NONE, 0});
	HC_PUSH(&finder.members, {0});
	hc_parallel_parts(tree->count, note_parents, &finder);
	label_root_links(&finder, &owner_tree->roots);
	run_pass(&finder, note_block);
	run_pass(&finder, classify_block);
	free(finder.has_stale_link);
	free(finder.is_parent);
	free(finder.members.items);
	free(finder.text.chars);
	hc_map_deinit(&finder.member_by_text);
	hc_map_deinit(&finder.number_by_key);
	finder.edge_labels.number_of = finder.entries;
	return finder.edge_labels;
}
