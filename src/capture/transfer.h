// Works out the steps that move the rest of a transfer that was cut short.
#pragma once

#include "capture/continuation.h"

enum hc_rest {
	HC_REST_NONE, // the call did all that it was asked
	HC_REST_PLANNED,
	HC_REST_IMPOSSIBLE
};

// `continuation->original` is the call, and its result the bytes that it has moved.
enum hc_rest hc_transfer_plan_rest(pid_t tid, struct hc_continuation *continuation);
