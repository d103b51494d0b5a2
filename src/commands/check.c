#include <heapcore/commands/command.h>

#include <heapcore/analysis/reach.h>

static struct hc_error *run_check(struct hc_session *session, struct hc_args args)
{
	struct hc_analysis *analysis = session->analysis;
	const uint64_t *leaked = hc_analysis_leaked(analysis);

	(void)args;
	if (!leaked)
		return hc_error_cancelled();
	struct hc_total total = hc_heap_total(analysis->heap, leaked);
	bool is_sure = hc_caveats_reliable(&analysis->caveats);
	bool fails = analysis->heap->damage.count || (is_sure && total.count);
	const char *verdict = fails ? "failed" : is_sure ? "clean" : "unknown";
	if (fails)
		session->status = hc_status_worse(session->status, HC_CHECK_FAILED);
	if (session->settings->json)
		hc_json_string(session->out, "verdict", verdict);
	else
		hc_out_line(session->out, "%s: %s leaked", verdict,
			    hc_human_size(total.bytes).text);
	return NULL;
}

const struct hc_command hc_command_check = {
	.name = "check",
	.usage = "",
	.summary = "Fail on leaks or corruption",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.reports_damage = true,
	.run = run_check,
};
