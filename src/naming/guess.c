// Names for blocks that no typed pointer reaches: those that are leaked, or held by a `void *`.
//
// Each struct of the right size is weighed against the block. One word that cannot be what the
// struct says rules it out. Of the rest, one is named only if something speaks for it, such as a
// pointer that leads to the right type or a likeness to live blocks; and only alone if it leads
// clearly. This goes wrong where the true type has no DWARF and a known one looks the same, so it
// takes more evidence in a process that has such libraries.
#include "naming/spread.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	ENOUGH_POINTS = 2,
	LIVE_POINTS = 2,
	CLEAR_LEAD = 2,
	MOST_IN_A_NAME = 3,
	MOST_IN_A_REMARK = 12,
	// After so many misses in a row at one size, only every so manieth block is tried.
	PATIENCE = 1024,
	SAMPLING = 64,
	MOST_WEIGHINGS = 30 << 20,
	// Beyond this many, anchored blocks are left to be named after their owners, which is
	// quicker.
	MOST_ANCHORED = 1 << 19
};

struct match {
	struct hc_layout *type;
	unsigned points; // from the block alone
	bool is_convincing, is_live;
};

struct guesser {
	struct hc_dwarf *dwarf;
	unsigned caution;
	uint64_t weighings;
	HC_VEC(struct match) matches;
	struct hc_map misses; // by size
};

struct survey {
	uint64_t pointers, others; // bits for the first words; zeros and markers are in neither
};

static struct survey survey_block(const struct hc_dwarf *dwarf, const struct hc_allocation *block)
{
	struct survey survey = {0};
	unsigned word = dwarf->mem->word;

	for (unsigned i = 0; i < HC_MIN(block->size / word, 64); i++) {
		uint64_t value = hc_allocation_word(dwarf->heap, block, i * word);
		if (hc_heap_region(dwarf->heap, value & dwarf->mem->address_mask))
			survey.pointers |= 1ULL << i;
		else if (value)
			survey.others |= 1ULL << i;
	}
	return survey;
}

static void weigh_candidate(struct guesser *guesser, const struct hc_allocation *block,
			    const struct hc_candidate *candidate, struct survey survey,
			    unsigned needed)
{
	struct hc_dwarf *dwarf = guesser->dwarf;
	struct hc_layout *type = candidate->type;
	const struct hc_plan *plan = hc_plan(dwarf, type);
	struct hc_evidence evidence = hc_weigh_block(dwarf, block, 0, type);

	if (evidence.against || (evidence.odd && !candidate->is_live))
		return;
	bool has_numbers = survey.others & plan->number_words;
	bool is_tight = !plan->tail && hc_fit(block, type->size) == HC_FIT_TIGHT;
	unsigned points = evidence.typed + evidence.plain;
	// Pointers of no particular type, and nothing else, may as well be an array of pointers.
	unsigned support = evidence.typed || has_numbers ? points + (points && has_numbers) : 0;
	if (candidate->is_live && (points || is_tight) &&
	    hc_likeness_to_live(dwarf, block, type) >= (points ? HC_NO_DIFFERENCE : HC_ALIKE))
		support = HC_MAX(support, points) + LIVE_POINTS;
	HC_PUSH(&guesser->matches, {type, points + is_tight * CLEAR_LEAD,
				    support >= needed + !is_tight, candidate->is_live});
}

static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	if (a->points != b->points)
		return HC_COMPARE(b->points, a->points);
	return a->is_convincing != b->is_convincing ? HC_COMPARE(b->is_convincing, a->is_convincing)
						    : strcmp(a->type->name, b->type->name);
}

// Live blocks can settle a tie only where every rival has some to be compared with.
static size_t break_tie(struct guesser *guesser, const struct hc_allocation *block, size_t leading)
{
	struct match *matches = guesser->matches.items, *alike = NULL;

	for (struct match *match = matches; match < matches + leading; match++) {
		if (!match->is_live)
			return leading;
		if (!hc_has_nulls_like_live(guesser->dwarf, block, match->type) ||
		    hc_likeness_to_live(guesser->dwarf, block, match->type) == HC_UNLIKE)
			continue;
		if (alike)
			return leading;
		alike = match;
	}
	if (!alike || !alike->is_convincing)
		return leading;
	matches[0] = *alike;
	return 1;
}

// Returns how many of the matches are in the lead, or 0 where none convinces.
static size_t find_matches(struct guesser *guesser, const struct hc_allocation *block)
{
	const hc_candidate_list *candidates = hc_candidates_for(guesser->dwarf, block);
	bool is_anchored = hc_bit_test(guesser->dwarf->anchored, block->id);
	size_t leading = 0;

	if (!candidates->count || guesser->weighings > MOST_WEIGHINGS)
		return 0;
	struct survey survey = survey_block(guesser->dwarf, block);
	if (!survey.pointers && !survey.others)
		return 0;
	guesser->matches.count = 0;
	guesser->weighings += candidates->count;
	HC_EACH(candidate, candidates)
		weigh_candidate(guesser, block, candidate, survey,
				ENOUGH_POINTS + guesser->caution + is_anchored);
	HC_SORT(&guesser->matches, compare_matches);

	bool is_convincing = false;
	for (const struct match *matches = guesser->matches.items;
	     leading < guesser->matches.count &&
	     matches[leading].points + CLEAR_LEAD > matches[0].points;)
		is_convincing |= matches[leading++].is_convincing;
	if (!is_convincing)
		return 0;
	return leading > 1 ? break_tie(guesser, block, leading) : 1;
}

static const char *list_names(struct guesser *guesser, const char *opening, size_t from, size_t to)
{
	HC_AUTO_TEXT text = {0};
	size_t shown = HC_MIN(to, from + MOST_IN_A_REMARK);

	hc_text_add(&text, opening);
	for (size_t i = from; i < shown; i++) {
		const struct hc_layout *type = guesser->matches.items[i].type;
		hc_text_printf(&text, "%s%s", i == from ? "" : " or ",
			       type->block_name ?: type->name);
	}
	if (shown < to)
		hc_text_printf(&text, " or %zu more", to - shown);
	return hc_names_intern(&guesser->dwarf->catalog.strings, text.chars);
}

static void take_best(struct guesser *guesser, const struct hc_allocation *block)
{
	struct hc_role role = {HC_SHAPE_OBJECT, HC_TIER_GUESS,
			       .type = guesser->matches.items[0].type};

	hc_take_object(guesser->dwarf, block, hc_role_add(guesser->dwarf, role));
	hc_resolve_parts(guesser->dwarf);
}

static void name_rivals(struct guesser *guesser, const struct hc_allocation *block, size_t count)
{
	struct hc_dwarf *dwarf = guesser->dwarf;
	struct hc_role role = {HC_SHAPE_BYTES, HC_TIER_GUESS, hc_catalog_void(&dwarf->catalog),
			       .remark =
				       list_names(guesser, "its size and pointers fit ", 0, count)};

	role.name = count <= MOST_IN_A_NAME
			    ? list_names(guesser, "", 0, count)
			    : hc_catalog_text(&dwarf->catalog, "one of %zu types", count);
	hc_claim(dwarf, block->id, hc_role_add(dwarf, role));
}

static bool is_unknown(const struct hc_dwarf *dwarf, hc_id id)
{
	if (dwarf->types->labels.numbers[id] &&
	    hc_naming_label(dwarf->types, id)->confidence == HC_SURE_TYPE)
		return false;
	return dwarf->role_of[id] == HC_NO_ROLE;
}

// The blocks to guess at, as a bitmap to free().
static uint64_t *list_unknown(struct hc_dwarf *dwarf)
{
	uint64_t *unknown = hc_bitmap_create(dwarf->heap->count);
	size_t anchored = 0;

	HC_EACH_BIT(id, dwarf->heap->used, dwarf->heap->count) {
		if (is_unknown(dwarf, id)) {
			hc_bit_set(unknown, id);
			anchored += hc_bit_test(dwarf->anchored, id);
		}
	}
	dwarf->spares_anchored = anchored > MOST_ANCHORED;
	if (dwarf->spares_anchored)
		hc_bitmap_subtract(unknown, dwarf->anchored, dwarf->heap->count);
	return unknown;
}

static unsigned caution_for(struct hc_dwarf *dwarf)
{
	HC_EACH(module, &dwarf->catalog.core->modules)
		if (!hc_module_is_glibc(module) && !hc_starts_with(module->name, "libstdc++") &&
		    !hc_starts_with(module->name, "libgcc_s") &&
		    !hc_catalog_index(&dwarf->catalog, module)->definitions.count)
			return 2;
	return 0;
}

void hc_guess_the_rest(struct hc_dwarf *dwarf)
{
	HC_FREE uint64_t *unknown = list_unknown(dwarf);

	if (!hc_bitmap_count(unknown, dwarf->heap->count))
		return;
	struct guesser guesser = {.dwarf = dwarf, .caution = caution_for(dwarf)};
	HC_FREE_VEC hc_u32s undecided = {0};
	struct hc_allocation block = {0};

	hc_candidates_study_live(dwarf);
	HC_EACH_BIT(id, unknown, dwarf->heap->count) {
		if (!is_unknown(dwarf, id) || hc_cancelled())
			continue;
		hc_heap_seek(dwarf->heap, &block, id);
		uint64_t *misses = hc_map_at(&guesser.misses,
					     2 * block.size + hc_bit_test(dwarf->anchored, id));
		if (++*misses > PATIENCE && *misses % SAMPLING)
			continue;
		size_t leading = find_matches(&guesser, &block);
		if (leading == 1) {
			*misses = 0;
			take_best(&guesser, &block);
		} else if (leading && !hc_bit_test(dwarf->anchored, id)) {
			*misses = 0;
			HC_PUSH(&undecided, id);
		}
	}
	// By now a neighbour's guess may have settled them.
	HC_EACH(id, &undecided) {
		hc_heap_seek(dwarf->heap, &block, *id);
		size_t leading = is_unknown(dwarf, *id) && !hc_cancelled()
					 ? find_matches(&guesser, &block)
					 : 0;
		if (leading == 1)
			take_best(&guesser, &block);
		else if (leading)
			name_rivals(&guesser, &block, leading);
	}
	free(guesser.matches.items);
	hc_map_deinit(&guesser.misses);
}
