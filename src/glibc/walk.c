// Walks each run from its first chunk to its last, and past whatever is broken on the way.
#include "glibc/breaks.h"

#include <heapcore/util/work.h>

struct run_walk {
	struct hc_glibc *glibc;
	struct hc_sightings *sightings;
	struct hc_glibc_run *run;
	struct hc_chain chain;
	uint64_t count;
	uint64_t chunk;
	uint64_t previous;   // 0 where no sound chunk lies right before
	uint64_t sound_from; // where the walk began, or last resumed
	uint64_t broken;     // the header that it resumed behind, or 0
};

static void add_start(struct run_walk *walk, uint64_t chunk)
{
	hc_region_mark_start(&walk->run->region, hc_chunk_user(walk->glibc, chunk));
	walk->count++;
	walk->previous = chunk;
}

// Going back is paid for like searching, so that no file makes the walk quadratic.
static void charge(struct run_walk *walk, uint64_t steps)
{
	walk->chain.budget -= HC_MIN(walk->chain.budget, steps);
}

// The chunk that the walk passed before this one, or 0 where it resumed in between.
static uint64_t chunk_before(struct run_walk *walk, uint64_t chunk)
{
	const struct hc_region *region = &walk->run->region;

	if (chunk <= walk->sound_from)
		return 0;
	uint64_t granule = ((chunk - walk->run->first) >> region->shift) - 1, cell = granule / 32;
	uint32_t starts = region->cells[cell].starts & UINT32_MAX >> (31 - granule % 32);
	while (!starts && cell)
		starts = region->cells[--cell].starts;
	charge(walk, granule / 32 - cell + 1);
	return walk->run->first + ((32 * cell + 31 - __builtin_clz(starts | 1)) << region->shift);
}

// Takes back the chunks from this one on.
static void retreat(struct run_walk *walk, uint64_t chunk)
{
	const struct hc_region *region = &walk->run->region;
	hc_u64s *binned = &walk->run->binned;

	for (; walk->previous >= chunk; walk->previous = chunk_before(walk, walk->previous)) {
		uint64_t granule = (walk->previous - walk->run->first) >> region->shift;
		region->cells[granule / 32].starts &= ~(1U << granule % 32);
		if (--walk->count / 64 < binned->count)
			hc_bit_clear(binned->items, walk->count);
	}
}

static void mark_previous_binned(struct run_walk *walk)
{
	hc_u64s *binned = &walk->run->binned;

	while (binned->count <= (walk->count - 1) / 64)
		HC_PUSH(binned, 0);
	hc_bit_set(binned->items, walk->count - 1);
}

static void resume_at(struct run_walk *walk, uint64_t chunk)
{
	walk->previous = walk->broken = 0;
	walk->chunk = walk->sound_from = chunk;
}

// Gives up the bytes from this chunk to `resume`.
static void skip(struct run_walk *walk, uint64_t resume, hc_ranges *kind)
{
	add_start(walk, walk->chunk);
	HC_PUSH(&walk->run->fillers, walk->count - 1);
	if (kind)
		HC_PUSH(kind, {walk->chunk + walk->glibc->word,
			       resume ? resume + walk->glibc->word : walk->run->memory.end});
	resume_at(walk, resume);
}

static void end_with_top(struct run_walk *walk)
{
	add_start(walk, walk->chunk);
	walk->run->top = walk->chunk;
	walk->run->region.range.end = walk->run->memory.end;
	walk->chunk = 0;
}

static void pass_break(struct run_walk *walk, struct hc_break found)
{
	retreat(walk, found.chunk);
	walk->chunk = found.chunk;
	if (hc_break_blame(&walk->chain, found, &walk->run->faults)) {
		add_start(walk, found.chunk);
		resume_at(walk, found.resume);
		return;
	}
	skip(walk, found.resume, &walk->run->lost);
	walk->broken = found.chunk;
}

static struct hc_break locate_break(struct run_walk *walk)
{
	struct hc_trail trail = {{walk->chunk}};

	for (size_t i = 1; i < HC_TRAIL_LENGTH; i++)
		trail.chunks[i] = chunk_before(walk, trail.chunks[i - 1]);
	return hc_break_locate(&walk->chain, walk->sightings, &trail);
}

static void recover_from_header(struct run_walk *walk)
{
	struct hc_glibc_run *run = walk->run;

	if (walk->chunk != walk->chain.top) {
		pass_break(walk, locate_break(walk));
		return;
	}
	// Behind lost bytes, it is the same write that went on.
	if (walk->previous || walk->chunk == run->first)
		hc_break_blame_top(&walk->chain, walk->sound_from, walk->previous, &run->faults);
	end_with_top(walk);
}

static bool leads_on(struct run_walk *walk)
{
	uint64_t ahead = walk->chunk, steps = 2;

	return hc_chain_follow(&walk->chain, &ahead, &steps) != HC_STEP_BROKEN;
}

// The header calls the chunk before it free, but its footer names another start.
static void recover_from_footer(struct run_walk *walk, uint64_t named)
{
	const struct hc_glibc *glibc = walk->glibc;
	struct hc_glibc_run *run = walk->run;
	uint64_t field = walk->chunk + glibc->word, user = hc_chunk_user(glibc, walk->previous);

	if (walk->broken && named == walk->broken) {
		// What the walk resumed at were stale headers inside that free chunk.
		retreat(walk, walk->sound_from);
		HC_LAST(&run->lost).end = field;
		resume_at(walk, walk->chunk);
	} else if (walk->chain.budget && named >= walk->sound_from && named < walk->chunk &&
		   (walk->chunk - named) % glibc->alignment == 0 &&
		   hc_chunk_is_in_bin(glibc, named)) {
		// A size on the way here has swallowed that free chunk, or is its own and too
		// small.
		uint64_t wrong = chunk_before(walk, named + glibc->alignment);
		pass_break(walk, (struct hc_break){wrong, chunk_before(walk, wrong),
						   wrong == named ? walk->chunk : named, 0});
	} else if (walk->chunk == walk->chain.top || !leads_on(walk)) {
		recover_from_header(walk);
	} else {
		// Should a bin turn out to hold the chunk, its finding replaces this one.
		hc_fault_add(&run->faults, HC_DAMAGE_OFF_BY_ONE,
			     (struct hc_range){field, field + 1}, user,
			     "one byte written past the end of the allocation at 0x%" PRIx64
			     " changed the size of the chunk at 0x%" PRIx64 " to 0x%" PRIx64
			     ", which calls that allocation free",
			     user, field + glibc->word, hc_chunk_size_word(glibc, walk->chunk));
		resume_at(walk, walk->chunk);
	}
}

// In a secondary arena, only a chunk in a bin goes without the flag.
static bool lacks_arena_flag(const struct run_walk *walk, struct hc_header header)
{
	uint64_t next = walk->chunk + hc_chunk_size(header.size_word);

	return !walk->chain.is_main && !(header.size_word & NON_MAIN_ARENA) &&
	       hc_chunk_size_word(walk->glibc, next) & PREV_INUSE &&
	       !hc_chunk_is_in_bin(walk->glibc, walk->chunk);
}

static void pass_fence(struct run_walk *walk)
{
	struct hc_glibc_run *run = walk->run;
	uint64_t fence = walk->chunk, paused_at = hc_align_up(fence + 1, HC_PAGE);

	if (paused_at >= run->memory.end) {
		run->region.range.end = fence + walk->glibc->word;
		walk->chunk = 0;
		return;
	}
	uint64_t resume = hc_chain_resume(&walk->chain, paused_at, HC_STEPS_AFTER_GAP);
	HC_PUSH(&run->foreign, {paused_at, resume ? resume : run->memory.end});
	skip(walk, resume, NULL);
}

// Nearly all the time goes here: chunks in use, in one span, far from the run's end.
static inline __attribute__((always_inline)) void stride(struct run_walk *walk, unsigned word)
{
	enum {
		READ_AHEAD = 2048,
		LONGEST = 32 << 20
	};
	const struct hc_glibc *glibc = walk->glibc;
	const struct hc_span *span = &walk->chain.span;
	struct hc_region region = walk->run->region;
	uint64_t chunk = walk->chunk, previous = walk->previous, count = walk->count;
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
		previous = chunk;
		count++;
		chunk += size;
		bytes += size;
	}
	if (chunk >> 20 != walk->chunk >> 20)
		hc_progress_add((chunk >> 20) - (walk->chunk >> 20));
	walk->chunk = chunk;
	walk->previous = previous;
	walk->count = count;
}

static void take_step(struct run_walk *walk)
{
	struct hc_header header = {0};
	enum hc_step step = hc_chain_read(&walk->chain, walk->chunk, &header);
	bool follows_free = walk->previous && !(header.size_word & PREV_INUSE);

	if (step == HC_STEP_ABSENT) {
		skip(walk, hc_chain_resume(&walk->chain, walk->chunk + 1, HC_STEPS_AFTER_DAMAGE),
		     &walk->run->lost);
		return;
	}
	// Where top has the size of a plain chunk, that is damaged, or the arena's pointer to it.
	if (step == HC_STEP_BROKEN ||
	    (step == HC_STEP_CHUNK && walk->chunk == walk->chain.top && !leads_on(walk)) ||
	    (walk->chunk == walk->run->first && !(header.size_word & PREV_INUSE)) ||
	    (step == HC_STEP_CHUNK && lacks_arena_flag(walk, header))) {
		recover_from_header(walk);
		return;
	}
	if (follows_free && header.previous_size != walk->chunk - walk->previous) {
		recover_from_footer(walk, walk->chunk - header.previous_size);
		return;
	}
	if (follows_free)
		mark_previous_binned(walk);
	if (step == HC_STEP_TOP) {
		end_with_top(walk);
	} else if (step == HC_STEP_FENCE) {
		pass_fence(walk);
	} else {
		add_start(walk, walk->chunk);
		walk->chunk += hc_chunk_size(header.size_word);
	}
}

// `blank` has what all walks share.
static void walk_run(void *blank, size_t index, unsigned worker)
{
	struct run_walk walk = *(const struct run_walk *)blank;
	struct hc_glibc *glibc = walk.glibc;
	struct hc_glibc_run *run = walk.run = &glibc->runs.items[index];

	(void)worker;
	walk.chain = hc_chain_begin(glibc, &glibc->arenas.items[run->arena], run->memory, true);
	resume_at(&walk, run->first);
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
	const struct hc_glibc_run *a = left, *b = right;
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
	HC_AUTO(hc_sightings) *sightings = hc_sightings_create(glibc);
	hc_parallel(glibc->runs.count, walk_run,
		    &(struct run_walk){.glibc = glibc, .sightings = sightings});
}
