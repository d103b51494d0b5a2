// Each struct of the right size is weighed against the block. One word that cannot be what the
// struct says rules it out. Of the rest, one is named only if something speaks for it, such as a
// pointer that leads to the right type or a likeness to live blocks; and only alone if it leads
// clearly. This goes wrong where the true type has no DWARF and a known one looks the same, so it
// takes more evidence in a process that has such libraries.
#include "naming/guess.h"

#include "naming/candidates.h"
#include "naming/evidence.h"
#include "naming/inner.h"
#include "naming/screening.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	ENOUGH_POINTS = 2,
	LIVE_POINTS = 2,
	CLEAR_LEAD = 2,
	MOST_IN_A_NAME = 3,
	MOST_IN_A_REMARK = 12,
	// Past these first weighings, and after PATIENCE misses in a row at one size, only one
	// block in SAMPLING is tried.
	UNHURRIED_WEIGHINGS = 1 << 19,
	PATIENCE = 1024,
	SAMPLING = 64,
	MOST_WEIGHINGS = 30 << 20,
	// Beyond this many, anchored blocks are left to be named after their owners.
	MOST_ANCHORED = 1 << 19
};

// Lookalikes that fit a block.
struct match {
	struct hc_layout *const *types;
	size_t count;
	unsigned points; // from the block alone
	bool is_convincing, is_live;
};

struct guesser {
	struct hc_flow *flow;
	struct hc_naming *naming;
	struct hc_live_types live;
	struct hc_candidates *candidates;
	const uint64_t *anchored;
	unsigned caution;
	uint64_t weighings;
	uint64_t untried, unweighed; // blocks that the patience and the weighings did not last for
	HC_VEC(struct match) matches;
	struct hc_map misses;	   // by size
	struct hc_map rival_roles; // by a hash of the leading matches
};

// The words of a block, among those in the mask, that are neither null nor in the heap.
static bool has_numbers(const struct hc_heap *heap, const struct hc_allocation *block,
			uint64_t words)
{
	for (; words; words &= words - 1)
		if (!hc_heap_region(heap, hc_block_word(heap, block, __builtin_ctzll(words)) &
						  heap->mem->address_mask))
			return true;
	return false;
}

// A library's own structs do not lie in a module that is built without its types, but that
// module's blocks point there all the time.
static bool points_to_foreign_struct(const struct hc_naming *naming,
				     const struct hc_allocation *block,
				     const struct hc_layout *type)
{
	struct hc_catalog *catalog = naming->catalog;

	if (type->index->module->is_executable)
		return false;
	HC_EACH(slot, &type->plan.slots) {
		if (slot->kind != HC_SLOT_POINTER || slot->type->form != HC_FORM_STRUCT)
			continue;
		const struct hc_module *module = hc_core_module(
			catalog->core, hc_allocation_word(naming->heap, block, slot->offset));
		if (module && !hc_module_is_glibc(module) &&
		    !hc_catalog_index(catalog, module)->definitions.count)
			return true;
	}
	return false;
}

static void weigh(struct guesser *guesser, const struct hc_allocation *block,
		  uint64_t nonzero_words, struct match match)
{
	const struct hc_heap *heap = guesser->naming->heap;
	struct hc_layout *type = *match.types;
	struct hc_evidence evidence = hc_weigh_block(guesser->naming, block, 0, type);

	guesser->weighings++;
	if (evidence.against || (evidence.odd && !match.is_live))
		return;
	// A struct with a flexible member fits any size, so it has only its words to go by.
	struct hc_object object = hc_block_object(block, 0);
	if ((type->plan.tail && hc_has_address_for_number(guesser->naming, &object, type)) ||
	    points_to_foreign_struct(guesser->naming, block, type))
		return;
	bool has_number = has_numbers(heap, block, nonzero_words & type->plan.number_words);
	bool is_tight = !type->plan.tail && hc_request_fit(heap, block, type->size) == HC_FIT_TIGHT;
	unsigned points = evidence.typed + evidence.plain;
	// Pointers of no particular type, and nothing else, may as well be an array of pointers.
	unsigned support = evidence.typed || has_number ? points + (points && has_number) : 0;
	if (match.is_live && (points || is_tight) &&
	    hc_likeness_to_live(&guesser->live, block, type) >=
		    (points ? HC_NO_DIFFERENCE : HC_ALIKE))
		support = HC_MAX(support, points) + LIVE_POINTS;
	match.points = points + is_tight * CLEAR_LEAD;
	match.is_convincing = support >= ENOUGH_POINTS + guesser->caution +
						 hc_bit_test(guesser->anchored, block->id) +
						 !is_tight;
	HC_PUSH(&guesser->matches, match);
}

// A pointer to a block that has a type can tell lookalikes apart.
static bool points_to_typed(const struct hc_naming *naming, const struct hc_allocation *block,
			    uint64_t words)
{
	for (; words; words &= words - 1) {
		hc_id id = hc_heap_find(naming->heap,
					hc_block_word(naming->heap, block, __builtin_ctzll(words)));
		if (id != HC_NO_ID && hc_role_of(naming, id)->kind >= HC_ROLE_OBJECT)
			return true;
	}
	return false;
}

static void weigh_candidates(struct guesser *guesser, const struct hc_allocation *block,
			     const struct hc_candidate_list *list)
{
	struct hc_misfits misfits =
		hc_find_misfits(guesser->naming, block, list->number_words, list->pointer_words);

	guesser->matches.count = 0;
	guesser->weighings++;
	HC_EACH(group, &list->groups) {
		struct hc_layout *const *types = &list->types.items[group->first];
		if (!misfits.nonzero || hc_rules_out(misfits, &(*types)->plan))
			continue;
		size_t step = points_to_typed(guesser->naming, block, group->differing_words)
				      ? 1
				      : group->count;
		for (size_t i = 0; i < group->count; i += step)
			weigh(guesser, block, misfits.nonzero,
			      (struct match){types + i, step, .is_live = group->is_live});
	}
}

static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	if (a->points != b->points)
		return HC_COMPARE(b->points, a->points);
	return a->is_convincing != b->is_convincing ? HC_COMPARE(b->is_convincing, a->is_convincing)
						    : strcmp((*a->types)->name, (*b->types)->name);
}

// Live blocks can settle a tie only where every rival has some to be compared with.
static void break_tie(struct guesser *guesser, const struct hc_allocation *block)
{
	const struct match *alike = NULL;

	HC_EACH(match, &guesser->matches) {
		if (!match->is_live)
			return;
		if (!hc_has_nulls_like_live(&guesser->live, block, *match->types) ||
		    hc_likeness_to_live(&guesser->live, block, *match->types) == HC_UNLIKE)
			continue;
		if (alike)
			return;
		alike = match;
	}
	if (alike && alike->is_convincing) {
		guesser->matches.items[0] = *alike;
		guesser->matches.count = 1;
	}
}

// Leaves the matches that are in the lead, and returns how many types they have; 0 where none
// convinces.
static size_t find_leaders(struct guesser *guesser, const struct hc_allocation *block,
			   const struct hc_candidate_list *list)
{
	size_t leading = 0, types = 0;
	unsigned most = 0;
	bool is_convincing = false;

	if (guesser->weighings > MOST_WEIGHINGS) {
		guesser->unweighed++;
		return 0;
	}
	weigh_candidates(guesser, block, list);
	HC_EACH(match, &guesser->matches)
		most = HC_MAX(most, match->points);
	HC_EACH(match, &guesser->matches) {
		if (match->points + CLEAR_LEAD <= most)
			continue;
		is_convincing |= match->is_convincing;
		guesser->matches.items[leading++] = *match;
	}
	guesser->matches.count = is_convincing ? leading : 0;
	if (guesser->matches.count > 1)
		break_tie(guesser, block);
	HC_EACH(match, &guesser->matches)
		types += match->count;
	return types;
}

static void take_leader(struct guesser *guesser, const struct hc_allocation *block)
{
	hc_flow_take_object(guesser->flow, block,
			    hc_role_for(guesser->naming, HC_ROLE_OBJECT, HC_TIER_GUESS,
					*guesser->matches.items->types));
	hc_resolve_inner_objects(guesser->flow);
}

static const struct hc_role *role_for_rivals(struct guesser *guesser, size_t count)
{
	struct hc_catalog *catalog = guesser->naming->catalog;
	HC_FREE_VEC HC_VEC(struct match) singles = {0};
	HC_AUTO_TEXT names = {0};

	HC_EACH(match, &guesser->matches)
		for (size_t i = 0; i < HC_MIN(match->count, MOST_IN_A_REMARK); i++) {
			HC_PUSH(&singles, *match);
			HC_LAST(&singles).types += i;
		}
	HC_SORT(&singles, compare_matches);
	for (size_t i = 0; i < HC_MIN(singles.count, MOST_IN_A_REMARK); i++) {
		const struct hc_layout *type = *singles.items[i].types;
		hc_text_printf(&names, "%s%s", i ? " or " : "", type->block_name ?: type->name);
	}
	if (count > MOST_IN_A_REMARK)
		hc_text_printf(&names, " or %zu more", count - MOST_IN_A_REMARK);
	return hc_role_add(
		guesser->naming,
		(struct hc_role){
			HC_ROLE_BYTES, HC_TIER_GUESS, hc_catalog_void(catalog),
			.name = count <= MOST_IN_A_NAME
					? hc_catalog_text(catalog, "%s", hc_text_get(&names))
					: hc_catalog_text(catalog, "one of %zu types", count),
			.remark = hc_catalog_text(catalog, "its size and pointers fit %s",
						  hc_text_get(&names))});
}

static void name_rivals(struct guesser *guesser, const struct hc_allocation *block, size_t count)
{
	uint64_t key = count;

	HC_EACH(match, &guesser->matches)
		key = hc_hash_mix(hc_hash_mix(key, (uintptr_t)match->types),
				  2 * match->points + match->is_convincing);
	uint64_t *number = hc_map_at(&guesser->rival_roles, key);
	if (!*number)
		*number = role_for_rivals(guesser, count)->number;
	hc_claim_block(guesser->flow, block->id, guesser->naming->typing->roles.items[*number]);
}

static bool is_unknown(const struct hc_label *label)
{
	return label->confidence != HC_SURE_TYPE && !label->role->type && !label->role->is_disputed;
}

static void guess_at(struct guesser *guesser, const uint64_t *unknown)
{
	const struct hc_naming *naming = guesser->naming;
	HC_FREE_VEC hc_u32s undecided = {0};

	HC_EACH_ALLOCATION(block, naming->heap, unknown, 0, naming->heap->count) {
		hc_block_fetch_ahead(&block);
		if (hc_cancelled())
			return;
		if (!is_unknown(hc_naming_label(naming, block.id)))
			continue;
		const struct hc_candidate_list *list =
			hc_candidates_for(guesser->candidates, &block);
		bool is_anchored = hc_bit_test(guesser->anchored, block.id);
		if (!list->types.count)
			continue;
		uint64_t *misses = hc_map_at(&guesser->misses, 2 * block.size + is_anchored);
		if (++*misses > PATIENCE && *misses % SAMPLING &&
		    guesser->weighings > UNHURRIED_WEIGHINGS) {
			guesser->untried++;
			continue;
		}
		size_t leading = find_leaders(guesser, &block, list);
		if (leading == 1 || (leading && !is_anchored))
			*misses = 0;
		if (leading == 1)
			take_leader(guesser, &block);
		else if (leading && !is_anchored)
			HC_PUSH(&undecided, block.id);
	}
	// By now a neighbour's guess may have settled them.
	struct hc_allocation block = {0};
	HC_EACH(id, &undecided) {
		hc_heap_seek(naming->heap, &block, *id);
		hc_block_fetch_ahead(&block);
		size_t leading =
			is_unknown(hc_naming_label(naming, *id)) && !hc_cancelled()
				? find_leaders(guesser, &block,
					       hc_candidates_for(guesser->candidates, &block))
				: 0;
		if (leading == 1)
			take_leader(guesser, &block);
		else if (leading)
			name_rivals(guesser, &block, leading);
	}
}

// Whether the program has any types, and whether one of its libraries lacks them.
static void look_at_modules(struct hc_catalog *catalog, bool *has_types, bool *lacks_types)
{
	*has_types = *lacks_types = false;
	HC_EACH(module, &catalog->core->modules) {
		if (hc_module_is_glibc(module))
			continue;
		bool has_own = hc_catalog_index(catalog, module)->definitions.count;
		*has_types |= has_own;
		*lacks_types |= !has_own && !hc_starts_with(module->name, "libstdc++") &&
				!hc_starts_with(module->name, "libgcc_s");
	}
}

static void note_limits(const struct guesser *guesser, size_t left_anchored)
{
	struct hc_caveats *caveats = guesser->naming->survey->caveats;
	struct hc_catalog *catalog = guesser->naming->catalog;
	const struct hc_module *executable = hc_core_executable(catalog->core);

	if (left_anchored)
		hc_caveats_note(caveats,
				"%s anchored blocks have no type, which is too many to guess at; "
				"only leaked blocks were tried.",
				hc_grouped(left_anchored).text);
	// In a stripped program, it is no news that blocks fit none of some library's structs.
	if (guesser->untried && executable &&
	    hc_catalog_index(catalog, executable)->definitions.count)
		hc_caveats_note(caveats,
				"No type was guessed for %s block%s, since the %s before of the "
				"same size fitted no struct.",
				hc_grouped(guesser->untried).text, hc_plural(guesser->untried),
				hc_grouped(PATIENCE).text);
	if (guesser->unweighed)
		hc_caveats_note(caveats,
				"No type was guessed for %s block%s, since too many structs have "
				"the same size.",
				hc_grouped(guesser->unweighed).text, hc_plural(guesser->unweighed));
}

static void guess_if_few(struct guesser *guesser, uint64_t *unknown)
{
	struct hc_flow *flow = guesser->flow;
	size_t count = flow->heap->count, all = hc_bitmap_count(unknown, count);
	HC_FREE uint64_t *leaked = hc_bitmap_copy(flow->heap->used, count);
	size_t anchored = 0;

	hc_bitmap_subtract(leaked, guesser->anchored, count);
	for (size_t i = 0; all > MOST_ANCHORED && i < hc_bitmap_words(count); i++)
		anchored += __builtin_popcountll(unknown[i] & ~leaked[i]);
	if (anchored > MOST_ANCHORED) {
		hc_bitmap_intersect(unknown, leaked, count);
		flow->reach = leaked;
	}
	hc_progress_begin("guessing types", 0);
	guess_at(guesser, unknown);
	flow->reach = flow->naming->scope;
	if (!hc_cancelled())
		note_limits(guesser, anchored > MOST_ANCHORED ? anchored : 0);
}

void hc_guess_types(struct hc_naming *naming)
{
	struct hc_flow *flow = naming->flow;
	HC_FREE uint64_t *unknown =
		hc_labels_select(&naming->labels, naming->heap, naming->scope, is_unknown);
	bool has_types = false, lacks_types;

	if (hc_bitmap_next(unknown, 0, naming->heap->count) < naming->heap->count)
		look_at_modules(naming->catalog, &has_types, &lacks_types);
	if (!has_types)
		return;
	// Guesses go by the live blocks of the whole heap.
	if (flow->request.scope) {
		naming->typing->has_left_scope = true;
		return;
	}
	struct guesser guesser = {flow, naming, .caution = lacks_types ? 2 : 0};
	struct hc_candidates *without_live = flow->candidates;
	hc_live_types_init(&guesser.live, naming);
	flow->candidates = guesser.candidates = hc_candidates_create(naming, &guesser.live);
	if (hc_may_guess_any(naming, guesser.candidates, unknown))
		guesser.anchored = flow->request.anchored(flow->request.context);
	if (guesser.anchored)
		guess_if_few(&guesser, unknown);
	flow->candidates = without_live;
	hc_candidates_destroy(guesser.candidates);
	hc_live_types_deinit(&guesser.live);
	free(guesser.matches.items);
	hc_map_deinit(&guesser.misses);
	hc_map_deinit(&guesser.rival_roles);
}
