#include <heapcore/analysis/naming.h>

#include <heapcore/analysis/reach.h>

static void *build_naming(struct hc_analysis *analysis)
{
	const uint64_t *anchored = hc_analysis_anchored(analysis);

	if (!anchored)
		return NULL;
	struct hc_naming *naming = HC_NEW(struct hc_naming);
	naming->types = hc_types_create(analysis->roots, analysis->binaries);
	hc_types_find_containers(naming->types);
	hc_types_find_objects(naming->types);
	naming->dwarf = hc_dwarf_create(naming->types, anchored, &analysis->caveats);
	hc_types_name_the_rest(naming->types);
	hc_dwarf_name_owners(naming->dwarf);
	return naming;
}

static void destroy_naming(void *result)
{
	struct hc_naming *naming = result;

	hc_dwarf_destroy(naming->dwarf);
	hc_types_destroy(naming->types);
	free(naming);
}

const struct hc_naming *hc_analysis_naming(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_naming, destroy_naming};

	return hc_analysis_stage(analysis, &stage);
}

static void *build_sites(struct hc_analysis *analysis)
{
	return hc_sites_create(analysis->record, analysis->heap, analysis->binaries,
			       &analysis->caveats);
}

static void destroy_sites(void *sites)
{
	hc_sites_destroy(sites);
}

struct hc_sites *hc_analysis_sites(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_sites, destroy_sites};

	return analysis->record ? hc_analysis_stage(analysis, &stage) : NULL;
}

static void *build_signatures(struct hc_analysis *analysis)
{
	return hc_signatures_create(analysis->core, analysis->binaries);
}

static void destroy_signatures(void *signatures)
{
	hc_signatures_destroy(signatures);
}

struct hc_signatures *hc_analysis_signatures(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_signatures, destroy_signatures};

	return hc_analysis_stage(analysis, &stage);
}

bool hc_naming_fill(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_fill *out)
{
	return hc_dwarf_fill(naming->dwarf, allocation, out) ||
	       hc_types_pattern_fill(naming->types, allocation, out);
}
