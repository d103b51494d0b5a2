#include "sketch.h"

#include "unit.h"

#include <heapcore/heap/builder.h>

#include <elf.h>

#define HEAP 0x7f0000000000ULL
enum {
	SLAB = 1 << 20
};

static const uint32_t classes[SKETCH_CLASSES] = {16, 32, 64, 128, 512, 4096};

static void *find(const struct hc_heap_builder *builder)
{
	HC_PUSH(&builder->own->arenas, {.is_main = true});
	for (uint64_t i = 0; i < SKETCH_CLASSES; i++) {
		struct hc_range range = {HEAP + i * SLAB, HEAP + (i + 1) * SLAB};
		HC_PUSH(&builder->own->regions, {.range = range, .stride = classes[i]});
		HC_PUSH(&builder->own->claims, {range, HC_CLAIM_ARENA, 0});
	}
	return builder->own;
}

static void classify(void *state)
{
	struct hc_heap *own = state;

	hc_bitmap_unite(own->free, own->used, own->count);
	hc_bitmap_subtract(own->used, own->free, own->count);
}

static void leave_alone(void *state)
{
	(void)state;
}

static unsigned class_for(uint64_t size)
{
	unsigned class = 0;

	while (class + 1 < SKETCH_CLASSES && classes[class] < size)
		class ++;
	return class;
}

static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	unsigned class = class_for(allocation->size);

	(void)state;
	return (struct hc_range){class ? classes[class - 1] + 1 : 0, allocation->size + 1};
}

static void add_segment(struct hc_mem *mem, uint64_t start, uint64_t size, const uint8_t *bytes,
			unsigned flags)
{
	HC_PUSH(&mem->spans, {{start, start + size}, bytes});
	HC_PUSH(&mem->segments, {.range = {start, start + size}, .present = size, .flags = flags});
}

struct sketch *sketch_create(void)
{
	static const struct hc_allocator_ops allocator = {"slabs", find, classify, leave_alone,
							  .requests_for = requests_for};
	struct sketch *sketch = HC_NEW(struct sketch);
	struct hc_core *core = &sketch->core;
	struct hc_caveats caveats = {0};

	sketch->module_bytes = hc_alloc(2, HC_PAGE);
	sketch->heap_bytes = hc_alloc(SKETCH_CLASSES, SLAB);
	*core = (struct hc_core){.arch = hc_arch_find(EM_X86_64, 8),
				 .mem = {.word = 8, .address_mask = UINT64_MAX}};
	add_segment(&core->mem, SKETCH_CODE, HC_PAGE, sketch->module_bytes, HC_READ | HC_EXECUTE);
	add_segment(&core->mem, SKETCH_GLOBALS, HC_PAGE, sketch->module_bytes + HC_PAGE,
		    HC_READ | HC_WRITE);
	add_segment(&core->mem, HEAP, SKETCH_CLASSES * SLAB, sketch->heap_bytes,
		    HC_READ | HC_WRITE);
	HC_PUSH(&core->modules, {.range = {SKETCH_CODE, SKETCH_GLOBALS + HC_PAGE},
				 .data = {SKETCH_GLOBALS, SKETCH_GLOBALS + HC_PAGE},
				 .path = "/lib/libstdc++.so.6",
				 .name = "libstdc++.so.6"});
	sketch->process.core = core;
	assert_ok(hc_heap_create(&sketch->process, &(const struct hc_allocator_ops *){&allocator},
				 1, &caveats, &sketch->heap));
	hc_caveats_deinit(&caveats);
	sketch->roots =
		hc_roots_create(&sketch->process, sketch->heap, &(struct hc_root_limits){0});
	return sketch;
}

void sketch_destroy(struct sketch *sketch)
{
	hc_roots_destroy(sketch->roots);
	hc_heap_destroy(sketch->heap);
	free(sketch->core.mem.spans.items);
	free(sketch->core.mem.segments.items);
	free(sketch->core.modules.items);
	free(sketch->module_bytes);
	free(sketch->heap_bytes);
	free(sketch);
}

uint64_t sketch_alloc(struct sketch *sketch, uint64_t size)
{
	unsigned class = class_for(size);
	uint64_t address = HEAP + class * SLAB + sketch->taken[class]++ * classes[class];

	assert_true(size <= classes[class] && sketch->taken[class] <= SLAB / classes[class]);
	hc_bit_set(sketch->heap->used, hc_heap_find(sketch->heap, address));
	hc_bit_clear(sketch->heap->free, hc_heap_find(sketch->heap, address));
	return address;
}

void sketch_write(struct sketch *sketch, uint64_t address, const void *bytes, size_t size)
{
	memcpy(address >= HEAP ? sketch->heap_bytes + (address - HEAP)
			       : sketch->module_bytes + (address - SKETCH_CODE),
	       bytes, size);
}

uint64_t sketch_string(struct sketch *sketch, uint64_t header, const char *text, uint64_t capacity)
{
	uint64_t characters = sketch_alloc(sketch, capacity + 1);

	sketch_write(sketch, characters, text, strlen(text));
	SKETCH_WORDS(sketch, header, characters, strlen(text), capacity);
	return characters;
}
