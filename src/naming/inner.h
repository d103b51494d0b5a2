// Improves on the roles of blocks in which a pointer found only an inner object.
#pragma once

#include "naming/flow.h"

// Makes arrays or enclosing structs of the blocks in `flow->inner`, and finishes the flow.
void hc_resolve_inner_objects(struct hc_flow *flow);
