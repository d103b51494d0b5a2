#include "glibc/sightings.h"

#include <heapcore/util/work.h>

#include <pthread.h>

struct hc_sightings {
	const struct hc_glibc *glibc;
	pthread_mutex_t lock;
	HC_VEC(struct sighted_run {
		struct hc_range range;
		uint64_t first_bit;
	}) pieces;
	uint64_t *seen; // a bit for every two words; NULL until the first question
};

struct hc_sightings *hc_sightings_create(const struct hc_glibc *glibc)
{
	struct hc_sightings *sightings = HC_NEW(struct hc_sightings);

	sightings->glibc = glibc;
	pthread_mutex_init(&sightings->lock, NULL);
	return sightings;
}

void hc_sightings_destroy(struct hc_sightings *sightings)
{
	if (!sightings)
		return;
	pthread_mutex_destroy(&sightings->lock);
	free(sightings->pieces.items);
	free(sightings->seen);
	free(sightings);
}

static bool find_bit(const struct hc_sightings *sightings, uint64_t address, uint64_t *bit)
{
	uint64_t granule = 2 * sightings->glibc->word;

	if (address & (granule - 1) || address < sightings->pieces.items[0].range.start)
		return false;
	const struct sighted_run *piece = HC_RANGE_FIND(&sightings->pieces, address);
	if (!piece || !hc_range_has(piece->range, address))
		return false;
	*bit = piece->first_bit + ((address - piece->range.start) >> __builtin_ctzll(granule));
	return true;
}

static void look(struct hc_sightings *sightings)
{
	const struct hc_glibc *glibc = sightings->glibc;
	struct hc_words words = {.mem = glibc->mem, .rest = {0, UINT64_MAX}};
	uint64_t bits = 0, bit;

	HC_EACH(run, &glibc->runs) {
		HC_PUSH(&sightings->pieces, {run->memory, bits});
		bits += hc_range_size(run->memory) / (2 * glibc->word) + 1;
	}
	HC_SORT(&sightings->pieces, hc_compare_u64);
	sightings->seen = hc_bitmap_create(bits);
	while (hc_words_next(&words) && (words.address % HC_PAGE || !hc_cancelled())) {
		if (find_bit(sightings, words.value, &bit))
			hc_bit_set(sightings->seen, bit);
		if (words.address % glibc->alignment == 0 &&
		    find_bit(sightings, words.value ^ words.address >> 12, &bit))
			hc_bit_set(sightings->seen, bit);
	}
}

bool hc_sightings_has(struct hc_sightings *sightings, uint64_t address)
{
	uint64_t bit;

	pthread_mutex_lock(&sightings->lock);
	if (!sightings->seen)
		look(sightings);
	pthread_mutex_unlock(&sightings->lock);
	return find_bit(sightings, address, &bit) && hc_bit_test(sightings->seen, bit);
}
