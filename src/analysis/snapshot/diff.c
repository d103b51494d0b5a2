// Joins the series of blocks into rows by owner and type, and gives each row its trend.
#include <heapcore/analysis/diff.h>

#include "analysis/snapshot/common_view.h"
#include "analysis/snapshot/series.h"
#include "analysis/snapshot/timing.h"

#include <heapcore/analysis/block_name.h>

// Sizes with fewer blocks than this share a row, so that a buffer that doubles stays in one.
enum {
	OWN_ROW_FROM = 16
};

struct group {
	struct hc_total *totals;
	const struct hc_series *chief; // names the group: the largest of the best named
	bool has_many_sizes;
};

struct grouping {
	size_t width;
	struct hc_names keys;
	HC_VEC(struct group) groups;
};

const char *hc_trend_name(enum hc_trend trend)
{
	return (const char *[]){"leaking", "growing", "steady", "shrinking"}[trend];
}

static struct hc_total largest(const struct hc_total *totals, size_t width)
{
	struct hc_total most = {0};

	for (size_t i = 0; i < width; i++)
		most = (struct hc_total){HC_MAX(most.count, totals[i].count),
					 HC_MAX(most.bytes, totals[i].bytes)};
	return most;
}

static uint64_t weight_of(const struct hc_series *series, size_t width)
{
	return (largest(series->totals, width).bytes + series->totals[width - 1].bytes) *
	       (*series->row->type ? 8 : 1);
}

static struct group *group_at(struct grouping *grouping, const char *key)
{
	uint32_t index = hc_names_add(&grouping->keys, key);

	if (index == grouping->groups.count)
		HC_PUSH(&grouping->groups,
			{.totals = hc_alloc(grouping->width, sizeof(struct hc_total))});
	return &grouping->groups.items[index];
}

static void add_to(struct grouping *grouping, char *key, const struct hc_series *series)
{
	struct group *group = group_at(grouping, key);
	const struct hc_series *chief = group->chief;

	free(key);
	for (size_t at = 0; at < grouping->width; at++)
		hc_total_add(&group->totals[at], series->totals[at]);
	group->has_many_sizes |= chief && chief->row->size != series->row->size;
	if (!chief || weight_of(series, grouping->width) > weight_of(chief, grouping->width))
		group->chief = series;
}

static void release(struct grouping *grouping)
{
	HC_EACH(group, &grouping->groups)
		free(group->totals);
	free(grouping->groups.items);
	hc_names_deinit(&grouping->keys);
}

static bool is_named(const struct hc_series *series)
{
	return *series->row->type && (!series->row->is_guess || series->has_firm_type);
}

static char *row_key(const struct hc_series_list *list, const struct hc_series *series)
{
	const struct hc_snapshot_row *row = series->row;
	// A lost block never changes its size, so there it always tells causes apart.
	bool is_rare = !row->is_leaked && largest(series->totals, list->width).count < OWN_ROW_FROM;
	struct hc_text key = {0};

	hc_text_printf(&key, "%d%d %s\n", row->is_leaked, row->is_garbage,
		       is_named(series) ? row->type : "");
	hc_series_write_place(list, row, &key);
	if (!is_named(series) && !is_rare)
		hc_text_printf(&key, "%ju %d", (uintmax_t)row->size,
			       list->has_fills ? row->fill : 0);
	return hc_text_take(&key);
}

// What no block changes: its type or, without one, its size.
static char *class_key(const struct hc_series *series)
{
	const struct hc_snapshot_row *row = series->row;

	return series->has_firm_type ? hc_format("%d %s", row->is_leaked, row->type)
				     : hc_format("%d #%ju", row->is_leaked, (uintmax_t)row->size);
}

static char *name_of(const struct hc_series_list *list, const struct group *group)
{
	const struct hc_snapshot_row *row = group->chief->row;
	struct hc_text name = {0};

	if (*row->owner)
		hc_text_printf(&name, "%s%s%s  ", row->owner, *row->where ? ", " : "", row->where);
	if (*row->type)
		hc_text_printf(&name, "%s%s", row->type, row->is_guess ? " (a guess)" : "");
	else if (group->has_many_sizes)
		hc_text_add(&name, "blocks of several sizes");
	else
		hc_text_printf(&name, "%s-byte blocks",
			       hc_grouped(row->total.bytes / HC_MAX(row->total.count, 1)).text);
	if (list->has_sites && *row->site)
		hc_text_printf(&name, "  from %s", row->site);
	return hc_text_take(&name);
}

static void keep_name_parts(struct hc_diff *diff, const struct hc_series_list *list,
			    const struct group *group, struct hc_diff_row *out)
{
	const struct hc_snapshot_row *row = group->chief->row;
	HC_AUTO_TEXT block = {0};

	hc_block_name(row->type, row->is_guess,
		      group->has_many_sizes ? 0 : row->total.bytes / HC_MAX(row->total.count, 1),
		      &block);
	out->root = hc_names_intern(&diff->strings, row->root);
	out->where = hc_names_intern(&diff->strings, row->where);
	out->path = hc_names_intern(&diff->strings, row->owner);
	out->block = hc_names_intern(&diff->strings, block.chars);
	out->site = hc_names_intern(&diff->strings, list->has_sites ? row->site : "");
}

// A bounded queue gains or loses a block, and malloc rounds the same request in two ways.
static bool is_noise(struct hc_total before, struct hc_total after)
{
	enum {
		ROUNDING = 16,
		STRAY_BLOCKS = 2,
		MANY = 32
	};
	uint64_t blocks = llabs((int64_t)(after.count - before.count)),
		 bytes = llabs((int64_t)(after.bytes - before.bytes));

	if (blocks && (blocks > STRAY_BLOCKS || before.count < MANY))
		return false;
	return bytes <=
	       ROUNDING * after.count + blocks * 2 * (before.bytes / HC_MAX(before.count, 1));
}

static bool has_stopped(const struct hc_total *totals, size_t width)
{
	return totals[width - 1].bytes < totals[width - 2].bytes ||
	       is_noise(totals[width - 2], totals[width - 1]);
}

static enum hc_trend trend_of(const struct hc_diff_row *row, const struct hc_total *of_class,
			      size_t width)
{
	struct hc_total first = row->totals[0], last = row->totals[width - 1];

	if (row->is_leaked && last.count != first.count)
		return last.count > first.count ? HC_TREND_LEAKING : HC_TREND_SHRINKING;
	if (row->is_leaked || is_noise(first, last))
		return HC_TREND_STEADY;
	if (row->growth < 0)
		return HC_TREND_SHRINKING;
	// Many blocks that have stopped multiplying are a cache that has filled, unless their like
	// go on under another owner. A single buffer grows in leaps, so a pause says nothing.
	uint64_t class_gain = of_class[width - 1].bytes - of_class[width - 2].bytes;
	bool goes_on =
		!has_stopped(row->totals, width) ||
		(!has_stopped(of_class, width) && class_gain >= (uint64_t)row->growth / width / 2);
	return goes_on || last.count < OWN_ROW_FROM ? HC_TREND_GROWING : HC_TREND_STEADY;
}

static struct hc_diff_row *add_row(struct hc_diff *diff, struct hc_diff_row row)
{
	row.growth = (int64_t)(row.totals[diff->snapshot_count - 1].bytes - row.totals[0].bytes);
	HC_PUSH(&diff->rows, row);
	return &HC_LAST(&diff->rows);
}

static void add_allocation_rows(struct hc_diff *diff, const struct hc_series_list *list)
{
	struct grouping rows = {.width = list->width}, classes = {.width = list->width};

	HC_EACH(series, &list->all) {
		if (!largest(series->totals, list->width).count)
			continue;
		add_to(&rows, row_key(list, series), series);
		add_to(&classes, class_key(series), series);
	}
	HC_EACH(group, &rows.groups) {
		const struct hc_snapshot_row *chief = group->chief->row;
		HC_FREE char *class = class_key(group->chief);
		HC_FREE char *owner =
			hc_format("%s%s%s", chief->root, *chief->where ? ", " : "", chief->where);
		struct hc_diff_row *row = add_row(
			diff,
			(struct hc_diff_row){
				.name = name_of(list, group),
				.owner = hc_names_intern(&diff->strings, owner),
				.origin = chief->origin
						  ? hc_origin_copy(chief->origin, &diff->strings)
						  : NULL,
				.type = hc_names_intern(&diff->strings, chief->type),
				.has_firm_type = group->chief->has_firm_type,
				.fill = list->has_fills && !group->has_many_sizes ? chief->fill : 0,
				.is_leaked = chief->is_leaked,
				.totals = HC_TAKE(group->totals)});
		keep_name_parts(diff, list, group, row);
		// How much garbage there is depends only on when the collector last ran.
		row->trend = chief->is_garbage ? HC_TREND_STEADY
					       : trend_of(row, group_at(&classes, class)->totals,
							  list->width);
	}
	release(&rows);
	release(&classes);
}

static enum hc_trend trend_beyond(int64_t change, uint64_t noise)
{
	if ((uint64_t)llabs(change) <= noise)
		return HC_TREND_STEADY;
	return change > 0 ? HC_TREND_GROWING : HC_TREND_SHRINKING;
}

// Stacks are judged by their number, and mappings by their size. Where that size is steady, a
// mapping may still be filling up.
static void add_outside_row(struct hc_diff *diff, const struct hc_snapshot *const *snapshots,
			    enum hc_outside_use use)
{
	size_t width = diff->snapshot_count;
	const struct hc_outside_figures *first = &snapshots[0]->outside[use],
					*last = &snapshots[width - 1]->outside[use];
	const char *runtime = snapshots[width - 1]->runtime;
	struct hc_outside_figures noise = hc_outside_noise(use, first, *runtime);
	enum hc_trend by_count = trend_beyond((int64_t)(last->total.count - first->total.count),
					      noise.total.count),
		      by_size = trend_beyond((int64_t)(last->total.bytes - first->total.bytes),
					     noise.total.bytes),
		      by_pages = trend_beyond((int64_t)(last->written - first->written),
					      noise.written);
	enum hc_memory_kind kind = hc_outside_kind(use);
	bool fills_up = by_size == HC_TREND_STEADY && by_pages == HC_TREND_GROWING;
	HC_FREE struct hc_total *totals = hc_alloc(width, sizeof(*totals));

	for (size_t at = 0; at < width; at++) {
		totals[at] = snapshots[at]->outside[use].total;
		totals[at].bytes =
			fills_up ? snapshots[at]->outside[use].written : totals[at].bytes;
	}
	if (!largest(totals, width).count)
		return;
	bool has_runtime = use == HC_OUTSIDE_ANONYMOUS && *runtime;
	struct hc_diff_row *row = add_row(
		diff, (struct hc_diff_row){
			      .kind = kind,
			      .name = hc_format("%s%s%s%s", fills_up ? "pages written in " : "",
						hc_outside_description(use),
						has_runtime ? ", with the heap of " : "",
						has_runtime ? runtime : ""),
			      .owner = "",
			      .type = "",
			      .trend = fills_up ? HC_TREND_GROWING : by_size,
			      .totals = HC_TAKE(totals)});
	if (kind == HC_MEMORY_STACKS && by_count != by_size)
		row->trend = HC_TREND_STEADY;
}

static void add_notes(struct hc_diff *diff, const struct hc_series_list *list, bool has_outside)
{
	HC_FREE char *matched = hc_format("%s leaked allocation%s had no sure name in one of the "
					  "snapshots, and %s matched by "
					  "size alone",
					  hc_grouped(list->leaks_matched_by_size).text,
					  hc_plural(list->leaks_matched_by_size),
					  list->leaks_matched_by_size == 1 ? "was" : "were");

	if (!has_outside)
		hc_names_add(&diff->notes,
			     "a snapshot from an earlier release has no figures for mappings and "
			     "stacks, so they are not compared; save it again to include them");
	if (!list->same_sources)
		hc_names_add(
			&diff->notes,
			"the binaries, the debug information or heapcore's release differ, so "
			"allocations whose names cannot be compared are matched by size alone");
	else if (list->leaks_matched_by_size)
		hc_names_add(&diff->notes, matched);
}

static int by_growth(const void *left, const void *right)
{
	const struct hc_diff_row *a = left, *b = right;

	if (a->growth != b->growth)
		return HC_COMPARE(b->growth, a->growth);
	if (a->totals[0].bytes != b->totals[0].bytes)
		return HC_COMPARE(b->totals[0].bytes, a->totals[0].bytes);
	return strcmp(a->name, b->name);
}

static int owners_by_growth(const void *left, const void *right)
{
	const struct hc_diff_owner *a = left, *b = right;

	return HC_COMPARE(b->growth, a->growth) ?: strcmp(a->name, b->name);
}

static void add_owners(struct hc_diff *diff)
{
	struct hc_names names = {0};

	HC_EACH(row, &diff->rows) {
		if (!*row->owner)
			continue;
		uint32_t index = hc_names_add(&names, row->owner);
		if (index == diff->owners.count)
			HC_PUSH(&diff->owners,
				{row->owner, .totals = hc_alloc(diff->snapshot_count,
								sizeof(struct hc_total))});
		struct hc_diff_owner *owner = &diff->owners.items[index];
		owner->growth += row->growth;
		owner->changed_rows += row->trend != HC_TREND_STEADY;
		for (size_t at = 0; at < diff->snapshot_count; at++)
			hc_total_add(&owner->totals[at], row->totals[at]);
	}
	HC_SORT(&diff->owners, owners_by_growth);
	hc_names_deinit(&names);
}

struct hc_diff *hc_diff_create(const struct hc_snapshot *const *given, size_t count)
{
	struct hc_common_view view = hc_common_view_create(given, count);
	const struct hc_snapshot *const *snapshots = view.snapshots;
	struct hc_series_list list = hc_series_follow(snapshots, count);
	struct hc_diff *diff = HC_NEW(struct hc_diff);
	bool has_outside = true;

	diff->snapshot_count = count;
	hc_diff_add_timing(diff, given);
	add_allocation_rows(diff, &list);
	for (size_t i = 0; i < count; i++)
		has_outside &= snapshots[i]->has_outside;
	for (int use = 0; has_outside && use < HC_OUTSIDE_USES; use++)
		if (!view.unseen || use != HC_OUTSIDE_ANONYMOUS)
			add_outside_row(diff, snapshots, use);
	add_notes(diff, &list, has_outside);
	if (view.unseen) {
		HC_FREE char *note =
			hc_format("one of the snapshots does not have the objects of %s, so only "
				  "malloc's blocks are compared, and a leak that it took for "
				  "anchored is not new; save it again to include them",
				  view.unseen);
		hc_names_add(&diff->notes, note);
	}
	HC_SORT(&diff->rows, by_growth);
	add_owners(diff);
	hc_series_list_deinit(&list);
	hc_common_view_deinit(&view);
	return diff;
}

void hc_diff_destroy(struct hc_diff *diff)
{
	if (!diff)
		return;
	HC_EACH(row, &diff->rows) {
		free(row->name);
		free(row->origin);
		free(row->totals);
	}
	HC_EACH(owner, &diff->owners)
		free(owner->totals);
	free(diff->moments);
	free(diff->owners.items);
	free(diff->rows.items);
	hc_names_deinit(&diff->notes);
	hc_names_deinit(&diff->strings);
	free(diff);
}

struct hc_diff_sums hc_diff_sum(const struct hc_diff *diff)
{
	struct hc_diff_sums sums = {0};

	HC_EACH(row, &diff->rows) {
		if (row->kind != HC_MEMORY_ALLOCATIONS) {
			sums.outside += row->trend == HC_TREND_GROWING ? row->growth : 0;
			continue;
		}
		sums.used += row->growth;
		sums.leaking += row->trend == HC_TREND_LEAKING ? HC_MAX(row->growth, 0) : 0;
		sums.growing += row->trend == HC_TREND_GROWING ? row->growth : 0;
		sums.shrinking += row->trend == HC_TREND_SHRINKING ? HC_MAX(-row->growth, 0) : 0;
		sums.leaked_at_last +=
			row->is_leaked ? row->totals[diff->snapshot_count - 1].bytes : 0;
	}
	return sums;
}
