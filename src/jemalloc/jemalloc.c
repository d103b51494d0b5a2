// The order of the steps, and what jemalloc's policy means for the answers.
#include <heapcore/jemalloc/jemalloc.h>

#include "jemalloc/state.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	SMALLEST_TLS = 256,
	HUGE_PAGE = 2 << 20
};

static void add_copy(struct hc_jemalloc *jemalloc, const struct hc_module *module)
{
	struct hc_slabs *slabs = &jemalloc->slabs;
	HC_FREE_VEC hc_je_extents extents = {0};
	struct hc_je_copy copy = {.module = module};
	size_t number = jemalloc->copies.count, records = slabs->records.count;

	if (number == UINT8_MAX || !hc_je_find_tree(slabs, &copy))
		return;
	hc_je_list_extents(slabs, &copy, &extents);
	if (!hc_je_choose_layout(slabs->mem, &copy, &extents)) {
		slabs->records.count = records;
		hc_caveats_gap(slabs->caveats,
			       "the jemalloc in %s has an unknown layout; heapcore reads releases "
			       "5.0 to 5.3",
			       module->name);
		return;
	}
	HC_PUSH(&jemalloc->copies, copy);
	hc_slabs_add_variables(slabs, module, copy.root);
	HC_RESERVE(&slabs->runs, extents.count);
	HC_EACH(extent, &extents) {
		struct hc_run run = hc_je_run_of(&copy, extent);
		run.copy = number;
		run.arena = hc_slabs_arena(slabs, number << HC_JE_SLAB_BIT |
							  extent->bits % (1U << HC_JE_SLAB_BIT));
		HC_PUSH(&slabs->runs, run);
	}
}

// All of jemalloc's records lie in blocks that start with  size | next | an extent for what is
// left.
static uint64_t size_of_base_block(const struct hc_mem *mem, uint64_t block)
{
	uint64_t size = hc_mem_peek(mem, block), rest = block + 2 * mem->word + HC_JE_ADDRESS_AT;

	if (!size || size % HUGE_PAGE)
		return 0;
	uint64_t left = hc_mem_peek(mem, rest + mem->word);
	return left < size && hc_mem_peek(mem, rest) + left == block + size ? size : 0;
}

static void find_base_blocks(struct hc_slabs *slabs, const hc_ranges *unowned, uint64_t step)
{
	HC_EACH(range, unowned) {
		uint64_t at = 0, size;
		HC_EACH_SPAN(span, slabs->mem, *range) {
			for (at = HC_MAX(at, hc_align_up(span.range.start, step));
			     at < span.range.end && !hc_cancelled(); at += size ?: step) {
				size = size_of_base_block(slabs->mem, at);
				if (size &&
				    hc_mem_present(slabs->mem, (struct hc_range){at, at + size}) ==
					    size)
					HC_PUSH(&slabs->records, {at, at + size});
				else
					size = 0;
			}
		}
	}
	hc_ranges_normalize(&slabs->records);
}

static size_t count_stray_records(const struct hc_slabs *slabs)
{
	size_t strays = 0;

	HC_EACH(run, &slabs->runs)
		strays += !HC_RANGE_FIND(&slabs->records, run->record);
	return strays;
}

// The records point at every large block and at the first of each slab, so they must be no roots.
static void find_records(struct hc_slabs *slabs)
{
	HC_FREE_VEC hc_ranges unowned = {0};

	hc_slabs_unowned(slabs, &unowned);
	find_base_blocks(slabs, &unowned, HUGE_PAGE);
	if (!count_stray_records(slabs))
		return;
	find_base_blocks(slabs, &unowned, HC_PAGE); // 5.0 does not align them
	slabs->mismatches += count_stray_records(slabs);
}

static void destroy(void *state)
{
	struct hc_jemalloc *jemalloc = state;

	hc_slabs_deinit(&jemalloc->slabs);
	free(jemalloc->copies.items);
	free(jemalloc);
}

static void *find(const struct hc_heap_builder *builder)
{
	struct hc_jemalloc *jemalloc = HC_NEW(struct hc_jemalloc);

	jemalloc->slabs = hc_slabs_begin(builder, hc_allocator_jemalloc.name);
	HC_EACH(module, &builder->process->core->modules)
		if (hc_module_may_hold(module, SMALLEST_TLS, HC_PAGE))
			add_copy(jemalloc, module);
	if (!jemalloc->copies.count) {
		destroy(jemalloc);
		return NULL;
	}
	find_records(&jemalloc->slabs);
	hc_slabs_publish(&jemalloc->slabs, true);
	return jemalloc;
}

static void read_bitmap(struct hc_slabs *slabs, const struct hc_je_copy *copy,
			const struct hc_run *run)
{
	size_t size = (run->count + 7) / 8;
	const uint8_t *record = hc_mem_view(slabs->mem, run->record, copy->bitmap_at + size);
	unsigned unused = 0;

	if (!record) {
		slabs->mismatches++;
		return;
	}
	uint64_t bits = hc_load(record, 8);
	if (!(bits >> HC_JE_SLAB_BIT & 1))
		return;
	hc_id first = hc_heap_find_start(slabs->heap, run->first);
	for (size_t i = 0; i < size; i++) {
		for (unsigned byte = record[copy->bitmap_at + i]; byte; byte &= byte - 1, unused++)
			if (8 * i + __builtin_ctz(byte) < run->count)
				hc_slabs_set_free(slabs->heap, first + 8 * i + __builtin_ctz(byte));
	}
	slabs->mismatches += unused != hc_je_free_count(copy, bits);
}

static void classify(void *state)
{
	struct hc_jemalloc *jemalloc = state;
	struct hc_slabs *slabs = &jemalloc->slabs;

	hc_slabs_free_idle_runs(slabs);
	HC_EACH(run, &slabs->runs)
		if (run->state == HC_RUN_ACTIVE && !hc_cancelled())
			read_bitmap(slabs, &jemalloc->copies.items[run->copy], run);
	HC_EACH(copy, &jemalloc->copies)
		hc_je_read_caches(jemalloc, copy);
	hc_slabs_judge(slabs);
}

static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_jemalloc *jemalloc = state;
	const struct hc_run *run = jemalloc->copies.count > 1 ? HC_RANGE_FIND(&jemalloc->slabs.runs,
									      allocation->address)
							      : NULL;
	const struct hc_je_copy *copy = &jemalloc->copies.items[run ? run->copy : 0];
	size_t smaller = hc_count_up_to(copy->sizes, copy->class_count, sizeof(uint64_t),
					allocation->size - 1);

	return (struct hc_range){smaller ? copy->sizes[smaller - 1] + 1 : 0, allocation->size + 1};
}

static const char *where_free(const void *state, const struct hc_allocation *allocation)
{
	enum hc_run_state run =
		hc_slabs_state_at(&((const struct hc_jemalloc *)state)->slabs, allocation->address);

	return run == HC_RUN_ACTIVE  ? "in a slab"
	       : run == HC_RUN_MUZZY ? "muzzy pages"
				     : "dirty pages";
}

static void account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas)
{
	const struct hc_jemalloc *jemalloc = state;
	struct hc_slab_totals totals = hc_slabs_account(&jemalloc->slabs, account, arenas);

	hc_account_add_free(account, "free_cached", "in threads' caches", totals.cached);
	hc_account_add_free(account, "free_dirty", "dirty", totals.bytes[HC_RUN_DIRTY]);
	hc_account_add_free(account, "free_muzzy", "muzzy", totals.bytes[HC_RUN_MUZZY]);
	if (!totals.is_worth_trimming)
		return;
	HC_PUSH(&account->advice,
		hc_format("A purge would give back about %s of free pages that are still resident: "
			  "mallctl(\"arena.4096.purge\").",
			  hc_human_size(totals.trimmable).text));
	if (totals.resident[HC_RUN_DIRTY] >= totals.resident[HC_RUN_MUZZY])
		HC_PUSH(&account->advice,
			hc_strdup(
				"jemalloc lets dirty pages decay only while their arena is in use; "
				"MALLOC_CONF=background_thread:true purges idle ones too, and "
				"dirty_decay_ms:1000 does so sooner."));
	else
		HC_PUSH(&account->advice,
			hc_strdup("Muzzy pages count as resident until the kernel runs short; "
				  "MALLOC_CONF=muzzy_decay_ms:0 gives them back at once."));
}

const struct hc_allocator_ops hc_allocator_jemalloc = {
	.name = "jemalloc",
	.find = find,
	.classify = classify,
	.destroy = destroy,
	.requests_for = requests_for,
	.where_free = where_free,
	.account = account,
	.list_samples = hc_je_list_samples,
	.unchecked =
		"jemalloc has no headers and keeps nothing in free blocks, so an overflow or a "
		"write after free leaves no trace; a double free shows only until the block is "
		"reused",
};
