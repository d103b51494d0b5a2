// What the parts of the walker share. A "chunk" here is the address of a header:
//
//     chunk -> | size of the chunk before, if that is free in a bin | else its last word
//              | size, and three flags                              |
//     user  -> | contents; in a free chunk, links                   |
#pragma once

#include <heapcore/heap/allocator.h>

#include <inttypes.h>

enum {
	PREV_INUSE = 1,
	IS_MMAPPED = 2,
	NON_MAIN_ARENA = 4,
	FLAG_BITS = 7
};
enum {
	BIN_COUNT = 127,
	FIRST_LARGE_BIN = 64,
	BINMAP_SIZE = 16
};

// struct malloc_state:  mutex, flags, [fast bins], top, last_remainder, bins, binmap, next, ...
struct hc_arena_layout {
	unsigned word, top_at;
	unsigned fast_bins; // the slots right before top
	unsigned alignment;
	bool is_old; // to 2.26: no tcache is certain, and the fields after `next` vary
};

// Things found wrong with one arena or one thread's cache, until it is known whether a thread was
// just changing it.
typedef HC_VEC(struct hc_damage) hc_faults;

struct hc_glibc_arena {
	uint64_t address; // 0 for a main heap whose state is not in the core
	uint64_t size;	  // of the state
	bool is_main, is_locked, is_contiguous;
	uint64_t top, next, system_mem;
	uint64_t system_mem_at;
	struct hc_range data; // for a main arena: the variables of its libc
	uint64_t sbrk_base;
	uint64_t found_mem, skipped_mem, walked_top;
	bool is_incomplete; // some of its memory is absent or was not found
	hc_faults faults;
};

// Chunks that follow each other: a secondary heap, or a piece of a main one.
struct hc_glibc_run {
	struct hc_range memory;
	uint64_t first;
	uint32_t arena;

	// What the walk found.
	struct hc_region region;
	hc_u64s binned;	 // a bitmap by position in the run
	hc_u32s fillers; // positions that stand for no chunk
	hc_ranges lost, foreign;
	uint64_t top;
	bool is_incomplete;
	hc_faults faults;
};

// From struct malloc_par, summed over all copies of libc.
struct hc_mapped_totals {
	bool is_known;
	uint64_t count, bytes;
};

// What an abort message says of the block that the failing call was given.
enum hc_block_state {
	HC_BLOCK_UNKNOWN,
	HC_BLOCK_CACHED,
	HC_BLOCK_IN_FAST_BIN,
	HC_BLOCK_FREE,
	HC_BLOCK_INSIDE, // no block that is in use: it may lie inside one
};

struct hc_glibc_abort {
	char *message;	     // NULL where there is none
	const char *meaning; // NULL where the message is not malloc's
	enum hc_damage_kind kind;
	enum hc_block_state state;
	uint64_t pointer; // that the failing call was given, where the message says; else 0
};

struct hc_glibc {
	const struct hc_process *process;
	const struct hc_core *core;
	const struct hc_mem *mem;
	struct hc_heap *heap;	       // its own index, whose arenas have the same numbers as here
	const struct hc_heap *earlier; // only while it finds its memory
	struct hc_caveats *caveats;

	const struct hc_arena_layout *layout;
	uint64_t word, alignment, smallest, page;
	HC_VEC(struct hc_glibc_arena) arenas; // main ones first
	HC_VEC(struct hc_glibc_run) runs;
	struct hc_mapped_totals mapped;
	bool lacks_memory; // part of a heap or of a mapped chunk is not in the core
	bool is_safe_linked, has_cache_keys;
	uint64_t *listed; // by id: seen in a bin
	size_t busy_threads;
	uint64_t *in_fast_bins; // by id
	uint64_t map_threshold; // requests this large get a mapping of their own; 0 if unknown
	struct hc_glibc_abort abort;
};

static inline uint64_t hc_chunk_size(uint64_t size_word)
{
	return size_word & ~(uint64_t)FLAG_BITS;
}

static inline uint64_t hc_chunk_user(const struct hc_glibc *glibc, uint64_t chunk)
{
	return chunk + 2 * glibc->word;
}

static inline uint64_t hc_chunk_size_word(const struct hc_glibc *glibc, uint64_t chunk)
{
	return hc_mem_peek(glibc->mem, chunk + glibc->word);
}

// True where both of the chunk's neighbours in a bin link back to it.
static inline bool hc_chunk_is_in_bin(const struct hc_glibc *glibc, uint64_t chunk)
{
	uint64_t forward = hc_mem_peek(glibc->mem, chunk + 2 * glibc->word);
	uint64_t back = hc_mem_peek(glibc->mem, chunk + 3 * glibc->word);

	return hc_mem_peek(glibc->mem, forward + 3 * glibc->word) == chunk &&
	       hc_mem_peek(glibc->mem, back + 2 * glibc->word) == chunk;
}

// The first place at or after `address` where a chunk can lie.
static inline uint64_t hc_chunk_at_or_after(const struct hc_glibc *glibc, uint64_t address)
{
	return hc_align_up(hc_chunk_user(glibc, address), glibc->alignment) - 2 * glibc->word;
}

static inline uint64_t hc_arena_top_field(const struct hc_glibc *glibc,
					  const struct hc_glibc_arena *arena)
{
	return arena->address + glibc->layout->top_at;
}

// HC_NO_ID where the walk did not reach it.
static inline hc_id hc_arena_top_id(const struct hc_glibc *glibc,
				    const struct hc_glibc_arena *arena)
{
	return hc_heap_find_start(glibc->heap, hc_chunk_user(glibc, arena->walked_top));
}

// A bin's two links are placed as if the bin were a chunk, at this address. Bins count from 1.
static inline uint64_t hc_bin_head(uint64_t top_field, unsigned bin, uint64_t word)
{
	return top_field + 2 * word * (bin - 1);
}

// The steps, in order. Before ids exist:
void hc_glibc_find_arenas(struct hc_glibc *glibc);
void hc_glibc_read_parameters(struct hc_glibc *glibc, struct hc_glibc_arena *main_arena);
void hc_glibc_find_main_runs(struct hc_glibc *glibc);
void hc_glibc_walk_runs(struct hc_glibc *glibc);
void hc_glibc_find_mapped(struct hc_glibc *glibc);
void hc_glibc_read_abort_message(struct hc_glibc *glibc);
// And after:
void hc_glibc_check_bins(struct hc_glibc *glibc);
void hc_glibc_read_caches(struct hc_glibc *glibc);
void hc_glibc_pin_in_transit(struct hc_glibc *glibc);
void hc_glibc_judge_arenas(struct hc_glibc *glibc);
// What struct hc_allocator_ops asks once the heap is built:
struct hc_range hc_glibc_requests_for(const void *state, const struct hc_allocation *allocation);
const char *hc_glibc_where_free(const void *state, const struct hc_allocation *allocation);
struct hc_remains hc_glibc_remains(const void *state, const struct hc_allocation *allocation,
				   uint64_t address);
void hc_glibc_account(const void *state, struct hc_account *account,
		      struct hc_arena_memory *arenas);
struct hc_damage hc_glibc_explain_abort(const void *state, const struct hc_failed_call *call);

HC_PRINTF(5, 6)
void hc_fault_add(hc_faults *faults, enum hc_damage_kind kind, struct hc_range bytes,
		  uint64_t culprit, const char *format, ...);
// A write from `from` up to the allocation at `user`.
struct hc_damage hc_fault_underflow(const struct hc_glibc *glibc, uint64_t from, uint64_t user);
// The size of `victim` is believable, but the chunk at `member`, which `list` holds, belies it.
void hc_fault_add_size(const struct hc_glibc *glibc, hc_faults *faults,
		       const struct hc_allocation *victim, uint64_t member, const char *list);
// Makes findings of the faults, one for each culprit, or drops them where `in_flux`. Empties them.
void hc_faults_settle(struct hc_glibc *glibc, hc_faults *faults, bool in_flux);

// Appends the anonymous memory that no module, stack or claim accounts for.
void hc_glibc_unowned(const struct hc_glibc *glibc, hc_ranges *out);
// True where the core lacks part of the range, other than guard pages that were never touched.
bool hc_glibc_absent(const struct hc_glibc *glibc, struct hc_range range);
// Sets to 1 the value of each key that some word in the core equals.
void hc_glibc_find_pointers(const struct hc_glibc *glibc, struct hc_map *addresses);
