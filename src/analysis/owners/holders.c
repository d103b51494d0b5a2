// Turns the roots into named holders, and ranks them.
//
// A global outranks a frame's variable, and that a stack word without a name. Among the last two,
// a pointer to something that the heap points at as well is likely borrowed, and comes later. Only
// holders of one rank share memory; otherwise any pointer left on a stack would.
#include "analysis/owners/holders.h"

#include <heapcore/analysis/owning.h>

#include <heapcore/analysis/ownership.h>
#include <heapcore/analysis/places.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

enum {
	RANK_GLOBAL,
	RANK_VARIABLE,
	RANK_STACK_WORD,
	BORROWED = 2
};
// Without symbols, this many pointers this close together are taken for one array.
enum {
	SHORTEST_ARRAY = 32,
	WIDEST_ARRAY_GAP = 256,
	LARGEST_STRUCT = 256
};

struct candidate {
	struct hc_root_link link;
	uint8_t rank;
	bool is_variable;
	unsigned depth;
	const struct hc_thread *thread;
};

struct gathering {
	struct hc_analysis *analysis;
	const struct hc_naming *naming;
	const hc_anchors *anchors;
	struct hc_dominance *dominance;
	uint64_t *pointed_at; // by the heap
	struct hc_map holder_of;
	struct hc_place place;
	struct hc_text text;
	size_t array_start, array_end; // among the anchors
	uint64_t usual_size;
	HC_VEC(struct candidate) candidates;
};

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
	const hc_frames *frames = hc_binaries_backtrace(gathering->analysis->binaries, thread);
	struct hc_member_path *path = &gathering->place.path;

	HC_EACH(frame, frames) {
		if (frame->is_inlined || !hc_range_has(frame->stack, slot) || path->count)
			continue;
		if (hc_range_size(frame->stack) > HC_PAGE)
			hc_member_path_set(path, HC_STEP_ANY_INDEX, 0);
		else
			hc_member_path_set(path, HC_STEP_FRAME_OFFSET, frame->stack.end - slot);
	}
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

// Threads that run the same code are one holder.
static uint32_t holder_for_place(struct gathering *gathering, enum hc_root_kind kind)
{
	struct hc_dominance *dominance = gathering->dominance;
	const struct hc_place *place = &gathering->place;
	bool is_register = kind == HC_ROOT_REGISTER && place->source != HC_PLACE_VARIABLE;
	HC_FREE char *frame = place->function ? hc_format("in frame %s", place->function) : NULL;
	const char *where = frame				   ? frame
			    : kind == HC_ROOT_MODULE		   ? "global"
			    : kind == HC_ROOT_TLS && place->source ? "thread-local"
								   : "";
	struct hc_holder holder = {
		hc_names_add(&dominance->strings,
			     is_register ? "registers" : hc_text_get(&place->name)),
		hc_names_add(&dominance->strings, where)};
	uint64_t *index =
		hc_map_at(&gathering->holder_of, (uint64_t)holder.name << 32 | holder.where);

	if (!*index) {
		HC_PUSH(&dominance->holders, holder);
		*index = dominance->holders.count;
	}
	return *index - 1;
}

static void add_candidate(struct gathering *gathering, size_t index)
{
	const struct hc_anchor *anchor = &gathering->anchors->items[index];
	const struct hc_roots *roots = gathering->analysis->roots;
	const struct hc_place *place = &gathering->place;
	struct hc_names *strings = &gathering->dominance->strings;
	enum hc_root_kind kind = hc_anchor_kind(roots, anchor);
	bool owns = hc_anchor_owns(gathering->naming, anchor);
	struct candidate candidate = {.link.target = anchor->target,
				      .thread = hc_anchor_thread(roots, anchor)};

	// A runtime's own heap may hold millions, all with one name.
	if (kind == HC_ROOT_OTHER && index && anchor[-1].slot && anchor[-1].root == anchor->root &&
	    place->source == HC_PLACE_PLAIN) {
		candidate.link.holder = HC_LAST(&gathering->candidates).link.holder;
	} else {
		name_anchor(gathering, index, owns);
		candidate.link.holder = holder_for_place(gathering, kind);
		hc_text_truncate(&gathering->text, 0);
		hc_member_path_write(&place->path, 0, &gathering->text);
		candidate.link.member = hc_names_add(strings, hc_text_get(&gathering->text));
		candidate.link.first_step = hc_member_path_first(&place->path);
		candidate.link.type =
			place->path.type ? hc_names_add(strings, place->path.type) : 0;
		candidate.is_variable = place->source == HC_PLACE_VARIABLE;
		candidate.depth = place->depth;
	}
	if (!owns)
		candidate.rank = HC_WEAKEST_RANK;
	else if (kind == HC_ROOT_ALLOCATOR || hc_anchor_is_vector(roots, anchor))
		candidate.rank = RANK_STACK_WORD + BORROWED;
	else if (kind >= HC_ROOT_STACK)
		candidate.rank =
			(candidate.is_variable ? RANK_VARIABLE : RANK_STACK_WORD) +
			(hc_bit_test(gathering->pointed_at, anchor->target) ? BORROWED : 0);
	HC_PUSH(&gathering->candidates, candidate);
}

// Of several pointers to one allocation, the outermost frame's comes first.
static int by_target(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->link.target != b->link.target)
		return HC_COMPARE(a->link.target, b->link.target);
	if (a->rank != b->rank || a->depth != b->depth)
		return a->rank != b->rank ? HC_COMPARE(a->rank, b->rank)
					  : HC_COMPARE(b->depth, a->depth);
	return a->link.holder != b->link.holder ? HC_COMPARE(b->link.holder, a->link.holder)
						: HC_COMPARE(b->link.member, a->link.member);
}

// A pointer that one thread passes down its calls is not shared.
static void choose_holds(struct gathering *gathering, hc_holds *holds)
{
	const struct candidate *best = NULL;

	HC_SORT(&gathering->candidates, by_target);
	HC_EACH(candidate, &gathering->candidates) {
		if (!best || best->link.target != candidate->link.target)
			best = candidate;
		else if (candidate->rank != best->rank ||
			 (candidate->rank &&
			  (candidate->thread == best->thread || !candidate->is_variable)))
			continue;
		HC_PUSH(holds, {candidate->link.holder, candidate->link.target, candidate->rank});
		HC_PUSH(&gathering->dominance->root_links, candidate->link);
	}
}

static uint64_t *find_pointed_at(const struct hc_edges *edges)
{
	uint64_t *pointed_at = hc_bitmap_create(edges->count);

	for (size_t id = 0; id < edges->count; id++) {
		struct hc_edge_list list = hc_edges_from(edges, id);
		HC_EACH(edge, &list)
			if (*edge < HC_WEAK)
				hc_bit_set(pointed_at, *edge);
	}
	return pointed_at;
}

static void *build_dominance(struct hc_analysis *analysis)
{
	struct gathering gathering = {.analysis = analysis,
				      .naming = hc_analysis_types(analysis),
				      .anchors = hc_analysis_anchors(analysis)};
	const uint64_t *anchored = hc_analysis_anchored(analysis);
	struct hc_edges *edges =
		hc_cancelled() ? NULL : hc_owning_edges_among(gathering.naming, anchored);
	HC_FREE_VEC hc_holds holds = {0};

	if (!edges)
		return NULL;
	gathering.dominance = HC_NEW(struct hc_dominance);
	gathering.pointed_at = find_pointed_at(edges);
	hc_names_add(&gathering.dominance->strings, "");
	hc_progress_begin("naming the roots", 0);
	for (size_t i = 0; i < gathering.anchors->count && !hc_cancelled(); i++)
		add_candidate(&gathering, i);
	choose_holds(&gathering, &holds);
	free(gathering.pointed_at);
	free(gathering.candidates.items);
	hc_map_deinit(&gathering.holder_of);
	free(gathering.text.chars);
	hc_place_deinit(&gathering.place);
	hc_drop_outranked(edges, &holds);
	if (hc_cancelled())
		holds.count = 0;
	gathering.dominance->tree = hc_dominators_find(edges, &holds);
	return gathering.dominance;
}

static void destroy_dominance(void *result)
{
	struct hc_dominance *dominance = result;

	hc_names_deinit(&dominance->strings);
	free(dominance->holders.items);
	free(dominance->root_links.items);
	hc_dominators_deinit(&dominance->tree);
	free(dominance);
}

const struct hc_dominance *hc_analysis_dominance(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_dominance, destroy_dominance};

	return hc_analysis_stage(analysis, &stage);
}

static void mark_dominated(const struct hc_dominators *tree, hc_id id, uint64_t *members)
{
	HC_FREE uint64_t *by_position = hc_bitmap_create(tree->count);

	for (size_t at = 1; at < tree->count; at++) {
		if (tree->nodes[at] != id && !hc_bit_test(by_position, tree->dominators[at]))
			continue;
		hc_bit_set(by_position, at);
		hc_bit_set(members, tree->nodes[at]);
	}
}

// No root leads to a leaked allocation, so it and the other lost blocks stand in for the roots.
static struct hc_dominators dominate_leaked(const struct hc_naming *naming, const uint64_t *leaked,
					    hc_id id)
{
	struct hc_edges *edges = hc_owning_edges_among(naming, leaked);
	HC_FREE_VEC hc_holds holds = {0};
	HC_FREE_VEC hc_u32s pending = {0};

	if (!edges)
		return (struct hc_dominators){0};
	HC_FREE uint64_t *below = hc_bitmap_create(edges->count);
	hc_bit_set(below, id);
	HC_PUSH(&pending, id);
	hc_edges_flood(edges, false, &pending, below);
	HC_EACH_BIT(other, leaked, edges->count)
		if (other == id || !hc_bit_test(below, other))
			HC_PUSH(&holds, {0, other, 0});
	hc_drop_outranked(edges, &holds);
	if (hc_cancelled())
		holds.count = 0;
	return hc_dominators_find(edges, &holds);
}

uint64_t *hc_analysis_retained(struct hc_analysis *analysis, hc_id id)
{
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	const struct hc_naming *naming = hc_analysis_types(analysis);
	HC_FREE uint64_t *members = hc_bitmap_create(analysis->heap->count);

	if (leaked && naming && hc_bit_test(leaked, id)) {
		struct hc_dominators tree = dominate_leaked(naming, leaked, id);
		if (!hc_cancelled())
			mark_dominated(&tree, id, members);
		hc_dominators_deinit(&tree);
	} else if (hc_analysis_dominance(analysis)) {
		mark_dominated(&hc_analysis_dominance(analysis)->tree, id, members);
	}
	return hc_cancelled() ? NULL : HC_TAKE(members);
}
