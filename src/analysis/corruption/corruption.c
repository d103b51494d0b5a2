#include <heapcore/analysis/corruption.h>

#include <heapcore/heap/allocator.h>
#include <heapcore/symbols/debug.h>

const char *hc_damage_kind_name(enum hc_damage_kind kind)
{
	static const char *const names[] = {
		[HC_DAMAGE_OVERFLOW] = "overflow",
		[HC_DAMAGE_OFF_BY_ONE] = "off-by-one",
		[HC_DAMAGE_UNDERFLOW] = "underflow",
		[HC_DAMAGE_DOUBLE_FREE] = "double free",
		[HC_DAMAGE_WRITE_AFTER_FREE] = "write after free",
		[HC_DAMAGE_INVALID_FREE] = "invalid free",
		[HC_DAMAGE_WILD_WRITE] = "wild write",
	};

	return names[kind];
}

// Only the registers that a call preserves can be recovered for the frames above the innermost.
static void read_failed_call(struct hc_analysis *analysis, struct hc_failed_call *out)
{
	const struct hc_core *core = analysis->core;
	const hc_calls *calls = hc_binaries_unwind(analysis->binaries, core->threads.items);
	const struct hc_module *library = hc_core_module(core, calls->items[0].code);
	const struct hc_call *caller = calls->items;

	while (caller < &HC_LAST(calls) && hc_core_module(core, caller->code) == library)
		caller++;
	for (const struct hc_call *call = calls->items; call < caller; call++) {
		uint64_t registers = call->known & core->arch->preserved;
		HC_EACH_BIT(i, &registers, core->arch->register_count)
			HC_PUSH(call->values[i] == caller->values[i] ? &out->kept : &out->own,
				call->values[i]);
	}
}

static struct hc_damage finding_of_abort(struct hc_analysis *analysis)
{
	struct hc_failed_call call = {0};

	if (analysis->core->threads.count)
		read_failed_call(analysis, &call);
	struct hc_damage finding = hc_heap_explain_abort(analysis->heap, &call);
	free(call.own.items);
	free(call.kept.items);
	return finding;
}

static void *build_findings(struct hc_analysis *analysis)
{
	hc_findings *findings = HC_NEW(hc_findings);

	HC_EACH(damage, &analysis->heap->damage)
		HC_PUSH(findings,
			{damage->bytes, damage->kind, damage->culprit, hc_strdup(damage->message)});
	if (!findings->count && hc_heap_abort_message(analysis->heap).meaning)
		HC_PUSH(findings, finding_of_abort(analysis));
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
