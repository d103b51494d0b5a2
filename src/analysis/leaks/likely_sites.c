#include "analysis/leaks/likely_sites.h"

#include <heapcore/analysis/owning.h>

// In place of a site's address.
enum {
	MANY_SITES = 1
};

// A size of 0 stands for text of any size, as it does in a cause.
static uint64_t looks_of(const struct hc_cause *cause, uint64_t size, uint8_t fill)
{
	uint64_t key = hc_hash_mix(cause->is_cycle, cause->doubt_kind);

	return cause->type ? hc_hash_mix(key, (uintptr_t)cause->type->name)
			   : hc_hash_mix(hc_hash_mix(key, size), fill);
}

static void offer(struct hc_site_offers *offers, uint64_t looks, const struct hc_site *site)
{
	uint64_t *known = hc_map_at(&offers->by_looks, looks);

	*known = !*known || *known == (uintptr_t)site ? (uintptr_t)site : MANY_SITES;
}

void hc_site_offers_add(struct hc_site_offers *offers, const struct hc_cause *instance,
			uint8_t fill, bool is_text)
{
	offer(offers, looks_of(instance, instance->size, fill), instance->site);
	if (is_text)
		offer(offers, looks_of(instance, 0, fill), instance->site);
}

void hc_site_offers_lend(const struct hc_site_offers *offers, const struct hc_heap *heap,
			 struct hc_causes *causes)
{
	HC_EACH(cause, &causes->list) {
		struct hc_allocation example = hc_heap_get(heap, cause->example);
		uint8_t fill = cause->type ? 0 : hc_fill_byte(&example);
		const uint64_t *known =
			hc_map_find(&offers->by_looks, looks_of(cause, cause->size, fill));
		if (!cause->site && known && *known != MANY_SITES)
			cause->likely_site = (const struct hc_site *)(uintptr_t)*known;
	}
}
