// Types for the blocks that no typed pointer reaches: those that are leaked, or held by a `void *`.
#pragma once

#include "naming/flow_state.h"

void hc_guess_types(struct hc_naming *naming);
