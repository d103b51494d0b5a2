// The loop of the view: draw, wait, and take in keys and whatever the worker has finished.
#include "browse/keys.h"
#include "browse/terminal.h"
#include "browse/worker.h"

#include <heapcore/output/out.h>
#include <heapcore/util/times.h>

#include <curses.h>

struct browser {
	const struct hc_browse_source *source;
	struct hc_browse_model *first, *latest; // the same until a refresh
	struct hc_controls controls;
	struct hc_worker worker;

	const struct hc_browse_row *explained;
	struct hc_text explanation;

	bool refreshes;
	double next_refresh; // by hc_clock()
	struct hc_error *last_refresh_error;
};

static void show_model(struct browser *browser, struct hc_browse_model *model)
{
	struct hc_controls *controls = &browser->controls;
	size_t count = HC_MIN(model->tabs.count, HC_MOST_TABS);

	for (size_t i = 0; i < HC_MOST_TABS; i++) {
		if (i < count)
			hc_view_show(&controls->views[i], &model->tabs.items[i],
				     browser->source->refresh ? browser->first : NULL);
		else
			controls->views[i].lines.count = 0;
	}
	if (!controls->screen.view || controls->screen.view >= controls->views + count)
		controls->screen.view = controls->views;
	if (browser->latest != browser->first)
		hc_browse_model_destroy(browser->latest);
	controls->screen.model = browser->latest = model;
	browser->explained = NULL;
}

static void collect(struct browser *browser)
{
	struct hc_worker *worker = &browser->worker;
	enum hc_job job = hc_worker_collect(worker);

	if (job == HC_JOB_EXPLAIN) {
		browser->explained = worker->row;
		hc_text_truncate(&browser->explanation, 0);
		hc_text_add(&browser->explanation, hc_text_get(&worker->explanation));
	} else if (job == HC_JOB_REFRESH) {
		browser->refreshes = worker->model;
		browser->last_refresh_error = HC_TAKE(worker->error);
		browser->next_refresh = hc_next_turn(browser->next_refresh, browser->source->every);
		if (browser->last_refresh_error) {
			hc_text_truncate(&browser->controls.message, 0);
			hc_text_printf(&browser->controls.message, " no more snapshots: %s",
				       browser->last_refresh_error->message);
		}
		if (worker->model)
			show_model(browser, HC_TAKE(worker->model));
	}
}

static void start_work(struct browser *browser)
{
	const struct hc_browse_row *selection = hc_view_selection(browser->controls.screen.view);

	if (browser->worker.job)
		return;
	hc_terminal_suspend_if_requested();
	if (browser->refreshes && hc_clock() >= browser->next_refresh)
		hc_worker_start(&browser->worker, HC_JOB_REFRESH, NULL);
	else if (selection && selection != browser->explained)
		hc_worker_start(&browser->worker, HC_JOB_EXPLAIN, selection);
}

static uint64_t milliseconds_watched(const struct browser *browser)
{
	return browser->latest->taken_at -
	       HC_MIN(browser->first->taken_at, browser->latest->taken_at);
}

static void write_activity(const struct browser *browser, struct hc_text *out)
{
	double left = browser->next_refresh - hc_clock();

	if (!browser->source->refresh)
		return;
	hc_text_printf(out, "at %s", hc_local_time_of_day(browser->latest->taken_at).text);
	if (browser->latest != browser->first)
		hc_text_printf(out, ", after %s",
			       hc_human_duration(milliseconds_watched(browser)).text);
	if (browser->last_refresh_error)
		hc_text_printf(out, "; stopped: %s", browser->last_refresh_error->message);
	else if (!browser->refreshes)
		hc_text_add(out, "; the last snapshot");
	else if (left <= 0)
		hc_text_add(out, "; taking a snapshot");
	else
		hc_text_printf(out, "; next in %s",
			       hc_human_duration(((uint64_t)left + 1) * 1000).text);
}

static void write_pane(const struct browser *browser, struct hc_text *out)
{
	const struct hc_view *view = browser->controls.screen.view;
	const struct hc_browse_row *row = hc_view_selection(view);
	uint64_t milliseconds = milliseconds_watched(browser);
	int64_t growth;

	if (!row)
		return;
	hc_escape(row->label, out);
	hc_text_add(out, "\n");
	if (hc_view_growth(view, row, &growth) && growth && milliseconds)
		hc_text_printf(out, "%s in %s, which is %s an hour\n", hc_signed_size(growth).text,
			       hc_human_duration(milliseconds).text,
			       hc_signed_size(hc_per_hour(growth, milliseconds)).text);
	hc_text_add(out, row == browser->explained ? hc_text_get(&browser->explanation) : "...");
}

static void draw(struct browser *browser)
{
	struct hc_screen *screen = &browser->controls.screen;
	HC_FREE char *last_line = hc_controls_last_line(&browser->controls);
	HC_AUTO_TEXT activity = {0};
	HC_AUTO_TEXT pane = {0};

	write_activity(browser, &activity);
	if (browser->controls.shows_help)
		hc_text_add(&pane, hc_key_help);
	else
		write_pane(browser, &pane);
	hc_screen_draw(screen, (struct hc_screen_texts){hc_text_get(&activity), hc_text_get(&pane),
							last_line});
}

static void run(struct browser *browser)
{
	struct hc_controls *controls = &browser->controls;

	hc_screen_choose_colors();
	while (!controls->has_quit && !hc_terminal_must_close()) {
		start_work(browser);
		draw(browser);
		hc_terminal_wait(browser->worker.done);
		for (int key; !controls->has_quit && (key = getch()) != ERR;)
			hc_controls_press(controls, key);
		collect(browser);
	}
}

struct hc_error *hc_browse(struct hc_browse_model *model, const struct hc_browse_source *source)
{
	struct browser browser = {.source = source,
				  .first = model,
				  .latest = model,
				  .refreshes = source->refresh,
				  .next_refresh = hc_clock() + source->every};
	struct hc_error *error = hc_worker_init(&browser.worker, source);

	show_model(&browser, model);
	if (!error)
		error = hc_terminal_open();
	if (!error)
		run(&browser);
	hc_worker_deinit(&browser.worker);
	if (!error)
		hc_terminal_close();
	for (size_t i = 0; i < HC_MOST_TABS; i++)
		hc_view_deinit(&browser.controls.views[i]);
	if (browser.latest != model)
		hc_browse_model_destroy(browser.latest);
	hc_browse_model_destroy(model);
	hc_error_destroy(browser.last_refresh_error);
	free(browser.controls.search.chars);
	free(browser.controls.message.chars);
	free(browser.explanation.chars);
	return error;
}
