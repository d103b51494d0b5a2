#include "support/sketch.h"
#include "support/unit.h"

#include "containers/libstdcxx/decoders.h"

#include <heapcore/containers/probe.h>
#include <heapcore/util/work.h>

#define TEXT "a text too long to lie inline"
#define LOAD_FACTOR_1 0x3f800000

struct found {
	const struct hc_heap *heap;
	struct hc_container_table *table;
	hc_u64s spare;
};

static void found_deinit(struct found *found)
{
	hc_container_table_destroy(found->table);
	free(found->spare.items);
}
#define AUTO_FOUND __attribute__((cleanup(found_deinit))) struct found

static void look_at_nothing(void *context, const struct hc_offset_table *table, size_t from,
			    size_t to)
{
	(void)context, (void)table, (void)from, (void)to;
}

static struct found probe(const struct sketch *sketch)
{
	struct found found = {.heap = sketch->heap};

	found.table = hc_probe_for_containers(
		sketch->roots, (struct hc_probe_companion){look_at_nothing, NULL}, &found.spare);
	return found;
}

static void assert_claimed(const struct found *found, uint64_t block, const char *pattern,
			   uint64_t header)
{
	hc_id id = hc_heap_find(found->heap, block);

	assert_string_equal(
		hc_patterns[hc_container_table_pattern(found->table, id)].name ?: "none", pattern);
	assert_int_equal(hc_container_table_header(found->table, id), header);
}

static void assert_filled(const struct found *found, uint64_t address, struct hc_fill expected)
{
	struct hc_allocation block = hc_heap_get(found->heap, hc_heap_find(found->heap, address));
	struct hc_fill fill;

	assert_true(hc_container_table_fill(found->table, found->heap, &block, &fill));
	assert_memory_equal(&fill, &expected, sizeof(fill));
}

TEST(a_string_fits_any_request_of_its_size_class)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t owner = sketch_alloc(sketch, 128);
	uint64_t roomy = sketch_string(sketch, owner, TEXT, 70),
		 too_roomy = sketch_string(sketch, owner + 32, TEXT, 70);

	SKETCH_WORDS(sketch, owner + 48, 60);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, roomy, "%LongString", owner);
	assert_filled(&found, roomy, (struct hc_fill){sizeof(TEXT), 71, sizeof(TEXT) - 1});
	assert_claimed(&found, too_roomy, "none", 0);
}

TEST(references_beyond_a_vectors_end_and_in_a_short_string_are_spare)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t body = sketch_alloc(sketch, 32), item = sketch_alloc(sketch, 16),
		 string = sketch_alloc(sketch, 32);

	SKETCH_WORDS(sketch, SKETCH_GLOBALS, body, body + 16, body + 32);
	SKETCH_WORDS(sketch, body, item, item, 0, item);
	SKETCH_WORDS(sketch, string, string + 16, 1, 'x', item);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, body, "%VectorBody", SKETCH_GLOBALS);
	assert_filled(&found, body, (struct hc_fill){16, 32, 0});
	assert_int_equal(found.spare.count, 2);
	assert_memory_equal(found.spare.items, ((uint64_t[]){body + 24, string + 24}), 16);
}

TEST(a_block_with_two_equal_headers_has_no_header)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t body = sketch_alloc(sketch, 64);

	for (int i = 0; i < 2; i++)
		SKETCH_WORDS(sketch, sketch_alloc(sketch, 32), body, body + 8, body + 64);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, body, "%VectorBody", 0);
}

TEST(a_header_in_spare_capacity_loses_to_its_rival)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t vectors = sketch_alloc(sketch, 48), body = sketch_alloc(sketch, 128),
		 reused = sketch_alloc(sketch, 128);

	SKETCH_WORDS(sketch, SKETCH_GLOBALS, vectors, vectors, vectors + 48, 0, body, body + 8,
		     body + 128);
	SKETCH_WORDS(sketch, vectors, body, body + 8, body + 128, reused, reused + 8, reused + 128);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, body, "%VectorBody", SKETCH_GLOBALS + 32);
	assert_claimed(&found, reused, "none", 0);
}

// A root with two children.
static void lay_out_tree(struct sketch *sketch, uint64_t header, uint64_t *nodes)
{
	for (int i = 0; i < 3; i++)
		nodes[i] = sketch_alloc(sketch, 40);
	SKETCH_WORDS(sketch, header, 0, nodes[1], nodes[0], nodes[2], 3);
	SKETCH_WORDS(sketch, nodes[0], 0, nodes[1], 0, 0, 10);
	SKETCH_WORDS(sketch, nodes[1], 1, header, nodes[0], nodes[2], 20);
	SKETCH_WORDS(sketch, nodes[2], 0, nodes[1], 0, 0, 30);
}

TEST(a_tree_keeps_the_nodes_that_link_back)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t nodes[3];

	lay_out_tree(sketch, SKETCH_GLOBALS, nodes);
	SKETCH_WORDS(sketch, nodes[2] + 8, 0);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, nodes[0], "%MapOrSetNode", SKETCH_GLOBALS);
	assert_claimed(&found, nodes[1], "%MapOrSetNode", SKETCH_GLOBALS);
	assert_claimed(&found, nodes[2], "none", 0);
}

TEST(a_hash_table_is_told_from_a_copy_of_its_header)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t header = sketch_alloc(sketch, 56), copy = sketch_alloc(sketch, 56),
		 buckets = sketch_alloc(sketch, 24);
	uint64_t first = sketch_alloc(sketch, 16), second = sketch_alloc(sketch, 16);

	SKETCH_WORDS(sketch, header, buckets, 3, first, 2, LOAD_FACTOR_1, 3);
	SKETCH_WORDS(sketch, copy, buckets, 3, first, 2, LOAD_FACTOR_1, 3);
	SKETCH_WORDS(sketch, buckets, first, 0, header + 16);
	SKETCH_WORDS(sketch, first, second);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, buckets, "%UnorderedMapOrSetBuckets", header);
	assert_claimed(&found, second, "%UnorderedMapOrSetNode", header);
	assert_filled(&found, buckets, (struct hc_fill){24, 24, 2});
}

TEST(a_deque_uses_its_blocks_between_its_iterators)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t map = sketch_alloc(sketch, 64), front = sketch_alloc(sketch, 512),
		 back = sketch_alloc(sketch, 512);

	SKETCH_WORDS(sketch, map + 24, front, back);
	SKETCH_WORDS(sketch, SKETCH_GLOBALS, map, 8, front + 496, front, front + 512, map + 24,
		     back + 8, back, back + 512, map + 32);
	AUTO_FOUND found = probe(sketch);
	assert_claimed(&found, map, "%DequeMap", SKETCH_GLOBALS);
	assert_claimed(&found, back, "%DequeBlock", SKETCH_GLOBALS);
	assert_filled(&found, map, (struct hc_fill){16, 64, 0});
	assert_filled(&found, front, (struct hc_fill){16, 512, 0});
	assert_filled(&found, back, (struct hc_fill){8, 512, 0});
}

static uint64_t lay_out_list(struct sketch *sketch, uint64_t header, uint64_t size)
{
	uint64_t first = sketch_alloc(sketch, 24), last = sketch_alloc(sketch, 24);

	SKETCH_WORDS(sketch, header, first, last, size);
	SKETCH_WORDS(sketch, first, last, header);
	SKETCH_WORDS(sketch, last, header, first);
	return last;
}

// The strings of the new ABI come first in memory, so a thread sees them lead for a while.
TEST(a_list_without_a_size_counts_unless_the_new_abi_leads)
{
	for (unsigned old_strings = 0; old_strings <= 200; old_strings += 200) {
		HC_AUTO(sketch) *sketch = sketch_create();
		uint64_t owner = sketch_alloc(sketch, 512), holder = sketch_alloc(sketch, 4096);
		uint64_t with_size = lay_out_list(sketch, owner + 8, 2),
			 without = lay_out_list(sketch, owner + 64, 0);
		for (int i = 0; i < 100; i++)
			sketch_string(sketch, SKETCH_GLOBALS + 32 * i, TEXT, 30);
		for (unsigned i = 0; i < old_strings; i++) {
			uint64_t body = sketch_alloc(sketch, 64);
			SKETCH_WORDS(sketch, body, 1, 20, 0, 'x');
			SKETCH_WORDS(sketch, holder + 8 * i, body + 24);
		}
		hc_set_threads(1);
		AUTO_FOUND found = probe(sketch);
		assert_claimed(&found, with_size, "%ListNode", owner + 8);
		assert_claimed(&found, without, old_strings ? "%ListNode" : "none",
			       old_strings ? owner + 64 : 0);
	}
}

TEST(rival_claims_end_the_same_on_any_number_of_threads)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t seed = 1, bodies[2000];

	for (size_t i = 0; i < HC_LENGTH(bodies); i++)
		bodies[i] = sketch_alloc(sketch, 128);
	for (int i = 0; i < 30000; i++) {
		uint64_t body = bodies[random_below(&seed, HC_LENGTH(bodies))],
			 header = sketch_alloc(sketch, 32);
		if (!random_below(&seed, 10))
			SKETCH_WORDS(sketch, header, body, i % 2 ? body + 8 : 0,
				     i % 2 ? body + 128 : 100);
	}
	hc_set_threads(1);
	AUTO_FOUND alone = probe(sketch);
	hc_set_threads(5);
	AUTO_FOUND together = probe(sketch);
	size_t with_header = 0;
	for (size_t i = 0; i < HC_LENGTH(bodies); i++) {
		hc_id id = hc_heap_find(sketch->heap, bodies[i]);
		uint64_t header = hc_container_table_header(alone.table, id);
		with_header += header != 0;
		assert_claimed(&together, bodies[i],
			       hc_patterns[hc_container_table_pattern(alone.table, id)].name
				       ?: "none",
			       header);
	}
	assert_in_range(with_header, 500, 1500);
}

struct reading {
	struct hc_container_visitor visitor;
	hc_u64s values;
};

static bool enter(struct hc_container_visitor *visitor, const struct hc_container *container,
		  const struct hc_allocation *block, enum hc_container_part part)
{
	(void)container, (void)block, (void)part;
	return ((struct reading *)visitor)->values.count < 10;
}

static void read_values(struct hc_container_visitor *visitor, const struct hc_container *container,
			const struct hc_object *first, struct hc_layout *type, uint64_t count)
{
	for (uint64_t i = 0, value; i < count; i++) {
		assert_true(hc_object_word(container->heap->mem, first, i * type->size, &value));
		HC_PUSH(&((struct reading *)visitor)->values, value);
	}
}

// The container is of numbers, and its fields are the words at the address.
static void assert_elements(const struct sketch *sketch, const struct hc_container_decoder *decoder,
			    uint64_t address, const uint64_t *expected, size_t count)
{
	struct hc_layout number = {
		.form = HC_FORM_UNSIGNED, .size = 8, .is_planned = true, .plan.alignment = 8};
	struct hc_catalog catalog = {.core = &sketch->core};
	struct hc_binding binding = {decoder, &catalog, "numbers", &number,
				     .link_bytes = 8 * decoder->link_words};
	struct hc_object object = hc_object_at(&sketch->core.mem, address, 8 * HC_MOST_FIELDS);
	struct reading reading = {.visitor = {enter, read_values, NULL}};
	struct hc_container container;

	for (; binding.field_count < HC_MOST_FIELDS && decoder->fields[binding.field_count];
	     binding.field_count++)
		binding.fields[binding.field_count] = 8 * binding.field_count;
	hc_container_walk(&container,
			  hc_container_read(sketch->heap, &binding, &object, &container),
			  &reading.visitor);
	assert_int_equal(reading.values.count, count);
	assert_memory_equal(reading.values.items, expected, 8 * count);
	free(reading.values.items);
}

TEST(a_bound_decoder_walks_just_the_elements_in_use)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	uint64_t nodes[3], body = sketch_alloc(sketch, 32), owner = sketch_alloc(sketch, 128);

	lay_out_tree(sketch, SKETCH_GLOBALS, nodes);
	assert_elements(sketch, &hc_std_tree, SKETCH_GLOBALS, (uint64_t[]){20, 10, 30}, 3);
	SKETCH_WORDS(sketch, body, 1, 2, 3, 4);
	SKETCH_WORDS(sketch, SKETCH_GLOBALS, body, body + 16, body + 32);
	assert_elements(sketch, &hc_std_vector, SKETCH_GLOBALS, (uint64_t[]){1, 2}, 2);
	// The block that starts with the list's header is none of its nodes.
	SKETCH_WORDS(sketch, lay_out_list(sketch, owner, 2) + 16, 7);
	assert_elements(sketch, &hc_std_list, owner, (uint64_t[]){0, 7}, 2);
}

TEST(the_table_keeps_near_far_and_unaligned_headers)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	AUTO_FOUND found = {sketch->heap, .table = hc_container_table_create(sketch->heap)};
	struct hc_table_writer writer = {0};
	const uint64_t start = sketch->heap->bounds.start, reach = 8ULL << HC_PLACE_BITS >> 1;
	const uint64_t bases[] = {start, start + 1, start - reach, start + reach - 8,
				  SKETCH_GLOBALS};

	for (int is_reading = 0; is_reading < 2; is_reading++)
		for (hc_id id = 0; id < 5 * HC_FAR_CHUNK; id++) {
			uint64_t header = id % 6 == 5 ? 0 : bases[id % 6] + id / 12 * 8;
			if (!is_reading)
				hc_container_table_set(found.table, &writer, id,
						       id % HC_PATTERN_END, header);
			assert_int_equal(hc_container_table_header(found.table, id), header);
			assert_int_equal(hc_container_table_pattern(found.table, id),
					 id % HC_PATTERN_END);
		}
}

TEST(the_quickest_classifier_equals_the_portable_one)
{
	HC_AUTO(sketch) *sketch = sketch_create();
	const struct hc_range bounds = sketch->heap->bounds;
	uint64_t seed = 1, words[65], expected[HC_WORD_CLASSES] = {0}, got[HC_WORD_CLASSES] = {0};

	for (int round = 0; round < 1000; round++) {
		for (uint64_t i = 0; i < HC_LENGTH(words); i++) {
			const uint64_t edges[] = {
				0,	    bounds.start, bounds.end, HC_LARGEST_NUMBER,
				1ULL << 63, 0x3c000000,	  0x4c000000, bounds.start + 8 * i + 16};
			words[i] = edges[random_below(&seed, HC_LENGTH(edges))] +
				   (uint64_t[]){0, 0, -1, 1, 8}[random_below(&seed, 5)];
		}
		hc_classify_words_portably(sketch->heap, (uint8_t *)words, bounds.start,
					   HC_LENGTH(words), expected);
		hc_word_classifier_for(8)(sketch->heap, (uint8_t *)words, bounds.start,
					  HC_LENGTH(words), got);
		expected[HC_WORD_RISING] <<= 1;
		got[HC_WORD_RISING] <<= 1;
		assert_memory_equal(got, expected, sizeof(got));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_string_fits_any_request_of_its_size_class),
		cmocka_unit_test(references_beyond_a_vectors_end_and_in_a_short_string_are_spare),
		cmocka_unit_test(a_block_with_two_equal_headers_has_no_header),
		cmocka_unit_test(a_header_in_spare_capacity_loses_to_its_rival),
		cmocka_unit_test(a_tree_keeps_the_nodes_that_link_back),
		cmocka_unit_test(a_hash_table_is_told_from_a_copy_of_its_header),
		cmocka_unit_test(a_deque_uses_its_blocks_between_its_iterators),
		cmocka_unit_test(a_list_without_a_size_counts_unless_the_new_abi_leads),
		cmocka_unit_test(rival_claims_end_the_same_on_any_number_of_threads),
		cmocka_unit_test(a_bound_decoder_walks_just_the_elements_in_use),
		cmocka_unit_test(the_table_keeps_near_far_and_unaligned_headers),
		cmocka_unit_test(the_quickest_classifier_equals_the_portable_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
