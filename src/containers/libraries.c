#include "containers/library.h"

#include "containers/abseil/decoders.h"
#include "containers/binding.h"
#include "containers/boost/decoders.h"
#include "containers/libcxx/decoders.h"
#include "containers/libstdcxx/decoders.h"
#include "containers/qt/decoders.h"
#include "containers/rust/decoders.h"

#include <heapcore/containers/table.h>

const struct hc_library *const hc_libraries[] = {&hc_libstdcxx, &hc_libcxx, &hc_abseil, &hc_boost,
						 &hc_qt,	&hc_rust,   NULL};

#define UNORDERED "std::unordered_map or set"

_Static_assert(HC_PATTERN_END <= 1 << (32 - HC_PATTERN_SHIFT), "the table has room for each");

const struct hc_pattern hc_patterns[HC_PATTERN_END + 1] = {
	[HC_PATTERN_VECTOR] = {"%VectorBody", "std::vector", .decoder = &hc_std_vector},
	[HC_PATTERN_LONG_STRING] = {"%LongString", "std::string", .holds_text = true,
				    .decoder = &hc_std_string},
	// Any copy of the pointer to it looks like a sharer, so it never gets a header.
	[HC_PATTERN_COW_STRING] = {"%COWStringBody", "std::string", .holds_text = true,
				   .decoder = &hc_std_cow_string},
	// Nothing in these leads back to the header.
	[HC_PATTERN_EMPTY_BUCKETS] = {"%UnorderedMapOrSetBuckets", UNORDERED,
				      .decoder = &hc_std_hash_table, .part = HC_PART_TABLE},
	// Its header has no size.
	[HC_PATTERN_OLD_LIST_NODE] = {"%ListNode", "std::list", .is_node = true, .owning_words = 1,
				      .part = HC_PART_NODE, .is_verified = true},
	[HC_PATTERN_LIST_NODE] = {"%ListNode", "std::list", .is_node = true, .owning_words = 1,
				  .decoder = &hc_std_list, .part = HC_PART_NODE,
				  .is_verified = true},
	[HC_PATTERN_DEQUE_BLOCK] = {"%DequeBlock", "std::deque", .entry = HC_NO_ENTRY,
				    .decoder = &hc_std_deque, .part = HC_PART_NODE,
				    .is_verified = true},
	[HC_PATTERN_DEQUE_MAP] = {"%DequeMap", "std::deque", .owning_words = UINT64_MAX,
				  .decoder = &hc_std_deque, .part = HC_PART_TABLE,
				  .is_verified = true},
	[HC_PATTERN_HASH_NODE] = {"%UnorderedMapOrSetNode", UNORDERED, .is_node = true, .entry = 2,
				  .owning_words = 1, .decoder = &hc_std_hash_table,
				  .part = HC_PART_NODE, .is_verified = true},
	[HC_PATTERN_HASH_BUCKETS] = {"%UnorderedMapOrSetBuckets", UNORDERED,
				     .decoder = &hc_std_hash_table, .part = HC_PART_TABLE,
				     .is_verified = true},
	[HC_PATTERN_TREE_NODE] = {"%MapOrSetNode", "std::map or set", .is_node = true, .entry = 1,
				  .owning_words = 1 << 2 | 1 << 3, .decoder = &hc_std_tree,
				  .part = HC_PART_NODE, .is_verified = true, .link_words = 4},
	[HC_PATTERN_LIBCXX_STRING] = {"%LongString", "std::string", .holds_text = true, .entry = 2,
				      .decoder = &hc_libcxx_string},
	[HC_PATTERN_LIBCXX_DEQUE_BLOCK] = {"%DequeBlock", "std::deque", .entry = HC_NO_ENTRY,
					   .decoder = &hc_libcxx_deque, .part = HC_PART_NODE,
					   .is_verified = true},
	[HC_PATTERN_LIBCXX_DEQUE_MAP] = {"%DequeMap", "std::deque", .owning_words = UINT64_MAX,
					 .decoder = &hc_libcxx_deque, .part = HC_PART_TABLE,
					 .is_verified = true},
	[HC_PATTERN_LIBCXX_TREE_NODE] = {"%MapOrSetNode", "std::map or set", .is_node = true,
					 .entry = 1, .owning_words = 1 | 1 << 1,
					 .decoder = &hc_libcxx_tree, .part = HC_PART_NODE,
					 .is_verified = true, .link_words = 4},
};

void hc_containers_recognize(struct hc_catalog *catalog, struct hc_layout *type)
{
	for (const struct hc_library *const *library = hc_libraries; *library; library++) {
		for (const struct hc_container_decoder *const *decoder = (*library)->decoders;
		     *decoder; decoder++)
			if (hc_bind_by_recipe(catalog, type, *decoder))
				return;
		if ((*library)->adapt)
			(*library)->adapt(catalog, type);
	}
}
