#include <heapcore/analysis/resident.h>

#include "analysis/memory/residency.h"

static void *build_pages(struct hc_analysis *analysis)
{
	struct hc_pages *pages = HC_NEW(struct hc_pages);

	*pages = hc_pages_read(analysis->core);
	return pages;
}

static void destroy_pages(void *pages)
{
	free(((struct hc_pages *)pages)->file_holes.items);
	free(pages);
}

uint64_t hc_resident_bytes(struct hc_analysis *analysis, const struct hc_allocation *allocation)
{
	static const struct hc_stage stage = {build_pages, destroy_pages};
	struct hc_range whole_pages = {
		hc_align_up(allocation->address, HC_PAGE),
		hc_align_down(allocation->address + allocation->size, HC_PAGE)};
	const struct hc_pages *pages =
		hc_range_size(whole_pages) ? hc_analysis_stage(analysis, &stage) : NULL;

	if (!pages)
		return allocation->size;
	return allocation->size - hc_range_size(whole_pages) +
	       hc_pages_resident(pages, whole_pages);
}
