// Takes back the roles that came only through a block whose own was then disputed.
#pragma once

#include "naming/flow_state.h"

// The cost is in proportion to what is taken back. A role that a second claim confirmed stays.
void hc_withdraw_disputed_roles(struct hc_flow *flow);
