// The singly linked lists: fast bins and the bins of a thread's cache. Their chunks look used.
#pragma once

#include "glibc/malloc.h"

struct hc_list {
	uint64_t head_at;
	bool is_cache;	     // links name user addresses there, and headers in a fast bin
	uint64_t chunk_size; // 0 where sizes are mixed
	hc_faults *faults;

	// The walk's position and result, as user addresses. `last` is 0 at the head. `next` is 0
	// at the end, and otherwise where the walk could not go.
	uint64_t last, next;
	uint64_t length;
	unsigned lost_members;		// behind broken headers, where their links may be anything
	const struct hc_region *region; // that held `next` when it was last looked for
};
typedef HC_VEC(struct hc_list) hc_lists;

// Starts a list at its head.
struct hc_list hc_list_begin(const struct hc_glibc *glibc, uint64_t head_at, bool is_cache,
			     uint64_t chunk_size, hc_faults *faults);
// From 2.32 a link is stored XORed with its own address. The first links of all lists vote.
void hc_lists_detect_encoding(struct hc_glibc *glibc, const hc_lists *lists);
uint64_t hc_list_decode(const struct hc_glibc *glibc, uint64_t user, uint64_t stored);
// Takes the members out of `heap->used`. Threads may walk different lists at once.
void hc_lists_walk(struct hc_glibc *glibc, struct hc_list *lists, size_t count);

// Adds the fault that stopped the walk, if any. The members of all lists must be marked free.
void hc_list_blame(const struct hc_glibc *glibc, const struct hc_list *list);
// Adds a fault for the link in this member.
void hc_list_blame_link(const struct hc_glibc *glibc, const struct hc_list *list, uint64_t user);
