#include <heapcore/analysis/corruption.h>

#include <heapcore/analysis/crash.h>

static bool is_among_damage(const struct hc_heap *heap, const struct hc_crash *crash)
{
	HC_EACH(damage, &heap->damage)
		if (damage == crash->damage || !crash->block || damage->culprit == crash->block)
			return true;
	return false;
}

static void *build_findings(struct hc_analysis *analysis)
{
	const struct hc_crash *crash = hc_analysis_crash(analysis);

	if (!crash)
		return NULL;
	hc_findings *findings = HC_NEW(hc_findings);
	const char *meaning = hc_heap_abort_message(analysis->heap).meaning;
	if (crash->is_heap_bug && crash->is_proven && !is_among_damage(analysis->heap, crash))
		HC_PUSH(findings, {{0},
				   crash->bug,
				   crash->block,
				   hc_format("the process died when %s", crash->account)});
	else if (meaning && !analysis->heap->damage.count) // that proves a bug, but not which block
		HC_PUSH(findings, {{0},
				   crash->is_heap_bug ? crash->bug : HC_DAMAGE_INVALID_FREE,
				   0,
				   hc_format("malloc aborted the process: %s", meaning)});
	HC_EACH(damage, &analysis->heap->damage)
		HC_PUSH(findings,
			{damage->bytes, damage->kind, damage->culprit, hc_strdup(damage->message)});
	return findings;
}

static void destroy_findings(void *result)
{
	hc_findings *findings = result;

	HC_EACH(finding, findings)
		free(finding->message);
	free(findings->items);
	free(findings);
}

const hc_findings *hc_analysis_findings(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_findings, destroy_findings};

	return hc_analysis_stage(analysis, &stage);
}
