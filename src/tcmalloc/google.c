// Finds the page map of Google's TCMalloc, and walks its spans.
#include <heapcore/tcmalloc/tcmalloc.h>

#include "tcmalloc/google.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	LEAF_PAGES = 1 << 15,
	LEAF_SIZE = 9 * LEAF_PAGES,
	ROOT_SIZE = 8 << 20,
	LARGEST_CLASS = 256 << 10,
	FIRST_PAGE_AT = 24,
	PAGES_AT = 32,
	MOST_LEAVES = 1 << 14
};

// Bits 42 to 44 of an address tell what it is for.
static bool is_for_records(uint64_t address)
{
	return (address >> 42 & 7) == 3;
}

static bool read_sizes(const struct hc_mem *mem, uint64_t table, struct hc_google *google)
{
	unsigned count = 1;

	while (count < HC_GOOGLE_MOST_CLASSES / 2 - 1 &&
	       hc_mem_peek32(mem, table + 4ULL * count) >
		       hc_mem_peek32(mem, table + 4ULL * count - 4))
		count++;
	if (hc_mem_peek32(mem, table + 4ULL * count - 4) != LARGEST_CLASS)
		return false;
	while (count < HC_GOOGLE_MOST_CLASSES / 2 && !hc_mem_peek32(mem, table + 4ULL * count + 4))
		count++;
	for (unsigned i = 0; i < count; i++) {
		google->sizes[i] = google->sizes[count + i] = hc_mem_peek32(mem, table + 4ULL * i);
		if (google->sizes[i] % 8 ||
		    hc_mem_peek32(mem, table + 4ULL * (count + i)) != google->sizes[i])
			return false;
	}
	google->class_count = 2 * count;
	return true;
}

static bool find_sizes(const struct hc_mem *mem, struct hc_google *google)
{
	struct hc_words words = {.mem = mem, .rest = google->module->data};

	while (hc_words_next(&words))
		if ((words.value == 8ULL << 32 && read_sizes(mem, words.address, google)) ||
		    (words.value == (16ULL << 32 | 8) &&
		     read_sizes(mem, words.address - 4, google)))
			return true;
	return false;
}

// The number of the first page that has a span; 0 unless that span agrees.
static uint64_t first_page_of(const struct hc_mem *mem, uint64_t leaf)
{
	struct hc_words words = {.mem = mem, .rest = {leaf + LEAF_PAGES, leaf + LEAF_SIZE}};

	while (hc_words_next(&words) && !words.value)
		;
	uint64_t page =
		is_for_records(words.value) ? hc_mem_peek(mem, words.value + FIRST_PAGE_AT) : 0;
	return leaf + LEAF_PAGES + page % LEAF_PAGES * 8 == words.address && page >> 35 == 0 ? page
											     : 0;
}

static struct hc_range find_root(const struct hc_slabs *slabs, const struct hc_module *module)
{
	struct hc_words words = {.mem = slabs->mem, .rest = module->data};

	while (hc_words_next(&words)) {
		uint64_t page =
			is_for_records(words.value) ? first_page_of(slabs->mem, words.value) : 0;
		uint64_t root = words.address - page / LEAF_PAGES * 8;
		if (page && hc_range_has(module->data, root) &&
		    root + ROOT_SIZE <= module->data.end &&
		    hc_slabs_is_anonymous(slabs, page << HC_GOOGLE_PAGE_SHIFT))
			return (struct hc_range){root, root + ROOT_SIZE};
	}
	return (struct hc_range){0};
}

// It takes addresses in large pieces at places of its own, so a mapping is all its own or not at
// all.
static void add_mapping(const struct hc_mem *mem, uint64_t address, hc_ranges *out)
{
	const struct hc_segment *segment = out->count && hc_range_has(HC_LAST(out), address)
						   ? NULL
						   : hc_mem_segment(mem, address);

	if (segment)
		HC_PUSH(out, segment->range);
}

static void add_leaf(struct hc_google *google, uint64_t leaf, uint64_t first_page, hc_ranges *pools)
{
	struct hc_slabs *slabs = &google->slabs;
	const struct hc_mem *mem = slabs->mem;
	struct hc_words words = {.mem = mem, .rest = {leaf + LEAF_PAGES, leaf + LEAF_SIZE}};
	const uint8_t *classes = hc_mem_view(mem, leaf, LEAF_SIZE);

	if (!classes || !is_for_records(leaf)) {
		slabs->mismatches++;
		return;
	}
	add_mapping(mem, leaf, &slabs->records);
	while (hc_words_next(&words)) {
		uint64_t index = (words.address - leaf - LEAF_PAGES) / 8, page = first_page + index;
		const uint8_t *span =
			words.value ? hc_mem_view(mem, words.value, HC_GOOGLE_SPAN_SIZE) : NULL;
		if (!span || hc_load(span + FIRST_PAGE_AT, 8) != page)
			continue;
		uint64_t start = page << HC_GOOGLE_PAGE_SHIFT, bytes = hc_load(span + PAGES_AT, 4)
								       << HC_GOOGLE_PAGE_SHIFT;
		uint64_t size = classes[index] ? google->sizes[classes[index]] : bytes;
		HC_PUSH(&slabs->runs, {{start, start + bytes},
				       words.value,
				       start,
				       size,
				       size ? bytes / size : 0,
				       .state = HC_RUN_ACTIVE});
		add_mapping(mem, words.value, &slabs->records);
		add_mapping(mem, start, pools);
	}
}

// Free pages have no spans.
static void add_runs(struct hc_google *google, struct hc_range root)
{
	struct hc_slabs *slabs = &google->slabs;
	struct hc_words words = {.mem = slabs->mem, .rest = root};
	HC_FREE_VEC hc_ranges pools = {0};
	HC_FREE_VEC hc_ranges taken = {0};
	HC_FREE_VEC hc_ranges gaps = {0};

	for (unsigned leaves = 0; leaves < MOST_LEAVES && hc_words_next(&words);
	     leaves += !!words.value)
		if (words.value)
			add_leaf(google, words.value, (words.address - root.start) / 8 * LEAF_PAGES,
				 &pools);
	HC_EACH(run, &slabs->runs)
		HC_PUSH(&taken, run->pages);
	hc_ranges_normalize(&taken);
	hc_ranges_normalize(&pools);
	HC_EACH(pool, &pools)
		hc_ranges_subtract(*pool, &taken, &gaps);
	HC_EACH(gap, &gaps)
		HC_PUSH(&slabs->runs, {*gap, .state = HC_RUN_DIRTY});
}

static void destroy(void *state)
{
	hc_slabs_deinit(&((struct hc_google *)state)->slabs);
	free(state);
}

static void *find(const struct hc_heap_builder *builder)
{
	struct hc_google *google = HC_NEW(struct hc_google);
	struct hc_slabs *slabs = &google->slabs;

	*slabs = hc_slabs_begin(builder, hc_allocator_google_tcmalloc.name);
	HC_EACH(module, &slabs->core->modules) {
		google->module = module;
		if (slabs->mem->word != 8 || !hc_module_may_hold(module, 1, ROOT_SIZE) ||
		    !find_sizes(slabs->mem, google))
			continue;
		struct hc_range root = find_root(slabs, module);
		if (!root.end) {
			hc_caveats_gap(slabs->caveats,
				       "the TCMalloc of Google's in %s has an unknown layout; "
				       "heapcore reads only that of MongoDB 8",
				       module->name);
			break;
		}
		hc_slabs_add_variables(slabs, module, root);
		add_runs(google, root);
		hc_slabs_publish(slabs, false);
		return google;
	}
	destroy(google);
	return NULL;
}

// With the layout of only one build known, a fault may as well be a difference between builds.
static void classify(void *state)
{
	struct hc_google *google = state;
	struct hc_slabs *slabs = &google->slabs;

	hc_slabs_free_idle_runs(slabs);
	hc_google_free_blocks(google);
	for (; slabs->faults.count; slabs->mismatches++)
		free(HC_POP(&slabs->faults).message);
	hc_slabs_judge(slabs);
}

// A block that was sampled takes whole pages, whatever its class.
static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_google *google = state;
	uint64_t size = allocation->size, least = 0;

	for (unsigned i = 0; i < google->class_count; i++)
		least = google->sizes[i] < size ? HC_MAX(least, google->sizes[i] + 1) : least;
	if (!allocation->region->stride) {
		uint64_t by_pages = size - HC_MIN(size, (1U << HC_GOOGLE_PAGE_SHIFT) - 1);
		least = size > LARGEST_CLASS ? by_pages : HC_MIN(least, by_pages);
	}
	return (struct hc_range){least, size + 1};
}

static void account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas)
{
	struct hc_slab_totals totals =
		hc_slabs_account(&((const struct hc_google *)state)->slabs, account, arenas);

	hc_account_add_free(account, "free_cached", "in threads' caches", totals.cached);
	hc_account_add_free(account, "free_page_heap", "in the page heap",
			    totals.bytes[HC_RUN_DIRTY]);
	if (totals.is_worth_trimming)
		HC_PUSH(&account->advice, hc_format("MallocExtension::ReleaseMemoryToSystem() "
						    "would give back up to %s of "
						    "free pages that are still resident; a "
						    "background release rate does so over time.",
						    hc_human_size(totals.trimmable).text));
}

const struct hc_allocator_ops hc_allocator_google_tcmalloc = {
	.name = "tcmalloc",
	.find = find,
	.classify = classify,
	.destroy = destroy,
	.requests_for = requests_for,
	.account = account,
	.unchecked = "damage to the heap of Google's TCMalloc cannot be told from an unknown "
		     "layout, so it gives a warning and no finding",
	.leaves_links = true,
};
