// The words for a row of the ownership tree.
#include <heapcore/analysis/ownership.h>

#include <heapcore/analysis/block_name.h>
#include <heapcore/naming/tasks.h>

static void write_step(const struct hc_owner *parent, const struct hc_owner *row,
		       struct hc_text *out)
{
	bool is_container = parent->structure == HC_CONTAINER;

	if (is_container && !hc_step_is_bracketed(row->first_step))
		hc_text_add(out, "[*]");
	// An offset after an offset lies behind a pointer.
	if (row->is_stale)
		hc_text_printf(out, " %s", row->name);
	else if (row->first_step == HC_STEP_OFFSET && parent->own.count && !is_container)
		hc_text_printf(out, "->[%s]", row->name);
	else if (!(parent->is_shared && !parent->parent))
		hc_text_add(out, row->name);
}

// Recurses once for each level of the tree, whose depth is capped.
const struct hc_owner *hc_owner_path(const struct hc_ownership *ownership,
				     const struct hc_owner *row, struct hc_text *out)
{
	const struct hc_owner *parent = &ownership->rows.items[row->parent];

	if (!row->parent) {
		hc_text_add(out, row->name);
		return row;
	}
	const struct hc_owner *root = hc_owner_path(ownership, parent, out);
	write_step(parent, row, out);
	return root;
}

// The way through single objects is mostly a library's. What is worth reading starts at the last
// known type of which there are many.
void hc_owner_short_path(const struct hc_ownership *ownership, const struct hc_owner *ancestor,
			 const struct hc_owner *row, struct hc_text *out)
{
	enum {
		LONGEST = 5,
		KEPT_AT_END = 2
	};
	HC_FREE_VEC hc_u32s way = {0}; // upwards
	const struct hc_owner *rows = ownership->rows.items;

	for (; row != ancestor && row != rows; row = &rows[row->parent])
		HC_PUSH(&way, row - rows);
	size_t resumes = way.count > LONGEST ? KEPT_AT_END : way.count;
	bool starts_at_type = false;
	for (size_t i = 1; way.count > LONGEST && i + 2 < way.count && !starts_at_type; i++) {
		const struct hc_owner *step = &rows[way.items[i]];
		starts_at_type = step->has_sure_type && step->structure != HC_CONTAINER &&
				 hc_owner_count(step) > 1;
		resumes = starts_at_type ? i : resumes;
	}
	// The program's own type says more than a library's way there, or than a slot of the stack.
	bool is_obscure = way.count > LONGEST ||
			  (!ancestor && way.count && strstr(rows[HC_LAST(&way)].name, "[-0x"));
	for (size_t i = 1; is_obscure && i < way.count; i++) {
		const struct hc_owner *step = &rows[way.items[i]];
		if (step->is_own_type && step->structure != HC_CONTAINER) {
			resumes = i;
			starts_at_type = true;
			break;
		}
	}
	for (size_t i = way.count; i--;) {
		const struct hc_owner *step = &rows[way.items[i]];
		if (i + 1 == way.count)
			hc_text_add(out, step->name);
		if (i == resumes)
			hc_text_printf(out, " ... %s", starts_at_type ? step->type : "");
		else if (i < resumes && i + 1 < way.count)
			write_step(&rows[step->parent], step, out);
	}
	// All of an executor's tasks have one path.
	if (!ancestor && way.count && hc_is_task_name(rows[way.items[0]].type))
		hc_text_printf(out, " (%s)", rows[way.items[0]].type);
}

void hc_owner_name(const struct hc_owner *row, struct hc_text *out)
{
	hc_text_add(out, row->name[0] || !row->is_shared ? row->name : "(shared within)");
	if (row->where && row->where[0])
		hc_text_printf(out, " (%s)", row->where);
}

static void write_kind(const struct hc_owner *row, bool is_exact, struct hc_text *out)
{
	static const char *const structures[] = {
		[HC_LIST] = "list", [HC_TREE] = "tree", [HC_HASH_TABLE] = "hash table"};
	uint64_t count = hc_owner_count(row);

	if (!row->own.count)
		return;
	if (hc_is_task_name(row->type) && count > 1)
		return hc_text_printf(out, "%s tasks %s", hc_grouped(count).text,
				      row->type + strlen(HC_TASK_PREFIX));
	if (row->structure > HC_CONTAINER)
		hc_text_printf(out, "%s%s of ", structures[row->structure],
			       row->instances > 2 && row->structure != HC_HASH_TABLE ? "s" : "");
	if (count > 1)
		hc_text_printf(out, "%s x ", hc_grouped(count).text);
	if (row->type || (is_exact && row->size))
		hc_block_name(row->type, !row->has_sure_type, row->size, out);
	else
		hc_text_printf(out, "%s%s", row->size ? "" : "about ",
			       hc_human_size(row->own.bytes / row->own.count).text);
	if ((row->structure == HC_CONTAINER || row->is_script) && row->entries > 1 && count == 1 &&
	    !row->is_channel)
		hc_text_printf(out, ", %s entries", hc_grouped(row->entries).text);
	if (row->remark && row->is_script) // it says which objects these are
		hc_text_printf(out, ", %s", row->remark);
	if (row->is_outlier)
		hc_text_add(out, ", far larger than its siblings");
}

void hc_owner_kind(const struct hc_owner *row, struct hc_text *out)
{
	write_kind(row, false, out);
}

static void write_label(const struct hc_owner *row, bool is_exact, struct hc_text *out)
{
	size_t before = out->length;

	hc_owner_name(row, out);
	hc_text_add(out, out->length > before && row->own.count ? "  " : "");
	write_kind(row, is_exact, out);
}

void hc_owner_label(const struct hc_owner *row, struct hc_text *out)
{
	write_label(row, false, out);
}

void hc_owner_exact_label(const struct hc_owner *row, struct hc_text *out)
{
	write_label(row, true, out);
}

const struct hc_owner *hc_owner_accumulation(const struct hc_ownership *ownership,
					     const struct hc_owner *row)
{
	enum {
		MOST_PERCENT = 60,
		FEW = 8
	};

	while (row->children.count && (row->is_script ? row->instances : row->own.count) <= FEW) {
		const struct hc_owner *child = &ownership->rows.items[row->children.items[0]];
		if (100 * child->held.bytes < MOST_PERCENT * row->held.bytes ||
		    (child->instances >
			     FEW * HC_MAX(row->is_script ? row->instances : row->own.count, 1) &&
		     !(hc_is_task_name(child->type) && row->structure != HC_CONTAINER)))
			break;
		row = child;
	}
	return row;
}
