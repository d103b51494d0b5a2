// Finds where the first thread was stopped, and by what.
#include "analysis/crash/inquiry.h"

#include <signal.h>

static bool is_fault(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS;
}

// Many programs catch a fault, log it, and then abort or raise it again.
static bool may_be_in_handler(const struct hc_analysis *analysis)
{
	const struct hc_interruption *interruption = analysis->process->interruptions;

	return (is_fault(analysis->core->signal) || analysis->core->signal == SIGABRT) &&
	       hc_range_size(interruption->registers) && !interruption->was_working;
}

// The first signal is the outermost. Returns false where none came at an access that fails.
static bool find_caught_fault(struct hc_inquiry *inquiry)
{
	struct hc_bad_access access;

	for (size_t i = inquiry->calls->count; --i;) {
		const struct hc_call *call = &inquiry->calls->items[i];
		if (call->code != call->pc)
			continue;
		hc_backtracker_bad_access(inquiry->tracker, i, 0, &access);
		if (access.address || access.kind != HC_FAULT_UNKNOWN) {
			inquiry->stopped = inquiry->crash->call = i;
			return true;
		}
	}
	return false;
}

static void inquire(struct hc_inquiry *inquiry, bool has_crashed)
{
	const struct hc_core *core = inquiry->core;

	if (!hc_heap_abort_message(inquiry->heap).meaning && find_caught_fault(inquiry))
		hc_explain_fault(inquiry, 0);
	else if (!has_crashed)
		return;
	else if (core->signal == SIGILL)
		hc_conclude(inquiry, HC_CRASH_OTHER, "it met a trap or an illegal instruction");
	else if (core->signal == SIGFPE)
		hc_conclude(inquiry, HC_CRASH_OTHER,
			    "it divided by zero, or overflowed a division");
	else if (core->signal == SIGBUS && hc_core_mapping(core, core->fault_address))
		hc_conclude(inquiry, HC_CRASH_OTHER, "it used a mapped file beyond the file's end");
	else if (is_fault(core->signal) && !hc_heap_abort_message(inquiry->heap).meaning)
		hc_explain_fault(inquiry, core->fault_address);
	else
		hc_explain_abort(inquiry);
}

static void *build_crash(struct hc_analysis *analysis)
{
	const struct hc_core *core = analysis->core;
	struct hc_abort_message message = hc_heap_abort_message(analysis->heap);
	// Not every writer says who sent a signal.
	bool has_crashed =
		core->crashed || message.meaning || (message.text && core->signal == SIGABRT);
	struct hc_crash *crash = HC_NEW(struct hc_crash);
	struct hc_inquiry inquiry = {analysis, core, analysis->heap, .crash = crash};

	if (!core->threads.count || (!has_crashed && !may_be_in_handler(analysis)))
		return crash;
	inquiry.calls = hc_binaries_unwind(analysis->binaries, core->threads.items);
	inquiry.tracker = hc_backtracker_create(core, analysis->binaries, inquiry.calls);
	inquire(&inquiry, has_crashed);
	hc_backtracker_destroy(inquiry.tracker);
	return crash;
}

static void destroy_crash(void *result)
{
	struct hc_crash *crash = result;

	free(crash->account);
	free(crash);
}

const struct hc_crash *hc_analysis_crash(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_crash, destroy_crash};

	return hc_analysis_stage(analysis, &stage);
}
