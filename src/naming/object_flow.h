// The flow of types from the objects that are known by their vtables, on all threads.
#pragma once

#include "naming/flow.h"

void hc_flow_from_objects(struct hc_flow *flow);
