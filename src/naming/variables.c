#include "naming/variables.h"

#include "naming/frames.h"

#include <heapcore/symbols/copies.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <dwarf.h>

static bool has_reference(const struct hc_variables *variables, struct hc_range range)
{
	const struct hc_roots *roots = variables->roots;
	struct hc_reference reference;

	for (size_t i = HC_RANGE_INDEX(&roots->ranges, range.start);
	     i < roots->ranges.count && roots->ranges.items[i].range.start < range.end; i++) {
		struct hc_words words = {
			.mem = variables->mem,
			.rest = hc_range_common(range, roots->ranges.items[i].range)};
		if (hc_next_reference(roots, &words, &reference))
			return true;
	}
	return false;
}

// Also true for pointers to the program's own mappings, through which the heap may be reached.
static bool leads_anywhere(const struct hc_variables *variables, struct hc_range range)
{
	struct hc_words words = {.mem = variables->mem, .rest = range};

	while (hc_words_next(&words)) {
		if (words.value < HC_PAGE)
			continue;
		const struct hc_root_range *root =
			HC_RANGE_FIND(&variables->roots->ranges, words.value);
		if (root ? root->kind != HC_ROOT_MODULE
			 : hc_variables_may_name(variables, words.value))
			return true;
	}
	return false;
}

// A variable reaches at most to the next, so only those that matter have their types read.
static void add_statics(struct hc_variables *variables, struct hc_index *index,
			const hc_globals *globals, uint64_t base, struct hc_range bounds,
			uint64_t thread_pointer)
{
	for (size_t i = 0; i < globals->count; i++) {
		struct hc_global *global = &globals->items[i];
		struct hc_range room = {base + global->address, i + 1 < globals->count
									? base + global[1].address
									: bounds.end};
		room.end = HC_MIN(room.end, bounds.end);
		if (!hc_range_has(bounds, room.start) ||
		    (!thread_pointer && HC_RANGE_FIND(&variables->heap->claims, room.start)) ||
		    !leads_anywhere(variables, room))
			continue;
		struct hc_layout *type = hc_layout_complete(
			variables->catalog,
			hc_layout_of_entry(variables->catalog, index, &global->die));
		if (!type->size || type->size > hc_range_size(room))
			continue;
		struct hc_placed_variable *variable = hc_variables_add(
			variables,
			(struct hc_placed_variable){
				.type = type,
				.die = global->die,
				.thread_pointer = thread_pointer,
				.object = hc_object_at(variables->mem, room.start, type->size)});
		HC_PUSH(&variables->statics, {{room.start, room.start + type->size}, variable});
	}
}

// Lists the thread-locals that only the symbol table can place.
static void place_by_symbols(struct hc_variables *variables, const struct hc_index *index,
			     struct hc_range block, uint64_t thread_pointer, hc_globals *out)
{
	struct hc_symbol symbol = {0};

	for (uint64_t at = block.start;
	     index->unplaced.count && at < block.end && hc_mem_segment(variables->mem, at);
	     at += variables->mem->word) {
		if (hc_range_has(symbol.range, at) ||
		    !hc_heap_region(variables->heap, hc_mem_peek(variables->mem, at)) ||
		    !hc_binaries_tls_symbol(variables->catalog->binaries, thread_pointer, at,
					    &symbol))
			continue;
		const char *colon = strrchr(symbol.name, ':');
		uint64_t key = hc_hash_text(colon ? colon + 1 : symbol.name);
		size_t after = HC_COUNT_UP_TO(&index->unplaced, key);
		const struct hc_global *found = after ? &index->unplaced.items[after - 1] : NULL;
		if (found && found->address == key && (after == 1 || found[-1].address != key))
			HC_PUSH(out, {symbol.range.start - block.start, found->die});
	}
}

static void add_module(struct hc_variables *variables, const struct hc_module *module)
{
	const struct hc_process *process = variables->roots->process;
	const uint64_t unknown_tls_size = 1 << 16;

	if (module->is_executable || has_reference(variables, module->data)) {
		struct hc_index *index = hc_catalog_index(variables->catalog, module);
		add_statics(variables, index, &index->globals, index->bias, module->data, 0);
	}
	HC_EACH(storage, &process->storage) {
		uint64_t base = hc_binaries_tls_base(variables->catalog->binaries, module,
						     storage->thread_pointer);
		struct hc_range block = {
			base, base + (module->has_headers ? module->tls_size : unknown_tls_size)};
		if (!base || !leads_anywhere(variables, block))
			continue;
		struct hc_index *index = hc_catalog_index(variables->catalog, module);
		HC_FREE_VEC hc_globals placed = {0};
		if (!index->thread_locals.count)
			place_by_symbols(variables, index, block, storage->thread_pointer, &placed);
		add_statics(variables, index, placed.count ? &placed : &index->thread_locals, base,
			    block, storage->thread_pointer);
	}
}

static void add_copies(struct hc_variables *variables)
{
	struct hc_catalog *catalog = variables->catalog;
	HC_FREE_VEC hc_copied_variables copies = hc_binaries_copied_variables(catalog->binaries);

	HC_EACH(copy, &copies) {
		const struct hc_module *program = hc_core_module(catalog->core, copy->range.start);
		if (!program || copy->range.end > program->data.end ||
		    !has_reference(variables, copy->range))
			continue;
		uint64_t original = hc_binaries_original(catalog->binaries, copy);
		const struct hc_module *module = hc_core_module(catalog->core, original);
		if (!module)
			continue;
		struct hc_index *index = hc_catalog_index(catalog, module);
		size_t after = HC_COUNT_UP_TO(&index->globals, original - index->bias);
		if (!after || index->globals.items[after - 1].address != original - index->bias)
			continue;
		hc_globals one = {.items = &index->globals.items[after - 1], .count = 1};
		add_statics(variables, index, &one, copy->range.start - one.items->address,
			    copy->range, 0);
	}
}

struct hc_variables *hc_variables_create(const struct hc_roots *roots, struct hc_catalog *catalog)
{
	const struct hc_core *core = catalog->core;
	struct hc_variables *variables = HC_NEW(struct hc_variables);

	*variables = (struct hc_variables){roots, roots->heap, &core->mem, .catalog = catalog};
	HC_EACH(module, &core->modules)
		add_module(variables, module);
	add_copies(variables);
	HC_SORT(&variables->statics, hc_compare_u64);
	for (size_t i = 0; i < core->threads.count && !hc_cancelled(); i++)
		hc_variables_add_frames(variables, &core->threads.items[i]);
	return variables;
}

void hc_variables_destroy(struct hc_variables *variables)
{
	if (!variables)
		return;
	HC_EACH(variable, &variables->all) {
		if ((*variable)->object.known) {
			free((void *)(*variable)->object.bytes);
			free((void *)(*variable)->object.known);
		}
		free(*variable);
	}
	free(variables->all.items);
	free(variables->words.items);
	free(variables->statics.items);
	hc_map_deinit(&variables->words_by_home);
	free(variables);
}

// The symbol has the scope that the DIE lacks. Rust's thread_local! hides its static in a closure.
static const char *static_name(const struct hc_variables *variables,
			       struct hc_placed_variable *variable)
{
	struct hc_binaries *binaries = variables->catalog->binaries;
	uint64_t address = variable->object.address;
	struct hc_symbol symbol;
	bool has_symbol = variable->thread_pointer
				  ? hc_binaries_tls_symbol(binaries, variable->thread_pointer,
							   address, &symbol)
				  : hc_binaries_symbol(binaries, address, &symbol);
	const char *name = has_symbol && symbol.range.start == address && strstr(symbol.name, "::")
				   ? symbol.name
				   : hc_binaries_function_name(binaries, &variable->die) ?: "?";
	const char *hidden = strstr(name, "::{") ?: strstr(name, "::__getit::");

	return variable->thread_pointer && hidden
		       ? hc_catalog_text(variables->catalog, "%.*s", (int)(hidden - name), name)
		       : name;
}

struct hc_placed_variable *hc_variables_find(const struct hc_variables *variables, uint64_t home,
					     uint64_t *offset)
{
	const struct hc_static *found = HC_RANGE_FIND(&variables->statics, home);
	const uint64_t *number = hc_map_find(&variables->words_by_home, home);

	if (found) {
		if (!found->variable->shown.name)
			found->variable->shown.name = static_name(variables, found->variable);
		*offset = home - found->range.start;
		return found->variable;
	}
	if (!number)
		return NULL;
	*offset = variables->words.items[*number - 1].offset;
	return variables->words.items[*number - 1].variable;
}
