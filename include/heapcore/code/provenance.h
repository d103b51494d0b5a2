// Where a value of a stopped thread came from: which words of memory it was read from, and through
// which pointers. It reads the machine code backwards, and holds each step against the registers
// and the core. It knows no heap. For one thread at a time.
#pragma once

#include <heapcore/symbols/debug.h>

enum {
	HC_MOST_READS = 4,
	HC_MOST_PROVENANCES = 8
};

// One word that was read on the way. Those of the thread's own stack are left out.
struct hc_read {
	uint64_t slot, value;
	uint64_t pointer;   // that the slot's address was computed from
	bool is_certain;    // no other way through the code fits
	bool precedes_call; // a function that could have freed something has returned since
	bool is_stepped;    // a loop advances the pointer, so it may have left its block
};

struct hc_provenance {
	uint64_t value;
	uint64_t root;	 // the value before any arithmetic
	bool is_certain; // of the value
	bool is_stepped;
	// The first gave `root`, the second gave the first one's pointer, and so on.
	struct hc_read reads[HC_MOST_READS];
	unsigned read_count;
	// Without reads: `root` was read at this distance from a pointer that is lost.
	bool has_displacement;
	int64_t displacement;
};

// The ways that fit. They may differ in their values, unless one was given.
struct hc_provenances {
	struct hc_provenance items[HC_MOST_PROVENANCES];
	unsigned count;
};

struct hc_backtracker;
// `calls` are the thread's. All three must outlive the result.
struct hc_backtracker *hc_backtracker_create(const struct hc_core *core,
					     struct hc_binaries *binaries, const hc_calls *calls);
void hc_backtracker_destroy(struct hc_backtracker *tracker);
HC_DEFINE_AUTO(hc_backtracker)

enum hc_fault_kind {
	HC_FAULT_UNKNOWN,
	HC_FAULT_READ,
	HC_FAULT_WRITE,
	HC_FAULT_CALL, // or a jump
	HC_FAULT_RETURN,
};

struct hc_bad_access {
	enum hc_fault_kind kind;
	uint64_t address;
	bool feeds_call; // it reads the address of a function, as from a vtable
	struct hc_provenances sources;
};

// What went wrong in a frame that a signal stopped. `address` is the one that the signal gave, or
// 0. The kind is unknown where the code cannot be read, or makes no access that could fail.
void hc_backtracker_bad_access(struct hc_backtracker *tracker, size_t frame, uint64_t address,
			       struct hc_bad_access *out);

// Tells whether a function that begins at the address is one that is looked for.
struct hc_callee_test {
	bool (*accepts)(void *context, uint64_t address);
	void *context;
};

// The first argument of such a function. False unless the frame's call leads to one, be it
// through stubs and tail calls.
bool hc_backtracker_first_argument(struct hc_backtracker *tracker, size_t frame,
				   struct hc_callee_test test, struct hc_provenances *out);
// Any of the first few arguments of the frame's call, whatever it leads to.
void hc_backtracker_argument(struct hc_backtracker *tracker, size_t frame, unsigned number,
			     struct hc_provenances *out);
// The address that the frame's call went to.
void hc_backtracker_callee(struct hc_backtracker *tracker, size_t frame,
			   struct hc_provenances *out);
