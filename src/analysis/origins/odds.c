// Bayes's rule over the makers. Each starts with its prior, which says whether its code is likely
// to have run; that is multiplied by how well it explains the block's size, contents and holders.
// Beside them stands the unknown maker: all whose size varies and whose stores say nothing, and the
// code that could not be read. Where that wins, there is no origin.
//
// This goes wrong where the true maker is unknown and another happens to fit: after a realloc, for
// a copy made with memcpy, or where the program has refilled a block.
#include "analysis/origins/odds.h"

#include "analysis/origins/evidence.h"

#include <math.h>

enum {
	DEEPEST_HOLDER = 2,
	MOST_CHANCES = 64,
	MOST_CANDIDATES = 1 << 16,
	WORDS_FOR_MODULES = 64,
	WORDS_OF_A_CHILD = 4,
	MOST_BITS = 200,
	HEADER_STEP = 8,
	LONGEST_HEADER = 16,
	USUAL_SIZE = 32,
	NEAR_IDS = 6,
};

// In bits.
static const double for_module = 3, for_field = 2, against_field = 0.5;
static const double for_unknown_text = 3, for_unread_module = 8, against_header = 6;
// The signs in one block are not independent, so together they count for less than their sum.
static const double tempering = 0.8;
// Makers of a constant size that were missed, for each that was found.
static const double unknown_part = 0.25;
// The odds that a field still has the block that its holder's maker put there.
static const double unchanged_if_near = 8, unchanged_if_far = 0.5, unchanged_variable = 16;
// Sizes that vary follow a power law, with peaks at the powers of two.
static const double size_scale = 1, size_exponent = 1.8, round_sizes = 0.02;
static const double twin_credit = 0.75, least_for_twin = 2;
static const double least_share = 0.002;

struct entrant {
	struct hc_maker_key candidate;
	double vote; // the odds that it stored the block in a holder or a variable
};

struct contest {
	struct hc_odds *odds;
	struct hc_specimen specimen;
	struct hc_holding holding;
	HC_VEC(struct entrant) entrants;
	struct hc_map invited; // to an index above, plus one
	double *affinity;      // by module, from 0 to 1: how much points to it
	bool points_to_unread;
};

// An allocator whose code is not known may keep a word or two in front of what it hands out.
static unsigned longest_header(const struct hc_maker *maker)
{
	return maker->flags & HC_MAKER_PRESUMED ? LONGEST_HEADER : 0;
}

static bool may_fit(const struct contest *contest, struct hc_maker_key candidate)
{
	const struct hc_maker *maker = hc_maker_of(contest->odds->makers, candidate);
	struct hc_range requests = contest->specimen.requests;
	uint64_t size = maker->size;

	return (!size || (size < requests.end && size + longest_header(maker) >= requests.start)) &&
	       contest->entrants.count < MOST_CANDIDATES;
}

static uint64_t identity(struct hc_maker_key candidate)
{
	return (uint64_t)candidate.module << 32 | candidate.maker;
}

// For the few that something points out, perhaps more than once.
static void invite(struct contest *contest, struct hc_maker_key candidate, double vote)
{
	if (!may_fit(contest, candidate))
		return;
	uint64_t *place = hc_map_at(&contest->invited, identity(candidate));
	if (!*place) {
		HC_PUSH(&contest->entrants, {candidate, 0});
		*place = contest->entrants.count;
	}
	contest->entrants.items[*place - 1].vote += vote;
}

static void invite_by_key(struct contest *contest, const hc_maker_keys *sorted, uint64_t key,
			  double vote)
{
	for (size_t i = HC_COUNT_UP_TO(sorted, key); i-- && sorted->items[i].key == key;)
		invite(contest, sorted->items[i], vote);
}

static void enter_by_size(struct contest *contest)
{
	const hc_maker_keys *sorted = &contest->odds->makers->by_size;
	struct hc_range requests = contest->specimen.requests;

	for (size_t i = HC_COUNT_UP_TO(sorted, requests.end - 1);
	     i-- && sorted->items[i].key + LONGEST_HEADER >= requests.start;)
		if (may_fit(contest, sorted->items[i]) &&
		    !hc_map_find(&contest->invited, identity(sorted->items[i])))
			HC_PUSH(&contest->entrants, {sorted->items[i], 0});
}

static void enter_by_contents(struct contest *contest)
{
	const struct hc_maker_index *makers = contest->odds->makers;
	const struct hc_specimen *specimen = &contest->specimen;

	invite_by_key(contest, &makers->by_keeper, specimen->block.id, unchanged_variable);
	for (uint64_t at = 0; at < (uint64_t)specimen->word_count * specimen->heap->mem->word;
	     at += 4) {
		uint64_t value = hc_specimen_read(specimen, at, 4);
		if (value)
			invite_by_key(contest, &makers->by_mark, hc_mark_key(at, value), 0);
	}
	HC_EACH(candidate, &makers->measured)
		if (hc_specimen_has_length(specimen, &makers->modules.items[candidate->module]
							      .code->stores.items[candidate->key]))
			invite(contest, *candidate, 0);
	enter_by_size(contest);
}

static void note_pointer(struct contest *contest, uint64_t pointer, double weight)
{
	const struct hc_core *core = contest->specimen.core;
	const struct hc_module *module = hc_core_module(core, pointer);

	// Everything points to the C library: to free, to a FILE, or by a stale link of malloc's.
	if (!module || hc_module_is_libc(module))
		return;
	size_t index = module - core->modules.items;
	contest->affinity[index] = fmax(contest->affinity[index], weight);
	contest->points_to_unread |= !contest->odds->makers->modules.items[index].code;
}

static void note_modules(struct contest *contest)
{
	const struct hc_heap *heap = contest->specimen.heap;
	uint64_t word = heap->mem->word;

	for (unsigned i = 0; i < HC_MIN(contest->specimen.word_count, WORDS_FOR_MODULES); i++) {
		uint64_t pointer = hc_allocation_word(heap, &contest->specimen.block, i * word);
		hc_id id = hc_heap_find_start(heap, pointer);
		note_pointer(contest, pointer, 1);
		if (!hc_heap_is_used(heap, id))
			continue;
		struct hc_allocation child = hc_heap_get(heap, id);
		for (unsigned j = 0; j < WORDS_OF_A_CHILD; j++)
			note_pointer(contest, hc_allocation_word(heap, &child, j * word), 0.5);
	}
}

static void hear_holder(struct contest *contest, const hc_chances *chances,
			struct hc_holding_word word)
{
	hc_id id = contest->specimen.block.id;
	bool is_near = HC_MAX(id, word.holder) - HC_MIN(id, word.holder) <= NEAR_IDS;
	double trust = is_near ? unchanged_if_near : unchanged_if_far;
	const struct hc_maker_index *makers = contest->odds->makers;

	HC_EACH(chance, chances) {
		const struct hc_module_code *code = makers->modules.items[chance->module].code;
		const struct hc_maker *maker = &code->makers.items[chance->maker];
		contest->affinity[chance->module] =
			fmin(1, contest->affinity[chance->module] + chance->share);
		for (uint32_t i = 0; i < maker->count; i++) {
			const struct hc_stored *store = &code->stores.items[maker->first + i];
			if (store->offset + chance->header == word.offset &&
			    store->maker != HC_NO_INDEX)
				invite(contest,
				       (struct hc_maker_key){0, chance->module, store->maker},
				       trust * chance->share);
		}
	}
}

// The chance that a maker of varying size asks for one that gives this block.
static double chance_of_size(const struct hc_specimen *specimen)
{
	uint64_t largest = specimen->requests.end - 1;
	uint64_t width = HC_MAX(hc_range_size(specimen->requests) / 2, 8);
	// Buffers grow by doubling, and some have a small header.
	bool is_round =
		(1ULL << (63 - __builtin_clzll(largest | 1))) + 16 >= specimen->requests.start;
	double chance = size_scale * (double)width / USUAL_SIZE *
			pow(USUAL_SIZE / (double)(largest + USUAL_SIZE), size_exponent);

	return fmin(chance, 1) +
	       (is_round ? round_sizes * sqrt(USUAL_SIZE / (double)(largest + USUAL_SIZE)) : 0);
}

static double weigh_field(const struct contest *contest, const struct hc_maker *maker)
{
	if (maker->holder_offset == HC_NO_INDEX || !contest->holding.count)
		return 0;
	for (unsigned i = 0; i < contest->holding.count; i++)
		if (contest->holding.words[i].offset == maker->holder_offset)
			return maker->holder_offset < 32 ? for_field : 2 * for_field;
	return -against_field;
}

static int compare_chances(const void *left, const void *right)
{
	const struct hc_chance *a = left, *b = right;

	if (a->share != b->share)
		return HC_COMPARE(b->share, a->share);
	return a->module != b->module ? HC_COMPARE(a->module, b->module)
				      : HC_COMPARE(a->maker, b->maker);
}

static double prior_of(const struct contest *contest, struct hc_maker_key candidate, double of_size)
{
	const struct hc_maker_index *makers = contest->odds->makers;

	return makers->modules.items[candidate.module].priors[candidate.maker] *
	       exp2(for_module * contest->affinity[candidate.module]) *
	       (hc_maker_of(makers, candidate)->size ? 1 : of_size);
}

// Sets `header` and `evidence` by the block's contents.
static void weigh_contents(struct contest *contest, struct hc_chance *chance)
{
	const struct hc_maker_module *module =
		&contest->odds->makers->modules.items[chance->module];
	const struct hc_maker *maker = &module->code->makers.items[chance->maker];
	struct hc_specimen *specimen = &contest->specimen;

	chance->evidence = -MOST_BITS;
	for (specimen->header = 0; specimen->header <= longest_header(maker);
	     specimen->header += HEADER_STEP) {
		if (maker->size && !hc_specimen_fits(specimen, maker->size))
			continue;
		double bits = tempering * hc_evidence_for(specimen, module, maker) -
			      (specimen->header ? against_header : 0);
		if (bits > chance->evidence) {
			chance->evidence = fmin(bits, MOST_BITS);
			chance->header = specimen->header;
		}
	}
	specimen->header = 0;
}

static double credit_from(struct contest *contest, const struct hc_chance *giver,
			  const struct hc_chance *taker)
{
	const struct hc_maker_module *module = &contest->odds->makers->modules.items[giver->module];
	const struct hc_maker *makers = module->code->makers.items;

	contest->specimen.header = giver->header;
	double bits = hc_evidence_beyond(&contest->specimen, module, &makers[giver->maker],
					 &makers[taker->maker]);
	contest->specimen.header = 0;
	return twin_credit * tempering * bits;
}

// Two calls for the same size that both fit the block are likely to make the same struct. A field
// that only one is seen to set is then probably set for the other too, by code that was not
// followed. So that field tells the struct, and says little about the call.
static void credit_twins(struct contest *contest, hc_chances *all)
{
	const struct hc_chance *best = all->items;

	HC_EACH(chance, all)
		if (chance->share > best->share)
			best = chance;
	if (!best)
		return;
	const struct hc_maker *makers =
		contest->odds->makers->modules.items[best->module].code->makers.items;
	HC_EACH(chance, all) {
		if (chance->module != best->module || chance->evidence < least_for_twin ||
		    !makers[best->maker].size ||
		    makers[chance->maker].size != makers[best->maker].size ||
		    makers[chance->maker].call == makers[best->maker].call)
			continue;
		double bits =
			credit_from(contest, best, chance) - credit_from(contest, chance, best);
		chance->share *= exp2(fmax(0, fmin(bits, best->evidence - chance->evidence)));
	}
}

// The prior of the unknown maker, and in `total` that of all.
static double unknown_prior(const struct contest *contest, double of_size, double *total)
{
	const struct hc_maker_index *makers = contest->odds->makers;
	double sum = 0, largest = 0;

	HC_EACH(entrant, &contest->entrants) {
		uint32_t size = hc_maker_of(makers, entrant->candidate)->size;
		double prior = size && hc_specimen_fits(&contest->specimen, size)
				       ? prior_of(contest, entrant->candidate, 1)
				       : 0;
		sum += prior;
		largest = fmax(largest, prior);
	}
	double unknown = (makers->varying + 1) * of_size + (sum - largest) * unknown_part;
	*total = sum + unknown;
	return unknown;
}

// Keeps the likeliest. A call may have hundreds of variants, each unlikely by itself, so those that
// are dropped pass their share on to the best of their call.
static hc_chances shortlist(const struct hc_maker_index *makers, hc_chances *all)
{
	HC_AUTO_MAP kept_of_call = {0}; // to an index in the result, plus one
	hc_chances best = {0};

	HC_SORT(all, compare_chances);
	HC_EACH(chance, all) {
		uint64_t call =
			(uint64_t)chance->module << 32 | makers->modules.items[chance->module]
								 .code->makers.items[chance->maker]
								 .call;
		const uint64_t *kept = hc_map_find(&kept_of_call, call);
		if (chance->share >= least_share && best.count < MOST_CHANCES) {
			HC_PUSH(&best, *chance);
			if (!kept)
				*hc_map_at(&kept_of_call, call) = best.count;
		} else if (kept && best.items) {
			best.items[*kept - 1].share += chance->share;
		}
	}
	HC_SORT(&best, compare_chances);
	return best;
}

static hc_chances decide(struct contest *contest)
{
	const struct hc_maker_index *makers = contest->odds->makers;
	double of_size = chance_of_size(&contest->specimen), priors;
	double total =
		unknown_prior(contest, of_size, &priors) *
		exp2((contest->specimen.is_text ? for_unknown_text : 0) +
		     (contest->points_to_unread || makers->lacks_executable ? for_unread_module
									    : 0));
	HC_FREE_VEC hc_chances all = {0};

	HC_EACH(entrant, &contest->entrants) {
		struct hc_chance chance = {.module = entrant->candidate.module,
					   .maker = entrant->candidate.maker};
		double prior = prior_of(contest, entrant->candidate, of_size);
		double votes = fmin(entrant->vote, unchanged_variable);
		weigh_contents(contest, &chance);
		double by_holders =
			exp2(weigh_field(contest, hc_maker_of(makers, entrant->candidate))) +
			votes * priors / prior;
		chance.share = prior * by_holders * exp2(chance.evidence);
		HC_PUSH(&all, chance);
	}
	credit_twins(contest, &all);
	HC_EACH(chance, &all)
		total += chance->share;
	HC_EACH(chance, &all)
		chance->share /= total;
	return shortlist(makers, &all);
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static hc_chances chances_of(struct hc_odds *odds, hc_id id, hc_id holder, unsigned depth)
{
	uint64_t key =
		(uint64_t)(holder == HC_NO_ID ? depth : holder + DEEPEST_HOLDER + 1) << 32 | id;
	const uint64_t *known = hc_map_find(&odds->known, key);

	if (known)
		return odds->results.items[*known - 1];
	HC_FREE double *affinity = hc_alloc(odds->makers->modules.count + 1, sizeof(*affinity));
	struct contest contest = {.odds = odds, .affinity = affinity};
	hc_specimen_init(&contest.specimen, odds->analysis, id);
	note_modules(&contest);
	contest.holding = hc_holding_find(&odds->holders, odds->analysis->heap,
					  &contest.specimen.block, holder);
	for (unsigned i = 0; depth && i < contest.holding.count; i++) {
		hc_chances of_holder =
			chances_of(odds, contest.holding.words[i].holder, HC_NO_ID, depth - 1);
		hear_holder(&contest, &of_holder, contest.holding.words[i]);
	}
	enter_by_contents(&contest);
	HC_PUSH(&odds->results, decide(&contest));
	free(contest.entrants.items);
	hc_map_deinit(&contest.invited);
	*hc_map_at(&odds->known, key) = odds->results.count;
	return HC_LAST(&odds->results);
}

hc_chances hc_odds_for(struct hc_odds *odds, hc_id id, hc_id holder)
{
	return chances_of(odds, id, holder, DEEPEST_HOLDER);
}

void hc_odds_deinit(struct hc_odds *odds)
{
	HC_EACH(result, &odds->results)
		free(result->items);
	free(odds->results.items);
	hc_map_deinit(&odds->known);
	hc_holder_finder_deinit(&odds->holders);
}
