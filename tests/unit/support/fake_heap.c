#include "fake_heap.h"

#include "unit.h"

#include <heapcore/heap/builder.h>

#include <elf.h>

#define BASE 0x7f0000000000ULL
enum {
	REGIONS = 3,
	GAP = 8,
	HEADER = 16,
	SHIFT = 4
};

// An allocator's callbacks take no context.
static struct fake_heap *building;

static size_t region_start(size_t region)
{
	return region * building->blocks.count / REGIONS;
}

static void *find(const struct hc_heap_builder *builder)
{
	const struct hc_range *blocks = building->blocks.items;
	struct hc_heap *heap = builder->own;

	HC_PUSH(&heap->arenas, {.is_main = true});
	for (size_t index = 0; index < REGIONS; index++) {
		size_t from = region_start(index), to = region_start(index + 1);
		struct hc_region region = {.range = {blocks[from].start, blocks[to - 1].end},
					   .shift = SHIFT,
					   .gap = GAP,
					   .header = HEADER};
		region.cells =
			hc_heap_cells(heap, hc_cells_for(hc_range_size(region.range), SHIFT));
		for (size_t id = from; id < to; id++)
			hc_region_mark_start(&region, blocks[id].start);
		HC_PUSH(&heap->regions, region);
		HC_PUSH(&heap->claims, {region.range, HC_CLAIM_ARENA, 0});
	}
	return building;
}

static void leave_alone(void *state)
{
	(void)state;
}

static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	(void)state;
	return (struct hc_range){allocation->size - (1 << SHIFT) + 1, allocation->size + 1};
}

struct fake_heap *fake_heap_create(size_t count, size_t free_every, uint64_t *seed)
{
	static const struct hc_allocator_ops allocator = {.name = "fake",
							  .find = find,
							  .classify = leave_alone,
							  .requests_for = requests_for,
							  .destroy = leave_alone};
	struct fake_heap *fake = building = HC_NEW(struct fake_heap);
	struct hc_caveats caveats = {0};
	uint64_t end = BASE + FAKE_ROOT_WORDS * sizeof(uint64_t);

	for (size_t id = 0; id < count; id++) {
		uint64_t size = 40 + 16 * random_below(seed, random_below(seed, 200) ? 6 : 600);
		HC_PUSH(&fake->blocks, {end, end + size});
		end += size + GAP;
	}
	struct hc_range all = {BASE, end};
	fake->memory = hc_alloc(hc_range_size(all), 1);
	fake->references = hc_alloc(count, sizeof(*fake->references));
	fake->core = (struct hc_core){.arch = hc_arch_find(EM_X86_64, 8),
				      .mem = {.word = 8, .address_mask = UINT64_MAX}};
	HC_PUSH(&fake->core.mem.spans, {all, (const uint8_t *)fake->memory});
	HC_PUSH(&fake->core.mem.segments,
		{.range = all, .present = hc_range_size(all), .flags = HC_WRITE});
	fake->process.core = &fake->core;
	assert_ok(hc_heap_create(&fake->process, &(const struct hc_allocator_ops *){&allocator}, 1,
				 &caveats, &fake->heap));
	hc_caveats_deinit(&caveats);
	for (size_t id = free_every - 1; free_every && id < count; id += free_every) {
		hc_bit_clear(fake->heap->used, id);
		hc_bit_set(fake->heap->free, id);
	}
	fake->roots = hc_roots_create(&fake->process, fake->heap, &(struct hc_root_limits){0});
	return fake;
}

void fake_heap_destroy(struct fake_heap *fake)
{
	for (size_t id = 0; id < fake->blocks.count; id++)
		free(fake->references[id].items);
	hc_roots_destroy(fake->roots);
	hc_heap_destroy(fake->heap);
	void *owned[] = {fake->core.mem.spans.items,
			 fake->core.mem.segments.items,
			 fake->memory,
			 fake->blocks.items,
			 fake->references,
			 fake->anchors.items,
			 fake};
	for (size_t i = 0; i < HC_LENGTH(owned); i++)
		free(owned[i]);
}

// From the end, so that a large block has its pointers in the part that is scanned later.
void fake_heap_link(struct fake_heap *fake, hc_id from, hc_id to)
{
	struct hc_range block = fake->blocks.items[from];
	uint64_t slot = block.end - (fake->references[from].count + 1) * sizeof(uint64_t);

	if (slot < block.start)
		return;
	fake->memory[(slot - BASE) / sizeof(uint64_t)] =
		fake->blocks.items[to].start + (from + to) % 24;
	HC_PUSH(&fake->references[from], to);
}

void fake_heap_anchor(struct fake_heap *fake, hc_id to)
{
	if (fake->anchors.count == FAKE_ROOT_WORDS)
		return;
	fake->memory[fake->anchors.count] = fake->blocks.items[to].start;
	HC_PUSH(&fake->anchors, to);
}

uint64_t *fake_heap_reach(const struct fake_heap *fake, const hc_u32s *starts, hc_id avoided)
{
	uint64_t *reached = hc_bitmap_create(fake->blocks.count);
	HC_FREE_VEC hc_u32s pending = {0};

	HC_EACH(start, starts)
		HC_PUSH(&pending, *start);
	while (pending.count) {
		hc_id id = HC_POP(&pending);
		if (id == avoided || hc_bit_test(reached, id) || !hc_heap_is_used(fake->heap, id))
			continue;
		hc_bit_set(reached, id);
		HC_EACH(target, &fake->references[id])
			HC_PUSH(&pending, *target);
	}
	return reached;
}
