// Walks each run from its first chunk to its last, and past whatever is broken on the way.
//
// A break shows in one of two ways: the next header makes no sense, or it calls the chunk before
// it free while the footer disagrees. The first can mean that this header was overwritten, or that
// the one before was, with a size that is believable but wrong. The culprit is the allocation
// before whichever it was. Where the evidence is even, the walk blames the nearer one.
#include "glibc/chain.h"

#include <heapcore/util/work.h>

struct walk {
	struct hc_glibc *glibc;
	struct hc_run *run;
	struct hc_chain chain;
	uint64_t count;
	uint64_t chunk;
	uint64_t previous, before_previous; // 0 where no sound chunk lies right before
};

static void add_start(struct walk *walk, uint64_t chunk)
{
	hc_region_mark_start(&walk->run->region, hc_chunk_user(walk->glibc, chunk));
	walk->count++;
	walk->before_previous = walk->previous;
	walk->previous = chunk;
}

static void mark_previous_binned(struct walk *walk)
{
	hc_u64s *binned = &walk->run->binned;

	while (binned->count <= (walk->count - 1) / 64)
		HC_PUSH(binned, 0);
	hc_bit_set(binned->items, walk->count - 1);
}

// Gives up the bytes from `from`, which is this chunk or the one before, to `resume`.
static void skip(struct walk *walk, uint64_t from, uint64_t resume, hc_ranges *kind)
{
	if (from != walk->previous)
		add_start(walk, from);
	HC_PUSH(&walk->run->fillers, walk->count - 1);
	if (kind)
		HC_PUSH(kind, {from + walk->glibc->word,
			       resume ? resume + walk->glibc->word : walk->run->memory.end});
	walk->previous = walk->before_previous = 0;
	walk->chunk = resume;
}

static void blame_header(struct walk *walk, uint64_t chunk, uint64_t culprit, uint64_t true_size)
{
	const struct hc_glibc *glibc = walk->glibc;
	uint64_t found = hc_chunk_size_word(glibc, chunk), field = chunk + glibc->word;
	bool one_byte = true_size && !((found ^ true_size) >> 8);
	const char *victim = chunk == walk->chain.top ? "the top chunk" : "the chunk";

	// Below 256, a whole word looks the same as one byte, unless that ends or continues a text.
	uint8_t last_byte = hc_mem_peek32(glibc->mem, field - 4) >> 24;
	one_byte = one_byte && (true_size >> 8 || (last_byte && (!found || found == last_byte)));
	if (!culprit)
		hc_fault_add(
			&walk->run->faults, HC_DAMAGE_WILD_WRITE,
			(struct hc_range){field, field + glibc->word}, 0,
			"the size of %s at 0x%" PRIx64 " reads 0x%" PRIx64
			", and no allocation lies before it: a write below its start is likely",
			victim, hc_chunk_user(glibc, chunk), found);
	else
		hc_fault_add(
			&walk->run->faults, one_byte ? HC_DAMAGE_OFF_BY_ONE : HC_DAMAGE_OVERFLOW,
			(struct hc_range){field, field + (one_byte ? 1 : glibc->word)},
			hc_chunk_user(glibc, culprit),
			"%s past the end of the allocation at 0x%" PRIx64
			" changed the size of %s at 0x%" PRIx64 " to 0x%" PRIx64,
			one_byte ? "one byte written" : "a write", hc_chunk_user(glibc, culprit),
			victim, hc_chunk_user(glibc, chunk), found);
}

static bool is_pointed_at(struct hc_glibc *glibc, uint64_t chunk)
{
	HC_AUTO_MAP addresses = {0};
	uint64_t user = hc_chunk_user(glibc, chunk);

	if (__atomic_sub_fetch(&glibc->searches_left, 1, __ATOMIC_RELAXED) < 0)
		return true;
	hc_map_at(&addresses, user);
	hc_glibc_find_pointers(glibc, &addresses);
	return *hc_map_find(&addresses, user);
}

// Did a believable but wrong size in the previous header lead here?
static bool previous_misled(struct walk *walk, uint64_t resume)
{
	struct hc_glibc *glibc = walk->glibc;
	const struct hc_mem *mem = glibc->mem;

	if (!walk->previous || !resume)
		return false;
	if (resume < walk->chunk)
		return true;
	if (!(hc_chunk_size_word(glibc, resume) & PREV_INUSE))
		return hc_mem_peek(mem, resume) == resume - walk->previous;
	// An overflow fills the last word before the header that it reaches.
	uint64_t last_before_previous = hc_mem_peek(mem, walk->previous);
	uint64_t previous_size = hc_chunk_size_word(glibc, walk->previous);
	bool byte_continues =
		(previous_size & 0xff) == last_before_previous >> (8 * glibc->word - 8);
	bool nothing_written_here =
		!hc_mem_peek(mem, walk->chunk) && !hc_chunk_size_word(glibc, walk->chunk);
	bool data_goes_on = hc_mem_peek(mem, hc_chunk_user(glibc, walk->chunk)) ==
			    hc_chunk_size_word(glibc, walk->chunk);
	return (byte_continues || nothing_written_here || data_goes_on) &&
	       !is_pointed_at(glibc, walk->chunk);
}

static void end_with_top(struct walk *walk)
{
	add_start(walk, walk->chunk);
	walk->run->top = walk->chunk;
	walk->run->region.range.end = walk->run->memory.end;
	walk->chunk = 0;
}

static void recover_from_header(struct walk *walk)
{
	const struct hc_glibc *glibc = walk->glibc;
	struct hc_run *run = walk->run;

	if (walk->chunk == walk->chain.top) {
		if (walk->previous || walk->chunk == run->first)
			blame_header(walk, walk->chunk, walk->previous,
				     run->memory.end - walk->chunk);
		end_with_top(walk);
		return;
	}
	uint64_t resume =
		hc_chain_resume(&walk->chain, walk->chunk + glibc->smallest, HC_STEPS_AFTER_DAMAGE);
	// A size that is too large jumps over real headers; a stale one inside the previous chunk
	// leads nowhere, or here again.
	if (walk->previous) {
		uint64_t earlier = hc_chain_resume(&walk->chain, walk->previous + glibc->smallest,
						   HC_STEPS_AFTER_DAMAGE);
		resume = earlier && earlier != walk->chunk ? earlier : resume;
	}
	bool misled = previous_misled(walk, resume);
	uint64_t broken = misled ? walk->previous : walk->chunk;
	blame_header(walk, broken, misled ? walk->before_previous : walk->previous,
		     resume ? resume - broken : 0);
	skip(walk, broken, resume, &run->lost);
}

static bool is_in_bin(const struct hc_glibc *glibc, uint64_t chunk)
{
	uint64_t forward = hc_mem_peek(glibc->mem, chunk + 2 * glibc->word);
	uint64_t back = hc_mem_peek(glibc->mem, chunk + 3 * glibc->word);

	return hc_mem_peek(glibc->mem, forward + 3 * glibc->word) == chunk &&
	       hc_mem_peek(glibc->mem, back + 2 * glibc->word) == chunk;
}

// Takes in what a header says of the chunk before it. False where the header must be damaged.
static bool settle_previous(struct walk *walk, struct hc_header header)
{
	const struct hc_glibc *glibc = walk->glibc;
	uint64_t user = hc_chunk_user(glibc, walk->previous);

	if (header.size_word & PREV_INUSE)
		return true;
	if (!walk->previous)
		return walk->chunk != walk->run->first;
	if (header.previous_size != walk->chunk - walk->previous) {
		if (!is_in_bin(glibc, walk->previous))
			return false;
		hc_fault_add(&walk->run->faults, HC_DAMAGE_WRITE_AFTER_FREE,
			     (struct hc_range){walk->chunk, walk->chunk + glibc->word}, user,
			     "the last word of the free chunk at 0x%" PRIx64
			     " should repeat its size, but reads 0x%" PRIx64,
			     user, header.previous_size);
	}
	mark_previous_binned(walk);
	return true;
}

// In a secondary arena, only a chunk in a bin goes without the flag.
static bool lacks_arena_flag(const struct walk *walk, struct hc_header header)
{
	uint64_t next = walk->chunk + hc_chunk_size(header.size_word);

	return !walk->chain.is_main && !(header.size_word & NON_MAIN_ARENA) &&
	       hc_chunk_size_word(walk->glibc, next) & PREV_INUSE &&
	       !is_in_bin(walk->glibc, walk->chunk);
}

static void pass_fence(struct walk *walk)
{
	struct hc_run *run = walk->run;
	uint64_t fence = walk->chunk, paused_at = hc_align_up(fence + 1, HC_PAGE);

	if (paused_at >= run->memory.end) {
		run->region.range.end = fence + walk->glibc->word;
		walk->chunk = 0;
		return;
	}
	uint64_t resume = hc_chain_resume(&walk->chain, paused_at, HC_STEPS_AFTER_GAP);
	HC_PUSH(&run->foreign, {paused_at, resume ? resume : run->memory.end});
	skip(walk, fence, resume, NULL);
}

// Nearly all the time goes here: chunks in use, in one span, far from the run's end.
static inline __attribute__((always_inline)) void stride(struct walk *walk, unsigned word)
{
	enum {
		READ_AHEAD = 2048,
		LONGEST = 32 << 20
	};
	const struct hc_glibc *glibc = walk->glibc;
	const struct hc_span *span = &walk->chain.span;
	struct hc_region region = walk->run->region;
	uint64_t chunk = walk->chunk, previous = walk->previous, before = walk->before_previous,
		 count = walk->count;
	uint64_t end = HC_MIN(span->range.end, walk->chain.top > chunk
						       ? HC_MIN(walk->chain.top, walk->chain.end)
						       : walk->chain.end);
	uint64_t checked = (glibc->alignment - 1) | FLAG_BITS, smallest = glibc->smallest;
	uint64_t expected = walk->chain.is_main ? PREV_INUSE : PREV_INUSE | NON_MAIN_ARENA;

	if (!hc_range_has(span->range, chunk) || chunk == walk->chain.top ||
	    end - chunk < 4 * smallest || chunk > end)
		return;
	end = HC_MIN(end - 4 * smallest, chunk + LONGEST);
	for (const uint8_t *bytes = span->bytes + (chunk - span->range.start);;) {
		uint64_t size_word = hc_load(bytes + word, word), size = hc_chunk_size(size_word);
		if ((size_word & checked) != expected || size < smallest || size > end - chunk)
			break;
		__builtin_prefetch(bytes + READ_AHEAD);
		hc_region_mark_start(&region, chunk + 2 * word);
		before = previous;
		previous = chunk;
		count++;
		chunk += size;
		bytes += size;
	}
	hc_progress_add((chunk >> 20) - (walk->chunk >> 20));
	walk->chunk = chunk;
	walk->previous = previous;
	walk->before_previous = before;
	walk->count = count;
}

static void take_step(struct walk *walk)
{
	struct hc_header header = {0};
	enum hc_step step = hc_chain_read(&walk->chain, walk->chunk, &header);

	if (step == HC_STEP_ABSENT) {
		skip(walk, walk->chunk,
		     hc_chain_resume(&walk->chain, walk->chunk + 1, HC_STEPS_AFTER_DAMAGE),
		     &walk->run->lost);
		return;
	}
	if (step == HC_STEP_CHUNK && walk->chunk == walk->chain.top) {
		// Either top's size is damaged, or the arena's pointer to it.
		uint64_t ahead = walk->chunk, steps = 2;
		if (hc_chain_follow(&walk->chain, &ahead, &steps) >= HC_STEP_BROKEN)
			step = HC_STEP_BROKEN;
	}
	if (step == HC_STEP_BROKEN || !settle_previous(walk, header)) {
		recover_from_header(walk);
	} else if (step == HC_STEP_TOP) {
		end_with_top(walk);
	} else if (step == HC_STEP_FENCE) {
		pass_fence(walk);
	} else if (lacks_arena_flag(walk, header)) {
		recover_from_header(walk);
	} else {
		add_start(walk, walk->chunk);
		walk->chunk += hc_chunk_size(header.size_word);
	}
}

static void walk_run(void *context, size_t index, unsigned worker)
{
	struct hc_glibc *glibc = context;
	struct hc_run *run = &glibc->runs.items[index];
	struct walk walk = {.glibc = glibc, .run = run, .chunk = run->first};

	(void)worker;
	walk.chain = hc_chain_begin(glibc, &glibc->arenas.items[run->arena], run->memory, true);
	while (walk.chunk && !hc_cancelled()) {
		if (glibc->word == 8)
			stride(&walk, 8);
		else
			stride(&walk, 4);
		take_step(&walk);
	}
}

static int larger_first(const void *left, const void *right)
{
	const struct hc_run *a = left, *b = right;
	int order = HC_COMPARE(hc_range_size(b->memory), hc_range_size(a->memory));

	return order ? order : HC_COMPARE(a->first, b->first);
}

// The index takes a 64th of a run's size, so runs must not promise far more than the file holds.
static void drop_unaffordable(struct hc_glibc *glibc)
{
	uint64_t left = 2 * glibc->core->file.size + (1ULL << 30);
	size_t kept = 0;

	HC_EACH(run, &glibc->runs) {
		run->is_incomplete = hc_glibc_absent(glibc, run->memory);
		if (hc_range_size(run->memory) > left) {
			const struct hc_span *span = HC_RANGE_FIND(&glibc->mem->spans, run->first);
			run->memory.end = span ? HC_MIN(span->range.end, run->memory.end) : 0;
		}
		if (hc_range_size(run->memory) > left ||
		    run->first + glibc->smallest > run->memory.end) {
			glibc->arenas.items[run->arena].is_incomplete = true;
			continue;
		}
		left -= hc_range_size(run->memory);
		glibc->runs.items[kept++] = *run;
	}
	glibc->runs.count = kept;
}

void hc_glibc_walk_runs(struct hc_glibc *glibc)
{
	unsigned shift = __builtin_ctzll(glibc->alignment);
	uint64_t cell_count = 0, bytes = 0;

	drop_unaffordable(glibc);
	HC_SORT(&glibc->runs, larger_first);
	HC_EACH(run, &glibc->runs) {
		cell_count += hc_cells_for(hc_range_size(run->memory), shift);
		bytes += hc_range_size(run->memory);
	}
	struct hc_cell *cells = hc_heap_cells(glibc->heap, cell_count);
	HC_EACH(run, &glibc->runs) {
		run->region = (struct hc_region){
			.range = {hc_chunk_user(glibc, run->first), run->memory.end},
			.cells = cells,
			.shift = shift,
			.gap = glibc->word,
			.header = 2 * glibc->word,
			.arena = run->arena};
		cells += hc_cells_for(hc_range_size(run->memory), shift);
	}
	hc_progress_begin("walking the heap", bytes >> 20);
	hc_parallel(glibc->runs.count, walk_run, glibc);
}
