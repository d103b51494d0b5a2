// The collections and wide pointers of Rust's standard library.
#pragma once

#include "containers/library.h"

extern const struct hc_library hc_rust;
extern const struct hc_container_decoder hc_rust_vec, hc_rust_deque, hc_rust_slice,
	hc_rust_trait_object, hc_rust_hash_table, hc_rust_btree, hc_rust_list, hc_rust_channel,
	hc_rust_tokio_channel;
