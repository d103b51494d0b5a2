// Which rules match a leaked block by its names, and how closely.
#pragma once

#include "gate/rule_index.h"

#include <heapcore/analysis/naming.h>

enum hc_closeness {
	HC_MATCH_BY_WILDCARD = 1,
	HC_MATCH_BY_SURROUNDINGS, // a module, or any frame
	HC_MATCH_BY_NAME,	  // the type, or the function that allocated it
};

typedef HC_VEC(struct hc_rule_match {
	uint32_t rule;
	enum hc_closeness closeness;
}) hc_rule_matches;

struct hc_rule_matcher;
struct hc_rule_matcher *hc_rule_matcher_create(struct hc_analysis *analysis,
					       const struct hc_naming *naming,
					       const hc_rules *rules);
void hc_rule_matcher_destroy(struct hc_rule_matcher *matcher);
HC_DEFINE_AUTO(hc_rule_matcher)

// Lasts until the next call. A rule may be there with several closenesses.
hc_rule_matches hc_rule_matcher_find(struct hc_rule_matcher *matcher,
				     const struct hc_allocation *block);
