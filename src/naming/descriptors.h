// Types from the static descriptors that C's base structs point to.
#pragma once

#include "naming/flow.h"

// Gives the block the struct that an inner object is the base of. False where no descriptor names
// one.
bool hc_take_by_descriptor(struct hc_flow *flow, const struct hc_allocation *block,
			   const struct hc_role *base);
// Looks in untyped memory for more objects like those that were taken so, with the kind of base
// that has this index. False past the last kind.
bool hc_sweep_for_descriptors(struct hc_flow *flow, size_t index);
void hc_descriptors_destroy(struct hc_descriptors *descriptors);
