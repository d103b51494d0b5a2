#include "cli/watch.h"

#include "cli/requests.h"
#include "cli/visit.h"
#include "cli/waiting.h"

#include <heapcore/analysis/diff.h>
#include <heapcore/browse/browse.h>
#include <heapcore/gate/gate.h>
#include <heapcore/output/status.h>
#include <heapcore/util/times.h>

enum {
	MOST_KEPT = 200
};
#define NEGLIGIBLE_PAUSE 0.01 // seconds

struct watch {
	const struct hc_options *options;
	struct hc_session *session;
	struct hc_waiting waiting;
	bool is_browsed; // `browse` asks for each snapshot after the first
	struct hc_visit *latest;
	hc_snapshots snapshots; // the last is of `latest`
	uint64_t taken;
	uint64_t stride; // of the snapshots before the last, every so many is kept
	double longest_pause;
};

// Keeps the series evenly spaced, and bounded however long the watch goes on.
static void keep(struct watch *watch, struct hc_snapshot *snapshot)
{
	hc_snapshots *list = &watch->snapshots;

	if (watch->taken && (watch->taken - 1) % watch->stride)
		hc_snapshot_destroy(HC_POP(list));
	if (list->count == MOST_KEPT) {
		for (size_t i = 0; i < MOST_KEPT / 2; i++) {
			hc_snapshot_destroy(list->items[2 * i + 1]);
			list->items[i] = list->items[2 * i];
		}
		list->count /= 2;
		watch->stride *= 2;
	}
	HC_PUSH(list, snapshot);
	watch->taken++;
}

static void write_change(const struct hc_snapshot *before, const struct hc_snapshot *now,
			 struct hc_text *line)
{
	HC_AUTO(hc_diff) *diff = hc_diff_create((const struct hc_snapshot *[]){before, now}, 2);
	struct hc_diff_sums sums = hc_diff_sum(diff);

	hc_text_printf(line, " (%s)", hc_signed_size(sums.used).text);
	if (sums.outside)
		hc_text_printf(line, ", %s more mapped", hc_human_size(sums.outside).text);
	if (sums.leaking)
		hc_text_printf(line, ", %s more leaked", hc_human_size(sums.leaking).text);
	// An owner with a small part of the growth would only distract.
	if (sums.growing && diff->owners.count &&
	    diff->owners.items[0].growth >
		    (int64_t)(sums.growing + sums.leaking + sums.outside) / 10)
		hc_text_printf(line, "; %s in %s",
			       hc_signed_size(diff->owners.items[0].growth).text,
			       diff->owners.items[0].name);
}

static void show(const struct watch *watch, const struct hc_snapshot *snapshot)
{
	const struct hc_heap *heap = watch->latest->analysis->heap;
	HC_AUTO_TEXT line = {0};

	hc_text_printf(&line, "%s  snapshot %s",
		       hc_local_time_of_day(snapshot->moment.taken_at).text,
		       hc_grouped(watch->taken + 1).text);
	if (watch->options->times)
		hc_text_printf(&line, " of %s", hc_grouped(watch->options->times).text);
	hc_text_printf(&line, ": %s used",
		       hc_human_size(hc_heap_total(heap, heap->used).bytes).text);
	if (watch->snapshots.count)
		write_change(HC_LAST(&watch->snapshots), snapshot, &line);
	else
		hc_text_printf(&line, "; the next follows in %s, and Ctrl-C answers at once",
			       hc_human_duration((uint64_t)(watch->options->every * 1000)).text);
	hc_status_say(NULL, "%s", line.chars);
}

static struct hc_error *take_next(struct watch *watch)
{
	HC_AUTO(hc_visit) *visit = NULL;

	// The latest core stays until there is a newer one, but it need not hold memory.
	if (watch->latest)
		hc_analysis_drop_stages(watch->latest->analysis);
	struct hc_error *error = hc_visit_take(watch->options, &visit);
	if (error)
		return error;
	hc_status_show();
	struct hc_snapshot *snapshot = hc_snapshot_take(visit->analysis, NULL);
	hc_status_hide();
	if (!snapshot)
		return hc_error_cancelled();
	hc_visit_destroy(watch->latest);
	watch->latest = HC_TAKE(visit);
	watch->longest_pause = HC_MAX(watch->longest_pause, watch->latest->capture.pause);
	if (!watch->options->settings.quiet && !watch->is_browsed)
		show(watch, snapshot);
	keep(watch, snapshot);
	return NULL;
}

// An error says why there is to be no further snapshot.
static struct hc_error *wait_until(const struct watch *watch, double deadline)
{
	enum hc_wait_end end = hc_wait_until(&watch->waiting, deadline);

	if (end == HC_WAIT_IS_OVER)
		return NULL;
	return hc_error_new(end == HC_WAIT_INTERRUPTED ? "it was interrupted"
						       : "the process has ended");
}

// Why the watch ended early, or NULL where it ran its course.
static struct hc_error *take_all(struct watch *watch)
{
	double next_at = hc_clock();
	struct hc_error *error = take_next(watch);

	while (!error && watch->taken != watch->options->times) {
		next_at = hc_next_turn(next_at, watch->options->every);
		if (!(error = wait_until(watch, next_at)))
			error = take_next(watch);
	}
	return error;
}

static void add_notes(const struct watch *watch, const struct hc_error *early_end, bool is_wanted)
{
	struct hc_caveats *caveats = &watch->latest->analysis->caveats;

	if (early_end && (watch->options->times || !is_wanted))
		hc_caveats_note(caveats, "the watch ended after %s snapshots: %s",
				hc_grouped(watch->taken).text, early_end->message);
	if (watch->longest_pause > 2 * watch->latest->capture.pause + NEGLIGIBLE_PAUSE)
		hc_caveats_note(caveats, "the longest pause for an earlier snapshot was %.1f ms",
				watch->longest_pause * 1000);
	if (watch->stride > 1)
		hc_caveats_note(caveats, "of %s snapshots, %zu evenly spaced ones are compared",
				hc_grouped(watch->taken).text, watch->snapshots.count);
}

// Puts the latest core, and the series that ends with it, before the commands.
static void present(struct watch *watch)
{
	struct hc_session *session = watch->session;
	struct hc_gate *gate = session->gate;

	session->analysis = watch->latest->analysis;
	session->gaps_told = 0;
	session->watched = watch->taken > 1 ? &watch->snapshots : NULL;
	if (gate)
		gate->earlier.count = gate->baseline != NULL;
	for (size_t i = 0; gate && i + 1 < watch->snapshots.count; i++)
		HC_PUSH(&gate->earlier, watch->snapshots.items[i]);
}

static void answer(struct watch *watch)
{
	present(watch);
	hc_run_requests(watch->options, watch->session);
	watch->session->analysis = NULL;
	watch->session->watched = NULL;
}

static void watch_then_answer(struct watch *watch)
{
	HC_AUTO(hc_error) *early_end = take_all(watch);
	bool is_wanted = hc_wait_until(&watch->waiting, 0) == HC_WAIT_INTERRUPTED;

	hc_waiting_end(&watch->waiting);
	if (watch->taken > 1) {
		add_notes(watch, early_end, is_wanted);
		answer(watch);
	} else if (watch->taken) {
		hc_session_fail(
			watch->session,
			hc_error_wrap(HC_TAKE(early_end),
				      "the watch ended after one snapshot, and growth takes two"));
	} else {
		hc_session_fail(watch->session, HC_TAKE(early_end));
	}
}

static struct hc_error *renew(void *context, bool *is_over)
{
	struct watch *watch = context;

	*is_over = watch->taken == watch->options->times;
	if (*is_over)
		return NULL;
	struct hc_error *error = wait_until(watch, 0);
	if (!error && !(error = take_next(watch)))
		present(watch);
	return error;
}

static void answer_while_watching(struct watch *watch)
{
	struct hc_renewal renewal = {watch->options->every, renew, watch};
	struct hc_error *error = hc_browse_check_terminal();

	if (!error)
		error = take_next(watch);
	if (!watch->latest) {
		hc_session_fail(watch->session, error);
	} else {
		watch->session->renewal = &renewal;
		answer(watch);
		watch->session->renewal = NULL;
	}
	hc_waiting_end(&watch->waiting);
}

static bool is_browsed(const struct hc_options *options)
{
	HC_EACH(request, &options->requests)
		if (!strcmp(request->command ? request->command->name : request->text, "browse"))
			return true;
	return false;
}

void hc_run_watch(const struct hc_options *options, struct hc_session *session)
{
	struct watch watch = {.options = options,
			      .session = session,
			      .waiting = hc_waiting_begin((pid_t)options->pid),
			      .is_browsed = is_browsed(options),
			      .stride = 1};

	(watch.is_browsed ? answer_while_watching : watch_then_answer)(&watch);
	hc_snapshots_deinit(&watch.snapshots);
	hc_visit_destroy(watch.latest);
}
