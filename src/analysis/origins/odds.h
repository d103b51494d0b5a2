// How likely each maker is to have made a block.
#pragma once

#include "analysis/origins/holders.h"
#include "analysis/origins/index.h"

struct hc_chance {
	uint32_t module, maker;
	unsigned header; // as in struct hc_specimen
	double share;	 // of 1; what all leave over is the chance that it is none of them
	double evidence; // in bits, from the block's contents
};
typedef HC_VEC(struct hc_chance) hc_chances;

struct hc_odds {
	const struct hc_analysis *analysis;
	const struct hc_maker_index *makers;
	struct hc_holder_finder holders;
	struct hc_map known; // from an id and a depth to an index below, plus one
	HC_VEC(hc_chances) results;
};

// The likeliest first. The list belongs to `odds`. `holder` may be HC_NO_ID.
hc_chances hc_odds_for(struct hc_odds *odds, hc_id id, hc_id holder);
void hc_odds_deinit(struct hc_odds *odds);
