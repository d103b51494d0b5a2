// The words for a row of the ownership tree.
#include <heapcore/analysis/ownership.h>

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
	if (parent->is_container && !hc_step_is_bracketed(row->first_step))
		hc_text_add(out, "[*]");
	// An offset after an offset lies behind a pointer.
	if (row->is_stale)
		hc_text_printf(out, " %s", row->name);
	else if (row->first_step == HC_STEP_OFFSET && parent->own.count && !parent->is_container)
		hc_text_printf(out, "->[%s]", row->name);
	else if (!(parent->is_shared && !parent->parent))
		hc_text_add(out, row->name);
	return root;
}

static void write_kind(const struct hc_owner *row, struct hc_text *out)
{
	if (row->instances > 1)
		hc_text_printf(out, "%s x ", hc_grouped(row->instances).text);
	if (row->type)
		hc_text_printf(out, "%s%s", row->type, row->has_sure_type ? "" : " (a guess)");
	else
		hc_text_printf(out, "%s%s", row->size ? "" : "about ",
			       hc_human_size(row->own.bytes / row->own.count).text);
	if (row->is_container && row->elements > 1)
		hc_text_printf(out, ", %s entries", hc_grouped(row->elements).text);
	else if (row->elements > row->instances / 2 && !row->is_container)
		hc_text_printf(out, ", %s linked", hc_grouped(row->own.count).text);
}

void hc_owner_label(const struct hc_owner *row, struct hc_text *out)
{
	bool has_name = row->name[0] || row->is_shared;

	hc_text_add(out, row->name[0] || !row->is_shared ? row->name : "(shared within)");
	if (row->where && row->where[0])
		hc_text_printf(out, " (%s)", row->where);
	if (!row->own.count)
		return;
	hc_text_add(out, has_name ? "  " : "");
	write_kind(row, out);
}

const struct hc_owner *hc_owner_accumulation(const struct hc_ownership *ownership,
					     const struct hc_owner *row)
{
	enum {
		MOST_PERCENT = 60,
		FEW = 8
	};

	while (row->children.count) {
		const struct hc_owner *child = &ownership->rows.items[row->children.items[0]];
		if (100 * child->retained.bytes < MOST_PERCENT * row->retained.bytes ||
		    child->instances > FEW * HC_MAX(row->instances, 1))
			break;
		row = child;
	}
	return row;
}
