// What the files behind sites.h share.
#pragma once

#include <heapcore/analysis/sites.h>

// What folding needs to know of a frame, beyond what reports show.
struct hc_site_code {
	const struct hc_module *module; // NULL in a script, and where unknown
	const char *import;		// the function of another module that it called, or NULL
	const struct hc_module *import_home;
	bool calls_allocator; // of another module, which may have left no frame with a name
	bool imports_library; // that module is not the program's own
};

// The distinct frames of all stacks.
struct hc_site_frames {
	struct hc_binaries *binaries;
	HC_VEC(struct hc_site_frame) list;
	HC_VEC(struct hc_site_code) code; // numbered as `list` is, and so is the next
	struct hc_names keys;
	struct hc_map by_place, by_script_place; // from a recorded frame to a part of `expanded`
	hc_u32s expanded;
};

// Each appends the indexes of a stack's frames: the native ones with those inlined, or the
// script's.
void hc_site_frames_add_native(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			       const struct hc_record_stack *stack, hc_u32s *out);
void hc_site_frames_add_script(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			       const struct hc_record_stack *stack, hc_u32s *out);
void hc_site_frames_deinit(struct hc_site_frames *frames);
// A copy of a function's name without template arguments.
char *hc_site_frames_shorten(const char *function);
// Without its folders.
const char *hc_site_file_name(const char *file);

// A part of `stack_frames`.
struct hc_frame_run {
	size_t first, count;
};

struct hc_stack_site {
	uint32_t site;
	struct hc_frame_run native, script; // unfolded; both empty where the stack never allocated
	uint32_t folded_native, folded_script;
	const char *inner_name;
};

struct hc_sites {
	const struct hc_heap *heap;
	bool is_regrouped; // then the next three are borrowed
	struct hc_record_tables *tables;
	struct hc_site_frames frames;
	hc_u32s stack_frames;
	struct hc_stack_site *stacks;
	HC_VEC(struct hc_site) list; // with room for a site for each stack
	struct hc_names strings;
};

static inline uint32_t hc_sites_index_in(const struct hc_sites *sites, struct hc_frame_run run,
					 size_t depth)
{
	return sites->stack_frames.items[run.first + depth];
}

static inline struct hc_site_frame *hc_sites_frame_in(const struct hc_sites *sites,
						      struct hc_frame_run run, size_t depth)
{
	return &sites->frames.list.items[hc_sites_index_in(sites, run, depth)];
}

static inline const struct hc_site_code *hc_sites_code_in(const struct hc_sites *sites,
							  struct hc_frame_run run, size_t depth)
{
	return &sites->frames.code.items[hc_sites_index_in(sites, run, depth)];
}

// runtime_code.c. The first is for functions that only hand out memory, so that naming them tells
// nobody anything; it accepts NULL.
bool hc_site_is_allocator(const char *function);
bool hc_site_is_runtime(const struct hc_site_frame *frame);

// own_code.c. Sets `is_library` in every frame, and `is_runtime` in stripped wrappers of malloc.
void hc_sites_find_own_code(struct hc_sites *sites);
// The depth of the program's innermost frame from `from` on, or the run's count.
size_t hc_sites_first_own(const struct hc_sites *sites, struct hc_frame_run run, size_t from);
// Whether a module is that of an interpreter.
bool hc_sites_is_interpreter(const struct hc_sites *sites, const struct hc_module *module);

// folding.c. Where a stack's site begins, and what was called there.
struct hc_fold {
	size_t native, script; // the numbers of folded frames
	bool is_script;	       // the site has the script's frames
	const char *via;
	bool calls_library;
};
struct hc_fold hc_sites_fold(const struct hc_sites *sites, const struct hc_stack_site *stack,
			     struct hc_site_view view);

// notes.c
void hc_sites_add_notes(const struct hc_sites *sites, struct hc_caveats *caveats);

// Fills in each site's totals and verdict.
void hc_sites_judge(struct hc_sites *sites);

// From units of HC_RECORD_ONE to the nearest whole number.
static inline uint64_t hc_sites_whole(uint64_t weighted)
{
	return weighted / HC_RECORD_ONE + (weighted % HC_RECORD_ONE >= HC_RECORD_ONE / 2);
}
