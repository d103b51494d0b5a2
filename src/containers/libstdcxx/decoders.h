// The containers of libstdc++. Its ABI is fixed, so the fields of each are its header's words.
#pragma once

#include "containers/prober.h"

extern const struct hc_library hc_libstdcxx;
extern const struct hc_container_decoder hc_std_string, hc_std_cow_string, hc_std_vector,
	hc_std_deque, hc_std_list, hc_std_forward_list, hc_std_tree, hc_std_hash_table,
	hc_std_function;
extern const struct hc_probe hc_probe_long_string, hc_probe_short_string, hc_probe_cow_string,
	hc_probe_vector, hc_probe_bit_vector, hc_probe_deque, hc_probe_list, hc_probe_old_list,
	hc_probe_list_block, hc_probe_tree, hc_probe_buckets, hc_probe_single_bucket;

// True where the word lies in the inline buffer of a short string.
bool hc_std_in_short_string(const struct hc_probe_site *site);
// Finds the lists whose header starts a block.
void hc_std_conclude_lists(struct hc_prober *prober);
