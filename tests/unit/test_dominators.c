#include "support/fake_heap.h"
#include "support/unit.h"

#include <heapcore/graph/cheapest.h>
#include <heapcore/graph/components.h>
#include <heapcore/graph/dominators.h>

static struct hc_edges *edges_of(const struct fake_heap *fake)
{
	return hc_edges_create(fake->roots, &(struct hc_edge_rules){.members = fake->heap->used});
}

// Each anchor has an owner of its own. Gives each id's dominator, or HC_NO_ID for any owner or
// root.
static uint32_t *dominators_of(const struct fake_heap *fake, size_t *reached)
{
	size_t count = fake->blocks.count;
	uint32_t *by_id = hc_alloc(count, sizeof(uint32_t));
	struct hc_edges *edges = edges_of(fake);
	HC_FREE_VEC hc_holds holds = {0};

	HC_EACH(anchor, &fake->anchors)
		HC_PUSH(&holds, {holds.count, *anchor, 0});
	hc_drop_outranked(edges, &holds);
	struct hc_tree tree = hc_dominators_find(edges, &holds);
	*reached = 0;
	for (size_t at = 1; at < tree.count; at++) {
		uint32_t above = tree.nodes[tree.parents[at]];
		assert_true(tree.parents[at] < at);
		if (tree.nodes[at] >= count)
			continue;
		by_id[tree.nodes[at]] = above < count ? above : HC_NO_ID;
		++*reached;
	}
	hc_tree_deinit(&tree);
	return by_id;
}

static struct fake_heap *random_graph(uint64_t seed)
{
	size_t count = 3 + random_below(&seed, 120);
	struct fake_heap *fake = fake_heap_create(count, 0, &seed);

	for (size_t links = count + random_below(&seed, 2 * count); links--;) {
		hc_id from = random_below(&seed, count);
		fake_heap_link(fake, from,
			       random_below(&seed, 2) ? random_below(&seed, count)
						      : (from + 1) % count);
	}
	for (size_t anchors = 1 + random_below(&seed, 3); anchors--;)
		fake_heap_anchor(fake, random_below(&seed, count));
	return fake;
}

static bool is_above(const uint32_t *dominators, hc_id above, hc_id id)
{
	while (id != HC_NO_ID && id != above)
		id = dominators[id];
	return id == above;
}

// By definition: a node dominates what can no longer be reached without it.
TEST(dominators_equal_the_naive_ones)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct fake_heap *fake = random_graph(seed);
		size_t count = fake->blocks.count, reached;
		HC_FREE uint32_t *dominators = dominators_of(fake, &reached);
		HC_FREE uint64_t *all = fake_heap_reach(fake, &fake->anchors, HC_NO_ID);
		assert_int_equal(reached, hc_bitmap_count(all, count));
		HC_EACH_BIT(removed, all, count) {
			HC_FREE uint64_t *left = fake_heap_reach(fake, &fake->anchors, removed);
			HC_EACH_BIT(id, all, count)
				assert_int_equal(is_above(dominators, removed, id),
						 !hc_bit_test(left, id));
		}
		fake_heap_destroy(fake);
	}
}

TEST(components_equal_the_naive_ones)
{
	for (uint64_t seed = 1; seed <= 100; seed++) {
		struct fake_heap *fake = random_graph(seed);
		HC_AUTO(hc_edges) *edges = edges_of(fake);
		HC_FREE uint32_t *components = hc_components(edges, fake->heap->used);
		HC_FREE uint64_t **reach = hc_alloc(edges->count, sizeof(*reach));
		for (hc_id id = 0; id < edges->count; id++)
			reach[id] = fake_heap_reach(fake, &(hc_u32s){&id, 1, 1}, HC_NO_ID);
		for (hc_id a = 0; a < edges->count; a++)
			for (hc_id b = 0; b < edges->count; b++)
				assert_int_equal(components[a] == components[b],
						 hc_bit_test(reach[a], b) &&
							 hc_bit_test(reach[b], a));
		for (hc_id id = 0; id < edges->count; id++)
			free(reach[id]);
		fake_heap_destroy(fake);
	}
}

// Recursion would overflow the stack here, and plain steps up the tree would be quadratic.
TEST(a_deep_list_with_a_second_way_to_each_element)
{
	enum {
		LENGTH = 150000
	};
	uint64_t seed = 1;
	struct fake_heap *fake = fake_heap_create(3 * LENGTH, 0, &seed);
	size_t reached;

	for (hc_id i = 0; i < LENGTH; i++) {
		for (hc_id chain = 0; chain <= LENGTH; chain += LENGTH) {
			fake_heap_link(fake, chain + i, chain + HC_MIN(i + 1, LENGTH - 1));
			fake_heap_link(fake, chain + i, 2 * LENGTH + i);
		}
	}
	fake_heap_anchor(fake, 0);
	fake_heap_anchor(fake, LENGTH);
	HC_FREE uint32_t *dominators = dominators_of(fake, &reached);
	assert_int_equal(reached, 3 * LENGTH);
	for (hc_id i = 1; i < LENGTH; i++) {
		assert_int_equal(dominators[i], i - 1);
		assert_int_equal(dominators[2 * LENGTH + i], HC_NO_ID);
	}
	fake_heap_destroy(fake);
}

static void weigh_from_two(const void *context, const struct hc_link *links, size_t count,
			   bool *weak)
{
	(void)context;
	for (size_t i = 0; i < count; i++)
		weak[i] = links[i].source == 2;
}

TEST(weaker_ways_take_no_ownership)
{
	uint64_t seed = 1;
	struct fake_heap *fake = fake_heap_create(6, 0, &seed);
	HC_FREE_VEC hc_holds holds = {0};
	uint32_t above[6] = {0};

	fake_heap_link(fake, 0, 1);
	fake_heap_link(fake, 2, 1);
	fake_heap_link(fake, 2, 3);
	fake_heap_link(fake, 4, 1);
	HC_PUSH(&holds, {0, 0, 0});
	HC_PUSH(&holds, {1, 2, 0});
	HC_PUSH(&holds, {2, 4, 1});
	HC_PUSH(&holds, {2, 1, 1});
	struct hc_edges *edges = hc_edges_create(
		fake->roots, &(struct hc_edge_rules){fake->heap->used, .weigh = weigh_from_two});
	hc_drop_outranked(edges, &holds);
	struct hc_tree tree = hc_dominators_find(edges, &holds);
	for (size_t at = 1; at < tree.count; at++)
		if (tree.nodes[at] < 6)
			above[tree.nodes[at]] = tree.nodes[tree.parents[at]];
	assert_int_equal(above[1], 0);
	assert_int_equal(above[3], 2);
	assert_int_equal(above[4], 6 + 2);
	hc_tree_deinit(&tree);
	fake_heap_destroy(fake);
}

static void grade_by_ends(const void *context, const struct hc_link *links, size_t count,
			  uint8_t *grades)
{
	(void)context;
	for (size_t i = 0; i < count; i++)
		grades[i] = hc_hash_mix(links[i].source, links[i].target) % 4;
}

// Whatever the costs, a block's dominator lies on the path that the tree gives it.
TEST(cheapest_paths_pass_through_the_dominators)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct fake_heap *fake = random_graph(seed);
		size_t count = fake->blocks.count, reached;
		HC_FREE uint32_t *dominators = dominators_of(fake, &reached);
		HC_FREE uint32_t *parents = hc_alloc(count, sizeof(uint32_t));
		HC_FREE uint64_t *crowded = hc_bitmap_create(count);
		HC_AUTO(hc_edges) *edges = hc_edges_create(
			fake->roots,
			&(struct hc_edge_rules){fake->heap->used, .grade = grade_by_ends});
		struct hc_cheapest search;

		hc_cheapest_init(&search, count, fake->anchors.count);
		for (size_t i = 0; i < fake->anchors.count; i++)
			hc_cheapest_offer(&search, i + 1, fake->anchors.items[i], i % 2);
		hc_cheapest_grow(&search, edges,
				 &(struct hc_tariff){{0, 1, 5, 200}, .crowded = crowded});
		assert_int_equal(search.tree.count, 1 + fake->anchors.count + reached);
		for (size_t at = 1 + fake->anchors.count; at < search.tree.count; at++) {
			uint32_t id = search.tree.nodes[at],
				 above = search.tree.nodes[search.tree.parents[at]];
			assert_true(search.tree.parents[at] < at);
			parents[id] = above < count ? above : HC_NO_ID;
			assert_true(is_above(parents, dominators[id], id));
		}
		hc_cheapest_deinit(&search);
		fake_heap_destroy(fake);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(dominators_equal_the_naive_ones),
		cmocka_unit_test(cheapest_paths_pass_through_the_dominators),
		cmocka_unit_test(components_equal_the_naive_ones),
		cmocka_unit_test(a_deep_list_with_a_second_way_to_each_element),
		cmocka_unit_test(weaker_ways_take_no_ownership)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
