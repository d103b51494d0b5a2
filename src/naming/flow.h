// Scans typed objects, and makes a claim for each pointer and container in them.
#pragma once

#include "naming/claims.h"

void hc_flow_scan(struct hc_flow *flow, const struct hc_object *object, struct hc_layout *type,
		  uint64_t count, enum hc_tier tier);
// Scans elements for as long as they are sound.
void hc_flow_scan_doubtful(struct hc_flow *flow, const struct hc_object *object,
			   struct hc_layout *type, uint64_t count, enum hc_tier tier);
// Scans a block as one object of the role's type.
void hc_flow_scan_block(struct hc_flow *flow, const struct hc_allocation *block,
			const struct hc_role *role);
// Claims the block as such an object, and scans it if that is news.
void hc_flow_take_object(struct hc_flow *flow, const struct hc_allocation *block,
			 const struct hc_role *role);
// Follows one pointer, container or union.
void hc_flow_follow_slot(struct hc_flow *flow, const struct hc_object *place,
			 const struct hc_slot *slot, enum hc_tier tier);

// Each scans what waits: what is sure, or all.
void hc_flow_finish_sure(struct hc_flow *flow);
void hc_flow_finish(struct hc_flow *flow);
