#include <heapcore/analysis/corruption.h>

const char *hc_damage_kind_name(enum hc_damage_kind kind)
{
	static const char *const names[] = {
		[HC_DAMAGE_OVERFLOW] = "overflow",
		[HC_DAMAGE_OFF_BY_ONE] = "off-by-one",
		[HC_DAMAGE_DOUBLE_FREE] = "double free",
		[HC_DAMAGE_WRITE_AFTER_FREE] = "write after free",
		[HC_DAMAGE_INVALID_FREE] = "invalid free",
		[HC_DAMAGE_WILD_WRITE] = "wild write",
	};

	return names[kind];
}

static void *build_findings(struct hc_analysis *analysis)
{
	const struct hc_last_words *last = &analysis->heap->last_words;
	hc_findings *findings = HC_NEW(hc_findings);

	HC_EACH(damage, &analysis->heap->damage)
		HC_PUSH(findings,
			{damage->bytes, damage->kind, damage->culprit, hc_strdup(damage->message)});
	if (!findings->count && last->meaning)
		HC_PUSH(findings, {.kind = last->kind,
				   .message = hc_format("malloc aborted the process: %s",
							last->meaning)});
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
