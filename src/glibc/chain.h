// Following headers from one to the next, and finding the chain again behind a break.
#pragma once

#include "glibc/malloc.h"

enum hc_step {
	HC_STEP_CHUNK,
	HC_STEP_TOP,
	HC_STEP_FENCE, // the run ends here, or pauses for memory that others took with sbrk
	HC_STEP_BROKEN,
	HC_STEP_ABSENT,
};

struct hc_chain {
	const struct hc_glibc *glibc;
	bool is_main;
	uint64_t top;	   // as the arena has it; it may lie elsewhere, or be damaged
	uint64_t end;	   // no chunk reaches further
	bool end_is_exact; // a chunk that reaches it is top
	uint64_t budget;   // steps left for searching, so that no file makes that quadratic
	struct hc_span span;
};

struct hc_header {
	uint64_t previous_size, size_word;
};

struct hc_chain hc_chain_begin(const struct hc_glibc *glibc, const struct hc_glibc_arena *arena,
			       struct hc_range range, bool end_is_exact);
enum hc_step hc_chain_read(struct hc_chain *chain, uint64_t chunk, struct hc_header *header);
// Moves `*chunk` over at most `*steps` sound chunks, counting them down. Returns what it stopped
// at.
enum hc_step hc_chain_follow(struct hc_chain *chain, uint64_t *chunk, uint64_t *steps);
// The first chunk at or after `from` that `steps` sound ones or the run's end follow; else 0.
uint64_t hc_chain_resume(struct hc_chain *chain, uint64_t from, uint64_t steps);

// Steps that make a chain believable behind damage, and in memory that may hold anything.
enum {
	HC_STEPS_AFTER_DAMAGE = 16,
	HC_STEPS_AFTER_GAP = 4096
};
