#include "runtime/python/account.h"

#include "runtime/python/names.h"

#include <heapcore/util/work.h>

enum {
	WORTH_ADVICE = 4 << 20
};

// Of the arenas that are at least three quarters free.
struct sparse_arenas {
	uint64_t count, resident, used;
	struct hc_map pinned; // by class: how many of them have one of its blocks
	uint64_t example;
};

static void add_sparse_arena(const struct hc_python *python, size_t from, size_t to,
			     struct sparse_arenas *sparse)
{
	HC_AUTO_MAP seen = {0};

	sparse->count++;
	HC_EACH_ALLOCATION(block, python->heap, python->heap->used, from, to) {
		uint64_t number = hc_python_class_of(python, &block);
		sparse->example = sparse->example ?: block.address;
		// A class of the program's own says more than the strings that come with it.
		if (number >= HC_PY_ROLES && !(*hc_map_at(&seen, number))++)
			*hc_map_at(&sparse->pinned, number) +=
				python->types.items[number - HC_PY_ROLES].is_builtin ? 2 : 3;
	}
}

static uint64_t commonest(const struct hc_map *counts)
{
	uint64_t best = 0, most = 0, key, count;

	for (size_t at = 0; hc_map_next(counts, &at, &key, &count);) {
		if (count > most || (count == most && key < best)) {
			best = key;
			most = count;
		}
	}
	return best;
}

static void advise(const struct hc_python *python, const struct sparse_arenas *sparse,
		   struct hc_account *account)
{
	uint64_t number = commonest(&sparse->pinned);
	HC_AUTO_TEXT name = {0};

	if (!number)
		return;
	hc_python_write_class(python, NULL, number, &name);
	account->has_named_pins = true;
	HC_PUSH(&account->advice,
		hc_format("CPython gives an arena back only when all of it is free. %s of objects, "
			  "most widely %s, keep %s in %s arena%s resident; make long-lived objects "
			  "before or after a burst of short-lived ones, not during it.",
			  hc_human_size(sparse->used).text, hc_text_get(&name),
			  hc_human_size(sparse->resident).text, hc_grouped(sparse->count).text,
			  hc_plural(sparse->count)));
}

void hc_python_account(const void *state, struct hc_account *account,
		       struct hc_arena_memory *arenas)
{
	const struct hc_python *python = state;
	const struct hc_heap *heap = python->heap;
	struct sparse_arenas sparse = {0};
	uint64_t free_bytes = 0;

	HC_EACH(arena, &python->arenas) {
		uint64_t used = 0, resident = account->resident(account->context, *arena);
		size_t from = SIZE_MAX, to = 0;
		for (size_t i = HC_RANGE_INDEX(&heap->regions, arena->start);
		     i < heap->regions.count && heap->regions.items[i].range.start < arena->end &&
		     !hc_cancelled();
		     i++) {
			const struct hc_region *region = &heap->regions.items[i];
			from = HC_MIN(from, region->first_id);
			to = region->first_id + region->count;
			for (size_t id = region->first_id; id < to; id++)
				*(hc_bit_test(heap->used, id) ? &used : &free_bytes) +=
					region->stride;
		}
		if (!used || used > resident / 4)
			continue;
		sparse.used += used;
		sparse.resident += resident;
		add_sparse_arena(python, from, to, &sparse);
	}
	if (python->own->arenas.count)
		HC_PUSH(&account->free_parts, {"free_python", "in CPython's pools", free_bytes});
	if (python->own->arenas.count &&
	    sparse.resident >= HC_MAX(WORTH_ADVICE, account->resident_heap / 10)) {
		arenas[0].pinned_by = sparse.example;
		advise(python, &sparse, account);
	}
	hc_map_deinit(&sparse.pinned);
}
