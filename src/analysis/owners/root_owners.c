// A global outranks a frame's variable and a thread-local, and those a word without a name. Among
// the lower ranks, a pointer to something that the heap points at as well is likely borrowed, and
// comes later. Only owners of one rank share memory; otherwise any pointer left on a stack would.
//
// Costs say the same more finely, for the probable tree.
#include "analysis/owners/root_owners.h"

#include <heapcore/analysis/owning.h>
#include <heapcore/analysis/places.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/debuginfo/crates.h>
#include <heapcore/graph/dominators.h>
#include <heapcore/naming/script.h>
#include <heapcore/util/work.h>

enum {
	RANK_GLOBAL,
	RANK_VARIABLE,
	RANK_STACK_WORD,
	BORROWED = 2
};
// The interpreter's own pointers own only what no variable of the script is near.
enum {
	SCRIPT_VARIABLE_COST = 3,
	INTERPRETER_COST = 64
};
// Without symbols, this many pointers this close together are taken for one array.
enum {
	SHORTEST_ARRAY = 32,
	WIDEST_ARRAY_GAP = 256,
	LARGEST_STRUCT = 256
};

struct candidate {
	struct hc_root_link link;
	bool is_variable;
	unsigned depth;
	const struct hc_thread *thread;
};

struct gathering {
	struct hc_analysis *analysis;
	const struct hc_naming *naming;
	const hc_anchors *anchors;
	struct hc_root_owners *owners;
	const struct hc_evidence *evidence;
	const uint64_t *pointed_at; // by the heap
	struct hc_map owner_of;
	struct hc_place place;
	struct hc_text text;
	struct hc_names own_crates;
	size_t array_start, array_end; // among the anchors
	uint64_t usual_size;
	HC_VEC(struct candidate) candidates;
};

// NULL unless a runtime holds the pointer.
static const struct hc_runtime_root *runtime_root(const struct gathering *gathering,
						  const struct hc_anchor *anchor)
{
	return anchor->slot ? NULL : gathering->analysis->roots->values.items[anchor->root].runtime;
}

static bool is_unreachable(const struct gathering *gathering, const struct hc_anchor *anchor)
{
	return gathering->analysis->roots->values.items[anchor->root].is_unreachable;
}

static uint64_t target_size(const struct gathering *gathering, size_t index)
{
	return hc_heap_get(gathering->analysis->heap, gathering->anchors->items[index].target).size;
}

// The size that nearly all elements point at, or 0.
static uint64_t usual_size(const struct gathering *gathering, size_t start, size_t end)
{
	uint64_t size = target_size(gathering, (start + end) / 2);
	size_t alike = 0;

	for (size_t i = start; i < end; i++)
		alike += target_size(gathering, i) == size;
	return 10 * alike >= 9 * (end - start) ? size : 0;
}

// Where the elements are alike, a pointer to something else is a neighbouring variable.
static bool lies_in_array(struct gathering *gathering, size_t index)
{
	const hc_anchors *anchors = gathering->anchors;

	if (index >= gathering->array_end) {
		size_t end = index + 1;
		while (end < anchors->count &&
		       anchors->items[end].slot - anchors->items[end - 1].slot <=
			       WIDEST_ARRAY_GAP &&
		       !hc_naming_header(gathering->naming, anchors->items[end].target))
			end++;
		gathering->array_start = index;
		gathering->array_end = end;
		gathering->usual_size = usual_size(gathering, index, end);
		while (gathering->usual_size &&
		       target_size(gathering, gathering->array_start) != gathering->usual_size)
			gathering->array_start++;
	}
	return gathering->array_end - gathering->array_start >= SHORTEST_ARRAY &&
	       (!gathering->usual_size || target_size(gathering, index) == gathering->usual_size);
}

// A slot's distance from the top of its frame is the same in every run of one build.
static void name_stack_word(struct gathering *gathering, const struct hc_thread *thread,
			    uint64_t slot)
{
	const struct hc_frame *frame = hc_frame_holding(gathering->analysis, thread, slot);
	struct hc_member_path *path = &gathering->place.path;

	if (!frame || path->count)
		return;
	if (hc_range_size(frame->stack) > HC_PAGE)
		hc_member_path_set(path, HC_STEP_ANY_INDEX, 0);
	else
		hc_member_path_set(path, HC_STEP_FRAME_OFFSET, frame->stack.end - slot);
}

// A container counts as one place, whichever of its words holds the pointer.
static void name_anchor(struct gathering *gathering, size_t index, bool owns)
{
	struct hc_anchor anchor = gathering->anchors->items[index];
	struct hc_place *place = &gathering->place;
	const struct hc_roots *roots = gathering->analysis->roots;
	enum hc_root_kind kind = hc_anchor_kind(roots, &anchor);
	uint64_t container = owns ? hc_naming_header(gathering->naming, anchor.target) : 0;

	hc_place_of_anchor(gathering->analysis, gathering->naming, &anchor, place);
	if (place->source == HC_PLACE_VARIABLE) {
		hc_member_path_merge_indexes(&place->path);
		return;
	}
	bool is_array = kind == HC_ROOT_MODULE && !place->source && !container &&
			lies_in_array(gathering, index);
	uint64_t slot =
		is_array ? gathering->anchors->items[gathering->array_start].slot : container;
	// A module's data spans two mappings, and an array may run from one into the other.
	if (is_array &&
	    hc_anchor_kind(roots, &gathering->anchors->items[gathering->array_start]) == kind)
		anchor.root = gathering->anchors->items[gathering->array_start].root;
	if (slot && slot != anchor.slot &&
	    hc_range_has(roots->ranges.items[anchor.root].range, slot)) {
		anchor.slot = slot;
		hc_place_of_anchor(gathering->analysis, gathering->naming, &anchor, place);
	}
	if (is_array ||
	    (hc_member_path_first(&place->path) == HC_STEP_OFFSET && !container &&
	     (lies_in_array(gathering, index) || place->path.steps[0].number >= LARGEST_STRUCT)))
		hc_member_path_set(&place->path, HC_STEP_ANY_INDEX, 0);
	if (kind == HC_ROOT_STACK && hc_anchor_thread(roots, &anchor))
		name_stack_word(gathering, hc_anchor_thread(roots, &anchor), anchor.slot);
}

// Threads that run the same code are one owner.
static uint32_t owner_for_place(struct gathering *gathering, enum hc_root_kind kind)
{
	struct hc_root_owners *owners = gathering->owners;
	const struct hc_place *place = &gathering->place;
	bool is_register = kind == HC_ROOT_REGISTER && place->source != HC_PLACE_VARIABLE;
	HC_FREE char *frame = place->function ? hc_format("in frame %s", place->function)
			      : place->module ? hc_format("in a frame of %s", place->module)
					      : NULL;
	const char *thread = strstr(hc_text_get(&place->where), ", thread ");

	if (kind == HC_ROOT_ALLOCATOR && place->where.length) // a script's variable
		frame = hc_strndup(place->where.chars,
				   thread ? (size_t)(thread - place->where.chars) : SIZE_MAX);
	const char *where = frame				   ? frame
			    : kind == HC_ROOT_MODULE		   ? "global"
			    : kind == HC_ROOT_TLS && place->source ? "thread-local"
								   : "";
	struct hc_root_owner owner = {
		hc_names_add(&owners->strings,
			     is_register ? "registers" : hc_text_get(&place->name)),
		hc_names_add(&owners->strings, where)};
	uint64_t *index = hc_map_at(&gathering->owner_of, (uint64_t)owner.name << 32 | owner.where);

	if (!*index) {
		HC_PUSH(&owners->list, owner);
		*index = owners->list.count;
	}
	return *index - 1;
}

static unsigned rank_of(const struct gathering *gathering, const struct hc_anchor *anchor,
			bool is_named)
{
	enum hc_root_kind kind = hc_anchor_kind(gathering->analysis->roots, anchor);

	const struct hc_runtime_root *script = runtime_root(gathering, anchor);

	if (script && is_unreachable(gathering, anchor))
		return HC_WEAKEST_RANK;
	if (script && script->where)
		return hc_starts_with(script->where, "in frame ") ? RANK_VARIABLE : RANK_GLOBAL;
	// An interpreter's C variables are mostly caches of what the script holds.
	if (kind == HC_ROOT_ALLOCATOR || hc_anchor_is_vector(gathering->analysis->roots, anchor) ||
	    hc_naming_is_script(gathering->naming, anchor->target))
		return RANK_STACK_WORD + BORROWED;
	if (kind < HC_ROOT_STACK && kind != HC_ROOT_TLS)
		return RANK_GLOBAL;
	return (is_named ? RANK_VARIABLE : RANK_STACK_WORD) +
	       (hc_bit_test(gathering->pointed_at, anchor->target) ? BORROWED : 0);
}

// The C library and the loader keep many words of the program's that they own nothing through.
static unsigned cost_of_module(const struct hc_module *module)
{
	if (module->is_executable)
		return 0;
	return hc_starts_with(module->name, "libc.") || hc_starts_with(module->name, "libc-") ||
			       hc_starts_with(module->name, "ld")
		       ? 12
		       : 4;
}

// In Rust, a variable of the program's own functions comes before one of its dependencies'.
static unsigned cost_of_variable(const struct gathering *gathering)
{
	const char *function = gathering->place.function;

	return 5 + (gathering->own_crates.list.count && function &&
		    !hc_is_own_type(&gathering->own_crates, function));
}

static unsigned cost_of_place(const struct gathering *gathering, const struct hc_anchor *anchor,
			      bool is_named)
{
	const struct hc_analysis *analysis = gathering->analysis;

	switch (hc_anchor_kind(analysis->roots, anchor)) {
	case HC_ROOT_MODULE:
		return cost_of_module(hc_core_module(analysis->core, anchor->slot)) +
		       (is_named ? 0 : 2);
	case HC_ROOT_TLS:
		return is_named ? 6 : 15;
	case HC_ROOT_OTHER:
		return 8;
	case HC_ROOT_STACK:
		return is_named ? cost_of_variable(gathering) : 12;
	case HC_ROOT_REGISTER:
		return is_named					      ? cost_of_variable(gathering)
		       : hc_anchor_is_vector(analysis->roots, anchor) ? 30
								      : 14;
	default:
		return 18;
	}
}

static unsigned cost_of(const struct gathering *gathering, const struct hc_anchor *anchor,
			bool is_named)
{
	const struct hc_evidence *evidence = gathering->evidence;

	const struct hc_runtime_root *script = runtime_root(gathering, anchor);

	if (!evidence)
		return 0;
	if (script && script->where)
		return hc_starts_with(script->where, "in frame ") ? SCRIPT_VARIABLE_COST : 0;
	if (script)
		return is_unreachable(gathering, anchor) ? HC_DEAREST_PATH : INTERPRETER_COST;
	if (hc_naming_is_script(gathering->naming, anchor->target))
		return INTERPRETER_COST + cost_of_place(gathering, anchor, is_named);
	struct hc_tariff tariff = hc_evidence_tariff(evidence);
	enum hc_link_grade grade =
		hc_naming_header(gathering->naming, anchor->target)
			? HC_LINK_RARE
			: hc_evidence_grade_alone(evidence, anchor->target, anchor->value);
	const uint8_t *costs =
		hc_bit_test(tariff.crowded, anchor->target) ? tariff.crowded_costs : tariff.costs;
	return cost_of_place(gathering, anchor, is_named) + costs[grade];
}

// The head and the tail of a list, in a global without a name, are one owner.
static bool continues_global(const struct gathering *gathering, size_t index)
{
	const struct hc_anchor *anchor = &gathering->anchors->items[index];
	const struct hc_heap *heap = gathering->analysis->heap;

	if (!index || gathering->place.source != HC_PLACE_PLAIN || gathering->place.path.count ||
	    hc_anchor_kind(gathering->analysis->roots, anchor) != HC_ROOT_MODULE ||
	    anchor->slot - anchor[-1].slot > 2 * heap->mem->word)
		return false;
	return anchor->target == anchor[-1].target ||
	       (target_size(gathering, index) == target_size(gathering, index - 1) &&
		(hc_bit_test(gathering->pointed_at, anchor->target) ||
		 hc_bit_test(gathering->pointed_at, anchor[-1].target)));
}

// A runtime's own heap may hold millions, all with one name, and so may a stack that goes on beyond
// the frames that were unwound.
static bool is_like_previous(const struct gathering *gathering, size_t index)
{
	const struct hc_anchor *anchor = &gathering->anchors->items[index];
	enum hc_root_kind kind = hc_anchor_kind(gathering->analysis->roots, anchor);

	if (index && runtime_root(gathering, anchor) && !runtime_root(gathering, anchor)->where)
		return runtime_root(gathering, anchor) == runtime_root(gathering, anchor - 1);
	if (!index || !anchor->slot || anchor[-1].root != anchor->root ||
	    gathering->place.source != HC_PLACE_PLAIN)
		return false;
	if (kind != HC_ROOT_STACK)
		return kind == HC_ROOT_OTHER;
	const struct hc_thread *thread = hc_anchor_thread(gathering->analysis->roots, anchor);
	return !thread || (!gathering->place.function && !gathering->place.path.count &&
			   anchor[-1].slot > thread->sp + HC_PAGE &&
			   !hc_frame_holding(gathering->analysis, thread, anchor->slot));
}

static void name_candidate(struct gathering *gathering, size_t index, bool owns,
			   struct candidate *candidate)
{
	const struct hc_place *place = &gathering->place;
	struct hc_names *strings = &gathering->owners->strings;
	bool may_continue = continues_global(gathering, index);

	name_anchor(gathering, index, owns);
	candidate->link.owner =
		may_continue && place->source == HC_PLACE_PLAIN && !place->path.count
			? HC_LAST(&gathering->candidates).link.owner
			: owner_for_place(gathering,
					  hc_anchor_kind(gathering->analysis->roots,
							 &gathering->anchors->items[index]));
	hc_text_truncate(&gathering->text, 0);
	hc_member_path_write(&place->path, 0, &gathering->text);
	candidate->link.member = hc_names_add(strings, hc_text_get(&gathering->text));
	candidate->link.first_step = hc_member_path_first(&place->path);
	candidate->link.type = place->path.type ? hc_names_add(strings, place->path.type) : 0;
	candidate->is_variable = place->source == HC_PLACE_VARIABLE;
	candidate->depth = place->depth;
}

static void add_candidate(struct gathering *gathering, size_t index)
{
	const struct hc_anchor *anchor = &gathering->anchors->items[index];
	bool owns = hc_anchor_owns(gathering->naming, anchor);
	struct candidate candidate = {.link = {.target = anchor->target, .anchor = index},
				      .thread =
					      hc_anchor_thread(gathering->analysis->roots, anchor)};

	if (is_like_previous(gathering, index))
		candidate.link.owner = HC_LAST(&gathering->candidates).link.owner;
	else
		name_candidate(gathering, index, owns, &candidate);
	bool is_named = gathering->place.source != HC_PLACE_PLAIN;
	candidate.link.rank = owns ? rank_of(gathering, anchor, is_named) : HC_WEAKEST_RANK;
	candidate.link.cost = cost_of(gathering, anchor, is_named);
	HC_PUSH(&gathering->candidates, candidate);
}

// Of several pointers to one allocation, the outermost frame's comes first.
static int by_target(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->link.target != b->link.target)
		return HC_COMPARE(a->link.target, b->link.target);
	return HC_COMPARE(a->link.rank == HC_WEAKEST_RANK, b->link.rank == HC_WEAKEST_RANK)
		       ?: HC_COMPARE(a->link.cost, b->link.cost)
		       ?: HC_COMPARE(a->link.rank, b->link.rank)
		       ?: HC_COMPARE(b->depth, a->depth)
		       ?: a->thread ? HC_COMPARE(b->link.anchor, a->link.anchor) : HC_COMPARE(a->link.anchor, b->link.anchor);
}

// A pointer that one thread passes down its calls is not shared.
static bool is_passed_down(const struct gathering *gathering, const struct candidate *best,
			   const struct candidate *other)
{
	const struct hc_roots *roots = gathering->analysis->roots;
	const struct hc_anchor *anchors = gathering->anchors->items;

	return hc_anchor_kind(roots, &anchors[other->link.anchor]) >= HC_ROOT_STACK &&
	       hc_anchor_kind(roots, &anchors[best->link.anchor]) >= HC_ROOT_STACK &&
	       (other->thread == best->thread || !other->is_variable);
}

static void choose_links(struct gathering *gathering)
{
	const struct candidate *best = NULL;

	HC_SORT(&gathering->candidates, by_target);
	HC_EACH(candidate, &gathering->candidates) {
		if (!best || best->link.target != candidate->link.target)
			best = candidate;
		else if (candidate->link.rank > best->link.rank ||
			 is_passed_down(gathering, best, candidate))
			continue;
		HC_PUSH(&gathering->owners->links, candidate->link);
	}
}

struct hc_root_owners hc_root_owners_find(struct hc_analysis *analysis,
					  const struct hc_naming *naming,
					  const uint64_t *pointed_at,
					  const struct hc_evidence *evidence)
{
	struct hc_root_owners owners = {0};
	struct gathering gathering = {.analysis = analysis,
				      .naming = naming,
				      .anchors = hc_analysis_anchors(analysis),
				      .owners = &owners,
				      .pointed_at = pointed_at,
				      .evidence = evidence};

	hc_names_add(&owners.strings, "");
	hc_find_own_crates(naming->catalog, &gathering.own_crates);
	hc_progress_begin("naming the roots", 0);
	for (size_t i = 0; !hc_cancelled() && i < gathering.anchors->count; i++)
		add_candidate(&gathering, i);
	choose_links(&gathering);
	free(gathering.candidates.items);
	free(gathering.text.chars);
	hc_map_deinit(&gathering.owner_of);
	hc_names_deinit(&gathering.own_crates);
	hc_place_deinit(&gathering.place);
	return owners;
}

void hc_root_owners_deinit(struct hc_root_owners *owners)
{
	hc_names_deinit(&owners->strings);
	free(owners->list.items);
	free(owners->links.items);
}
