// Made-up allocators, held against the plain list of blocks that they were made from.
#include "support/fake_process.h"
#include "support/unit.h"

#include <string.h>

#define AT(offset) (FAKE_BASE + (offset))
enum {
	HEAP = 1 << 16, // before it lie roots and modules
	CHUNK_GAP = 8,
	CHUNK_HEADER = 16,
	LIBC_DATA = 0x2000,
	OTHER_DATA = 0x4000,
};

enum shape {
	SLAB,
	CHUNKS,
	SINGLE
};

// `count` blocks of one size; every third is free.
struct row {
	enum shape shape;
	uint64_t start, size, count;
};

struct plan {
	HC_VEC(struct row) rows;
	uint64_t variables;
	uint64_t precise; // a block whose only reference is `target`
	uint64_t target;
	struct hc_heap *own;
};

struct scene {
	struct fake_process fake;
	struct plan plans[2];
	size_t found;
	struct hc_heap *heap;
};

static uint64_t stride_of(const struct row *row)
{
	return row->size + (row->shape == CHUNKS ? CHUNK_GAP : 0);
}

static uint64_t address_in(const struct row *row, uint64_t index)
{
	return row->start + index * stride_of(row);
}

static void add_row(struct hc_heap *own, const struct row *row)
{
	struct hc_region region = {
		.range = {row->start, address_in(row, row->count - 1) + row->size},
		.stride = row->shape == SLAB ? row->size : 0};

	if (row->shape == CHUNKS) {
		region.shift = 4;
		region.gap = CHUNK_GAP;
		region.header = CHUNK_HEADER;
		region.cells = hc_heap_cells(own, hc_cells_for(hc_range_size(region.range), 4));
		for (uint64_t i = 0; i < row->count; i++)
			hc_region_mark_start(&region, address_in(row, i));
	}
	HC_PUSH(&own->regions, region);
	HC_PUSH(&own->claims, {region.range, HC_CLAIM_ARENA, 0});
}

static void *find(const struct hc_heap_builder *builder)
{
	struct scene *scene =
		(void *)((char *)builder->process - offsetof(struct scene, fake.process));
	struct plan *plan = &scene->plans[scene->found++];

	if (!plan->rows.count)
		return NULL;
	plan->own = builder->own;
	HC_PUSH(&plan->own->arenas, {.address = plan->rows.items[0].start});
	HC_EACH(row, &plan->rows)
		add_row(plan->own, row);
	if (plan->variables)
		HC_PUSH(&plan->own->claims,
			{{plan->variables, plan->variables + 8}, HC_CLAIM_STATE, HC_NO_ARENA});
	return plan;
}

static void classify(void *state)
{
	struct plan *plan = state;

	HC_EACH(region, &plan->own->regions) {
		for (uint32_t i = 2; i < region->count; i += 3) {
			hc_bit_clear(plan->own->used, region->first_id + i);
			hc_bit_set(plan->own->free, region->first_id + i);
		}
	}
	HC_PUSH(&plan->own->pins, {hc_bitmap_next(plan->own->used, 0, plan->own->count), "first"});
	if (plan->precise)
		HC_PUSH(&plan->own->runtime_roots, {0, plan->precise, "globals", NULL});
}

static void destroy(void *state)
{
	((struct plan *)state)->own = NULL;
}

// Four size classes to each doubling.
static struct hc_range requests_for_class(const void *state, const struct hc_allocation *allocation)
{
	uint64_t step = 1ULL << (63 - __builtin_clzll(allocation->size - 1)) >> 2;

	(void)state;
	return (struct hc_range){allocation->size - step + 1, allocation->size + 1};
}

static struct hc_range requests_for_exact(const void *state, const struct hc_allocation *allocation)
{
	(void)state;
	return (struct hc_range){allocation->size, allocation->size + 1};
}

static void account(const void *state, struct hc_account *out, struct hc_arena_memory *arenas)
{
	(void)out;
	arenas[0].pinned_by = ((const struct plan *)state)->rows.items[0].start;
}

static void mark_precise(void *state, struct hc_heap *heap, uint64_t *ids)
{
	const struct plan *plan = state;

	if (plan->precise)
		hc_bit_set(ids, hc_heap_find_start(heap, plan->precise));
}

static void references(const void *state, const struct hc_allocation *allocation,
		       hc_precise_references *out)
{
	HC_PUSH(out, {allocation->address, ((const struct plan *)state)->target});
}

static const struct hc_allocator_ops first_ops = {.name = "first",
						  .find = find,
						  .classify = classify,
						  .destroy = destroy,
						  .requests_for = requests_for_class,
						  .account = account};
static const struct hc_allocator_ops second_ops = {.name = "second",
						   .find = find,
						   .classify = classify,
						   .destroy = destroy,
						   .requests_for = requests_for_exact,
						   .account = account,
						   .mark_precise = mark_precise,
						   .references = references};

static void begin(struct scene *scene, uint64_t size)
{
	*scene = (struct scene){.plans = {{.variables = AT(LIBC_DATA + 64)}}};
	fake_process_init(&scene->fake, HEAP + size);
}

static struct hc_heap *build(struct scene *scene)
{
	const struct hc_allocator_ops *const allocators[] = {&first_ops, &second_ops};

	assert_ok(hc_heap_create(&scene->fake.process, allocators, HC_LENGTH(allocators),
				 &scene->fake.caveats, &scene->heap));
	return scene->heap;
}

static void end(struct scene *scene)
{
	hc_heap_destroy(scene->heap);
	for (size_t i = 0; i < HC_LENGTH(scene->plans); i++) {
		assert_null(scene->plans[i].own);
		free(scene->plans[i].rows.items);
	}
	fake_process_deinit(&scene->fake);
}

struct expected_block {
	struct hc_range range;
	bool is_used;
	unsigned allocator;
};
typedef HC_VEC(struct expected_block) expected_blocks;

static bool backs_a_row(const struct plan *later, struct hc_range block)
{
	HC_EACH(row, &later->rows)
		if (hc_range_has(block, row->start))
			return true;
	return false;
}

static void list_blocks(const struct scene *scene, expected_blocks *out)
{
	for (unsigned allocator = 0; allocator < 2; allocator++) {
		HC_EACH(row, &scene->plans[allocator].rows) {
			for (uint64_t i = 0; i < row->count; i++) {
				struct hc_range block = {address_in(row, i),
							 address_in(row, i) + row->size};
				if (allocator || !backs_a_row(&scene->plans[1], block))
					HC_PUSH(out, {block, i % 3 != 2, allocator});
			}
		}
	}
	HC_SORT(out, hc_compare_u64);
}

static void assert_table_agrees(const struct hc_heap *heap, const expected_blocks *blocks)
{
	HC_FREE struct hc_offset_table *table = HC_NEW(struct hc_offset_table);

	for (size_t from = 0; from < blocks->count; from += HC_BLOCK_IDS) {
		size_t to = HC_MIN(from + HC_BLOCK_IDS, blocks->count);
		assert_true(hc_offset_table_fill(table, heap, from, to));
		assert_ptr_equal(table->bytes, hc_heap_get(heap, from).bytes);
		for (size_t id = from; id < to; id++) {
			struct hc_range block = blocks->items[id].range;
			assert_int_equal(table->address + table->offsets[id - from], block.start);
			assert_int_equal(table->sizes[id - from], hc_range_size(block));
		}
	}
}

static void assert_index_agrees(const struct scene *scene)
{
	const struct hc_heap *heap = scene->heap;
	HC_FREE_VEC expected_blocks blocks = {0};
	struct hc_allocation cursor = {0}, found;
	uint64_t used_bytes = 0;

	list_blocks(scene, &blocks);
	assert_true(hc_caveats_reliable(&scene->fake.caveats));
	assert_int_equal(heap->count, blocks.count);
	HC_EACH(block, &blocks) {
		hc_id id = block - blocks.items;
		bool is_followed =
			id + 1 < blocks.count && block[1].range.start == block->range.end;
		hc_heap_seek(heap, &cursor, id);
		assert_int_equal(cursor.address, block->range.start);
		assert_int_equal(cursor.size, hc_range_size(block->range));
		assert_int_equal(cursor.region->arena, block->allocator);
		assert_int_equal(hc_heap_get(heap, id).address, cursor.address);
		assert_int_equal(hc_heap_find_start(heap, block->range.start), id);
		assert_int_equal(hc_heap_find_start(heap, block->range.end - 1), HC_NO_ID);
		assert_int_equal(hc_heap_find(heap, block->range.end - 1), id);
		assert_int_equal(hc_heap_find(heap, block->range.end),
				 is_followed ? id + 1 : HC_NO_ID);
		assert_int_equal(hc_heap_is_free(heap, id), !block->is_used);
		assert_int_equal(hc_heap_used_at(heap, cursor.address, &found) ? found.size : 0,
				 block->is_used ? cursor.size : 0);
		used_bytes += block->is_used ? cursor.size : 0;
	}
	assert_int_equal(hc_heap_total(heap, heap->used).bytes, used_bytes);
	assert_table_agrees(heap, &blocks);
}

static void add_slabs(struct plan *plan, uint64_t start, size_t count, uint64_t slab_size)
{
	static const uint64_t classes[] = {16, 48, 80, 112, 160, 224};

	for (size_t i = 0; i < count; i++) {
		uint64_t size = classes[i % HC_LENGTH(classes)];
		HC_PUSH(&plan->rows, {SLAB, start + i * slab_size, size, slab_size / size});
	}
}

static struct hc_range requests_at(const struct hc_heap *heap, uint64_t address)
{
	struct hc_allocation allocation = hc_heap_get(heap, hc_heap_find(heap, address));

	return hc_heap_requests_for(heap, &allocation);
}

TEST(slabs_have_size_classes)
{
	struct scene scene;

	begin(&scene, 300 * HC_PAGE);
	add_slabs(scene.plans, AT(HEAP), 300, HC_PAGE);
	struct hc_heap *heap = build(&scene);
	assert_index_agrees(&scene);
	assert_int_equal(requests_at(heap, AT(HEAP + 4 * HC_PAGE)).start, 129);
	assert_int_equal(requests_at(heap, AT(HEAP + 4 * HC_PAGE)).end, 161);
	assert_null(heap->precise);
	end(&scene);
}

TEST(without_headers_no_pointer_is_taken_for_one)
{
	struct scene scene;
	struct row slab = {SLAB, AT(HEAP), 16, 256};

	begin(&scene, HC_PAGE);
	HC_PUSH(&scene.plans[0].rows, slab);
	struct hc_heap *heap = build(&scene);
	for (uint64_t address = AT(HEAP); address < AT(HEAP + HC_PAGE); address += 8)
		assert_false(hc_heap_is_header(heap, address));
	end(&scene);
}

// The look-up is quick because each slab has a slot to itself.
TEST(very_many_small_slabs_keep_the_directory_sharp)
{
	enum {
		SLABS = 200000
	};
	struct scene scene;

	begin(&scene, 0);
	for (uint64_t i = 0; i < SLABS; i++)
		HC_PUSH(&scene.plans[0].rows, {SLAB, AT(HEAP + i * HC_PAGE), 2048, 2});
	HC_PUSH(&scene.plans[0].rows, {SINGLE, 1 << 20, 100, 1});
	const struct hc_heap *heap = build(&scene);
	const struct hc_directory *directory = &heap->directory;
	for (uint64_t i = 0; i < SLABS; i++) {
		uint64_t address = AT(HEAP + i * HC_PAGE + 2048);
		assert_int_equal(hc_heap_find_start(heap, address), 2 + 2 * i);
		assert_int_equal(hc_heap_get(heap, 2 + 2 * i).address, address);
	}
	uint64_t middle = AT(HEAP + SLABS / 2 * HC_PAGE) - heap->bounds.start;
	assert_int_equal(
		1ULL << (directory->shift - directory->tables[middle >> directory->shift].bits),
		HC_PAGE);
	assert_int_equal(hc_heap_find(heap, FAKE_BASE / 2), HC_NO_ID);
	end(&scene);
}

TEST(two_allocators_share_one_index)
{
	struct scene scene;
	struct hc_arena_memory arenas[2] = {0};

	begin(&scene, 1 << 20);
	HC_PUSH(&scene.plans[0].rows, {CHUNKS, AT(HEAP + 0x10010), 104, 1000});
	HC_PUSH(&scene.plans[0].rows, {SINGLE, AT(HEAP + 0xf0010), 40960, 1});
	add_slabs(&scene.plans[1], AT(HEAP), 7, HC_PAGE);
	add_slabs(&scene.plans[1], AT(HEAP + 0x40000), 100, HC_PAGE);
	struct hc_heap *heap = build(&scene);
	assert_index_agrees(&scene);
	assert_int_equal(requests_at(heap, AT(HEAP + 0x10010)).start, 89);
	assert_int_equal(requests_at(heap, AT(HEAP)).start, 16);
	assert_true(hc_heap_is_header(heap, AT(HEAP + 0x10010 + 112 - CHUNK_HEADER)));
	assert_int_equal(hc_heap_get(heap, heap->pins.items[1].id).address, AT(HEAP + 0x10010));
	hc_heap_account(heap, &(struct hc_account){.arenas = arenas});
	for (size_t i = 0; i < HC_LENGTH(arenas); i++)
		assert_int_equal(arenas[i].pinned_by, heap->arenas.items[i].address);
	end(&scene);
}

TEST(a_nested_heap_takes_the_place_of_its_backing_blocks)
{
	static const struct row outer[] = {{CHUNKS, AT(HEAP + 0x10), 1032, 100},
					   {SLAB, AT(HEAP + 0x20000), 1024, 100},
					   {SINGLE, AT(HEAP + 0x40000), 1024, 1}};
	static const unsigned backing[] = {0, 3, 4, 70, 99};
	struct scene scene;

	begin(&scene, 1 << 20);
	for (const struct row *row = outer; row < outer + HC_LENGTH(outer); row++) {
		HC_PUSH(&scene.plans[0].rows, *row);
		for (size_t i = 0; i < HC_LENGTH(backing) && backing[i] < row->count; i++)
			add_slabs(&scene.plans[1], address_in(row, backing[i]) + 32, 2, 480);
	}
	struct hc_heap *heap = build(&scene);
	assert_index_agrees(&scene);
	assert_int_equal(hc_heap_find(heap, address_in(outer, 70)), HC_NO_ID);
	assert_int_equal(HC_RANGE_FIND(&heap->claims, address_in(outer, 70))->arena, 0);
	assert_int_equal(HC_RANGE_FIND(&heap->claims, address_in(outer, 70) + 32)->arena, 1);
	assert_int_equal(heap->pins.count, 1); // the outer allocator's was a backing block
	end(&scene);
}

TEST(regions_that_cannot_be_nested_are_a_gap)
{
	static const struct row outer = {SLAB, AT(HEAP), 1024, 4};
	struct scene scene;

	begin(&scene, HC_PAGE);
	HC_PUSH(&scene.plans[0].rows, outer);
	HC_PUSH(&scene.plans[1].rows, {SLAB, address_in(&outer, 1) - 16, 16, 2}); // across two
	HC_PUSH(&scene.plans[1].rows, {SLAB, address_in(&outer, 2), 16, 2});	  // in a free one
	assert_int_equal(build(&scene)->count, outer.count);
	assert_non_null(
		strstr(scene.fake.caveats.gaps.list.items[0], "2 parts of the heap of second"));
	end(&scene);
}

TEST(a_runtime_adds_roots_and_knows_the_references_of_another_allocators_block)
{
	struct scene scene;
	HC_FREE_VEC hc_precise_references found = {0};

	begin(&scene, 2 * HC_PAGE);
	HC_PUSH(&scene.plans[0].rows, {SLAB, AT(HEAP), HC_PAGE, 2});
	add_slabs(&scene.plans[1], AT(HEAP), 1, HC_PAGE);
	scene.plans[1].precise = AT(HEAP + HC_PAGE);
	scene.plans[1].target = AT(HEAP + 16);
	struct hc_heap *heap = build(&scene);
	struct hc_allocation large = hc_heap_get(heap, HC_PAGE / 16);
	assert_int_equal(hc_bitmap_count(heap->precise, heap->count), 1);
	hc_heap_references(heap, &large, &found);
	assert_int_equal(found.count, 1);
	assert_int_equal(hc_heap_find(heap, found.items[0].value), 1);
	assert_int_equal(heap->runtime_roots.items[0].value, large.address);
	end(&scene);
}

// libc's table of imports has two entries that lead to the code of jemalloc's library.
static void replace_malloc(struct scene *scene)
{
	struct hc_range libc = {AT(LIBC_DATA), AT(LIBC_DATA + HC_PAGE)};

	begin(scene, 2 * HC_PAGE);
	fake_process_add_module(&scene->fake, "libc.so.6", libc)->relro = libc;
	fake_process_add_module(&scene->fake, "libjemalloc.so.2",
				(struct hc_range){AT(OTHER_DATA), AT(OTHER_DATA + HC_PAGE)});
	fake_process_write(&scene->fake, libc.start, AT(OTHER_DATA - 100));
	fake_process_write(&scene->fake, libc.start + 8, AT(OTHER_DATA - 200));
	add_slabs(&scene->plans[0], AT(HEAP), 1, HC_PAGE);
}

TEST(the_allocator_that_serves_malloc_must_have_been_read)
{
	struct scene scene;

	replace_malloc(&scene);
	build(&scene);
	assert_non_null(strstr(scene.fake.caveats.gaps.list.items[0], "served by jemalloc"));
	end(&scene);

	replace_malloc(&scene);
	add_slabs(&scene.plans[1], AT(HEAP + HC_PAGE), 1, HC_PAGE);
	scene.plans[1].variables = AT(OTHER_DATA);
	build(&scene);
	assert_int_equal(scene.fake.caveats.gaps.list.count + scene.fake.caveats.notes.list.count,
			 0);
	end(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slabs_have_size_classes),
		cmocka_unit_test(without_headers_no_pointer_is_taken_for_one),
		cmocka_unit_test(very_many_small_slabs_keep_the_directory_sharp),
		cmocka_unit_test(two_allocators_share_one_index),
		cmocka_unit_test(a_nested_heap_takes_the_place_of_its_backing_blocks),
		cmocka_unit_test(regions_that_cannot_be_nested_are_a_gap),
		cmocka_unit_test(
			a_runtime_adds_roots_and_knows_the_references_of_another_allocators_block),
		cmocka_unit_test(the_allocator_that_serves_malloc_must_have_been_read)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
