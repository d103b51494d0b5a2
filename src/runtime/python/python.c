// CPython as an allocator and as a runtime: the order of its steps, and its two tables.
#include <heapcore/runtime/python.h>

#include "runtime/python/account.h"
#include "runtime/python/discover.h"
#include "runtime/python/names.h"
#include "runtime/python/pools.h"
#include "runtime/python/read.h"
#include "runtime/python/references.h"
#include "runtime/python/roots.h"
#include "runtime/python/stubs.h"
#include "runtime/python/survey.h"
#include "runtime/python/types.h"
#include "runtime/python/values.h"

static void destroy(void *state)
{
	struct hc_python *python = state;

	free(python->interpreters.items);
	free(python->threads.items);
	free(python->unowning.items);
	free(python->pools.items);
	free(python->arenas.items);
	free(python->types.items);
	hc_map_deinit(&python->type_numbers);
	free(python->members.items);
	hc_free_table(python->type_of);
	hc_free_table(python->roles);
	hc_free_table(python->owners);
	free(python->holds_roots);
	hc_map_deinit(&python->root_slots);
	hc_map_deinit(&python->stub_names);
	hc_map_deinit(&python->static_strings);
	hc_names_deinit(&python->strings);
	free(python);
}

// The anonymous, writable memory that no earlier allocator owns.
static void list_unclaimed(const struct hc_heap_builder *builder, hc_ranges *out)
{
	const struct hc_core *core = builder->process->core;
	HC_FREE_VEC hc_ranges taken = {0};

	HC_EACH(claim, &builder->earlier->claims)
		HC_PUSH(&taken, claim->range);
	HC_EACH(mapping, &core->mappings)
		HC_PUSH(&taken, mapping->range);
	HC_EACH(stack, &builder->process->stacks)
		HC_PUSH(&taken, stack->range);
	hc_ranges_normalize(&taken);
	HC_EACH(segment, &core->mem.segments)
		if (segment->flags & HC_WRITE && segment->present)
			hc_ranges_subtract(segment->range, &taken, out);
	hc_ranges_normalize(out);
}

// The hooks' header ends in bytes of 0xfd, right before the collector's links.
static bool has_debug_hooks(const struct hc_python *python)
{
	uint64_t field = HC_LAST(&python->interpreters) + python->layout->interpreter.modules;
	uint64_t block = hc_mem_peek(python->mem, field) - (python->extra ? 0 : 16);

	return hc_mem_peek(python->mem, block - 8) >> 8 == 0xfdfdfdfdfdfdfd;
}

static void *find(const struct hc_heap_builder *builder)
{
	struct hc_python *python = HC_NEW(struct hc_python);
	HC_FREE_VEC hc_ranges unclaimed = {0};

	*python = (struct hc_python){.process = builder->process,
				     .mem = &builder->process->core->mem,
				     .caveats = builder->caveats,
				     .own = builder->own};
	if (!hc_python_discover(python) || !python->interpreters.count) {
		destroy(python);
		return NULL;
	}
	python->has_debug_hooks = has_debug_hooks(python);
	list_unclaimed(builder, &unclaimed);
	if (!python->extra)
		hc_python_find_pools(python, &unclaimed);

	hc_python_add_pools(python);
	hc_python_claim_state(python, builder->earlier);
	return python;
}

static void classify(void *state)
{
	hc_python_mark_free_blocks(state);
}

static void mark_precise(void *state, struct hc_heap *heap, uint64_t *ids)
{
	struct hc_python *python = state;

	python->heap = heap;
	hc_python_list_types(python);
	hc_python_survey(python, heap, ids);
	hc_python_list_stubs(python);
	hc_python_add_roots(python, heap);
}

static struct hc_range requests_for(const void *state, const struct hc_allocation *block)
{
	enum {
		BETWEEN_CLASSES = 16
	};

	(void)state;
	return (struct hc_range){block->size - BETWEEN_CLASSES + 1, block->size + 1};
}

static const char *where_free(const void *state, const struct hc_allocation *block)
{
	const struct hc_python *python = state;

	return python->roles[block->id] == HC_PY_ROLE_DEAD ? "kept by CPython for reuse"
							   : "in one of CPython's pools";
}

static struct hc_script_life life_of(const void *state, const struct hc_allocation *block)
{
	const struct hc_python *python = state;
	struct hc_python_object object;
	uint64_t count;

	// Dead objects are linked through words that are not followed.
	if (python->roles[block->id] == HC_PY_ROLE_DEAD)
		return (struct hc_script_life){.fate = HC_FATE_IMMORTAL};
	if (!hc_python_object_in(python, block, &object))
		return (struct hc_script_life){.fate = HC_FATE_NO_OBJECT};
	if (hc_python_is_stub(python, &object))
		return (struct hc_script_life){.fate = HC_FATE_IMMORTAL};
	enum hc_python_count_kind kind = hc_python_read_count(python, object.bytes, &count);
	return (struct hc_script_life){kind == HC_PY_IMMORTAL	? HC_FATE_IMMORTAL
				       : kind == HC_PY_DEFERRED ? HC_FATE_COLLECTED
								: HC_FATE_COUNTED,
				       object.address, count};
}

static const struct hc_runtime_ops runtime = {.title = "CPython",
					      .class_of = hc_python_class_of,
					      .write_class = hc_python_write_class,
					      .step = hc_python_step,
					      .write_name = hc_python_write_name,
					      .write_value = hc_python_write_value,
					      .life_of = life_of,
					      .count_entries = hc_python_count_entries,
					      .write_remark = hc_python_write_remark,
					      .describe = hc_python_describe,
					      .list_stacks = hc_python_list_stacks};

const struct hc_allocator_ops hc_allocator_python = {.name = "python",
						     .find = find,
						     .classify = classify,
						     .destroy = destroy,
						     .requests_for = requests_for,
						     .where_free = where_free,
						     .account = hc_python_account,
						     .mark_precise = mark_precise,
						     .references = hc_python_references,
						     .runtime = &runtime};
