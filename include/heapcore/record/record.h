// What libheapcore-record.so left in a process: the call stack, requested size and time of each
// live block. Reports use it through analysis/sites.h. Times are microseconds since the recorder
// started.
#pragma once

#include <heapcore/core/core.h>
#include <heapcore/heap/heap.h>

struct hc_record;

// NULL where the process had no recorder. Reads only a few pages, with or without one.
// The core must outlive the result.
struct hc_record *hc_record_open(const struct hc_core *core, struct hc_caveats *caveats);
void hc_record_destroy(struct hc_record *record);
HC_DEFINE_AUTO(hc_record)

// Appends the recorder's own memory, which holds no roots. Accepts NULL.
void hc_record_ranges(const struct hc_record *record, hc_ranges *out);

// Counts of blocks are in this unit, since under sampling a block stands for a fraction more.
enum {
	HC_RECORD_ONE = 256
};

enum hc_record_language {
	HC_RECORD_NATIVE,
	HC_RECORD_PYTHON,
	HC_RECORD_RUBY,
	HC_RECORD_LANGUAGES
};

// One that never allocated is only a part of others, and may lack native frames.
struct hc_record_stack {
	size_t first_frame, first_script_frame;
	uint32_t depth, script_depth;
	const char *function; // that it called, such as "calloc"; NULL where not recorded
	uint64_t first_time;
	struct hc_total allocated, live; // bytes as requested
};

struct hc_record_frame {
	uint64_t pc; // a return address
	// The library that held it, if that is gone; otherwise NULL. It has a build-id if that was
	// recorded.
	const struct hc_module *unloaded;
};

// A line of a script.
struct hc_record_place {
	const char *file, *function;
	unsigned line; // 0 where unknown
	enum hc_record_language language;
};

// All zeros where no stack passed through one.
struct hc_record_interpreter {
	bool is_present;
	bool is_known;	       // the recorder had its layout
	bool has_run;	       // some block got its frames
	unsigned major, minor; // 0 where it did not say
	uint64_t address;      // in its module
	uint64_t unread; // blocks that a script made without its lock, and that lack its frames
};

struct hc_record_moment {
	uint64_t time, recorded;
};

// The tables, checked and joined with the heap. Threads may share them.
struct hc_record_tables {
	// The allocator whose profiler took them, or NULL for the recorder. A profiler keeps no
	// times, and nothing of what was freed.
	const char *profiler;
	uint64_t sample_interval; // bytes; 0 where every block was recorded
	uint64_t latest_time;	  // of the last allocation: a core does not say when it was taken
	uint64_t missed;	  // calls that the recorder could not note
	uint64_t stack_memory;	  // the recorder's limit for stacks, in bytes; 0 where it had none
	uint64_t shortened, dropped; // blocks that got part of a stack, or none, under that limit
	bool can_be_bypassed; // some ways to malloc and free did not lead through the recorder
	bool is_attached;     // it began in a running process, so older blocks have no stack
	bool is_damaged;      // some part is absent from the core, or makes no sense
	HC_VEC(struct hc_record_stack) stacks;
	HC_VEC(struct hc_record_frame) frames;
	hc_u32s script_frames; // indexes into `places`
	HC_VEC(struct hc_record_place) places;
	struct hc_module *unloaded;
	bool can_have_scripts; // false for a profiler, and for formats before 3
	struct hc_record_interpreter interpreters[HC_RECORD_LANGUAGES];
	HC_VEC(struct hc_record_moment) moments; // both fields rise; never empty
	struct hc_record_note *notes;		 // for each id of the heap
	struct hc_names strings;
};

// NULL where the format is a later release's, or the header is damaged; hc_record_open() has
// left a note then.
struct hc_record_tables *hc_record_tables_read(const struct hc_record *record,
					       const struct hc_heap *heap);
// NULL where no allocator's profiler has sampled a block that is in use.
struct hc_record_tables *hc_record_tables_from_samples(const struct hc_heap *heap);
void hc_record_tables_destroy(struct hc_record_tables *tables);
HC_DEFINE_AUTO(hc_record_tables)

struct hc_record_block {
	uint32_t stack; // an index into `stacks`
	uint64_t requested;
	uint64_t time;
	uint64_t weight; // the blocks that it stands for: HC_RECORD_ONE unless sampled
};

// False where the allocation is free, or was not recorded.
bool hc_record_find(const struct hc_record_tables *tables, const struct hc_allocation *allocation,
		    struct hc_record_block *out);
// The same for the stack alone, which needs no size.
bool hc_record_find_stack(const struct hc_record_tables *tables, hc_id id, uint32_t *stack);
// What share of all recorded allocations came before this time, from 0 to 1. Unlike the clock,
// it stands still while the process is idle.
double hc_record_progress(const struct hc_record_tables *tables, uint64_t time);
