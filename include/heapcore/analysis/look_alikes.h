// The blocks in use that have the type of a lost one. Their owner is where the lost one probably
// belonged.
#pragma once

#include <heapcore/analysis/ownership.h>

struct hc_look_alikes {
	uint64_t count;
	const struct hc_owner *row; // that has the most of them
};

// NULL where there are none, and for a type that says too little, such as a string or an array.
const struct hc_look_alikes *hc_analysis_look_alikes(struct hc_analysis *analysis,
						     const struct hc_label *label);
