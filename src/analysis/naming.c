#include <heapcore/analysis/naming.h>

#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

// The namings of one core build on each other, so they are one stage that grows as it is asked.
struct namings {
	HC_VEC(struct hc_survey *) surveys; // all but the last were spoilt by a cancellation
	bool is_spoilt;			    // so was the last
	struct hc_naming *whole;
	bool has_fallback_names;
	HC_VEC(struct partial {
		struct hc_naming *naming;
		uint64_t *scope;
	}) partials;
};

static void *build_namings(struct hc_analysis *analysis)
{
	(void)analysis;
	return HC_NEW(struct namings);
}

static void destroy_namings(void *result)
{
	struct namings *namings = result;

	hc_naming_destroy(namings->whole);
	HC_EACH(partial, &namings->partials) {
		hc_naming_destroy(partial->naming);
		free(partial->scope);
	}
	HC_EACH(survey, &namings->surveys)
		hc_survey_destroy(*survey);
	free(namings->partials.items);
	free(namings->surveys.items);
	free(namings);
}

// With a survey that is fit for use; NULL once cancelled.
static struct namings *namings_of(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_namings, destroy_namings};
	struct namings *namings = hc_analysis_stage(analysis, &stage);

	if (!namings || (namings->surveys.count && !namings->is_spoilt))
		return namings;
	struct hc_survey *survey =
		hc_survey_create(analysis->roots, analysis->binaries, &analysis->caveats);
	if (hc_cancelled()) {
		hc_survey_destroy(survey);
		return NULL;
	}
	HC_PUSH(&namings->surveys, survey);
	namings->is_spoilt = false;
	return namings;
}

static const uint64_t *anchored_of(void *analysis)
{
	return hc_analysis_anchored(analysis);
}

static struct hc_naming *create_naming(struct hc_analysis *analysis, struct namings *namings,
				       const uint64_t *scope)
{
	struct hc_survey *survey = HC_LAST(&namings->surveys);
	struct hc_naming *naming =
		hc_naming_create(survey, (struct hc_naming_request){scope, anchored_of, analysis});

	if (hc_cancelled()) {
		// Earlier answers may still use the survey's types and its spare words.
		hc_naming_destroy(HC_TAKE(naming));
		hc_container_table_destroy(HC_TAKE(survey->containers));
		namings->is_spoilt = true;
	}
	return naming;
}

static const struct hc_naming *whole_of(struct hc_analysis *analysis)
{
	struct namings *namings = namings_of(analysis);

	if (namings && !namings->whole && !hc_cancelled())
		namings->whole = create_naming(analysis, namings, NULL);
	return namings ? namings->whole : NULL;
}

const struct hc_naming *hc_analysis_types(struct hc_analysis *analysis)
{
	return whole_of(analysis);
}

const struct hc_naming *hc_analysis_naming(struct hc_analysis *analysis)
{
	struct namings *namings = whole_of(analysis) ? namings_of(analysis) : NULL;

	if (namings && !namings->has_fallback_names) {
		hc_naming_name_the_rest(namings->whole);
		namings->has_fallback_names = !hc_cancelled();
	}
	return namings && namings->has_fallback_names ? namings->whole : NULL;
}

static bool is_within(const uint64_t *members, const uint64_t *scope, size_t count)
{
	for (size_t i = 0; i < hc_bitmap_words(count); i++)
		if (members[i] & ~scope[i])
			return false;
	return true;
}

const struct hc_naming *hc_analysis_types_of(struct hc_analysis *analysis, const uint64_t *members)
{
	struct namings *namings = namings_of(analysis);
	size_t count = analysis->heap->count;

	if (!namings || namings->whole)
		return namings ? namings->whole : NULL;
	HC_EACH(partial, &namings->partials)
		if (is_within(members, partial->scope, count))
			return partial->naming;
	HC_FREE uint64_t *scope = hc_bitmap_copy(members, count);
	hc_bitmap_intersect(scope, analysis->heap->used, count);
	struct hc_naming *naming = create_naming(analysis, namings, scope);
	if (!naming)
		return hc_cancelled() ? NULL : hc_analysis_types(analysis);
	HC_PUSH(&namings->partials, {naming, HC_TAKE(scope)});
	return naming;
}

const hc_u64s *hc_analysis_spare_words(struct hc_analysis *analysis)
{
	struct namings *namings = namings_of(analysis);
	const struct hc_survey *survey = namings ? HC_LAST(&namings->surveys) : NULL;

	if (!survey || !survey->has_hidden_containers)
		return survey ? &survey->spare_words : NULL;
	return hc_analysis_types(analysis) ? &namings->whole->spare_words : NULL;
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

static void *build_sampled_sites(struct hc_analysis *analysis)
{
	return hc_sites_from_samples(analysis->heap, analysis->binaries, &analysis->caveats);
}

struct hc_sites *hc_analysis_any_sites(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_sampled_sites, destroy_sites};

	return analysis->record ? hc_analysis_sites(analysis) : hc_analysis_stage(analysis, &stage);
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
