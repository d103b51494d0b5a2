// What the files behind sites.h share.
#pragma once

#include <heapcore/analysis/sites.h>

// The distinct frames of all stacks.
struct hc_site_frames {
	struct hc_binaries *binaries;
	HC_VEC(struct hc_site_frame) list;
	struct hc_names keys;	// numbered as `list` is
	struct hc_map by_place; // from a recorded frame to a part of `expanded`
	hc_u32s expanded;
	struct hc_map calls, caller_counts; // of innermost frames that have no symbol
};

// Appends the indexes of a stack's frames, inlined ones included.
void hc_site_frames_add_stack(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			      size_t stack, hc_u32s *out);
// Called for every stack before any is folded, to find the wrappers of malloc in stripped code.
void hc_site_frames_note_caller(struct hc_site_frames *frames, const hc_u32s *stack);
// How many innermost frames are the allocator's or the standard library's; never all of them.
// `*via` is the one that the program called, or NULL where that says nothing.
size_t hc_site_frames_fold(const struct hc_site_frames *frames, const hc_u32s *stack,
			   const char **via);
// A copy without template arguments.
char *hc_site_frames_shorten(const char *function);
void hc_site_frames_deinit(struct hc_site_frames *frames);

struct hc_stack_site {
	uint32_t site;
	size_t first_frame, depth; // unfolded, in `stack_frames`
};

struct hc_sites {
	const struct hc_heap *heap;
	bool is_shortened; // then the next three are borrowed
	struct hc_record_tables *tables;
	struct hc_site_frames frames;
	hc_u32s stack_frames;
	struct hc_stack_site *stacks;
	HC_VEC(struct hc_site) list; // with room for a site for each stack
	struct hc_names strings;
};

// Fills in each site's totals and verdict.
void hc_sites_judge(struct hc_sites *sites);

// From units of HC_RECORD_ONE to the nearest whole number.
static inline uint64_t hc_sites_whole(uint64_t weighted)
{
	return weighted / HC_RECORD_ONE + (weighted % HC_RECORD_ONE >= HC_RECORD_ONE / 2);
}
