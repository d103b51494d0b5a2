// What a language's runtime tells the rest of heapcore about its objects.
//
// A runtime is an allocator (heap/allocator.h) whose `runtime` points at one of these tables. As an
// allocator it lists its slots, accounts for its pages, and in `mark_precise`, where the whole heap
// has its final ids, finds out what each block is and adds its roots. This table adds the script's
// words. A runtime whose layout does not check out returns NULL from `find`, with a note.
//
// Every function gets the allocator's state. Those without `binaries` may be called by many threads
// at once, and those with it by one at a time: it reads C strings that cores leave out.
#pragma once

#include <heapcore/heap/allocator.h>
#include <heapcore/symbols/binaries.h>
#include <heapcore/util/text.h>

enum hc_script_class_kind {
	HC_SCRIPT_OBJECT, // named by its class alone: "dict", "app.Session", "Shop::Page", "iseq"
	HC_SCRIPT_BUFFER, // part of one object, into whose row `top` folds it: "dict keys"
	HC_SCRIPT_STATE,  // the interpreter's own: "thread state", "heap page descriptor"
};

enum hc_script_step_kind {
	HC_SCRIPT_STEP_UNKNOWN, // shown as an offset
	HC_SCRIPT_STEP_HIDDEN,	// an inner link, as from a dict to its keys, which paths leave out
	HC_SCRIPT_STEP_NAME,	// ".history", ".@history"; `number` is for `write_name`
	HC_SCRIPT_STEP_INDEX,	// "[2]"; `number` is the index
	HC_SCRIPT_STEP_KEY, // "[*]", and in `explain` "['key-7']"; `number` is for `write_value`
};

// What a reference is called in a path.
struct hc_script_step {
	enum hc_script_step_kind kind;
	uint64_t number;
};

// What becomes of a block that no root reaches. All that hangs from it shares its fate.
enum hc_script_fate {
	HC_FATE_NO_OBJECT, // leaked, unless it hangs from an object that is not
	HC_FATE_COLLECTED, // garbage, as any object under a tracing collector
	HC_FATE_COUNTED,   // leaked where its count exceeds the references to it, else garbage
	HC_FATE_IMMORTAL,  // kept on purpose: anchored, and no garbage
};

struct hc_script_life {
	enum hc_script_fate fate;
	// For a counted object: the address that references to it hold, and how many it claims.
	uint64_t address, count;
};

// For `describe`. These strings are the process's data; the caller frees them.
struct hc_script_attribute {
	char *name;  // "user", "@user", "[0]", "['key-7']"
	char *value; // as `write_value` gives it
};

enum {
	HC_MOST_SCRIPT_ATTRIBUTES = 12
};

struct hc_script_description {
	struct hc_text value; // of a string, a number and the like; else empty
	HC_VEC(struct hc_script_attribute) attributes; // at most HC_MOST_SCRIPT_ATTRIBUTES
	uint64_t omitted;			       // how many more there are
};

// The caller frees the strings.
struct hc_script_frame {
	char *function, *file; // the file may be NULL
	unsigned line;	       // 0 where unknown
};

struct hc_script_stack {
	const struct hc_thread *thread;	       // NULL where it cannot be told
	HC_VEC(struct hc_script_frame) frames; // innermost first
};
typedef HC_VEC(struct hc_script_stack) hc_script_stacks;

struct hc_runtime_ops {
	const char *title; // "CPython", "Ruby"

	// Any number that stands for the class of a used allocation, or for its kind of buffer; 0
	// where it is not the runtime's. It is asked of every allocator's blocks, and must be
	// quick.
	uint64_t (*class_of)(const void *state, const struct hc_allocation *allocation);
	// Appends the name for such a number. Asked once for each; several may share a name.
	enum hc_script_class_kind (*write_class)(const void *state, struct hc_binaries *binaries,
						 uint64_t class_number, struct hc_text *out);

	// For an allocation with a class. `slot` is that of one of its precise references, or else
	// the address of one of its words. A reference without a slot has the allocation's address.
	struct hc_script_step (*step)(const void *state, const struct hc_allocation *allocation,
				      uint64_t slot);
	// Appends a name, without the dot. Asked once for each number. Names go into snapshots and
	// reports, so they come from the program's text, and never from its data.
	void (*write_name)(const void *state, struct hc_binaries *binaries, uint64_t number,
			   struct hc_text *out);
	// Appends a value as the language shows it, in about 60 characters at most: 'key-7', :id,
	// 42, <app.Session at 0x7f...>. Only `explain` and `describe` ask.
	void (*write_value)(const void *state, struct hc_binaries *binaries, uint64_t value,
			    struct hc_text *out);

	// For a used allocation that no root reaches.
	struct hc_script_life (*life_of)(const void *state, const struct hc_allocation *allocation);

	// The rest are optional.

	// The length of a collection; false for anything else. A row shows the sum: "60,000
	// entries".
	bool (*count_entries)(const void *state, const struct hc_allocation *allocation,
			      uint64_t *out);
	// Appends what a row of such objects is, if anything, without the process's data: "methods
	// of BigModule, compiled from (eval)". A row shows it where its samples agree.
	void (*write_remark)(const void *state, struct hc_binaries *binaries,
			     const struct hc_allocation *allocation, struct hc_text *out);
	// `out` starts as all zeros.
	void (*describe)(const void *state, struct hc_binaries *binaries,
			 const struct hc_allocation *allocation, struct hc_script_description *out);
	void (*list_stacks)(const void *state, struct hc_binaries *binaries, hc_script_stacks *out);
};

// The runtime that knows this used allocation, or NULL. Sets `class_number` to what it says.
const struct hc_allocator *hc_runtime_of(const struct hc_heap *heap,
					 const struct hc_allocation *allocation,
					 uint64_t *class_number);
// For a used allocation of any kind.
struct hc_script_life hc_script_life_of(const struct hc_heap *heap,
					const struct hc_allocation *allocation);
// The first runtime that was read in this process, or NULL.
const struct hc_allocator *hc_runtime_first(const struct hc_heap *heap);

void hc_script_description_deinit(struct hc_script_description *description);
// The stacks of all runtimes.
hc_script_stacks hc_script_stacks_list(const struct hc_heap *heap, struct hc_binaries *binaries);
void hc_script_stacks_deinit(hc_script_stacks *stacks);
