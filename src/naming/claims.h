// Settles rival claims on a block.
#pragma once

#include "naming/flow_state.h"

enum hc_claim_outcome {
	HC_REFUSED,
	HC_TAKEN,
	HC_ALREADY // it has that role, or one as good
};

enum hc_claim_outcome hc_claim_block(struct hc_flow *flow, hc_id id, const struct hc_role *claim);
