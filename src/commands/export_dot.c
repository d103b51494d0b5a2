#include "commands/export_dot.h"

#include "commands/query.h"

#include <heapcore/analysis/path.h>
#include <heapcore/analysis/places.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/naming/contents.h>
#include <heapcore/output/graphs.h>

#include <inttypes.h>

// Beyond these, Graphviz takes minutes and nobody can read the result.
enum {
	MOST_NODES = 500,
	MOST_EDGES = 1000,
	MOST_ROOTS_A_NODE = 3
};

struct drawing {
	struct hc_session *session;
	struct hc_out *out;
	const struct hc_naming *naming;
	const uint64_t *leaked;
	uint64_t *drawn;
	size_t nodes, edges;
	bool lacks_edges;
};

static void draw_node(const struct drawing *drawing, const struct hc_allocation *allocation)
{
	const struct hc_heap *heap = drawing->session->analysis->heap;
	const struct hc_label *type = hc_naming_label(drawing->naming, allocation->id);
	bool is_free = !hc_heap_is_used(heap, allocation->id);
	bool is_leaked = hc_bit_test(drawing->leaked, allocation->id);
	HC_FREE char *title =
		hc_format("%s%s", type->name ? type->name : "", hc_label_caveat(type));
	HC_FREE char *facts = hc_format("%" PRIx64 ", %s%s", allocation->address,
					hc_human_size(allocation->size).text,
					is_free	    ? ", free"
					: is_leaked ? ", leaked"
						    : "");
	HC_AUTO_TEXT sample = {0};

	if (drawing->session->settings->with_contents)
		hc_contents_sample(heap, allocation, &sample);
	hc_out_text(drawing->out, "  a%" PRIx64 " [", allocation->address);
	hc_dot_label(drawing->out, (const char *[]){title, facts, sample.chars}, 3);
	hc_out_line(drawing->out, "%s];",
		    is_free	? ", fillcolor=\"#eeeeee\""
		    : is_leaked ? ", fillcolor=\"#fbd9d6\""
				: "");
}

static bool has_room_for_edge(struct drawing *drawing)
{
	drawing->lacks_edges |= drawing->edges == MOST_EDGES;
	drawing->edges += !drawing->lacks_edges;
	return !drawing->lacks_edges;
}

// Follows the name of the edge's source.
static void end_edge(const struct drawing *drawing, struct hc_step step, const char *label)
{
	const struct hc_heap *heap = drawing->session->analysis->heap;

	hc_out_text(drawing->out, " -> a%" PRIx64 " [", hc_heap_get(heap, step.target).address);
	hc_dot_label(drawing->out, &label, 1);
	hc_out_line(drawing->out, "%s];", step.is_weak ? ", style=dashed" : "");
}

struct steps {
	const struct drawing *drawing;
	HC_VEC(struct hc_step) list;
	struct hc_map place_of;
};

// One edge for each pair: the first strong reference, or else the first.
static void keep_steps(void *context, const struct hc_link *links, size_t count)
{
	struct steps *steps = context;
	const struct hc_naming *naming = steps->drawing->naming;

	for (const struct hc_link *link = links; link < links + count; link++) {
		if (link->target == link->source ||
		    !hc_bit_test(steps->drawing->drawn, link->target) ||
		    !hc_heap_is_used(naming->heap, link->target))
			continue;
		struct hc_step step = {
			link->slot, link->value, link->target,
			hc_is_weak(naming->heap, &naming->spare_words, link->slot, link->value),
			link->source};
		uint64_t *place = hc_map_at(&steps->place_of, link->target);
		if (*place - 1 >= steps->list.count) {
			HC_PUSH(&steps->list, step);
			*place = steps->list.count;
		} else if (steps->list.items[*place - 1].is_weak && !step.is_weak) {
			steps->list.items[*place - 1] = step;
		}
	}
}

static void draw_edges(struct drawing *drawing, const struct hc_allocation *source)
{
	struct steps steps = {.drawing = drawing};

	hc_scan_links(drawing->naming->roots, drawing->drawn, source->id, source->id + 1,
		      keep_steps, &steps);
	HC_EACH(step, &steps.list) {
		HC_AUTO_TEXT member = {0};
		if (!has_room_for_edge(drawing))
			break;
		hc_member_write(drawing->naming, source, step->slot, &member);
		hc_out_text(drawing->out, "  a%" PRIx64, source->address);
		end_edge(drawing, *step, member.chars);
	}
	free(steps.list.items);
	hc_map_deinit(&steps.place_of);
}

static void draw_roots(struct drawing *drawing, const hc_anchors *anchors)
{
	struct hc_analysis *analysis = drawing->session->analysis;
	HC_AUTO_PLACE place = {0};
	HC_AUTO_MAP counts = {0};

	HC_EACH(anchor, anchors) {
		if (!hc_bit_test(drawing->drawn, anchor->target) ||
		    ++*hc_map_at(&counts, anchor->target) > MOST_ROOTS_A_NODE)
			continue;
		if (!has_room_for_edge(drawing))
			return;
		hc_place_of_anchor(analysis, drawing->naming, anchor, &place);
		hc_out_text(drawing->out, "  root%zu [", drawing->edges);
		hc_dot_label(drawing->out, (const char *[]){place.name.chars, place.where.chars},
			     2);
		hc_out_line(drawing->out, ", shape=ellipse, fillcolor=\"#fff3c4\"];");
		HC_AUTO_TEXT member = {0};
		hc_member_path_write(&place.path, 0, &member);
		hc_out_text(drawing->out, "  root%zu", drawing->edges);
		end_edge(drawing,
			 (struct hc_step){.target = anchor->target,
					  .is_weak = hc_is_weak(analysis->heap,
								&drawing->naming->spare_words,
								anchor->slot, anchor->value)},
			 member.chars);
	}
}

// Says what is left out, in the drawing and beside it.
static void write_omissions(const struct drawing *drawing, uint64_t members)
{
	HC_AUTO_TEXT text = {0};

	if (drawing->nodes < members)
		hc_text_printf(&text, "only the first %zu of %s allocations", drawing->nodes,
			       hc_grouped(members).text);
	if (drawing->lacks_edges)
		hc_text_printf(&text, "%s %s references", text.length ? ", and" : "only",
			       hc_grouped(MOST_EDGES).text);
	if (!text.length)
		return;
	hc_out_line(drawing->out, "  label=\"%s are drawn\";", text.chars);
	hc_caveats_note(&drawing->session->own_caveats, "%s are drawn; narrow the set", text.chars);
}

struct hc_error *hc_export_dot(struct hc_session *session, struct hc_args args, struct hc_out *out)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_heap *heap = analysis->heap;
	HC_AUTO_QUERY query = {0};
	struct hc_error *error = hc_query_run(session, args, &query);

	if (error)
		return error;
	if (!query.set.members)
		return hc_error_new("only allocations can be drawn; name a set such as 'leaked'");
	HC_FREE uint64_t *drawn = hc_bitmap_create(heap->count);
	struct drawing drawing = {.session = session,
				  .out = out,
				  .naming = hc_analysis_naming(analysis),
				  .leaked = hc_analysis_leaked(analysis),
				  .drawn = drawn};
	const hc_anchors *anchors = hc_analysis_anchors(analysis);
	if (!drawing.naming || !drawing.leaked || !anchors)
		return hc_error_cancelled();

	hc_out_literal(out, "digraph heap {\n  rankdir=LR;\n  fontname=Helvetica;\n"
			    "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#dbe8fb\", "
			    "fontname=Helvetica, fontsize=10];\n"
			    "  edge [fontname=Helvetica, fontsize=9];\n");
	size_t position = 0;
	for (hc_id id; drawing.nodes < HC_MIN(query.limit, MOST_NODES) &&
		       hc_set_next(heap, &query.set, &position, &id);
	     drawing.nodes++) {
		struct hc_allocation allocation = hc_heap_get(heap, id);
		hc_bit_set(drawn, id);
		draw_node(&drawing, &allocation);
	}
	draw_roots(&drawing, anchors);
	HC_EACH_ALLOCATION(allocation, heap, drawn, 0, heap->count)
		if (hc_heap_is_used(heap, allocation.id))
			draw_edges(&drawing, &allocation);
	write_omissions(&drawing, query.total.count);
	hc_out_literal(out, "}\n");
	return NULL;
}
