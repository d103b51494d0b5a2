// The fields of an extent moved between releases, and the size classes are a build option. Each
// combination is tried on some slabs, and the one under which their counts add up is kept.
#include "jemalloc/state.h"

enum {
	SLABS_TRIED = 256,
	RETAINED = 3
};

static const struct {
	unsigned state_at, state_bits;
} releases[] = {{17, 3} /* 5.3 */, {16, 2} /* 5.1 and 5.2 */, {15, 2} /* 5.0 */};

// Steps of the quantum up to four times that, then four steps for each doubling.
static void compute_classes(struct hc_je_copy *copy, unsigned word, uint64_t quantum)
{
	uint64_t page = 1U << copy->geometry.page_shift;

	copy->class_count = copy->small_classes = 0;
	for (uint64_t size = 8; size < 1ULL << (8 * word - 1);) {
		uint64_t step = (1ULL << (63 - __builtin_clzll(size))) / 4;
		copy->sizes[copy->class_count++] = size;
		copy->small_classes += size < 4 * page;
		size += size < quantum ? size : HC_MAX(step, quantum);
	}
	copy->class_bits = 32 - __builtin_clz(copy->class_count - 1);
}

static unsigned field(uint64_t bits, unsigned at, unsigned width)
{
	return bits >> at & ((1U << width) - 1);
}

unsigned hc_je_free_count(const struct hc_je_copy *copy, uint64_t bits)
{
	return field(bits, copy->class_at + copy->class_bits, copy->geometry.page_shift - 2);
}

static unsigned class_of(const struct hc_je_copy *copy, const struct hc_je_extent *extent)
{
	return field(extent->bits, copy->class_at, copy->class_bits);
}

struct hc_run hc_je_run_of(const struct hc_je_copy *copy, const struct hc_je_extent *extent)
{
	uint64_t start = hc_align_down(extent->address, 1U << copy->geometry.page_shift);
	unsigned state = field(extent->bits, copy->state_at, copy->state_bits);
	unsigned class = class_of(copy, extent);
	struct hc_run run = {.pages = {start, start + extent->size}, .record = extent->record};

	// With huge pages or guard pages, a free extent stays active but has no class.
	if (state || class >= copy->class_count) {
		run.state = state == RETAINED ? HC_RUN_RETURNED
			    : state == 2      ? HC_RUN_MUZZY
					      : HC_RUN_DIRTY;
		return run;
	}
	run.first = extent->address;
	run.count = 1;
	// A small block that the profiler has sampled has an extent to itself.
	run.size = class < copy->small_classes ? copy->sizes[class] : extent->size - copy->pad;
	if (extent->bits >> HC_JE_SLAB_BIT & 1)
		run.count =
			class < copy->small_classes && extent->size / run.size <=
							       1U << (copy->geometry.page_shift - 3)
				? extent->size / run.size
				: 0;
	return run;
}

// 0 where the slab contradicts the layout. It is 2 where it is the smallest that its blocks fill
// exactly, as all are unless an option says otherwise.
static unsigned score_slab(const struct hc_mem *mem, const struct hc_je_copy *copy,
			   const struct hc_je_extent *extent)
{
	struct hc_run run = hc_je_run_of(copy, extent);
	const uint8_t *bitmap =
		hc_mem_view(mem, extent->record + copy->bitmap_at, (run.count + 7) / 8);
	unsigned unused = 0;

	if (!run.count || !bitmap)
		return 0;
	for (unsigned i = 0; i < (run.count + 7) / 8; i++)
		unused += __builtin_popcount(bitmap[i]);
	if (unused != hc_je_free_count(copy, extent->bits))
		return 0;
	uint64_t pages =
		run.size >> HC_MIN((unsigned)__builtin_ctzll(run.size), copy->geometry.page_shift);
	return 1 + (extent->size == pages << copy->geometry.page_shift);
}

// 0 unless most slabs fit.
static unsigned score_layout(const struct hc_mem *mem, const struct hc_je_copy *copy,
			     const hc_je_extents *extents)
{
	unsigned tried = 0, fitting = 0, score = 0;

	HC_EACH(extent, extents) {
		if (!(extent->bits >> HC_JE_SLAB_BIT & 1) ||
		    field(extent->bits, copy->state_at, copy->state_bits))
			continue;
		unsigned own = score_slab(mem, copy, extent);
		fitting += own > 0;
		score += own;
		if (++tried == SLABS_TRIED)
			break;
	}
	return 4 * fitting >= 3 * tried ? score : 0;
}

// By default a large block starts at a random place in a page that is added for that purpose.
static uint64_t find_pad(const struct hc_je_copy *copy, const hc_je_extents *extents)
{
	uint64_t page = 1U << copy->geometry.page_shift;
	int64_t votes = 0;

	HC_EACH(extent, extents) {
		unsigned class = class_of(copy, extent);
		if (field(extent->bits, copy->state_at, copy->state_bits) ||
		    class < copy->small_classes || class >= copy->class_count)
			continue;
		if (extent->address % page || extent->size > copy->sizes[class])
			return page;
		votes += extent->size == copy->sizes[class] ? -1 : 1;
	}
	// 5.3.1 rounds to pages, so its sizes tell nothing; but few blocks are aligned by chance.
	return votes > 0 && votes < 4 ? page : 0;
}

// A heap of nothing but large blocks has no slab to go by, but their sizes tell their classes.
static unsigned score_large(const struct hc_je_copy *copy, const hc_je_extents *extents)
{
	uint64_t page = 1U << copy->geometry.page_shift;
	unsigned score = 0;

	HC_EACH(extent, extents) {
		unsigned class = class_of(copy, extent);
		if (field(extent->bits, copy->state_at, copy->state_bits) ||
		    class >= copy->class_count)
			continue;
		if (extent->bits >> HC_JE_SLAB_BIT & 1 || class < copy->small_classes ||
		    extent->size <= copy->sizes[class - 1] ||
		    extent->size > copy->sizes[class] + page)
			return 0;
		score++;
	}
	return score;
}

bool hc_je_choose_layout(const struct hc_mem *mem, struct hc_je_copy *copy,
			 const hc_je_extents *extents)
{
	// With 32 bits, where the bitmap lies depends on the release and on the alignment of
	// integers.
	unsigned first_bitmap = mem->word == 8 ? 64 : 36, last_bitmap = mem->word == 8 ? 64 : 56;
	struct hc_je_copy trial = *copy;
	unsigned best = 0;

	for (uint64_t quantum = 16; quantum >= 8; quantum /= 2) {
		compute_classes(&trial, mem->word, quantum);
		for (size_t i = 0; i < HC_LENGTH(releases); i++) {
			trial.state_at = releases[i].state_at;
			trial.state_bits = releases[i].state_bits;
			trial.class_at = trial.state_at + trial.state_bits;
			trial.has_stack_markers = i == 0;
			for (trial.bitmap_at = first_bitmap; trial.bitmap_at <= last_bitmap;
			     trial.bitmap_at += 4) {
				unsigned score = score_layout(mem, &trial, extents)
							 ?: score_large(&trial, extents);
				if (score > best)
					*copy = trial;
				best = HC_MAX(best, score);
			}
		}
	}
	if (best)
		copy->pad = find_pad(copy, extents);
	return best;
}
