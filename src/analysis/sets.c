#include <heapcore/analysis/sets.h>

#include <heapcore/analysis/reach.h>

#include <inttypes.h>

void hc_set_deinit(struct hc_set *set)
{
	free(set->members);
	free(set->areas.items);
}

struct hc_error *hc_allocation_at(struct hc_analysis *analysis, uint64_t address, hc_id *out)
{
	*out = hc_heap_find(analysis->heap, address);
	if (hc_heap_is_used(analysis->heap, *out) || hc_heap_is_free(analysis->heap, *out))
		return NULL;
	return hc_error_new("no allocation holds 0x%" PRIx64 "; 'describe %" PRIx64
			    "' says what is there",
			    address, address);
}

// Adds a bitmap that a stage gave, or NULL if it was cancelled.
static struct hc_error *add(const struct hc_analysis *analysis, const uint64_t *members,
			    struct hc_set *out)
{
	if (!members)
		return hc_error_cancelled();
	if (!out->members)
		out->members = hc_bitmap_create(analysis->heap->count);
	hc_bitmap_unite(out->members, members, analysis->heap->count);
	return NULL;
}

#define PLAIN_SET(name, members)                                                              \
	static struct hc_error *name(struct hc_analysis *analysis, const uint64_t *arguments, \
				     struct hc_set *out)                                      \
	{                                                                                     \
		(void)arguments;                                                              \
		return add(analysis, members, out);                                           \
	}

PLAIN_SET(build_used, analysis->heap->used)
PLAIN_SET(build_free, analysis->heap->free)
PLAIN_SET(build_thread_cached, analysis->heap->thread_cached)
PLAIN_SET(build_anchored, hc_analysis_anchored(analysis))
PLAIN_SET(build_leaked, hc_analysis_leaked(analysis))
PLAIN_SET(build_unreferenced, hc_analysis_unreferenced(analysis))
PLAIN_SET(build_doubtful_anchored,
	  hc_analysis_doubts(analysis) ? hc_analysis_doubts(analysis)->anchored : NULL)
PLAIN_SET(build_doubtful_leaked,
	  hc_analysis_doubts(analysis) ? hc_analysis_doubts(analysis)->leaked : NULL)

static struct hc_error *build_allocations(struct hc_analysis *analysis, const uint64_t *arguments,
					  struct hc_set *out)
{
	struct hc_error *error = build_used(analysis, arguments, out);

	return error ? error : build_free(analysis, arguments, out);
}

static struct hc_error *build_doubtful(struct hc_analysis *analysis, const uint64_t *arguments,
				       struct hc_set *out)
{
	struct hc_error *error = build_doubtful_anchored(analysis, arguments, out);

	return error ? error : build_doubtful_leaked(analysis, arguments, out);
}

static struct hc_error *build_allocation(struct hc_analysis *analysis, const uint64_t *arguments,
					 struct hc_set *out)
{
	hc_id id;
	struct hc_error *error = hc_allocation_at(analysis, arguments[0], &id);

	out->members = hc_bitmap_create(analysis->heap->count);
	if (!error)
		hc_bit_set(out->members, id);
	return error;
}

struct neighbours {
	const struct hc_roots *roots;
	hc_id id;
	uint64_t *found;
};

static void keep_sources(void *context, const struct hc_link *links, size_t count)
{
	struct neighbours *neighbours = context;

	for (size_t i = 0; i < count; i++)
		if (links[i].target == neighbours->id && links[i].source != neighbours->id)
			hc_bit_set(neighbours->found, links[i].source);
}

static void find_sources(void *context, size_t from, size_t to, unsigned worker)
{
	struct neighbours *neighbours = context;

	(void)worker;
	hc_scan_links(neighbours->roots, neighbours->roots->heap->used, from, to, keep_sources,
		      context);
}

static struct hc_error *build_incoming(struct hc_analysis *analysis, const uint64_t *arguments,
				       struct hc_set *out)
{
	struct neighbours neighbours = {analysis->roots, 0,
					hc_bitmap_create(analysis->heap->count)};
	struct hc_error *error = hc_allocation_at(analysis, arguments[0], &neighbours.id);

	out->members = neighbours.found;
	if (!error)
		hc_heap_parallel(analysis->heap, "finding references", find_sources, &neighbours);
	return error;
}

static struct hc_error *build_outgoing(struct hc_analysis *analysis, const uint64_t *arguments,
				       struct hc_set *out)
{
	hc_id id;
	struct hc_error *error = hc_allocation_at(analysis, arguments[0], &id);

	if (error)
		return error;
	struct hc_allocation allocation = hc_heap_get(analysis->heap, id);
	struct hc_words words = hc_allocation_words(analysis->heap, &allocation);
	out->members = hc_bitmap_create(analysis->heap->count);
	for (struct hc_reference reference; hc_next_reference(analysis->roots, &words, &reference);)
		hc_bit_set(out->members, reference.target);
	hc_bit_clear(out->members, id);
	return NULL;
}

#define RANGE_SET(name, list)                                                                 \
	static struct hc_error *name(struct hc_analysis *analysis, const uint64_t *arguments, \
				     struct hc_set *out)                                      \
	{                                                                                     \
		const struct hc_areas *areas = hc_analysis_areas(analysis);                   \
		(void)arguments;                                                              \
		if (!areas)                                                                   \
			return hc_error_cancelled();                                          \
		HC_EACH(area, &areas->list)                                                   \
			HC_PUSH(&out->areas, *area);                                          \
		return NULL;                                                                  \
	}

RANGE_SET(build_arenas, arenas)
RANGE_SET(build_stacks, stacks)
RANGE_SET(build_modules, modules)

static const struct hc_set_kind kinds[] = {
	{"allocations", "", "all that are used or free", NULL, build_allocations},
	{"used", "", "returned by malloc, and not freed", NULL, build_used},
	{"free", "", "in a bin, a fast bin or a thread's cache, or an arena's top", NULL,
	 build_free},
	{"threadcached", "", "free, in a thread's cache", NULL, build_thread_cached},
	{"anchored", "", "used, and reachable from a root", NULL, build_anchored},
	{"leaked", "", "used, and reachable from no root", NULL, build_leaked},
	{"unreferenced", "", "leaked, and no other leaked allocation points into it", NULL,
	 build_unreferenced},
	{"doubtfulanchored", "", "anchored, but every path to it has a weak edge", NULL,
	 build_doubtful_anchored},
	{"doubtfulleaked", "", "leaked, but a tagged or unaligned pointer may hold it", NULL,
	 build_doubtful_leaked},
	{"doubtful", "", "doubtfulanchored and doubtfulleaked", NULL, build_doubtful},
	{"allocation", "ADDR", "the one that holds the address", NULL, build_allocation},
	{"incoming", "ADDR", "used, and points into that allocation", NULL, build_incoming},
	{"outgoing", "ADDR", "used, and that allocation points into it", NULL, build_outgoing},
	{"arenas", "", "malloc's arenas", "arenas", build_arenas},
	{"stacks", "", "the stacks of threads, live and finished", "stacks", build_stacks},
	{"modules", "", "the executable and its libraries", "modules", build_modules},
};

const struct hc_set_kind *hc_set_kind_at(size_t index)
{
	return index < HC_LENGTH(kinds) ? &kinds[index] : NULL;
}

struct size_filter {
	const struct hc_heap *heap;
	uint64_t *members;
	uint64_t smallest, largest;
};

static void filter_block(void *context, size_t from, size_t to, unsigned worker)
{
	const struct size_filter *filter = context;

	(void)worker;
	HC_EACH_ALLOCATION(allocation, filter->heap, filter->members, from, to)
		if (allocation.size < filter->smallest || allocation.size > filter->largest)
			hc_bit_clear(filter->members, allocation.id);
}

void hc_set_keep_sizes(const struct hc_heap *heap, struct hc_set *set, uint64_t smallest,
		       uint64_t largest)
{
	size_t kept = 0;

	if (set->members && (smallest || largest != UINT64_MAX))
		hc_heap_parallel(heap, "comparing sizes", filter_block,
				 &(struct size_filter){heap, set->members, smallest, largest});
	HC_EACH(area, &set->areas)
		if (hc_range_size(area->range) >= smallest && hc_range_size(area->range) <= largest)
			set->areas.items[kept++] = *area;
	set->areas.count = kept;
}
