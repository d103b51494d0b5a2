#include "analysis/snapshot/series.h"

#include <heapcore/analysis/snapshot.h>
#include <heapcore/runtime/runtime.h>

#include <heapcore/analysis/owning.h>

#include <heapcore/analysis/ownership.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/naming/contents.h>
#include <heapcore/util/work.h>

// Raise the number with any change to how owners or types are named: in snapshots from before it,
// allocations without a sure type are then matched by size.
#define NAMING "heapcore=3"

enum {
	EXACT_SIZES = 4096,
	SIZE_BITS = 5,
	TYPICAL_FROM = 100
};

struct taking {
	struct hc_snapshot *snapshot;
	const struct hc_naming *naming;
	const struct hc_ownership *ownership;
	const struct hc_sites *sites;
	const uint64_t *garbage;
	struct hc_map index_of;
	hc_u32s examples; // for each row
};

// Names come from the core, and must stay valid text in a file.
static const char *keep(struct hc_snapshot *snapshot, const char *text)
{
	HC_FREE char *copy = hc_strdup(text ? text : "");

	for (char *at = copy; *at;) {
		size_t length = hc_printable_length(at);
		*at = (char)(length ? *at : '?');
		at += HC_MAX(length, 1);
	}
	return hc_names_intern(&snapshot->strings, copy);
}

static uint64_t size_class(uint64_t size)
{
	return size <= EXACT_SIZES
		       ? size
		       : hc_align_down(size, 1ULL << (64 - __builtin_clzll(size) - SIZE_BITS));
}

static void name_row(struct taking *taking, hc_id id, const struct hc_site *site,
		     struct hc_snapshot_row *row)
{
	const struct hc_label *type = hc_naming_label(taking->naming, id);
	const struct hc_ownership *ownership = taking->ownership;
	const struct hc_owner *owner =
		row->is_leaked ? NULL : &ownership->rows.items[ownership->row_of[id]];
	HC_AUTO_TEXT path = {0};

	const struct hc_owner *root = owner ? hc_owner_path(ownership, owner, &path) : NULL;
	row->where = keep(taking->snapshot, root ? root->where : NULL);
	row->root = keep(taking->snapshot, root ? root->name : NULL);
	hc_text_truncate(&path, 0);
	if (owner)
		hc_owner_short_path(ownership, NULL, owner, &path);
	row->owner = keep(taking->snapshot, path.chars);
	row->type = keep(taking->snapshot, hc_label_type(type));
	row->is_guess = type->confidence == HC_GUESSED_TYPE;
	row->site = keep(taking->snapshot, site ? site->name : NULL);
}

static void count_allocation(struct taking *taking, const struct hc_allocation *allocation,
			     bool is_leaked)
{
	struct hc_snapshot *snapshot = taking->snapshot;
	const struct hc_label *type = hc_naming_label(taking->naming, allocation->id);
	const struct hc_site *site = hc_sites_of(taking->sites, allocation->id);
	bool is_named = hc_label_type(type);
	enum hc_contents contents =
		is_named ? HC_CONTENTS_MIXED : hc_contents_of(taking->naming->heap, allocation);
	struct hc_snapshot_row row = {
		.is_leaked = is_leaked,
		.is_garbage = hc_bit_test(taking->garbage, allocation->id),
		.is_in_runtime =
			taking->naming->heap->allocators.items[allocation->region->allocator]
				.ops->runtime,
		.size = size_class(allocation->size),
		.fill = type->confidence == HC_SURE_TYPE ? 0 : hc_fill_byte(allocation)};
	uint64_t key = hc_hash_mix(is_leaked ? 0 : taking->ownership->row_of[allocation->id],
				   row.size << 18 | row.is_garbage << 17 | row.is_in_runtime << 16 |
					   row.fill << 8 | contents);
	key = hc_hash_mix(hc_hash_mix(key, is_named ? hc_labels_number(&taking->naming->labels,
								       allocation->id)
						    : 0),
			  site ? site->index + 1 : 0);
	uint64_t *index = hc_map_at(&taking->index_of, key);

	if (!*index) {
		name_row(taking, allocation->id, site, &row);
		row.contents =
			keep(snapshot,
			     contents == HC_CONTENTS_MIXED ? NULL : hc_contents_name(contents));
		HC_PUSH(&snapshot->rows, row);
		HC_PUSH(&taking->examples, allocation->id);
		*index = snapshot->rows.count;
	}
	// The first of many blocks is seldom a typical one.
	if (snapshot->rows.items[*index - 1].total.count == TYPICAL_FROM)
		taking->examples.items[*index - 1] = allocation->id;
	hc_total_add(&snapshot->rows.items[*index - 1].total,
		     (struct hc_total){1, allocation->size});
}

// Only for the rows that hold enough to be shown.
static void add_origins(struct hc_analysis *analysis, struct taking *taking)
{
	enum {
		LEAST_SHARE = 200
	};
	struct hc_snapshot *snapshot = taking->snapshot;
	uint64_t bytes[2] = {0};

	HC_EACH(row, &snapshot->rows)
		bytes[row->is_leaked] += row->total.bytes;
	for (size_t i = 0; i < taking->examples.count; i++) {
		struct hc_snapshot_row *row = &snapshot->rows.items[i];
		bool is_wanted = (!*row->type || row->is_guess) &&
				 row->total.bytes >= bytes[row->is_leaked] / LEAST_SHARE;
		const struct hc_origin *origin =
			is_wanted ? hc_analysis_origin(analysis, taking->examples.items[i]) : NULL;
		if (!origin)
			continue;
		HC_PUSH(&snapshot->origins, hc_origin_copy(origin, &snapshot->strings));
		row->origin = HC_LAST(&snapshot->origins);
	}
}

static void describe_sources(struct hc_analysis *analysis, struct hc_snapshot *snapshot)
{
	static const char *const levels[] = {"nothing", "file", "symbols", "lines", "types"};
	const struct hc_module *executable = hc_core_executable(analysis->core);
	HC_AUTO_TEXT build = {0};

	for (unsigned i = 0; executable && i < executable->build_id_size; i++)
		hc_text_printf(&build, "%02x", executable->build_id[i]);
	snapshot->build = keep(snapshot, build.chars);
	HC_PUSH(&snapshot->sources, NAMING);
	if (snapshot->has_sites)
		HC_PUSH(&snapshot->sources, HC_SITE_NAMING);
	HC_EACH(module, &analysis->core->modules) {
		enum hc_knowledge knowledge = hc_binaries_knowledge(analysis->binaries, module);
		HC_FREE char *source =
			hc_format("%s=%s", module->is_executable ? "executable" : module->name,
				  levels[knowledge]);
		HC_PUSH(&snapshot->sources, keep(snapshot, source));
	}
	HC_EACH(allocator, &analysis->heap->allocators)
		if (allocator->ops->runtime)
			HC_PUSH(&snapshot->runtimes, allocator->ops->runtime->title);
	HC_EACH(gap, &analysis->caveats.gaps.list)
		HC_PUSH(&snapshot->warnings, keep(snapshot, *gap));
	if (analysis->heap->damage.count)
		HC_PUSH(&snapshot->warnings, "the heap is corrupt, so counts may be off");
}

struct hc_snapshot *hc_snapshot_take(struct hc_analysis *analysis, const uint64_t *leaked)
{
	const struct hc_heap *heap = analysis->heap;
	struct taking taking = {.ownership = hc_analysis_ownership(analysis),
				.sites = hc_analysis_sites(analysis),
				.garbage = hc_analysis_garbage(analysis)};

	leaked = leaked ? leaked : hc_analysis_leaked(analysis);
	if (hc_cancelled())
		return NULL;
	HC_AUTO(hc_snapshot) *snapshot = taking.snapshot = HC_NEW(struct hc_snapshot);
	const uint64_t *anchored = hc_analysis_anchored(analysis);
	taking.naming = hc_analysis_types(analysis);
	// Under sampling, which blocks have a site is a matter of chance.
	if (taking.sites && hc_sites_tables(taking.sites)->sample_interval)
		taking.sites = NULL;
	snapshot->has_sites = taking.sites;
	snapshot->has_fills = true;
	hc_progress_begin("taking a snapshot", 0);
	HC_EACH_ALLOCATION(allocation, heap, heap->used, 0, heap->count) {
		bool is_leaked = hc_bit_test(leaked, allocation.id);
		if (hc_cancelled())
			break;
		if (is_leaked || hc_bit_test(anchored, allocation.id))
			count_allocation(&taking, &allocation, is_leaked);
	}
	add_origins(analysis, &taking);
	hc_map_deinit(&taking.index_of);
	free(taking.examples.items);
	describe_sources(analysis, snapshot);
	snapshot->moment = hc_moment_of(analysis->core);
	snapshot->moment.source = keep(snapshot, snapshot->moment.source);
	snapshot->moment.program = keep(snapshot, snapshot->moment.program);
	snapshot->has_outside = true;
	snapshot->runtime = keep(snapshot, hc_own_heap_runtime(analysis));
	hc_outside_measure(analysis, snapshot->outside);
	return hc_cancelled() ? NULL : HC_TAKE(snapshot);
}

struct hc_error *hc_snapshot_load(const char *path, const struct hc_binary_options *options,
				  struct hc_snapshot **out)
{
	HC_AUTO(hc_analysis) *analysis = NULL;

	if (hc_is_snapshot_file(path))
		return hc_snapshot_read(path, out);
	struct hc_error *error = hc_analysis_open(path, options, &analysis);
	if (error || (error = hc_analysis_index(analysis)))
		return error;
	*out = hc_snapshot_take(analysis, NULL);
	return *out ? NULL : hc_error_cancelled();
}
