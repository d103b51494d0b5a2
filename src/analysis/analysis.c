#include <heapcore/analysis/analysis.h>

#include <heapcore/analysis/outside.h>
#include <heapcore/capture/notes.h>
#include <heapcore/glibc/glibc.h>
#include <heapcore/jemalloc/jemalloc.h>
#include <heapcore/mimalloc/mimalloc.h>
#include <heapcore/runtime/python.h>
#include <heapcore/runtime/ruby.h>
#include <heapcore/tcmalloc/tcmalloc.h>
#include <heapcore/util/work.h>

static const struct hc_allocator_ops *const allocators[] = {
	&hc_allocator_jemalloc, &hc_allocator_tcmalloc, &hc_allocator_google_tcmalloc,
	&hc_allocator_mimalloc, &hc_allocator_glibc,	&hc_allocator_python,
	&hc_allocator_ruby};

static struct hc_error *finish_opening(struct hc_analysis *opened, struct hc_error *error,
				       const struct hc_binary_options *options,
				       struct hc_analysis **out)
{
	HC_AUTO(hc_analysis) *analysis = opened;

	if (!error)
		error = hc_binaries_create(analysis->core, options, &analysis->caveats,
					   &analysis->binaries);
	if (error)
		return error;
	hc_capture_add_caveats(analysis->core, &analysis->caveats);
	analysis->process = hc_process_create(analysis->core, &analysis->caveats);
	analysis->record = hc_record_open(analysis->core, &analysis->caveats);
	if (hc_cancelled())
		return hc_error_cancelled();
	*out = HC_TAKE(analysis);
	return NULL;
}

struct hc_error *hc_analysis_open(const char *path, const struct hc_binary_options *options,
				  struct hc_analysis **out)
{
	struct hc_analysis *analysis = HC_NEW(struct hc_analysis);

	return finish_opening(analysis, hc_core_open(path, &analysis->caveats, &analysis->core),
			      options, out);
}

struct hc_error *hc_analysis_open_fd(int fd, const char *name,
				     const struct hc_binary_options *options,
				     struct hc_analysis **out)
{
	struct hc_analysis *analysis = HC_NEW(struct hc_analysis);

	return finish_opening(analysis,
			      hc_core_open_fd(fd, name, &analysis->caveats, &analysis->core),
			      options, out);
}

void hc_analysis_drop_stages(struct hc_analysis *analysis)
{
	while (analysis->stages.count) {
		struct hc_built_stage built = HC_POP(&analysis->stages);
		built.stage->destroy(built.result);
	}
}

void hc_analysis_destroy(struct hc_analysis *analysis)
{
	if (!analysis)
		return;
	hc_analysis_drop_stages(analysis);
	free(analysis->stages.items);
	hc_roots_destroy(analysis->roots);
	hc_heap_destroy(analysis->heap);
	hc_record_destroy(analysis->record);
	hc_binaries_destroy(analysis->binaries);
	hc_process_destroy(analysis->process);
	hc_core_destroy(analysis->core);
	hc_caveats_deinit(&analysis->caveats);
	free(analysis);
}

struct hc_error *hc_analysis_index(struct hc_analysis *analysis)
{
	struct hc_root_limits limits = {0};
	struct hc_caveats before = hc_caveats_copy(&analysis->caveats);
	struct hc_error *error =
		analysis->heap
			? NULL
			: hc_heap_create(analysis->process, allocators, HC_LENGTH(allocators),
					 &analysis->caveats, &analysis->heap);

	// A walk that was cut short complains of what it did not get to.
	hc_caveats_deinit(error ? &analysis->caveats : &before);
	if (error)
		analysis->caveats = before;
	if (error || analysis->roots)
		return error;
	hc_record_ranges(analysis->record, &limits.excluded);
	hc_limit_roots_at_exit(analysis->core, &limits);
	analysis->roots = hc_roots_create(analysis->process, analysis->heap, &limits);
	free(limits.excluded.items);
	hc_note_outside_memory(analysis);
	return NULL;
}

void *hc_analysis_stage(struct hc_analysis *analysis, const struct hc_stage *stage)
{
	HC_EACH(built, &analysis->stages)
		if (built->stage == stage)
			return built->result;
	void *result = hc_cancelled() ? NULL : stage->build(analysis);
	if (result && hc_cancelled())
		stage->destroy(HC_TAKE(result));
	if (result)
		HC_PUSH(&analysis->stages, {stage, result});
	return result;
}

bool hc_analysis_is_reliable(const struct hc_analysis *analysis)
{
	return hc_caveats_reliable(&analysis->caveats) && analysis->heap &&
	       !analysis->heap->damage.count;
}
