#include <heapcore/analysis/naming.h>

#include <heapcore/analysis/reach.h>

static void *build_naming(struct hc_analysis *analysis)
{
	const uint64_t *anchored = hc_analysis_anchored(analysis);

	if (!anchored)
		return NULL;
	struct hc_naming *naming =
		hc_naming_create(analysis->roots, analysis->binaries, anchored, &analysis->caveats);
	hc_transition_update(naming); // for transition.h
	return naming;
}

static void destroy_naming(void *naming)
{
	hc_naming_destroy(naming);
}

const struct hc_naming *hc_analysis_naming(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_naming, destroy_naming};

	return hc_analysis_stage(analysis, &stage);
}

const struct hc_naming *hc_analysis_types(struct hc_analysis *analysis)
{
	return hc_analysis_naming(analysis);
}

const struct hc_naming *hc_analysis_types_of(struct hc_analysis *analysis, const uint64_t *members)
{
	(void)members;
	return hc_analysis_types(analysis);
}

const hc_u64s *hc_analysis_spare_words(struct hc_analysis *analysis)
{
	const struct hc_naming *naming = hc_analysis_types(analysis);

	return naming ? &naming->spare_words : NULL;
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
