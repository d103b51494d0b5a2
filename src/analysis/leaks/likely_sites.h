// Gives leaks that are older than an attached recorder the site of newer ones that look the same.
#pragma once

#include <heapcore/analysis/leaks.h>

struct hc_site_offers {
	struct hc_map by_looks;
};

// For each lost root or cycle that has a site. `fill` is as from hc_fill_byte(), and 0 with a type.
void hc_site_offers_add(struct hc_site_offers *offers, const struct hc_cause *instance,
			uint8_t fill, bool is_text);
// Sets each cause's `likely_site`.
void hc_site_offers_lend(const struct hc_site_offers *offers, const struct hc_heap *heap,
			 struct hc_causes *causes);
