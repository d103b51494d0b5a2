// SPDX-License-Identifier: MIT
// For processors whose frames the recorder does not know: a private copy of the compiler's
// unwinder. It is slow, needs some kilobytes of stack, and trusts the unwind information.
#include "recorder.h"

#if !HCR_HAS_OWN_UNWINDER

#include <unwind.h>

struct trace {
	uint64_t *frames;
	unsigned count, most;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct trace *trace = argument;
	int was_interrupted = 0;
	uintptr_t pc = _Unwind_GetIPInfo(context, &was_interrupted);

	// Readers step back from a return address into the call.
	if (pc && (trace->count || !hcr_is_own_code(pc)))
		trace->frames[trace->count++] = (pc + (was_interrupted != 0)) & HCR_PC_MASK;
	return trace->count < trace->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

unsigned hcr_unwind(const struct hcr_cursor *cursor, uint64_t *frames, unsigned most)
{
	struct trace trace = {frames, 0, most};

	(void)cursor;
	_Unwind_Backtrace(add_frame, &trace);
	hcr_scrub_start_up();
	return trace.count;
}

// It keeps nothing between walks.
bool hcr_unwind_start(void)
{
	return true;
}

void hcr_unwind_forget(void)
{
}

struct hcr_pattern *hcr_unwind_pattern(const struct hcr_cursor *cursor, unsigned most,
				       enum hcr_share share)
{
	(void)cursor;
	(void)most;
	(void)share;
	return NULL;
}

#endif
