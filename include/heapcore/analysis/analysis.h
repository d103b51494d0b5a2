// One core, and all that has been worked out about it. Each stage is built on first use and kept.
// An accessor returns NULL only when the work was cancelled. For one thread at a time.
#pragma once

#include <heapcore/graph/links.h>
#include <heapcore/record/record.h>
#include <heapcore/symbols/binaries.h>

struct hc_analysis {
	struct hc_caveats caveats;
	struct hc_core *core;
	struct hc_process *process;
	struct hc_binaries *binaries;
	struct hc_record *record; // NULL without the recorder
	// NULL until hc_analysis_index() has succeeded, which all stages need.
	struct hc_heap *heap;
	struct hc_roots *roots;
	HC_VEC(struct hc_built_stage {
		const struct hc_stage *stage;
		void *result;
	}) stages;
};

// `options` must outlive the result. The second takes over an open file.
struct hc_error *hc_analysis_open(const char *path, const struct hc_binary_options *options,
				  struct hc_analysis **out);
struct hc_error *hc_analysis_open_fd(int fd, const char *name,
				     const struct hc_binary_options *options,
				     struct hc_analysis **out);
void hc_analysis_destroy(struct hc_analysis *analysis);
HC_DEFINE_AUTO(hc_analysis)

// Walks the heap, unless that is done. May be called again after a cancellation.
struct hc_error *hc_analysis_index(struct hc_analysis *analysis);

// A stage is a static one of these, in the file that builds it. `build` may return NULL, or an
// unfinished result, once the work is cancelled. Stages are destroyed newest first.
struct hc_stage {
	void *(*build)(struct hc_analysis *analysis);
	void (*destroy)(void *result);
};
void *hc_analysis_stage(struct hc_analysis *analysis, const struct hc_stage *stage);
// Frees them all. Each is built again on its next use.
void hc_analysis_drop_stages(struct hc_analysis *analysis);

// False where the core has a gap or the heap is damaged: any count may then be off.
bool hc_analysis_is_reliable(const struct hc_analysis *analysis);

// Fills in the exiting thread, for a core that was taken at a program's exit.
void hc_limit_roots_at_exit(const struct hc_core *core, struct hc_root_limits *limits);
