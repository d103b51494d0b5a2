// A walk stops at a header that makes no sense. Either that header was overwritten, or an earlier
// one was, with a size that is believable but wrong, and what the walk has read since is data.
//
// The evidence for an earlier header is weighed: pointers to the chunks that each story needs, a
// footer, and whether the size continues the bytes before it. It is thin where the chunks around
// the damage are leaked and filled alike; the finding then names both suspects and no culprit.
#include "glibc/breaks.h"

#include <ctype.h>

enum {
	DOUBTFUL = 2,
	CONVINCING = 3
};

struct inquiry {
	const struct hc_glibc *glibc;
	struct hc_chain *chain;
	struct hc_sightings *sightings;
};

static bool is_sound(const struct inquiry *inquiry, uint64_t chunk, uint64_t steps)
{
	return hc_chain_follow(inquiry->chain, &chunk, &steps) < HC_STEP_BROKEN;
}

// Programs point at a chunk's contents, and malloc at its header. On 64 bits both are aligned
// alike, so a pointer that is explained by a sound neighbour does not count.
static bool is_sighted(const struct inquiry *inquiry, uint64_t chunk)
{
	uint64_t user = hc_chunk_user(inquiry->glibc, chunk), header = user - chunk;

	return (hc_sightings_has(inquiry->sightings, user) && !is_sound(inquiry, user, 1)) ||
	       (hc_sightings_has(inquiry->sightings, chunk) &&
		!is_sound(inquiry, chunk - header, 1));
}

static bool has_footer(const struct hc_glibc *glibc, uint64_t chunk, uint64_t next)
{
	return !(hc_chunk_size_word(glibc, next) & PREV_INUSE) &&
	       hc_mem_peek(glibc->mem, next) == next - chunk;
}

// A long chain is proof by itself. Before it, another break may cut a real one short, and a stale
// header may lead into it: there, pointers decide.
static uint64_t find_resume(const struct inquiry *inquiry, uint64_t broken, uint64_t stop)
{
	const struct hc_glibc *glibc = inquiry->glibc;
	struct hc_chain *chain = inquiry->chain;
	uint64_t from = broken + glibc->smallest;
	uint64_t sure = hc_chain_resume(chain, from, HC_STEPS_AFTER_DAMAGE);

	if (!sure || has_footer(glibc, broken, sure))
		return sure;
	// A write from below spares the low bytes of the size, and its flags.
	uint64_t size_word = hc_chunk_size_word(glibc, broken);
	uint64_t spared = broken + hc_chunk_size(size_word & UINT16_MAX);
	if (size_word > UINT16_MAX && spared >= from && spared < sure && spared != stop &&
	    (spared - broken) % glibc->alignment == 0 && is_sound(inquiry, spared, 0))
		return spared;
	for (uint64_t start = from; start < sure && chain->budget; start += glibc->alignment) {
		uint64_t end = start, left = HC_STEPS_AFTER_DAMAGE;
		hc_chain_follow(chain, &end, &left);
		if (end != start && end != stop && end <= sure && is_sighted(inquiry, start) &&
		    is_sighted(inquiry, end) && !is_sound(inquiry, end, 0))
			return start;
	}
	if (sure == chain->top || is_sighted(inquiry, sure))
		return sure;
	uint64_t next = sure + hc_chunk_size(hc_chunk_size_word(glibc, sure));
	for (uint64_t start = sure + glibc->alignment; start < next && chain->budget;
	     start += glibc->alignment)
		if (is_sound(inquiry, start, HC_STEPS_AFTER_DAMAGE) && is_sighted(inquiry, start))
			return start;
	return sure;
}

int hc_break_continuity(const struct hc_glibc *glibc, uint64_t chunk)
{
	uint32_t before = hc_mem_peek32(glibc->mem, chunk + glibc->word - 4);
	uint8_t first = hc_chunk_size_word(glibc, chunk);

	if (before == first * 0x01010101U)
		return 3;
	for (int i = 0; i < 4; i++)
		if (!isalpha(before >> 8 * i & 0xff))
			return 0;
	return isalpha(first) && before != (before & 0xff) * 0x01010101U;
}

// What the words at the stop say for its being data rather than an overwritten header.
static int looks_like_data(const struct hc_glibc *glibc, uint64_t stop, uint64_t resume)
{
	uint64_t before = hc_mem_peek(glibc->mem, stop), word = hc_chunk_size_word(glibc, stop);
	uint64_t after = hc_mem_peek(glibc->mem, hc_chunk_user(glibc, stop));

	if (resume < stop + glibc->smallest)
		return 2;
	// A write from below spares the low bytes.
	if (((word ^ (resume - stop)) & UINT16_MAX & ~FLAG_BITS) == 0 && word & PREV_INUSE)
		return -4;
	if (word != before && word != after && word >> 16 == (resume - stop) >> 16)
		return -2;
	return word == before && word != after ? -2 : 0;
}

static int weigh(const struct inquiry *inquiry, uint64_t suspect, uint64_t stop, uint64_t resume)
{
	const struct hc_glibc *glibc = inquiry->glibc;
	uint64_t wrong_bits = hc_chunk_size_word(glibc, suspect) ^ (resume - suspect);
	int weight = hc_break_continuity(glibc, suspect) + looks_like_data(glibc, stop, resume);

	if (!resume || wrong_bits <= FLAG_BITS)
		return 0;
	if (has_footer(glibc, suspect, resume) && hc_chunk_is_in_bin(glibc, suspect))
		return CONVINCING;
	// The size jumped over a chunk that is known to be real.
	if (resume < stop && (resume == inquiry->chain->top || is_sighted(inquiry, resume)))
		weight += 3;
	if (is_sighted(inquiry, stop))
		weight -= is_sound(inquiry, stop, 1) ? 2 : 6;
	else if (is_sighted(inquiry, suspect) && is_sighted(inquiry, resume))
		weight += 2;
	return weight - (wrong_bits >> 8 != 0);
}

struct hc_break hc_break_locate(struct hc_chain *chain, struct hc_sightings *sightings,
				const struct hc_trail *trail)
{
	struct inquiry inquiry = {chain->glibc, chain, sightings};
	const uint64_t *chunks = trail->chunks;
	struct hc_break best = {chunks[0], chunks[1], find_resume(&inquiry, chunks[0], 0), 0};
	int most = DOUBTFUL - 1;

	for (size_t i = 1; i + 1 < HC_TRAIL_LENGTH && chunks[i]; i++) {
		uint64_t resume = find_resume(&inquiry, chunks[i], chunks[0]);
		int weight = weigh(&inquiry, chunks[i], chunks[0], resume);
		if (weight > most)
			best = (struct hc_break){chunks[i], chunks[i + 1], resume,
						 weight < CONVINCING ? chunks[0] : 0};
		most = HC_MAX(most, weight);
		// Only a stale header can have passed the walk on.
		if (is_sighted(&inquiry, chunks[i]) ||
		    !hc_sightings_has(sightings, hc_chunk_user(chain->glibc, chunks[i + 1])))
			break;
	}
	return best;
}
