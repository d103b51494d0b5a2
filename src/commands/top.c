#include "commands/origin.h"
#include "commands/top_table.h"

#include <heapcore/analysis/reach.h>

#include <inttypes.h>

enum {
	JSON_CHILDREN = 50,
	JSON_ROOTS = 1000,
	JSON_RIVALS = 8
};

static bool matches(const struct hc_ownership *ownership, const struct hc_owner *row,
		    const char *word)
{
	HC_AUTO_TEXT text = {0};

	hc_owner_path(ownership, row, &text);
	if (hc_ends_with(hc_text_get(&text), word))
		return true;
	hc_text_truncate(&text, 0);
	hc_owner_label(row, &text);
	return strstr(hc_text_get(&text), word);
}

// A number is a place among the children; other words match the nearest, then the largest, row.
static struct hc_error *descend(const struct hc_ownership *ownership, const char *word,
				const struct hc_owner **row)
{
	HC_FREE_VEC hc_u32s queue = {0};
	uint64_t place;

	if (strspn(word, "0123456789") == strlen(word) && hc_parse_number(word, 10, &place)) {
		if (!place || place > (*row)->children.count)
			return hc_error_new(
				"there is no row %s here; give a number from 1 to %zu, or a name",
				word, (*row)->children.count);
		*row = &ownership->rows.items[(*row)->children.items[place - 1]];
		return NULL;
	}
	HC_PUSH(&queue, *row - ownership->rows.items);
	for (size_t at = 0; at < queue.count; at++) {
		const struct hc_owner *candidate = &ownership->rows.items[queue.items[at]];
		if (at && matches(ownership, candidate, word)) {
			*row = candidate;
			return NULL;
		}
		HC_EACH(child, &candidate->children)
			HC_PUSH(&queue, *child);
	}
	return hc_error_new(
		"no owner, field or type here matches '%.80s'; give a name that 'top' shows", word);
}

// Recurses once for each level of the tree, whose depth is capped.
static void write_json_row(struct hc_session *session, const struct hc_ownership *ownership,
			   const struct hc_owner *row, uint64_t limit)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT label = {0};
	HC_AUTO_TEXT path = {0};
	HC_AUTO_TEXT sample = {0};

	hc_owner_label(row, &label);
	hc_owner_path(ownership, row, &path);
	hc_json_object(out, NULL);
	hc_json_string(out, "name", hc_text_get(&label));
	hc_json_string(out, "path", hc_text_get(&path));
	hc_json_string(out, "type", row->type);
	hc_json_total(out, row->held);
	hc_json_number(out, "retained", row->retained);
	hc_json_bool(out, "probable", hc_owner_is_probable(row));
	hc_json_array(out, "also_reached_from");
	for (size_t i = 0; i < HC_MIN(row->rivals.count, JSON_RIVALS); i++)
		hc_json_string(out, NULL, ownership->rows.items[row->rivals.items[i].row].name);
	hc_json_array_end(out);
	bool is_large =
		row->held.bytes >= ownership->rows.items->held.bytes / HC_LEAST_SHARE_WITH_ORIGIN;
	hc_json_origin(out, is_large ? hc_owner_origin(session->analysis, row) : NULL);
	hc_owner_sample(session->analysis->heap, row, &sample);
	hc_json_string(out, "sample", sample.length ? sample.chars : NULL);
	hc_json_number_or_null(out, "entries", row->entries);
	hc_json_string(out, "remark", row->remark);
	hc_json_number(out, "own_bytes", row->own.bytes);
	hc_json_number(out, "instances", HC_MAX(row->instances, 1));
	hc_json_bool(out, "shared", row->is_shared);
	hc_json_bool(out, "guess", row->type && !row->has_sure_type);
	hc_json_address_or_null(
		out, "example",
		row->own.count ? hc_heap_get(session->analysis->heap, row->example).address : 0);
	hc_json_array(out, "children");
	for (size_t i = 0; i < HC_MIN(row->children.count, limit); i++)
		write_json_row(session, ownership, &ownership->rows.items[row->children.items[i]],
			       limit);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

// Where memory is spread evenly, or lies in a few blocks, it accumulates nowhere.
static void write_ending(struct hc_session *session, const struct hc_ownership *ownership,
			 const struct hc_owner *top)
{
	enum {
		LEAST_PERCENT = 30,
		FEWEST_ALLOCATIONS = 16
	};
	bool is_whole = top == ownership->rows.items;
	const struct hc_owner *largest =
		is_whole ? &ownership->rows.items[top->children.items[0]] : top;
	const struct hc_owner *place = hc_owner_accumulation(ownership, largest), *sampled = place;
	uint64_t numerous = place->own.count;
	HC_AUTO_TEXT path = {0};

	if (place->children.count)
		numerous =
			HC_MAX(numerous, ownership->rows.items[place->children.items[0]].own.count);
	const struct hc_owner *root = place;
	while (root->parent)
		root = &ownership->rows.items[root->parent];
	hc_owner_short_path(ownership, NULL, place, &path);
	if (100 * place->held.bytes >= LEAST_PERCENT * top->held.bytes && !place->is_shared &&
	    HC_MAX(numerous, place->entries) >= FEWEST_ALLOCATIONS)
		hc_out_styled_line(
			session->out, HC_BOLD, "Memory %saccumulates in %s: %s in %s allocation%s",
			hc_owner_is_probable(root) ? "probably " : "", path.chars,
			hc_human_size(place->held.bytes).text, hc_grouped(place->held.count).text,
			hc_plural(place->held.count));
	hc_write_notes(session);
	while (!sampled->own.count)
		sampled = &ownership->rows.items[sampled->children.items[0]];
	uint64_t example = hc_heap_get(session->analysis->heap, sampled->example).address;
	if (is_whole && largest->children.count)
		hc_out_line(session->out, "Next: top 1, or explain %" PRIx64, example);
	else
		hc_out_line(session->out, "Next: explain %" PRIx64, example);
}

static void write_text(struct hc_session *session, const struct hc_ownership *ownership,
		       const struct hc_owner *top, struct hc_total leaked, uint64_t limit)
{
	hc_write_top_table(session, ownership, top, leaked, limit);
	if (top->held.count)
		write_ending(session, ownership, top);
	else
		hc_out_line(session->out, "No allocation is anchored. Next: memory");
}

// Copies the words other than "/strict". True if that was among them.
static bool take_strict(struct hc_args args, hc_strs *rest)
{
	HC_EACH(word, &args)
		if (strcmp(*word, "/strict") != 0)
			HC_PUSH(rest, *word);
	return rest->count < args.count;
}

static struct hc_error *run_top(struct hc_session *session, struct hc_args args)
{
	uint64_t limit = UINT64_MAX;
	HC_FREE_VEC hc_strs words = {0};
	bool is_strict = take_strict(args, &words);

	args = (struct hc_args){words.items, words.count};
	struct hc_error *error = hc_take_limit(&args, &limit);

	if (error)
		return error;
	const struct hc_ownership *ownership =
		(is_strict		   ? hc_analysis_strict_ownership
		 : session->settings->json ? hc_analysis_detailed_ownership
					   : hc_analysis_ownership)(session->analysis);
	const uint64_t *lost = hc_analysis_leaked(session->analysis);
	if (!ownership || !lost)
		return hc_error_cancelled();
	const struct hc_owner *top = ownership->rows.items;
	HC_EACH(word, &args)
		if ((error = descend(ownership, *word, &top)))
			return error;
	struct hc_total leaked = hc_heap_total(session->analysis->heap, lost);
	if (!session->settings->json) {
		write_text(session, ownership, top, leaked, limit);
		return NULL;
	}
	uint64_t children = limit == UINT64_MAX ? JSON_CHILDREN : limit;
	hc_json_total(session->out, top->held);
	hc_json_array(session->out, "owners");
	if (args.count)
		write_json_row(session, ownership, top, children);
	for (size_t i = 0; !args.count && i < HC_MIN(top->children.count,
						     limit == UINT64_MAX ? JSON_ROOTS : limit);
	     i++)
		write_json_row(session, ownership, &ownership->rows.items[top->children.items[i]],
			       children);
	hc_json_array_end(session->out);
	hc_json_object(session->out, "leaked");
	hc_json_total(session->out, leaked);
	hc_json_object_end(session->out);
	return NULL;
}

const struct hc_command hc_command_top = {
	.name = "top",
	.usage = "[PATH]... [/strict] [/limit N]",
	.summary = "Show who holds the memory, as a tree of owners",
	.details = "Each block counts for one owner. \"probably\" marks an owner whose memory "
		   "others reach too;\n"
		   "/strict shows such memory as shared. SHARE is of the row above it in the tree. "
		   "Each word\n"
		   "of PATH goes deeper: a part of a name or type, or a row's place from 1.\n",
	.examples = "top\ntop 1 /limit 40\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_top,
};
