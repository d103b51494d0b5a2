// Holds a process against a snapshot. What shrank makes no room for what grew.
#include "gate/trial.h"

#include <heapcore/analysis/diff.h>
#include <heapcore/util/work.h>

enum {
	// Depending on what is free, malloc serves one request with a block this much larger.
	GRANULE = 16,
	// From this size on, two leaks are seldom that close by chance.
	SPARSE_SIZES = 256,
	MOST_GROWTH_TOLD = 10
};

static uint64_t mean_size(struct hc_total total)
{
	return total.count ? total.bytes / total.count : 0;
}

static struct hc_total latest(const struct hc_diff *diff, const struct hc_diff_row *row)
{
	return row->totals[diff->snapshot_count - 1];
}

// By size, how many fewer leaked blocks there are than in the baseline.
struct shortfalls {
	struct hc_map of_remaining; // where some are left
	struct hc_map gone;
};

static struct shortfalls find_shortfalls(const struct hc_diff *diff)
{
	struct shortfalls found = {0};

	HC_EACH(row, &diff->rows) {
		struct hc_total before = row->totals[0], now = latest(diff, row);
		if (row->is_leaked && now.count < before.count)
			*hc_map_at(now.count ? &found.of_remaining : &found.gone,
				   mean_size(before)) += before.count - now.count;
	}
	return found;
}

static uint64_t offset_by(struct hc_map *shortfalls, uint64_t size, uint64_t excess)
{
	uint64_t *missing = hc_map_at(shortfalls, size), taken = HC_MIN(*missing, excess);

	*missing -= taken;
	return excess - taken;
}

// A few blocks of a known leak may trade places with the next larger size from run to run.
static struct hc_total new_leaks(const struct hc_diff *diff, const struct hc_diff_row *row,
				 struct shortfalls *shortfalls)
{
	struct hc_total before = row->totals[0], now = latest(diff, row);
	uint64_t size = mean_size(now);

	if (!row->is_leaked)
		return (struct hc_total){0};
	if (now.count <= before.count)
		return (struct hc_total){
			0, row->growth > (int64_t)(GRANULE * now.count) ? row->growth : 0};
	if (row->has_firm_type)
		return (struct hc_total){now.count - before.count,
					 row->growth > 0 ? (uint64_t)row->growth : size};
	uint64_t more =
		offset_by(&shortfalls->of_remaining, size - GRANULE, now.count - before.count);
	if (size >= SPARSE_SIZES)
		more = offset_by(&shortfalls->gone, size - GRANULE, more);
	if (before.count || size >= SPARSE_SIZES) {
		more = offset_by(&shortfalls->of_remaining, size + GRANULE, more);
		more = offset_by(&shortfalls->gone, size + GRANULE, more);
	}
	bool is_whole = more == now.count - before.count && row->growth > 0;
	return (struct hc_total){more, is_whole ? (uint64_t)row->growth : more * size};
}

static uint64_t key_of(const char *type, uint64_t size)
{
	return type ? hc_hash_text(type) : size;
}

// From a type's name, or without one a size, to the index of the largest such cause, plus one.
static struct hc_map index_causes(const struct hc_causes *causes)
{
	struct hc_map index = {0};

	for (size_t i = causes ? causes->list.count : 0; i--;) {
		const struct hc_cause *cause = &causes->list.items[i];
		*hc_map_at(&index, key_of(cause->type ? cause->type->name : NULL, cause->size)) =
			i + 1;
	}
	return index;
}

static struct hc_reason *add_row(const struct hc_trial *trial, const struct hc_diff *diff,
				 const struct hc_diff_row *row, uint64_t bytes)
{
	struct hc_total before = row->totals[0], now = latest(diff, row);
	const char *first = trial->gate->baseline ? "the baseline" : "the first snapshot";
	HC_AUTO_TEXT rate = {0};

	if (diff->milliseconds)
		hc_text_printf(&rate, " (%s an hour)",
			       hc_human_size(hc_diff_rate(diff, (int64_t)bytes)).text);
	if (row->kind == HC_MEMORY_MAPPINGS)
		return hc_verdict_add(
			trial->verdict, HC_REASON_GROWTH, "%s more in %s: %s, against %s in %s%s",
			hc_human_size(bytes).text, row->name, hc_human_size(now.bytes).text,
			hc_human_size(before.bytes).text, first, hc_text_get(&rate));
	return hc_verdict_add(
		trial->verdict, row->is_leaked ? HC_REASON_LEAK : HC_REASON_GROWTH,
		"%s more in %s: %s %s%s, against %s in %s%s", hc_human_size(bytes).text, row->name,
		hc_grouped(now.count).text, row->kind == HC_MEMORY_STACKS ? "thread" : "allocation",
		hc_plural(now.count), hc_grouped(before.count).text, first, hc_text_get(&rate));
}

static bool judge_leaks(const struct hc_trial *trial, const struct hc_diff *diff,
			const uint64_t *leaked)
{
	struct hc_leak_totals *totals = &trial->verdict->leaks;
	struct shortfalls shortfalls = find_shortfalls(diff);
	HC_FREE struct hc_total *news = hc_alloc(diff->rows.count + 1, sizeof(*news));

	totals->in_baseline = hc_heap_total(trial->analysis->heap, leaked);
	for (size_t i = 0; i < diff->rows.count; i++) {
		news[i] = new_leaks(diff, &diff->rows.items[i], &shortfalls);
		hc_total_add(&totals->counted, news[i]);
		totals->in_baseline.count -= news[i].count;
		totals->in_baseline.bytes -= news[i].bytes;
	}
	hc_map_deinit(&shortfalls.gone);
	hc_map_deinit(&shortfalls.of_remaining);
	if (!hc_trial_leaks_fail(trial))
		return true;

	HC_AUTO(hc_causes) *causes = hc_causes_find(trial->analysis, leaked);
	HC_AUTO_MAP cause_index = index_causes(causes);
	for (size_t i = 0; causes && i < diff->rows.count && !hc_cancelled(); i++) {
		if (!news[i].bytes)
			continue;
		const struct hc_diff_row *row = &diff->rows.items[i];
		// Blocks that only hang from other leaks are no cause.
		const uint64_t *number =
			hc_map_find(&cause_index, key_of(*row->type ? row->type : NULL,
							 mean_size(latest(diff, row))));
		struct hc_reason *reason = add_row(trial, diff, row, news[i].bytes);
		if (number)
			hc_trial_illustrate(trial, &causes->list.items[*number - 1], reason);
	}
	return !hc_cancelled();
}

static void judge_growth(const struct hc_trial *trial, const struct hc_diff *diff)
{
	struct hc_diff_sums sums = hc_diff_sum(diff);
	uint64_t untold = 0;
	size_t told = 0;

	if (sums.growing + sums.outside <= trial->gate->policy.max_growth)
		return;
	HC_EACH(row, &diff->rows) {
		if (row->trend != HC_TREND_GROWING)
			continue;
		if (told++ < MOST_GROWTH_TOLD)
			add_row(trial, diff, row, row->growth);
		else
			untold += row->growth;
	}
	if (untold)
		hc_verdict_add(trial->verdict, HC_REASON_GROWTH, "%s more in %zu other places",
			       hc_human_size(untold).text, told - MOST_GROWTH_TOLD);
}

// Whoever watches a process would not expect "clean" to pass over growth in silence.
static void note_growth(const struct hc_trial *trial, const struct hc_diff *diff)
{
	struct hc_diff_sums sums = hc_diff_sum(diff);
	int64_t growth = (int64_t)(sums.growing + sums.outside);

	if (growth)
		hc_caveats_note(&trial->analysis->caveats,
				"%s more is held than at first (%s an hour); that fails the check "
				"only with --max-growth, and --diff shows what grows",
				hc_human_size(growth).text,
				hc_human_size(hc_diff_rate(diff, growth)).text);
}

static bool can_be_trusted(const struct hc_gate *gate, struct hc_caveats *caveats)
{
	HC_EACH(snapshot, &gate->earlier) {
		if (!(*snapshot)->warnings.count)
			continue;
		if (*snapshot == gate->baseline)
			hc_caveats_gap(caveats,
				       "the baseline %s cannot be trusted, so save it again: %s",
				       gate->policy.baseline, (*snapshot)->warnings.items[0]);
		else
			hc_caveats_gap(caveats, "an earlier snapshot cannot be trusted: %s",
				       (*snapshot)->warnings.items[0]);
		return false;
	}
	return true;
}

bool hc_trial_compare(const struct hc_trial *trial, const uint64_t *leaked)
{
	const struct hc_gate *gate = trial->gate;
	struct hc_caveats *caveats = &trial->analysis->caveats;
	bool is_watched = HC_LAST(&gate->earlier) != gate->baseline;
	HC_FREE_VEC HC_VEC(const struct hc_snapshot *) series = {0};

	if (!can_be_trusted(gate, caveats) ||
	    (!gate->policy.has_max_growth && !is_watched &&
	     !hc_bitmap_count(leaked, trial->analysis->heap->count)))
		return true;
	HC_AUTO(hc_snapshot) *now = hc_snapshot_take(trial->analysis, leaked);
	if (!now)
		return false;
	HC_EACH(snapshot, &gate->earlier)
		HC_PUSH(&series, *snapshot);
	HC_PUSH(&series, now);
	HC_AUTO(hc_diff) *diff = hc_diff_create(series.items, series.count);
	HC_EACH(note, &diff->notes.list)
		hc_caveats_note(caveats, "%s", *note);
	if (diff->mismatch)
		hc_caveats_note(caveats, "%s", diff->mismatch);
	if (!judge_leaks(trial, diff, leaked))
		return false;
	if (gate->policy.has_max_growth)
		judge_growth(trial, diff);
	else if (is_watched)
		note_growth(trial, diff);
	return true;
}
