// Counts of allocations under each key that is known: enough to compare, and none of the data.
#pragma once

#include <heapcore/analysis/moment.h>
#include <heapcore/analysis/origins.h>
#include <heapcore/analysis/outside.h>
#include <heapcore/util/text.h>

enum {
	HC_SNAPSHOT_VERSION = 1
};

// Strings are the snapshot's, and "" where unknown.
struct hc_snapshot_row {
	bool is_leaked, is_garbage;
	bool is_in_runtime; // in a runtime's own heap, not a block of malloc's
	uint64_t size;	    // above 4 KiB, rounded down to five significant bits
	const char *type, *owner, *where, *contents, *site;
	const char *root;		// the owner at the top of `owner`
	const struct hc_origin *origin; // NULL where unknown, or not worth working out
	bool is_guess;			// the type may differ in another core of the same program
	uint8_t fill;			// a byte that fills the blocks; never saved
	struct hc_total total;
};

struct hc_snapshot {
	struct hc_moment moment;
	const char *build; // the executable's build-id
	// Where names came from, as "name=level": each module, and heapcore's own way of naming.
	hc_strs sources;
	hc_strs runtimes; // whose objects were read
	bool has_sites, has_fills;
	hc_strs warnings; // why the counts cannot be trusted
	HC_VEC(struct hc_snapshot_row) rows;
	bool has_outside; // false for one that an earlier release saved
	struct hc_outside_figures outside[HC_OUTSIDE_USES];
	const char *runtime; // whose own heap is among the anonymous mappings; or ""
	struct hc_names strings;
	HC_VEC(struct hc_origin *) origins;
};

// `leaked` may stand in for the leaked set; what it leaves out is not counted. NULL if cancelled.
struct hc_snapshot *hc_snapshot_take(struct hc_analysis *analysis, const uint64_t *leaked);
// Reads a saved snapshot, or takes one of a core.
struct hc_error *hc_snapshot_load(const char *path, const struct hc_binary_options *options,
				  struct hc_snapshot **out);
// True for a file that starts as JSON does, and so is no core.
bool hc_is_snapshot_file(const char *path);
struct hc_error *hc_snapshot_read(const char *path, struct hc_snapshot **out);
// Replaces the file in one step.
struct hc_error *hc_snapshot_save(const struct hc_snapshot *snapshot, const char *path);
// A copy with its rivals, in one block for free(). Its strings are kept in `strings`.
struct hc_origin *hc_origin_copy(const struct hc_origin *origin, struct hc_names *strings);
void hc_snapshot_destroy(struct hc_snapshot *snapshot);
HC_DEFINE_AUTO(hc_snapshot)

// Owns its snapshots.
typedef HC_VEC(struct hc_snapshot *) hc_snapshots;
void hc_snapshots_deinit(hc_snapshots *snapshots);
