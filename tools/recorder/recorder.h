// SPDX-License-Identifier: MIT
// What the recorder's parts share. Nothing here calls malloc, changes errno or can be cancelled.
#pragma once

#include "format.h"

#include <stddef.h>

// Atomic instructions would keep a program's cache misses from overlapping, so they are spared
// until it has a second thread.
#define HCR_IS_ALONE (*hcr_is_alone)

#if (defined(__x86_64__) && defined(__LP64__)) || defined(__aarch64__)
#define HCR_HAS_OWN_UNWINDER 1
#else
#define HCR_HAS_OWN_UNWINDER 0
#endif

#pragma GCC visibility push(hidden)

#define HCR_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
// What was written before is in place first: for other threads, for a core and for a child.
#define HCR_PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define HCR_ADD(place, amount)              \
	(HCR_IS_ALONE ? (place) += (amount) \
		      : __atomic_add_fetch(&(place), amount, __ATOMIC_RELAXED))
#define HCR_AT(type, address) ((type *)(uintptr_t)(address))
#define HCR_RARE __attribute__((cold, noinline))
#define HCR_PC_MASK ((1ULL << HCR_ADDRESS_BITS) - 1)
#define HCR_GOLDEN 0x9e3779b97f4a7c15ULL

extern const char __ehdr_start[], _end[];

static inline bool hcr_is_own_code(uintptr_t pc)
{
	return pc >= (uintptr_t)__ehdr_start && pc < (uintptr_t)_end;
}

// state.c
extern struct hcr_header hcr_header;
extern const char *hcr_is_alone; // glibc's flag, from 2.32 on; before that, always false

// Thread-local storage is a root, so no word here may look like a pointer to a block. Whatever
// can grow as large as an address is kept negative or inverted. All zeros is a new thread.
struct hcr_thread {
	int64_t sampling_credit; // negative: bytes until the next sample
	uint64_t random;
	uint64_t inverted_time, inverted_tick;
	uintptr_t negated_stack_top, negated_stack_size; // of its own stack; 0 where unknown
	uint64_t inverted_last_stack;			 // its id
	uint8_t since_clock, until_clock;
	uint8_t lane; // 0 until its first stack
	bool is_busy;
	bool went_deep;	       // since the stack was last scrubbed
	uint8_t last_language; // one more than that of the last script that it ran; 0 for none
	uint64_t frames[HCR_MOST_FRAMES];
};
extern __thread struct hcr_thread hcr_thread __attribute__((tls_model("initial-exec")));

// settings.c
struct hcr_settings {
	uint64_t sample_interval;
	uint64_t stack_memory;
	unsigned depth;
	bool frees_have_stacks;
};
struct hcr_settings hcr_settings_read(void);
// The value of the variable that begins with `prefix`, as in "NAME="; "" where there is none.
const char *hcr_setting(const char *prefix);

// locks.c. They are all open again in a child process.
enum {
	HCR_LOCK_MEMORY,
	HCR_LOCK_STACKS,
	HCR_LOCK_TIMELINE,
	HCR_LOCK_FILTER,
	HCR_LOCK_REGIONS,
	HCR_REGION_LOCKS = 64
};
struct hcr_lock {
	_Alignas(64) int is_held;
};
extern struct hcr_lock *hcr_locks;
bool hcr_locks_start(void);
void hcr_locks_stop(void);
bool hcr_is_forked_child(void);
void hcr_lock_wait(struct hcr_lock *lock);

static inline void hcr_lock(unsigned number)
{
	if (!HCR_IS_ALONE && __atomic_exchange_n(&hcr_locks[number].is_held, 1, __ATOMIC_ACQUIRE))
		hcr_lock_wait(&hcr_locks[number]);
}

static inline void hcr_unlock(unsigned number)
{
	HCR_PUBLISH(hcr_locks[number].is_held, 0);
}

// memory.c. Those that take give zeros, or NULL where the system has no more.
void *hcr_memory_take(size_t size);
// Makes sure that about this much can be taken without a system call.
void hcr_memory_reserve(size_t size);
// Stacks and what belongs to them have a limit, of which each use may fill so many sixteenths.
enum hcr_share {
	HCR_SHARE_WHOLE_STACKS = 12,
	HCR_SHARE_SHORT_STACKS = 14,
	HCR_SHARE_ALL = 16,
	// With an interpreter there is as much again. Its second half is for stacks that have
	// proved to matter; see heat.c.
	HCR_SHARE_OF_SCRIPTS = 32,
	HCR_SHARE_WHOLE_SCRIPTS = HCR_SHARE_OF_SCRIPTS + 6,
	HCR_SHARE_SHORT_SCRIPTS = HCR_SHARE_OF_SCRIPTS + 8,
	HCR_SHARE_HOT_STACKS = HCR_SHARE_OF_SCRIPTS + 12,
	HCR_SHARE_ALL_SCRIPTS = HCR_SHARE_OF_SCRIPTS + 16,
};
bool hcr_memory_has_share(size_t size, enum hcr_share share);
// Also NULL where the share is used up.
void *hcr_memory_take_share(size_t size, enum hcr_share share);
struct hcr_bucket *hcr_table_take(unsigned size_class);
void hcr_table_give(struct hcr_bucket *table, unsigned size_class);

// tables.c: the live blocks by region. The caller holds the region's lock.
struct hcr_note {
	uint64_t entry; // 0 for none
	uint32_t stamp;
};
bool hcr_tables_start(void);
// Replaces any entry for the address, and says so in `*replaced`. False where there is no memory.
bool hcr_tables_insert(uintptr_t address, struct hcr_note note, bool *replaced);
// False where it had no entry. Gives what that held, unless `erased` is NULL.
bool hcr_tables_erase(uintptr_t address, struct hcr_note *erased);
void hcr_tables_prefetch(uintptr_t address);

// Without the tag that some processors allow in the top byte.
static inline uint64_t hcr_region(uintptr_t address)
{
	return (uint64_t)address >> HCR_REGION_BITS & ((1U << 2 * HCR_LEVEL_BITS) - 1);
}

// blocks.c
bool hcr_blocks_start(uint64_t sample_interval);
void hcr_blocks_add(const void *block, struct hcr_note note);
// Gives its entry where that was at hand, and otherwise 0.
uint64_t hcr_blocks_remove(const void *block);
// The same, where the note may have to be put back.
struct hcr_note hcr_blocks_take(const void *block);

// filter.c. Under sampling, it tells free() that a block is not recorded. Each recorded block has a
// bit set in both of two tables. Every free() reads the first, so that is small enough to stay in
// the cache. Without sampling, the first has one bit for all blocks, and there is no second.
struct hcr_filter {
	uint32_t *bits;
	uintptr_t mask;
	uint8_t *counts; // of the blocks for each bit; NULL without sampling
};
extern struct hcr_filter hcr_filters[2];
void hcr_filter_start(uint64_t sample_interval);
void hcr_filter_count(const void *block, int change);

static inline size_t hcr_filter_slot(unsigned table, const void *block)
{
	uint64_t address = (uintptr_t)block;

	return (table ? address * HCR_GOLDEN >> 32 : address >> 4) & hcr_filters[table].mask;
}

static inline bool hcr_filter_has_bit(unsigned table, const void *block)
{
	size_t slot = hcr_filter_slot(table, block);

	return __atomic_load_n(&hcr_filters[table].bits[slot / 32], __ATOMIC_RELAXED) >> slot % 32 &
	       1;
}

static inline bool hcr_filter_has(const void *block)
{
	return __builtin_expect(hcr_filter_has_bit(0, block), false) &&
	       (!hcr_filters[1].bits || hcr_filter_has_bit(1, block));
}

// timeline.c
void hcr_timeline_start(void);
// Counts one more recorded block, and gives its time.
uint64_t hcr_timeline_advance(void);

// sampler.c
extern size_t hcr_sample_below; // 0 where every block is recorded
// For a request that hcr_sampler_passes() did not pass.
bool hcr_sampler_takes(size_t size);

static inline bool hcr_sampler_passes(size_t size)
{
	int64_t length = (int64_t)(size + HCR_SAMPLE_EXTRA);

	__asm__("" : "+r"(length)); // so that one instruction adds it and tests the sum
	return __builtin_expect(size < hcr_sample_below, true) &&
	       __builtin_expect((hcr_thread.sampling_credit += length) < 0, true);
}

// unwind.c
struct hcr_cursor {
	uintptr_t pc, sp, fp;
};

// The frame of the function that this is inlined into.
__attribute__((always_inline)) static inline void hcr_cursor_set(struct hcr_cursor *cursor)
{
#if defined(__x86_64__) && defined(__LP64__)
	__asm__ volatile("mov %%rbp, %2; mov %%rsp, %1; lea 0(%%rip), %0"
			 : "=r"(cursor->pc), "=r"(cursor->sp), "=r"(cursor->fp));
#elif defined(__aarch64__)
	__asm__ volatile("mov %2, x29; mov %1, sp; adr %0, .+4"
			 : "=r"(cursor->pc), "=r"(cursor->sp), "=r"(cursor->fp));
#else
	*cursor = (struct hcr_cursor){0};
#endif
}

bool hcr_unwind_start(void);
// Stores the return addresses from the first caller outside this library, and gives their number.
unsigned hcr_unwind(const struct hcr_cursor *cursor, uint64_t *frames, unsigned most);

// The words that unwinding one stack reads, in order. Where they are all the same again, so is the
// stack; and comparing them is several times quicker.
struct hcr_pattern {
	struct hcr_stack *stack;
	uintptr_t pc, sp;    // where it was made
	uintptr_t fp_offset; // from the stack pointer; HCR_ANY_FP where it does not matter
	uint32_t count;	     // a multiple of HCR_CHECKS_AT_ONCE; the last is repeated to fill it
	// Of `span`, what is known to be frames of one coroutine, and so is there if they match.
	uint32_t coroutine_span;
	uint32_t span; // bytes from the stack pointer that hold all the words
	struct hcr_check {
		uint32_t offset;     // from the stack pointer
		int32_t is_relative; // all ones for a frame pointer, which moves with the stack
				     // pointer
		// A frame pointer has its top bits set, so that no word equals it by chance.
		uint64_t value;
	} checks[];
};
#define HCR_ANY_FP UINTPTR_MAX
#define HCR_CHECKS_AT_ONCE 4

// For a pattern whose span is readable, at its own stack pointer. It spares a branch for each word.
static inline bool hcr_pattern_has_words(const struct hcr_pattern *pattern, uintptr_t sp)
{
	uint64_t differences = 0;

	for (const struct hcr_check *check = pattern->checks, *last = check + pattern->count;
	     check < last; check += HCR_CHECKS_AT_ONCE)
#pragma GCC unroll 4
		for (unsigned i = 0; i < HCR_CHECKS_AT_ONCE; i++)
			differences |= *HCR_AT(uintptr_t, sp + check[i].offset) ^ check[i].value;
	return !(differences & HCR_PC_MASK);
}

// NULL where the stack has an unusual frame, or there is no room. Leaves `stack` to the caller.
struct hcr_pattern *hcr_unwind_pattern(const struct hcr_cursor *cursor, unsigned most,
				       enum hcr_share share);
void hcr_unwind_forget(void);

// heat.c. Until it is started, nothing is ever hot.
bool hcr_heat_start(void);
// Counts a block of a stack for which there is no room. True once it deserves room after all.
bool hcr_heat_add(uint64_t hash, uint64_t size);

// stacks.c
bool hcr_stacks_start(unsigned depth);
// The record of the calls that led to the cursor. NULL, and counted in the header, where there is
// none.
struct hcr_stack *hcr_stacks_find(const struct hcr_cursor *cursor);
// The stack of the thread's first `frames`, which have their tags. NULL where the share is used up,
// unless a block of `size` bytes makes it hot. With a size of 0 it never is.
struct hcr_stack *hcr_stacks_find_tagged(unsigned depth, enum hcr_share share, uint64_t size);
// To be called after a library may have been unloaded.
void hcr_stacks_check_modules(void);

// script_interpreters.c
void hcr_interpreters_start(void);

// script.c
enum {
	HCR_STACK_IS_NATIVE = 0x80 // in `writers_flags`: no script can be running above it
};
// The stack that has this thread's script frames as well; `native` itself where there are none.
struct hcr_stack *hcr_script_join(struct hcr_stack *native, size_t size);

// modules.c
struct hcr_object {
	uintptr_t start, end;
	const char *name;
	const uint8_t *frame_index; // .eh_frame_hdr, or NULL
};
void hcr_modules_start(void);
// Asks the loader.
bool hcr_object_at(uintptr_t address, struct hcr_object *out);
// The id of the module that holds the address, which is listed if new; 0 for none.
unsigned hcr_modules_id(uintptr_t address);
// Marks those that are gone; true if there were any.
bool hcr_modules_sweep(void);

// rebind.c
struct hcr_binding {
	const char *name;
	uintptr_t wrapper, wrapped;
	bool is_required;
};
// Makes the C library's symbols lead to the wrappers. False, with nothing changed, where a required
// one wraps some other library's function, or the symbols cannot be written.
bool hcr_rebind(const struct hcr_binding *bindings, size_t count);

// scrub.c. The recorder's frames leave copies of block pointers, and of the caller's registers,
// below the stack pointer. A later frame that does not overwrite them would hide a leak, so these
// zero that stack. hcr_scrub() returns its argument, so that it can be a tail call.
void *hcr_scrub(void *result);
void hcr_scrub_start_up(void);

// For a path that uses more stack than most: the next hcr_scrub() goes deeper.
static inline void hcr_scrub_deeper(void)
{
	hcr_thread.went_deep = true;
}

#pragma GCC visibility pop
