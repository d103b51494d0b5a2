// Which header gets a block that several claim.
#pragma once

#include "containers/prober.h"

// Decides between each block's claim in the table and those that it outbid, which it sorts.
void hc_rivals_settle(struct hc_prober *prober, hc_bids *outbid);
// True for a header that lies in the spare capacity of another container.
bool hc_header_is_stale(const struct hc_prober *prober, uint64_t header);
