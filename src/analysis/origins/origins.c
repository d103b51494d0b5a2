// From the chances of makers to a claim: one call, perhaps with rivals, or none.
#include <heapcore/analysis/origins.h>

#include "analysis/origins/leaders.h"
#include "analysis/origins/odds.h"

#include <heapcore/util/work.h>

// The share that the likeliest call needs, and that it needs together with its rivals.
static const double least_for_first = 0.4, least_for_all = 0.85, least_for_rival = 0.04;
static const double least_if_sure = 0.97, least_bits_if_sure = 8;

// A call, and the other names that it may go by.
struct described_call {
	struct hc_origin origin;
	struct hc_leaders leaders;
	bool says_nothing; // it lies deep in the C library, where many ways meet
};

struct origins {
	struct hc_maker_index *makers;
	struct hc_odds odds;
	struct hc_map by_block;			 // to an index below, plus one
	HC_VEC(struct hc_origin *) claims;	 // each is followed by its rivals, or is NULL
	struct hc_map by_call;			 // likewise
	HC_VEC(struct described_call) described; // calls
};

static void *create_origins(struct hc_analysis *analysis)
{
	struct origins *origins = HC_NEW(struct origins);

	origins->makers = hc_maker_index_create(analysis);
	origins->odds = (struct hc_odds){.analysis = analysis, .makers = origins->makers};
	return origins;
}

static void destroy_origins(void *result)
{
	struct origins *origins = result;

	HC_EACH(claim, &origins->claims)
		free(*claim);
	free(origins->claims.items);
	free(origins->described.items);
	hc_map_deinit(&origins->by_block);
	hc_map_deinit(&origins->by_call);
	hc_odds_deinit(&origins->odds);
	hc_maker_index_destroy(origins->makers);
	free(origins);
}

static const struct hc_maker *maker_of(const struct origins *origins,
				       const struct hc_chance *chance)
{
	return hc_maker_of(origins->makers,
			   (struct hc_maker_key){0, chance->module, chance->maker});
}

static struct described_call describe(struct origins *origins, const struct hc_chance *chance)
{
	const struct hc_maker_module *module = &origins->makers->modules.items[chance->module];
	struct hc_binaries *binaries = origins->odds.analysis->binaries;
	const struct hc_maker *maker = maker_of(origins, chance);
	uint64_t *known =
		hc_map_at(&origins->by_call, (uint64_t)chance->module << 32 | maker->call);
	HC_FREE_VEC hc_frames frames = {0};

	if (*known)
		return origins->described.items[*known - 1];
	// The last frame is the function's own; those before it were inlined there.
	hc_binaries_frames_at(binaries, module->bias + maker->call - 1, &frames);
	struct hc_frame frame = frames.count ? HC_LAST(&frames) : (struct hc_frame){0};
	// The C library's inner names mean little to its users, so it goes by the function that
	// they called, as it does in a site.
	bool is_inner = hc_module_is_libc(module->module) &&
			!hc_function_is_exported(module->code, maker->function);
	struct hc_leaders leaders = {0};
	if (is_inner || !frame.function)
		leaders = hc_leaders_of(binaries, module, maker->function, is_inner);
	if (leaders.count)
		frame = (struct hc_frame){.function = leaders.names[0]};
	struct hc_origin origin = {.function = frame.function,
				   .module = module->module->name,
				   .offset = maker->call,
				   .file = frame.line ? frame.file : NULL,
				   .line = frame.line};
	HC_PUSH(&origins->described, {origin, leaders, is_inner && leaders.are_too_many});
	*known = origins->described.count;
	return HC_LAST(&origins->described);
}

// Adds up the variants of each call. The likeliest variant stands for them.
static void sum_by_call(const struct origins *origins, hc_chances chances, hc_chances *calls)
{
	HC_EACH(chance, &chances) {
		size_t at = 0;
		while (at < calls->count && (calls->items[at].module != chance->module ||
					     maker_of(origins, &calls->items[at])->call !=
						     maker_of(origins, chance)->call))
			at++;
		if (at == calls->count) {
			HC_PUSH(calls, *chance);
			continue;
		}
		struct hc_chance sum = calls->items[at];
		sum.share += chance->share;
		for (; at && calls->items[at - 1].share < sum.share; at--)
			calls->items[at] = calls->items[at - 1];
		calls->items[at] = sum;
	}
}

static struct hc_origin *claim(struct origins *origins, hc_id id, hc_id holder)
{
	HC_FREE_VEC hc_chances calls = {0};
	double together = 0;
	size_t count = 0;

	sum_by_call(origins, hc_odds_for(&origins->odds, id, holder), &calls);
	while (count < HC_MIN(calls.count, 1 + HC_MOST_RIVALS) &&
	       calls.items[count].share >= least_for_rival)
		together += calls.items[count++].share;
	if (!count || calls.items[0].share < least_for_first || together < least_for_all)
		return NULL;
	struct described_call first = describe(origins, calls.items);
	if (first.says_nothing)
		return NULL;
	struct hc_origin *found = hc_alloc(1 + HC_MOST_RIVALS, sizeof(*found));
	for (size_t i = 0; i < count; i++)
		found[i] = describe(origins, &calls.items[i]).origin;
	for (unsigned i = 1; i < first.leaders.count && count <= HC_MOST_RIVALS; i++) {
		found[count] = first.origin;
		found[count++].function = first.leaders.names[i];
	}
	found->rivals = found + 1;
	found->rival_count = count - 1;
	found->is_sure = count == 1 && calls.items[0].share >= least_if_sure &&
			 calls.items[0].evidence >= least_bits_if_sure;
	return found;
}

// `state` is the bitmap of the used allocations, or of the free ones.
static const struct hc_origin *origin_among(struct hc_analysis *analysis, const uint64_t *state,
					    hc_id id, hc_id holder)
{
	static const struct hc_stage stage = {create_origins, destroy_origins};
	const struct hc_heap *heap = analysis->heap;

	// A runtime's objects come from no call that can be told from the others.
	if (id >= heap->count || !hc_bit_test(state, id) ||
	    (heap->precise && hc_bit_test(heap->precise, id)))
		return NULL;
	struct origins *origins = hc_analysis_stage(analysis, &stage);
	if (!origins || hc_cancelled())
		return NULL;
	if (holder >= heap->count)
		holder = HC_NO_ID;
	uint64_t *known = hc_map_at(&origins->by_block, (uint64_t)holder << 32 | id);
	if (!*known) {
		HC_PUSH(&origins->claims, claim(origins, id, holder));
		*known = origins->claims.count;
	}
	return origins->claims.items[*known - 1];
}

const struct hc_origin *hc_analysis_origin_under(struct hc_analysis *analysis, hc_id id,
						 hc_id holder)
{
	return origin_among(analysis, analysis->heap->used, id, holder);
}

const struct hc_origin *hc_analysis_origin_of_freed(struct hc_analysis *analysis, hc_id id)
{
	return origin_among(analysis, analysis->heap->free, id, HC_NO_ID);
}

const struct hc_origin *hc_analysis_origin(struct hc_analysis *analysis, hc_id id)
{
	return hc_analysis_origin_under(analysis, id, HC_NO_ID);
}
