// pprof compares two profiles by the names of their frames. So no name here has a count, an address
// or anything else that changes as the process runs.
#include "commands/export_pprof.h"

#include "commands/origin.h"
#include "commands/top_table.h"

#include <heapcore/analysis/leaks.h>
#include <heapcore/analysis/moment.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/output/pprof.h>

static void add_sample(struct hc_pprof *profile, struct hc_pprof_sample sample,
		       const struct hc_origin *origin)
{
	HC_AUTO_TEXT text = {0};

	hc_text_add_origin(&text, "", origin);
	sample.origin = text.length ? text.chars : NULL;
	hc_pprof_add(profile, sample);
}

static void add_named(struct hc_pprof *profile, const char *name, const char *state,
		      struct hc_total total)
{
	uint32_t frame = hc_pprof_frame(profile, name, NULL, 0);

	hc_pprof_add(profile,
		     (struct hc_pprof_sample){&(hc_u32s){&frame, 1, 0}, total, state, NULL});
}

// A step such as "[*]" means nothing alone, and pprof would merge all that are spelled alike.
static uint32_t owner_frame(struct hc_pprof *profile, const struct hc_ownership *ownership,
			    const struct hc_owner *row)
{
	HC_AUTO_TEXT name = {0};

	if (row->parent)
		hc_owner_short_path(ownership, NULL, row, &name);
	else
		hc_owner_name(row, &name);
	if (row->type && row->own.count)
		hc_text_printf(&name, ": %s", row->type);
	return hc_pprof_frame(profile, hc_text_get(&name), NULL, 0);
}

static void add_owners(struct hc_pprof *profile, struct hc_analysis *analysis,
		       const struct hc_ownership *ownership)
{
	const struct hc_owner *rows = ownership->rows.items;
	HC_FREE uint32_t *frame_of = hc_alloc(ownership->rows.count, sizeof(*frame_of));
	HC_FREE_VEC hc_u32s frames = {0};

	for (uint32_t i = 1; i < ownership->rows.count; i++) {
		bool is_large = rows[i].own.bytes >= rows->held.bytes / HC_LEAST_SHARE_WITH_ORIGIN;
		frame_of[i] = owner_frame(profile, ownership, &rows[i]);
		frames.count = 0;
		for (uint32_t at = i; at; at = rows[at].parent)
			HC_PUSH(&frames, frame_of[at]);
		add_sample(profile,
			   (struct hc_pprof_sample){&frames, rows[i].own, "anchored", NULL},
			   is_large ? hc_owner_origin(analysis, &rows[i]) : NULL);
	}
}

static void add_leaks(struct hc_pprof *profile, struct hc_analysis *analysis,
		      const struct hc_causes *causes)
{
	HC_EACH(cause, &causes->list) {
		HC_FREE char *name =
			hc_format("leaked %s%s", cause->is_cycle ? "cycle of " : "", cause->name);
		uint32_t frames[] = {hc_pprof_frame(profile, name, NULL, 0),
				     hc_pprof_frame(profile, "(leaked)", NULL, 0)};
		bool is_large =
			cause->total.bytes >= causes->total.bytes / HC_LEAST_SHARE_WITH_ORIGIN;
		add_sample(profile,
			   (struct hc_pprof_sample){&(hc_u32s){frames, HC_LENGTH(frames), 0},
						    cause->total, "leaked", NULL},
			   is_large ? hc_analysis_origin(analysis, cause->example) : NULL);
	}
}

static void finish(struct hc_pprof *profile, const struct hc_analysis *analysis, struct hc_out *out)
{
	struct hc_moment moment = hc_moment_of(analysis->core);

	HC_EACH(gap, &analysis->caveats.gaps.list)
		hc_pprof_comment(profile, *gap);
	if (analysis->heap->damage.count)
		hc_pprof_comment(profile, "the heap is corrupt, so counts may be off");
	hc_pprof_write(profile, moment.program, moment.taken_at, out);
}

struct hc_error *hc_export_pprof_owners(struct hc_session *session, struct hc_out *out)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_ownership *ownership = hc_analysis_ownership(analysis);
	const struct hc_causes *causes = hc_analysis_leak_causes(analysis);
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);
	struct hc_pprof profile = {0};

	if (!ownership || !causes || !doubts)
		return hc_error_cancelled();
	add_owners(&profile, analysis, ownership);
	add_leaks(&profile, analysis, causes);
	add_named(&profile, "(leaked, but doubtful)", "doubtful",
		  hc_heap_total(analysis->heap, doubts->leaked));
	finish(&profile, analysis, out);
	return NULL;
}

static void add_site(struct hc_pprof *profile, const struct hc_sites *sites,
		     const struct hc_site_row *row)
{
	HC_FREE_VEC hc_u32s frames = {0};
	struct hc_total anchored = {row->total.count - HC_MIN(row->leaked.count, row->total.count),
				    row->total.bytes - HC_MIN(row->leaked.bytes, row->total.bytes)};

	if (row->site->calls_library)
		HC_PUSH(&frames, hc_pprof_frame(profile, row->site->via, NULL, 0));
	for (size_t depth = 0; depth < row->site->depth; depth++) {
		const struct hc_site_frame *frame = hc_sites_frame(sites, row->site, depth);
		HC_AUTO_TEXT name = {0};
		if (depth && frame->is_runtime)
			continue;
		if (frame->function)
			hc_text_add(&name, frame->function);
		else
			hc_site_frame_describe(frame, &name);
		HC_PUSH(&frames,
			hc_pprof_frame(profile, hc_text_get(&name), frame->file, frame->line));
	}
	hc_pprof_add(profile, (struct hc_pprof_sample){&frames, anchored, "anchored", NULL});
	hc_pprof_add(profile, (struct hc_pprof_sample){&frames, row->leaked, "leaked", NULL});
}

struct hc_error *hc_export_pprof_sites(struct hc_session *session, struct hc_out *out)
{
	struct hc_analysis *analysis = session->analysis;
	const struct hc_sites *sites = hc_analysis_sites(analysis);
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	struct hc_pprof profile = {0};

	if (!sites || !leaked)
		return hc_error_cancelled();
	struct hc_site_rows grouped = hc_sites_group(sites, analysis->heap->used, leaked, false);
	HC_EACH(row, &grouped.rows)
		add_site(&profile, sites, row);
	free(grouped.rows.items);
	// Under sampling, the estimates stand for the unrecorded blocks already.
	if (hc_sites_tables(sites)->sample_interval)
		hc_pprof_comment(&profile, "these figures are estimates from a sample");
	else
		add_named(&profile, "(no call stack)", NULL, grouped.unrecorded);
	finish(&profile, analysis, out);
	return NULL;
}
