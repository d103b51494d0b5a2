// Gathers the snapshots that `diff` and `report` compare.
#include "commands/reports.h"

static struct hc_error *load_snapshot(struct hc_session *session, const char *path,
				      hc_snapshots *list)
{
	struct hc_snapshot *snapshot = NULL;
	struct hc_error *error = hc_snapshot_load(path, &session->settings->binaries, &snapshot);

	if (error)
		return error;
	HC_PUSH(list, snapshot);
	HC_EACH(warning, &snapshot->warnings)
		hc_caveats_gap(&session->own_caveats, "%s: %s", path, *warning);
	return NULL;
}

static struct hc_error *add_own_snapshot(struct hc_session *session, hc_snapshots *list)
{
	if (!session->analysis && session->core_path && hc_is_snapshot_file(session->core_path))
		return load_snapshot(session, session->core_path, list);
	struct hc_error *error = hc_session_prepare(session);
	struct hc_snapshot *snapshot = error ? NULL : hc_snapshot_take(session->analysis, NULL);

	if (!snapshot)
		return error ? error : hc_error_cancelled();
	HC_PUSH(list, snapshot);
	return NULL;
}

static void adopt_caveats(struct hc_session *session, const struct hc_diff *diff)
{
	for (size_t i = 0; session->watched && i + 1 < session->watched->count; i++) {
		const struct hc_snapshot *snapshot = session->watched->items[i];
		HC_EACH(warning, &snapshot->warnings)
			if (!hc_names_find(&session->analysis->caveats.gaps, *warning,
					   &(uint32_t){0}))
				hc_caveats_gap(&session->own_caveats, "in an earlier snapshot, %s",
					       *warning);
	}
	HC_EACH(note, &diff->notes.list)
		hc_caveats_note(&session->own_caveats, "%s", *note);
	if (diff->mismatch)
		hc_caveats_caution(&session->own_caveats, "%s", diff->mismatch);
}

struct hc_error *hc_session_diff(struct hc_session *session, struct hc_args earlier,
				 struct hc_diff **out)
{
	__attribute__((cleanup(hc_snapshots_deinit))) hc_snapshots owned = {0};
	HC_FREE_VEC HC_VEC(const struct hc_snapshot *) series = {0};
	struct hc_error *error = NULL;

	for (size_t i = 0; !error && i < earlier.count; i++)
		error = load_snapshot(session, earlier.items[i], &owned);
	if (!error && !session->watched)
		error = add_own_snapshot(session, &owned);
	if (error)
		return error;
	HC_EACH(snapshot, &owned)
		HC_PUSH(&series, *snapshot);
	HC_EACH(snapshot, session->watched ? session->watched : &(hc_snapshots){0})
		HC_PUSH(&series, *snapshot);
	*out = hc_diff_create(series.items, series.count);
	adopt_caveats(session, *out);
	return NULL;
}
