// Threads reduce the blocks to a few distinct profiles, which are then held against the candidates.
#include "naming/screening.h"

#include "naming/evidence.h"

#include <heapcore/util/work.h>

enum {
	MOST_PROFILES = 4096 // with more, one is sure to fit
};

struct profile {
	hc_id example;
	struct hc_misfits misfits;
};

struct screening {
	const struct hc_naming *naming;
	const uint64_t *blocks;
	size_t first_batch;
	struct screener {
		_Alignas(64) struct hc_map seen;
		HC_VEC(struct profile) profiles; // that are yet to be tried
	} screeners[HC_MAX_THREADS];
};

static void profile_batch(void *context, size_t index, unsigned worker)
{
	struct screening *screening = context;
	struct screener *screener = &screening->screeners[worker];
	const struct hc_heap *heap = screening->naming->heap;
	size_t from = (screening->first_batch + index) * HC_BLOCK_IDS;
	uint64_t last = 0;

	HC_EACH_ALLOCATION(block, heap, screening->blocks, from,
			   HC_MIN(from + HC_BLOCK_IDS, heap->count)) {
		hc_block_fetch_ahead(&block);
		struct hc_allocation copy = block;
		// Trying words as numbers would rule out little more, for a look-up of each
		// pointer.
		struct hc_misfits misfits =
			hc_find_misfits(screening->naming, &copy, 0, UINT64_MAX);
		uint64_t key = hc_hash_mix(
			hc_hash_mix(2 * block.size + !block.region->cells, misfits.nonzero),
			misfits.as_pointer);
		if (key != last && screener->seen.count <= MOST_PROFILES &&
		    !(*hc_map_at(&screener->seen, key))++)
			HC_PUSH(&screener->profiles, {block.id, misfits});
		last = key;
	}
}

// Without live examples, only a word that is no number can speak for a struct.
static bool may_convince(struct hc_misfits misfits, const struct hc_scan_plan *plan, bool is_live,
			 unsigned word)
{
	if (!misfits.nonzero || hc_rules_out(misfits, plan))
		return false;
	HC_EACH(slot, &plan->slots) {
		uint64_t first = slot->offset / word;
		if (slot->kind == HC_SLOT_POINTER
			    ? first >= 64 || misfits.nonzero >> first & 1
			    : slot->kind != HC_SLOT_SMALL && slot->kind != HC_SLOT_UNION)
			return true;
	}
	return is_live;
}

static bool has_fitting_profile(struct screening *screening, struct hc_candidates *candidates)
{
	const struct hc_heap *heap = screening->naming->heap;

	for (struct screener *screener = screening->screeners;
	     screener < screening->screeners + hc_threads(); screener++) {
		if (screener->seen.count > MOST_PROFILES)
			return true;
		HC_EACH(profile, &screener->profiles) {
			struct hc_allocation block = hc_heap_get(heap, profile->example);
			const struct hc_candidate_list *list =
				hc_candidates_for(candidates, &block);
			HC_EACH(group, &list->groups)
				if (may_convince(profile->misfits,
						 &list->types.items[group->first]->plan,
						 group->is_live, heap->mem->word))
					return true;
		}
		screener->profiles.count = 0;
	}
	return false;
}

bool hc_may_guess_any(const struct hc_naming *naming, struct hc_candidates *candidates,
		      const uint64_t *blocks)
{
	struct screening screening = {naming, .blocks = blocks};
	size_t batches = naming->heap->count / HC_BLOCK_IDS + 1;
	bool may = false;

	// In rounds of growing size, since the answer is often plain from the first blocks.
	for (size_t round = 1; !may && screening.first_batch < batches; round *= 8) {
		hc_parallel(HC_MIN(round, batches - screening.first_batch), profile_batch,
			    &screening);
		screening.first_batch += round;
		may = has_fitting_profile(&screening, candidates);
	}
	for (unsigned i = 0; i < hc_threads(); i++) {
		hc_map_deinit(&screening.screeners[i].seen);
		free(screening.screeners[i].profiles.items);
	}
	return may;
}
