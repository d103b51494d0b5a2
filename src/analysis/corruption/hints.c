// What debug information adds to a pointer into a free allocation.
#include <heapcore/analysis/corruption.h>

#include <heapcore/analysis/naming.h>
#include <heapcore/debuginfo/plan.h>
#include <heapcore/util/work.h>

enum {
	MOST_TYPED = 1000 // hints whose types are looked up
};

static struct hc_layout *declared_type(const struct hc_analysis *analysis,
				       const struct hc_naming *naming,
				       const struct hc_dangling *dangling)
{
	const struct hc_anchor *anchor = &dangling->anchor;
	struct hc_member_path path;

	if (dangling->holder != HC_NO_ID) {
		struct hc_allocation holder = hc_heap_get(analysis->heap, dangling->holder);
		hc_naming_member_path(naming, &holder, anchor->slot - holder.address, &path);
	} else if (anchor->slot) {
		hc_naming_variable_at(naming, anchor->slot, &path);
	} else {
		hc_naming_variable_in(naming, &analysis->roots->values.items[anchor->root], &path);
	}
	return path.layout;
}

// Where the type has pointers, the remains must have them too, or nulls.
static bool fits_remains(const struct hc_analysis *analysis, const struct hc_layout *type,
			 const struct hc_remains *remains)
{
	const struct hc_core *core = analysis->core;
	uint64_t word = core->mem.word;

	for (uint64_t i = remains->overwritten / word; i < 64 && type->is_planned; i++) {
		uint64_t value = type->plan.pointer_words >> i & 1
					 ? hc_mem_peek(&core->mem, remains->block.start + i * word)
					 : 0;
		if (value && !hc_core_allows(core, value & core->mem.address_mask, HC_READ))
			return false;
	}
	return true;
}

const char *hc_dangling_type(const struct hc_analysis *analysis, const struct hc_naming *naming,
			     const struct hc_dangling *dangling)
{
	const struct hc_heap *heap = analysis->heap;
	const struct hc_layout *pointer = declared_type(analysis, naming, dangling);

	if (!pointer || pointer->form != HC_FORM_POINTER)
		return NULL;
	struct hc_layout *type = hc_layout_complete(naming->catalog, pointer->target);
	struct hc_allocation target = hc_heap_get(heap, dangling->anchor.target);
	struct hc_remains remains = hc_heap_remains(heap, &target, dangling->anchor.value);
	if (type->form != HC_FORM_STRUCT || remains.block.start != dangling->anchor.value ||
	    type->size > hc_range_size(remains.block))
		return NULL;
	// A base class, and a struct with a flexible end, are smaller than their blocks.
	const struct hc_scan_plan *plan = hc_layout_plan(naming->catalog, type);
	bool has_right_size = !remains.is_intact || plan->is_polymorphic || plan->tail ||
			      type->is_declaration ||
			      hc_range_has(hc_heap_requests_for(heap, &target), type->size);
	return has_right_size && fits_remains(analysis, type, &remains) ? type->name : NULL;
}

// Only fields count: a variable that outlives its block is the commonest harmless leftover.
static void weigh_types(struct hc_analysis *analysis, struct hc_danglers *hints)
{
	const struct hc_module *program = hc_core_executable(analysis->core);
	HC_FREE_VEC __typeof__(hints->first) plain = {0};
	bool has_fields = false;
	size_t kept = 0;

	HC_EACH(hint, &hints->first)
		has_fields |= hint->evidence == HC_LINK_PLAIN && hint->holder != HC_NO_ID;
	if (!has_fields || !program ||
	    hc_binaries_knowledge(analysis->binaries, program) != HC_KNOWS_TYPES)
		return;
	const struct hc_naming *naming = hc_analysis_types(analysis);
	for (size_t i = 0; naming && i < hints->first.count; i++) {
		struct hc_dangling hint = hints->first.items[i];
		if (hint.evidence == HC_LINK_PLAIN && hint.holder != HC_NO_ID && i < MOST_TYPED &&
		    hc_dangling_type(analysis, naming, &hint))
			hint.evidence = HC_LINK_FITS_TYPE;
		if (hint.evidence == HC_LINK_PLAIN)
			HC_PUSH(&plain, hint);
		else
			hints->first.items[kept++] = hint;
	}
	HC_EACH(hint, &plain)
		hints->first.items[kept++] = *hint;
}

bool hc_analysis_hints(struct hc_analysis *analysis, uint64_t limit, struct hc_danglers *out)
{
	struct hc_dangler_query query = {analysis->heap->free, .limit = HC_MAX(limit, MOST_TYPED)};

	if (!hc_analysis_danglers(analysis, query, out))
		return false;
	weigh_types(analysis, out);
	out->first.count = HC_MIN(out->first.count, limit);
	return !hc_cancelled();
}
