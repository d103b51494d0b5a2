// The singly linked lists: fast bins and the bins of a thread's cache. Their chunks look used.
#pragma once

#include "glibc/malloc.h"

struct hc_list {
	uint64_t head_at;
	bool is_cache;	     // links name user addresses there, and headers in a fast bin
	uint64_t chunk_size; // 0 where sizes are mixed
	hc_faults *faults;

	// The walk's position and result.
	uint64_t last, next; // user addresses; `last` is 0 at the head, and `next` at the end
	uint64_t length;
	bool is_broken;
};
typedef HC_VEC(struct hc_list) hc_lists;

// Starts a list at its head.
struct hc_list hc_list_begin(const struct hc_glibc *glibc, uint64_t head_at, bool is_cache,
			     uint64_t chunk_size, hc_faults *faults);
// From 2.32 a link is stored XORed with its own address. The first links of all lists vote.
void hc_lists_detect_encoding(struct hc_glibc *glibc, const hc_lists *lists);
uint64_t hc_list_decode(const struct hc_glibc *glibc, uint64_t user, uint64_t stored);
// Marks the members free. Threads may walk different lists at once.
void hc_lists_walk(struct hc_glibc *glibc, struct hc_list *lists, size_t count);
