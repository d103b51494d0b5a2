// Claims the blocks of a container whose type is known.
#pragma once

#include "naming/claims.h"

struct hc_container_claim {
	struct hc_container_visitor visitor;
	struct hc_flow *flow;
	struct hc_layout *type; // of the container
	enum hc_tier tier;
};

// The visitor's `block` and `spare`.
bool hc_claim_container_block(struct hc_container_visitor *visitor,
			      const struct hc_container *container,
			      const struct hc_allocation *block, enum hc_container_part part);
void hc_note_spare_capacity(struct hc_container_visitor *visitor,
			    const struct hc_container *container, const struct hc_allocation *block,
			    struct hc_range range);
// Adds to the naming the spare words of the claims that stand.
void hc_keep_spare_words(struct hc_flow *flow);
