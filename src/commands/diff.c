#include "commands/origin.h"
#include "commands/reports.h"

#include <heapcore/output/table.h>
#include <heapcore/util/times.h>

#include <inttypes.h>

enum {
	ROWS_A_SCREEN = 14,
	STEADY_ROWS = 3,
	COUNTS_SHOWN = 4,
	SLIVER = 2000 // as a divisor of the largest change
};

static char *name_with_sample(const struct hc_diff_row *row)
{
	char sample[9] = {0};

	memset(sample, row->fill, sizeof(sample) - 1);
	if (row->fill >= ' ' && row->fill <= '~')
		return hc_format("%s  \"%s...\"", row->name, sample);
	return row->fill ? hc_format("%s  filled with 0x%02x", row->name, row->fill)
			 : hc_strdup(row->name);
}

static void write_json_totals(struct hc_out *out, const struct hc_diff *diff, int64_t growth,
			      const struct hc_total *totals)
{
	hc_json_signed(out, "growth", growth);
	if (diff->milliseconds)
		hc_json_signed(out, "bytes_per_hour", hc_diff_rate(diff, growth));
	else
		hc_json_string(out, "bytes_per_hour", NULL);
	for (int is_bytes = 0; is_bytes < 2; is_bytes++) {
		hc_json_array(out, is_bytes ? "bytes" : "counts");
		for (size_t at = 0; at < diff->snapshot_count; at++)
			hc_json_number(out, NULL, is_bytes ? totals[at].bytes : totals[at].count);
		hc_json_array_end(out);
	}
}

void hc_json_moment(struct hc_out *out, const struct hc_moment *moment)
{
	hc_json_string(out, "program", *moment->program ? moment->program : NULL);
	hc_json_number_or_null(out, "pid", moment->pid);
	hc_json_string(out, "taken_at",
		       moment->taken_at ? hc_iso_date(moment->taken_at).text : NULL);
	hc_json_bool(out, "is_file_date", moment->is_file_date);
}

static void write_json(struct hc_out *out, const struct hc_diff *diff, uint64_t limit)
{
	hc_json_array(out, "snapshots");
	for (size_t at = 0; at < diff->snapshot_count; at++) {
		hc_json_object(out, NULL);
		hc_json_string(out, "name", diff->moments[at].source);
		hc_json_moment(out, &diff->moments[at]);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_number_or_null(out, "milliseconds", diff->milliseconds);
	hc_json_array(out, "rows");
	for (size_t i = 0; i < HC_MIN(diff->rows.count, limit); i++) {
		const struct hc_diff_row *row = &diff->rows.items[i];
		HC_FREE char *name = name_with_sample(row);
		hc_json_object(out, NULL);
		hc_json_string(out, "name", name);
		hc_json_string(out, "kind", hc_memory_kind_name(row->kind));
		hc_json_string(out, "owner", *row->owner ? row->owner : NULL);
		hc_json_origin(out, row->origin);
		hc_json_string(out, "trend", hc_trend_name(row->trend));
		hc_json_string(out, "state", row->is_leaked ? "leaked" : "anchored");
		write_json_totals(out, diff, row->growth, row->totals);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_array(out, "owners");
	for (size_t i = 0; i < HC_MIN(diff->owners.count, limit); i++) {
		hc_json_object(out, NULL);
		hc_json_string(out, "name", diff->owners.items[i].name);
		write_json_totals(out, diff, diff->owners.items[i].growth,
				  diff->owners.items[i].totals);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

// The cells before a row's name.
static void add_figures(struct hc_table *table, const struct hc_diff *diff,
			const struct hc_diff_row *row, bool has_each)
{
	HC_AUTO_TEXT counts = {0};
	struct hc_total latest = {1, 0};
	bool is_mapping = row->kind == HC_MEMORY_MAPPINGS;

	for (size_t at = 0; at < diff->snapshot_count; at++) {
		latest = row->totals[at].count ? row->totals[at] : latest;
		if (!at || at + COUNTS_SHOWN - 1 >= diff->snapshot_count)
			hc_text_printf(&counts, "%s%s", at ? " > " : "",
				       is_mapping ? hc_human_size(row->totals[at].bytes).text
						  : hc_grouped(row->totals[at].count).text);
		else if (at == 1)
			hc_text_add(&counts, " > ...");
	}
	hc_table_cell(table, "%s", hc_signed_size(row->growth).text);
	if (diff->milliseconds)
		hc_table_cell(table, "%s",
			      row->trend == HC_TREND_STEADY
				      ? ""
				      : hc_signed_size(hc_diff_rate(diff, row->growth)).text);
	hc_table_cell(table, "%s", hc_trend_name(row->trend));
	hc_table_cell(table, "%s", counts.chars);
	hc_table_cell(table, "%s",
		      has_each && !is_mapping ? hc_human_size(latest.bytes / latest.count).text
					      : "");
}

static void add_row(struct hc_table *table, const struct hc_diff *diff,
		    const struct hc_diff_row *row, bool is_part)
{
	HC_FREE char *name = name_with_sample(row);
	HC_AUTO_TEXT origin = {0};

	hc_text_add_origin(&origin, ", ", row->origin);
	add_figures(table, diff, row, true);
	hc_table_cell(table, "%s%s%s%s", is_part ? "  " : "",
		      row->is_leaked && row->trend != HC_TREND_LEAKING ? "leaked  " : "", name,
		      hc_text_get(&origin));
}

// An owner that grew in several rows comes first, with its total, and then those of them that are
// shown, which are then taken off `shown`.
static void add_owner(struct hc_table *table, const struct hc_diff *diff,
		      const struct hc_diff_owner *owner, bool *shown)
{
	add_figures(table, diff,
		    &(struct hc_diff_row){.trend = HC_TREND_GROWING,
					  .growth = owner->growth,
					  .totals = owner->totals},
		    false);
	hc_table_cell(table, "%s, in all", owner->name);
	for (size_t i = 0; i < diff->rows.count; i++) {
		const struct hc_diff_row *row = &diff->rows.items[i];
		if (!shown[i] || row->owner != owner->name || row->trend == HC_TREND_STEADY)
			continue;
		add_row(table, diff, row, true);
		shown[i] = false;
	}
}

static bool has_parts_shown(const struct hc_diff *diff, const struct hc_diff_owner *owner,
			    const bool *shown)
{
	for (size_t i = 0; owner->changed_rows > 1 && i < diff->rows.count; i++)
		if (shown[i] && diff->rows.items[i].owner == owner->name &&
		    diff->rows.items[i].trend == HC_TREND_GROWING)
			return true;
	return false;
}

static void add_rows(struct hc_table *table, const struct hc_diff *diff, bool *shown)
{
	size_t owners = 0;

	for (size_t i = 0; i < diff->rows.count; i++) {
		for (; owners < diff->owners.count && diff->owners.items[owners].growth > 0 &&
		       diff->owners.items[owners].growth >= diff->rows.items[i].growth;
		     owners++)
			if (has_parts_shown(diff, &diff->owners.items[owners], shown))
				add_owner(table, diff, &diff->owners.items[owners], shown);
		if (shown[i])
			add_row(table, diff, &diff->rows.items[i], false);
	}
}

// A screen has the largest changes either way, and the largest of what holds steady. Slivers are
// left out, unless they are leaks.
static bool *choose_rows(const struct hc_diff *diff, uint64_t limit)
{
	bool *shown = hc_alloc(diff->rows.count, sizeof(bool));
	uint64_t largest = 0;

	for (size_t i = 0; limit != UINT64_MAX && i < HC_MIN(diff->rows.count, limit); i++)
		shown[i] = true;
	HC_EACH(row, &diff->rows)
		largest = HC_MAX(largest, (uint64_t)llabs(row->growth));
	for (size_t round = 0; limit == UINT64_MAX && round < ROWS_A_SCREEN; round++) {
		size_t best = 0;
		uint64_t best_worth = 0;
		for (size_t i = 0; i < diff->rows.count; i++) {
			const struct hc_diff_row *row = &diff->rows.items[i];
			if (row->trend == HC_TREND_STEADY && row->kind != HC_MEMORY_ALLOCATIONS)
				continue;
			if (row->trend != HC_TREND_STEADY && !row->is_leaked &&
			    (uint64_t)llabs(row->growth) < largest / SLIVER)
				continue;
			uint64_t worth = round < STEADY_ROWS
						 ? row->totals[diff->snapshot_count - 1].bytes
						 : (uint64_t)llabs(row->growth);
			if (shown[i] || (row->trend == HC_TREND_STEADY) != (round < STEADY_ROWS) ||
			    worth <= best_worth)
				continue;
			best = i;
			best_worth = worth;
		}
		shown[best] |= best_worth > 0;
	}
	return shown;
}

// What grew in one place is weighed against what shrank in others.
static void write_heap_change(struct hc_diff_sums sums, struct hc_text *out)
{
	struct hc_number leaking = hc_human_size(sums.leaking),
			 growing = hc_human_size(sums.growing);

	if (sums.used < 0 && sums.shrinking) {
		hc_text_printf(out, "The heap shrank by %s", hc_human_size(-sums.used).text);
		if (sums.leaking)
			hc_text_printf(out, ", but %s more is leaked", leaking.text);
		return;
	}
	if (sums.leaking && sums.growing)
		hc_text_printf(out, "%s more is leaked, and %s more is held", leaking.text,
			       growing.text);
	else if (sums.leaking)
		hc_text_printf(out, "%s more is leaked", leaking.text);
	else if (sums.growing && sums.used > 0)
		hc_text_printf(out, "%s more is held, and nothing more is leaked", growing.text);
	if (out->length && sums.shrinking > (sums.leaking + sums.growing) / 20)
		hc_text_printf(out, "; less what shrank, the heap grew by %s",
			       hc_human_size(HC_MAX(sums.used, 0)).text);
}

static void write_headline(struct hc_out *out, struct hc_diff_sums sums)
{
	HC_AUTO_TEXT heap = {0};

	write_heap_change(sums, &heap);
	if (sums.outside)
		hc_out_styled_line(out, HC_BOLD, "%s more is mapped outside malloc",
				   hc_human_size(sums.outside).text);
	if (heap.length)
		hc_out_styled_line(out, HC_BOLD, "%s", heap.chars);
	else if (!sums.outside && sums.leaked_at_last)
		hc_out_styled_line(
			out, HC_BOLD,
			"Nothing grows, and nothing more is leaked; %s was leaked already",
			hc_human_size(sums.leaked_at_last).text);
	else if (!sums.outside)
		hc_out_styled_line(out, HC_BOLD, "Nothing leaks or grows.");
}

static void write_rate(struct hc_out *out, const struct hc_diff *diff, struct hc_diff_sums sums)
{
	int64_t growth =
		(int64_t)sums.outside + (sums.growing || sums.leaking ? HC_MAX(sums.used, 0) : 0);
	struct hc_number span = hc_human_duration(diff->milliseconds);

	if (diff->milliseconds && growth)
		hc_out_styled_line(out, HC_BOLD, "In all, %s more in %s: %s an hour, if it goes on",
				   hc_human_size(growth).text, span.text,
				   hc_human_size(hc_diff_rate(diff, growth)).text);
	else if (diff->milliseconds)
		hc_out_line(out, "The first snapshot and the last are %s apart", span.text);
}

static const char *next_command(struct hc_diff_sums sums)
{
	if (sums.outside > sums.leaking + sums.growing)
		return "summarize writable";
	if (sums.growing && sums.growing >= sums.leaking)
		return "top";
	return sums.leaked_at_last ? "leaks" : "memory";
}

static void write_text(struct hc_session *session, const struct hc_diff *diff, uint64_t limit)
{
	HC_FREE bool *shown = choose_rows(diff, limit);
	struct hc_table table = {.alignments = diff->milliseconds ? "rrlrrl" : "rlrrl"};
	struct hc_diff_sums sums = hc_diff_sum(diff);
	size_t hidden = 0;

	hc_table_heading(&table, diff->milliseconds
					 ? "CHANGE\tPER HOUR\tTREND\tALLOCATIONS\tEACH\tWHAT"
					 : "CHANGE\tTREND\tALLOCATIONS\tEACH\tWHAT");
	for (size_t i = 0; i < diff->rows.count; i++)
		hidden += !shown[i];
	add_rows(&table, diff, shown);
	hc_table_write(&table, session->out);
	write_headline(session->out, sums);
	write_rate(session->out, diff, sums);
	hc_write_notes(session);
	hc_out_text(session->out, "Next: %s on the %s", next_command(sums),
		    session->core_path ? "last core" : "process");
	if (hidden)
		hc_out_text(session->out, "; /limit %zu shows all rows", diff->rows.count);
	hc_out_newline(session->out);
}

extern const struct hc_command hc_command_diff;

static struct hc_error *run_diff(struct hc_session *session, struct hc_args args)
{
	HC_AUTO(hc_diff) *diff = NULL;
	uint64_t limit = UINT64_MAX;
	struct hc_error *error = hc_take_limit(&args, &limit);

	if (!error && !args.count && !session->watched)
		error = hc_usage_error(
			&hc_command_diff,
			"name an earlier core or snapshot too, or add --every to --pid");
	if (error || (error = hc_session_diff(session, args, &diff)))
		return error;
	if (session->settings->json)
		write_json(session->out, diff, limit);
	else
		write_text(session, diff, limit);
	return NULL;
}

const struct hc_command hc_command_diff = {
	.name = "diff",
	.usage = "EARLIER_FILE... [/limit N]",
	.summary = "Tell leaking from growing from steady over several cores",
	.details = "Give earlier cores or snapshots, oldest first; this core is the last. They may "
		   "come from\n"
		   "other runs and other builds. With --pid and --every, heapcore takes the "
		   "snapshots itself.\n",
	.examples = "diff before.json\nheapcore --diff --pid 1234 --every 30s --times 5\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.needs_no_core = true,
	.takes_earlier = true,
	.uses_series = true,
	.run = run_diff,
};
