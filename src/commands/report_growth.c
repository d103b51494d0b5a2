#include "commands/report_growth.h"

#include "commands/ranking.h"
#include "commands/report_blocks.h"
#include "commands/reports.h"

#include <heapcore/analysis/growth.h>
#include <heapcore/output/page.h>

enum {
	MOST_GROUPS = 50,
	MOST_ROWS = 6, // in each group
	SLIVER = 100   // as a divisor of a group's largest row
};

struct growth_writer {
	const struct hc_diff *diff;
	bool with_contents;
	struct hc_out *out;
};

// A change counts for more than a size.
static uint64_t interest_of(const struct hc_diff *diff, const struct hc_growth_group *group)
{
	uint64_t now = group->totals[diff->snapshot_count - 1].bytes;

	return now / 20 + (group->trend == HC_TREND_STEADY ? 0 : llabs(group->growth));
}

static void write_moment(struct hc_out *out, const struct hc_diff *diff, size_t at)
{
	uint64_t anchored = 0, leaked = 0;

	HC_EACH(row, &diff->rows)
		if (row->kind == HC_MEMORY_ALLOCATIONS)
			*(row->is_leaked ? &leaked : &anchored) += row->totals[at].bytes;
	hc_json_object(out, NULL);
	hc_page_name(out, "name", hc_base_name(diff->moments[at].source));
	hc_json_moment(out, &diff->moments[at]);
	hc_json_number(out, "anchored", anchored);
	hc_json_number(out, "leaked", leaked);
	hc_json_object_end(out);
}

static void write_course(const struct growth_writer *writer, const char *name, const char *trend,
			 const struct hc_total *totals)
{
	size_t last = writer->diff->snapshot_count - 1;
	int64_t growth = (int64_t)(totals[last].bytes - totals[0].bytes);
	struct hc_out *out = writer->out;

	hc_page_name(out, "name", name);
	hc_json_string(out, "trend", trend);
	hc_json_signed(out, "growth", growth);
	hc_json_signed(out, "bytes_per_hour", hc_diff_rate(writer->diff, growth));
	hc_json_number(out, "count", totals[last].count);
	hc_json_array(out, "bytes");
	for (size_t at = 0; at <= last; at++)
		hc_json_number(out, NULL, totals[at].bytes);
	hc_json_array_end(out);
}

static void write_row(const struct growth_writer *writer, const struct hc_diff_row *row)
{
	struct hc_out *out = writer->out;

	hc_json_object(out, NULL);
	write_course(writer, row->block, hc_trend_name(row->trend), row->totals);
	hc_page_name(out, "path", strcmp(row->path, row->root) != 0 ? row->path : NULL);
	hc_json_number_or_null(out, "fill", writer->with_contents ? row->fill : 0);
	hc_report_maker(out, row->site, row->origin);
	hc_json_object_end(out);
}

// The rows add up to their group, since the last stands for all that are left out.
static void write_rows(const struct growth_writer *writer, const struct hc_growth_group *group)
{
	const struct hc_diff *diff = writer->diff;
	HC_FREE_VEC hc_ranking order = {0};
	HC_FREE struct hc_total *rest = hc_alloc(diff->snapshot_count, sizeof(*rest));
	size_t left_out = 0;

	HC_EACH(index, &group->rows) {
		const struct hc_diff_row *row = &diff->rows.items[*index];
		HC_PUSH(&order, {group->trend == HC_TREND_STEADY
					 ? row->totals[diff->snapshot_count - 1].bytes
					 : (uint64_t)llabs(row->growth),
				 *index});
	}
	hc_ranking_keep_largest(&order, SIZE_MAX);
	for (size_t i = 0; i < order.count; i++) {
		const struct hc_diff_row *row = &diff->rows.items[order.items[i].index];
		bool is_last_alone = i + 1 == order.count && !left_out;
		if (is_last_alone ||
		    (i < MOST_ROWS && order.items[i].bytes >= order.items[0].bytes / SLIVER)) {
			write_row(writer, row);
			continue;
		}
		left_out++;
		for (size_t at = 0; at < diff->snapshot_count; at++)
			hc_total_add(&rest[at], row->totals[at]);
	}
	if (!left_out)
		return;
	HC_FREE char *name = hc_format("(%s more)", hc_grouped(left_out).text);
	hc_json_object(writer->out, NULL);
	write_course(writer, name, NULL, rest);
	hc_json_object_end(writer->out);
}

static void write_groups(const struct growth_writer *writer)
{
	HC_AUTO_GROWTH_GROUPS groups = hc_growth_groups_of(writer->diff);
	HC_FREE_VEC hc_ranking order = {0};
	struct hc_out *out = writer->out;

	HC_EACH(group, &groups)
		HC_PUSH(&order, {interest_of(writer->diff, group), order.count});
	hc_ranking_keep_largest(&order, MOST_GROUPS);
	hc_json_number(out, "group_count", groups.count);
	hc_json_array(out, "groups");
	HC_EACH(kept, &order) {
		const struct hc_growth_group *group = &groups.items[kept->index];
		hc_json_object(out, NULL);
		write_course(writer, group->name, hc_trend_name(group->trend), group->totals);
		hc_json_bool(out, "leaked", group->is_leaked);
		hc_json_array(out, "rows");
		if (group->kind == HC_MEMORY_ALLOCATIONS)
			write_rows(writer, group);
		hc_json_array_end(out);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

void hc_report_growth(const struct hc_session *session, const struct hc_diff *diff, bool is_growing,
		      struct hc_out *out)
{
	struct hc_diff_sums sums = hc_diff_sum(diff);
	int64_t growth = sums.used + (int64_t)sums.outside;

	hc_json_object(out, "growth");
	hc_json_bool(out, "is_growing", is_growing);
	hc_json_number(out, "milliseconds", diff->milliseconds);
	hc_json_signed(out, "growth", growth);
	hc_json_signed(out, "bytes_per_hour", hc_diff_rate(diff, growth));
	hc_json_array(out, "moments");
	for (size_t at = 0; at < diff->snapshot_count; at++)
		write_moment(out, diff, at);
	hc_json_array_end(out);
	write_groups(&(struct growth_writer){diff, session->settings->with_contents, out});
	hc_json_object_end(out);
}
