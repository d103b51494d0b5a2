// Who holds the anchored memory: a tree of rows. Alike siblings are merged into one row, and the
// blocks of a container, a list or a tree are folded into the row of their first.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/naming/member_path.h>

// What a row's blocks form among themselves.
enum hc_structure {
	HC_SEPARATE_BLOCKS,
	HC_CONTAINER, // of a library; the row's type names it
	HC_LIST,
	HC_TREE,
	HC_HASH_TABLE,
};

// Another owner that reaches a row's memory.
struct hc_rival {
	uint32_t row;	// of a root
	uint64_t bytes; // that it was the first to be seen to reach
};

struct hc_owner {
	uint32_t parent; // an index among the rows; row 0 is the whole, and its children are roots
	uint32_t depth;
	hc_u32s children; // largest first
	const char *name; // a root's; otherwise the way from the parent, as in ".html" or "[*]"
	enum hc_step_kind first_step; // of that way
	const char *where;	      // of a root: "global", "in frame main"; else NULL
	const char *type;	      // NULL where unknown
	bool has_sure_type; // false where it is a guess for all of the row's own allocations
	bool is_own_type;   // of one of a Rust program's own crates
	bool is_channel;    // its entries are messages
	const char *remark; // such as where its tasks wait; or NULL
	enum hc_structure structure;
	bool is_script; // its blocks are a runtime's objects, each an instance, and their buffers

	bool is_shared;		   // only in the strict tree
	bool is_stale;		   // only words that look stale lead to it, and its name says so
	bool is_outlier;	   // one block that holds far more than its siblings
	uint64_t instances;	   // how many were merged; what is folded into one does not count
	uint64_t entries;	   // of the containers or structures, in all; else 0
	struct hc_total own, held; // its own allocations, and those with all below
	uint64_t retained;	   // the held bytes that no path reaches but through this row
	HC_VEC(struct hc_rival) rivals; // of a root; those that reach the most come first
	uint64_t size;			// of each own allocation; 0 where mixed
	hc_id example;			// HC_NO_ID where it has no allocation of its own
};

struct hc_ownership {
	HC_VEC(struct hc_owner) rows; // a parent comes before its children
	uint32_t *row_of;	      // by id; 0 where not anchored
	struct hc_names strings;
};

// How many things a row shows: its containers or objects, or else its blocks.
static inline uint64_t hc_owner_count(const struct hc_owner *row)
{
	return row->structure == HC_CONTAINER || row->is_script ? row->instances : row->own.count;
}

// Every anchored block has one owner, if need be a probable one. Only the roots say what they
// retain.
const struct hc_ownership *hc_analysis_ownership(struct hc_analysis *analysis);
// The same rows, which all say it. This reads the heap once or twice more.
const struct hc_ownership *hc_analysis_detailed_ownership(struct hc_analysis *analysis);
// The dominator tree, in which what several owners reach belongs to none of them.
const struct hc_ownership *hc_analysis_strict_ownership(struct hc_analysis *analysis);
// What would be freed with this allocation, itself included. The caller frees the bitmap.
uint64_t *hc_analysis_retained(struct hc_analysis *analysis, hc_id id);

// True where a fair part of what the row holds could as well be another's.
static inline bool hc_owner_is_probable(const struct hc_owner *row)
{
	return row->held.bytes - row->retained > row->held.bytes / 10;
}

// Appends the way from its root: "proxy.in_flight[*].head". Returns that root.
const struct hc_owner *hc_owner_path(const struct hc_ownership *ownership,
				     const struct hc_owner *row, struct hc_text *out);
// Appends the same from below an ancestor, and without the middle of a long way.
void hc_owner_short_path(const struct hc_ownership *ownership, const struct hc_owner *ancestor,
			 const struct hc_owner *row, struct hc_text *out);
// Appends "shop::g_cache (global)" or ".second".
void hc_owner_name(const struct hc_owner *row, struct hc_text *out);
// Appends what its own allocations are: "45,000 x shop::Page", "list of 30,000 x 56 B".
void hc_owner_kind(const struct hc_owner *row, struct hc_text *out);
// Appends both.
void hc_owner_label(const struct hc_owner *row, struct hc_text *out);
// The same, but blocks of one size and no type are named as hc_block_name() names them.
void hc_owner_exact_label(const struct hc_owner *row, struct hc_text *out);
// Down from a row, the place where few things hold most of its memory in many allocations.
const struct hc_owner *hc_owner_accumulation(const struct hc_ownership *ownership,
					     const struct hc_owner *row);
