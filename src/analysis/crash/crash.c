#include <heapcore/analysis/crash.h>

#include <inttypes.h>
#include <signal.h>

static void *build_crash(struct hc_analysis *analysis)
{
	const struct hc_core *core = analysis->core;
	struct hc_crash *crash = HC_NEW(struct hc_crash);

	if (!core->crashed || !core->threads.count)
		return crash;
	if (core->signal == SIGABRT)
		crash->kind = HC_CRASH_ABORT;
	else if (core->signal != SIGSEGV || !core->fault_address)
		crash->kind = HC_CRASH_OTHER;
	else
		crash->kind = core->fault_address < HC_PAGE ? HC_CRASH_NULL_POINTER
							    : HC_CRASH_WILD_POINTER;
	return crash;
}

const struct hc_crash *hc_analysis_crash(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_crash, free};

	return hc_analysis_stage(analysis, &stage);
}

const char *hc_crash_kind_name(const struct hc_crash *crash)
{
	static const char *const names[] = {"none", "null pointer", "wild pointer", "abort",
					    "other"};

	return names[crash->kind];
}

void hc_crash_sentence(struct hc_analysis *analysis, const struct hc_crash *crash,
		       struct hc_text *out)
{
	const char *message = hc_heap_abort_message(analysis->heap).text;

	if (crash->kind == HC_CRASH_NULL_POINTER)
		hc_text_add(out, "The program followed a null pointer.");
	else if (crash->kind == HC_CRASH_WILD_POINTER)
		hc_text_printf(out, "The program faulted at 0x%" PRIx64 ".",
			       analysis->core->fault_address);
	else if (crash->kind == HC_CRASH_ABORT && message)
		hc_text_printf(out, "The program aborted with \"%s\".", message);
	else if (crash->kind == HC_CRASH_ABORT)
		hc_text_add(out, "The program aborted.");
	else if (crash->kind == HC_CRASH_OTHER)
		hc_text_add(out, "The program faulted.");
}
