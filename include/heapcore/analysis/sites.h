// Where and when each allocation was made, for a process that ran with the recorder.
//
// A site is a call stack from the program's own innermost frame outward, and the function that this
// frame called. Stacks that differ only further in, or in threads or unrolled loops, are one. Under
// a Python or Ruby script, a site has the script's frames in place of the native ones. Ages are
// microseconds before the process's last allocation. Under sampling most allocations have no site,
// and totals are estimates.
#pragma once

#include <heapcore/record/record.h>
#include <heapcore/symbols/binaries.h>
#include <heapcore/util/text.h>

struct hc_site_frame {
	// Each is NULL where unknown. A script's frame always has the first two, and no module.
	const char *function, *file, *module;
	unsigned line;	 // 0 where unknown
	uint64_t offset; // of the return address in the module; 0 in a script, or with a line
	enum hc_record_language language;
	bool is_inlined;  // into the frame that follows
	bool is_runtime;  // of the allocator, a standard library or an async runtime
	bool is_library;  // of any other code that is not the program's own
	bool is_unloaded; // its module was, before the core was taken
};
// "native", "python" or "ruby".
const char *hc_site_language_name(enum hc_record_language language);

enum hc_site_verdict {
	HC_SITE_BOUNDED,
	HC_SITE_GROWING,
	HC_SITE_TEMPORARY,
	HC_SITE_SEEPING,   // both: nearly all its blocks are freed, but the rest pile up
	HC_SITE_UNDECIDED, // too few samples
	// Only in a row, in place of the first: all of its live blocks are leaked, or most.
	HC_SITE_LOST,
	HC_SITE_MOSTLY_LOST,
};
const char *hc_site_verdict_name(enum hc_site_verdict verdict);

struct hc_site {
	uint32_t index;
	// The program's innermost function, such as "shop::cache_response" or "render (app.py)". It
	// has no address or line, so it is the same in every run and build; sites may share it.
	const char *name;
	// What that called, such as "strdup" or "sqlite3_prepare_v2", or else the module of that.
	// NULL for malloc, new or the interpreter itself.
	const char *via;
	bool calls_library;	// `via` is native, and of neither a standard library nor a script
	const uint32_t *frames; // for hc_sites_frame(): innermost first, from the program's own
	uint32_t depth;		// at least 1
	struct hc_total allocated, freed; // ever, in bytes as requested
	enum hc_site_verdict verdict;
};

// Immutable once created, so threads may share it.
struct hc_sites;

// NULL where there is no record (`record` may be NULL), or none that can be read. Opens the
// binaries of every module in a stack. Notes on sampling and damage go to `caveats`.
struct hc_sites *hc_sites_create(const struct hc_record *record, const struct hc_heap *heap,
				 struct hc_binaries *binaries, struct hc_caveats *caveats);
// The same from an allocator's own profiler; NULL where none was on.
struct hc_sites *hc_sites_from_samples(const struct hc_heap *heap, struct hc_binaries *binaries,
				       struct hc_caveats *caveats);
// Other ways to make sites of the stacks. All zeros is the usual way.
struct hc_site_view {
	size_t depth;	// only so many frames tell sites apart; 0 for all
	bool is_inner;	// the frames of libraries are not folded
	bool is_native; // the frames of scripts are left out
};
// The same allocations in other sites. It borrows from `whole`, which must outlive it.
struct hc_sites *hc_sites_regroup(const struct hc_sites *whole, struct hc_site_view view);
void hc_sites_destroy(struct hc_sites *sites);
HC_DEFINE_AUTO(hc_sites)

// For `sample_interval`, `is_damaged` and `latest_time`, which is how long the process ran.
const struct hc_record_tables *hc_sites_tables(const struct hc_sites *sites);
// NULL where the allocation is free or was not recorded, and where `sites` is NULL.
const struct hc_site *hc_sites_of(const struct hc_sites *sites, hc_id id);

struct hc_recorded {
	const struct hc_site *site;
	uint64_t requested, age;
	uint64_t weight; // the blocks that it stands for, in units of HC_RECORD_ONE
};
// False where hc_sites_of() gives NULL.
bool hc_sites_recorded(const struct hc_sites *sites, const struct hc_allocation *allocation,
		       struct hc_recorded *out);

// `depth` is below the site's.
const struct hc_site_frame *hc_sites_frame(const struct hc_sites *sites, const struct hc_site *site,
					   size_t depth);
// Appends "shop::handle at server.cpp:97", or what is known of it: "libfoo.so+0x1a2b".
void hc_site_frame_describe(const struct hc_site_frame *frame, struct hc_text *out);
// "main at a.c:6", "main at a.c:6 via strdup" or "sqlite3_prepare_v2, from main at a.c:6".
void hc_sites_describe(const struct hc_sites *sites, const struct hc_site *site,
		       struct hc_text *out);

// The frames of an allocation's stack that its site has folded, innermost first: the native ones,
// then those of a script's libraries. NULL past the last, and where it was not recorded.
const struct hc_site_frame *hc_sites_inner_frame(const struct hc_sites *sites, hc_id id,
						 size_t depth);
// The name of a recorded allocation's site where only allocators and standard libraries are folded.
// Suppressions from earlier releases have such names.
const char *hc_sites_inner_name(const struct hc_sites *sites, hc_id id);

// These two narrow a set, and drop whatever was not recorded. The first keeps what has a frame
// whose function contains the text.
void hc_sites_keep_function(const struct hc_sites *sites, const char *text, uint64_t *members);
void hc_sites_keep_ages(const struct hc_sites *sites, uint64_t least, uint64_t most,
			uint64_t *members);
// A decimal number and a unit: "250ms", "1.5s", "10m", "2h", "3d", "40us". Seconds without one.
bool hc_parse_age(const char *text, uint64_t *age);
struct hc_number hc_human_age(uint64_t age); // 40 us, 2.5 s, 10 min

// One site's part of a set.
struct hc_site_row {
	const struct hc_site *site;
	struct hc_total total, leaked;
	uint64_t requested;
	uint64_t newest, mean_age, oldest;
	uint64_t example; // the address of its oldest leaked allocation, or else of its oldest
	hc_id example_id;
	enum hc_site_verdict verdict; // the site's, in view of its leaks
};
struct hc_site_rows {
	HC_VEC(struct hc_site_row) rows; // largest first
	struct hc_total all, unrecorded; // exact, also under sampling
	struct hc_total in_runtime;	 // of the unrecorded: objects in a runtime's own heap
};
// `leaked` may be NULL. Busy sites with no member come last, if `with_empty` is set.
// Release `rows.items` with free().
struct hc_site_rows hc_sites_group(const struct hc_sites *sites, const uint64_t *members,
				   const uint64_t *leaked, bool with_empty);
