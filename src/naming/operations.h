// Types from the tables of functions that Rust's hand-made trait objects point to.
#pragma once

#include "naming/flow.h"

// Gives the block the struct that an inner object is the header of. False where no table names one.
// `known` remembers the tables.
bool hc_take_by_operations(struct hc_flow *flow, struct hc_map *known,
			   const struct hc_allocation *block, const struct hc_role *header);
