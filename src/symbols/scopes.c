// From an address in code to its unit, function, inlined calls and line.
#include "symbols/module.h"

#include <dwarf.h>

enum {
	DEEPEST_SCOPE = 256
};

// The linker leaves the code that it dropped at address 0.
static void add_code(hc_code_table *table, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start > 1 && start < end)
			HC_PUSH(table, {{start, end}, *die});
}

static int compare_code(const void *left, const void *right)
{
	const struct hc_code *a = left, *b = right;

	return a->range.start != b->range.start
		       ? HC_COMPARE(a->range.start, b->range.start)
		       : HC_COMPARE((uintptr_t)b->die.addr, (uintptr_t)a->die.addr);
}

static Dwarf_Die *find_code(const hc_code_table *table, uint64_t address)
{
	size_t after = HC_COUNT_UP_TO(table, address);

	return after && hc_range_has(table->items[after - 1].range, address)
		       ? &table->items[after - 1].die
		       : NULL;
}

static Dwarf_Die *find_unit(struct hc_binaries *binaries, struct hc_module_files *files,
			    uint64_t pc)
{
	Dwarf *dwarf = files ? hc_files_dwarf(binaries, files) : NULL;
	Dwarf_Die root;

	if (!dwarf)
		return NULL;
	if (!files->tried.units) {
		for (Dwarf_CU *unit = NULL;
		     !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL);)
			add_code(&files->units, &root);
		HC_SORT(&files->units, compare_code);
	}
	files->tried.units = true;
	return find_code(&files->units, pc - files->bias);
}

static void list_functions(Dwarf_Die *unit, hc_code_table *out)
{
	struct hc_die_walk walk = {0};

	if (dwarf_cu_info(unit->cu, NULL, NULL, NULL, walk.path, NULL, NULL, NULL) ||
	    !walk.path[0].addr)
		walk.path[0] = *unit;
	for (int tag = 0; hc_die_walk_next(&walk, tag != DW_TAG_inlined_subroutine);) {
		tag = dwarf_tag(&walk.path[walk.depth]);
		if (tag == DW_TAG_subprogram)
			add_code(out, &walk.path[walk.depth]);
	}
	HC_SORT(out, compare_code);
}

static const hc_code_table *functions_of(struct hc_binaries *binaries, Dwarf_Die *unit)
{
	uint64_t *number = hc_map_at(&binaries->functions_by_unit, (uintptr_t)unit->addr);

	if (!*number) {
		HC_PUSH(&binaries->functions, {0});
		*number = binaries->functions.count;
		list_functions(unit, &HC_LAST(&binaries->functions));
	}
	return &binaries->functions.items[*number - 1];
}

static bool find_inner_scope(Dwarf_Die *scope, uint64_t address, Dwarf_Die *out)
{
	for (int end = dwarf_child(scope, out); !end; end = dwarf_siblingof(out, out)) {
		int tag = dwarf_tag(out);
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    dwarf_haspc(out, address) > 0)
			return true;
	}
	return false;
}

void hc_binaries_scopes(struct hc_binaries *binaries, uint64_t pc, hc_dies *out)
{
	struct hc_module_files *files = hc_files_of(binaries, hc_core_module(binaries->core, pc));
	Dwarf_Die *unit = find_unit(binaries, files, pc), inner;
	Dwarf_Die *function =
		unit ? find_code(functions_of(binaries, unit), pc - files->bias) : NULL;

	out->count = 0;
	if (!function)
		return;
	HC_PUSH(out, *function);
	while (out->count < DEEPEST_SCOPE &&
	       find_inner_scope(&HC_LAST(out), pc - files->bias, &inner))
		HC_PUSH(out, inner);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

const char *hc_binaries_function_name(struct hc_binaries *binaries, Dwarf_Die *function)
{
	const char *symbol = text_of(function, DW_AT_linkage_name);

	if (!symbol)
		symbol = text_of(function, DW_AT_MIPS_linkage_name);
	if (symbol && symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R'))
		return hc_binaries_demangled(binaries, symbol);
	return text_of(function, DW_AT_name);
}

static void move_to_caller(struct hc_frame *frame, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *sources;

	frame->line = number_of(call, DW_AT_call_line);
	frame->file =
		dwarf_getsrcfiles(unit, &sources, NULL)
			? NULL
			: dwarf_filesrc(sources, number_of(call, DW_AT_call_file), NULL, NULL);
}

void hc_binaries_frames_at(struct hc_binaries *binaries, uint64_t pc, hc_frames *out)
{
	struct hc_frame frame = {.pc = pc, .module = hc_core_module(binaries->core, pc)};
	struct hc_module_files *files = hc_files_of(binaries, frame.module);
	Dwarf_Die *unit = find_unit(binaries, files, pc);
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, pc - files->bias) : NULL;
	HC_FREE_VEC hc_dies scopes = {0};
	struct hc_symbol symbol = {0};
	int number;

	if (line && !dwarf_lineno(line, &number)) {
		frame.file = dwarf_linesrc(line, NULL, NULL);
		frame.folder = text_of(unit, DW_AT_comp_dir);
		frame.line = number;
	}
	hc_binaries_scopes(binaries, pc, &scopes);
	for (size_t i = scopes.count; i-- > 1;) {
		if (dwarf_tag(&scopes.items[i]) != DW_TAG_inlined_subroutine)
			continue;
		frame.function = hc_binaries_function_name(binaries, &scopes.items[i]);
		frame.symbol = text_of(&scopes.items[i], DW_AT_linkage_name);
		frame.is_inlined = true;
		HC_PUSH(out, frame);
		move_to_caller(&frame, unit, &scopes.items[i]);
	}
	frame.is_inlined = false;
	if (hc_binaries_symbol(binaries, pc, &symbol))
		frame.function = symbol.name;
	else
		frame.function =
			scopes.count ? hc_binaries_function_name(binaries, scopes.items) : NULL;
	frame.symbol = symbol.mangled;
	HC_PUSH(out, frame);
}

const hc_frames *hc_binaries_backtrace(struct hc_binaries *binaries, const struct hc_thread *thread)
{
	const struct hc_core *core = binaries->core;
	hc_frames *frames = &binaries->threads[thread - core->threads.items].frames;

	if (frames->count)
		return frames;
	const hc_calls *calls = hc_binaries_unwind(binaries, thread);
	HC_EACH(call, calls) {
		uint64_t sp = call->values[core->arch->sp];
		// A signal frame's caller may be on another stack.
		bool is_bounded =
			call->cfa >= sp &&
			hc_mem_segment(&core->mem, sp) == hc_mem_segment(&core->mem, call->cfa - 1);
		struct hc_range stack = {sp - (call == calls->items ? core->arch->red_zone : 0),
					 call->cfa};
		size_t first = frames->count;
		hc_binaries_frames_at(binaries, call->code, frames);
		for (size_t i = first; i < frames->count; i++) {
			frames->items[i].pc = call->pc;
			frames->items[i].stack = is_bounded ? stack : (struct hc_range){0};
		}
	}
	return frames;
}

const char *hc_binaries_function_holding(struct hc_binaries *binaries,
					 const struct hc_thread *thread, uint64_t address)
{
	const hc_frames *frames = hc_binaries_backtrace(binaries, thread);

	HC_EACH(frame, frames)
		if (!frame->is_inlined && hc_range_has(frame->stack, address))
			return frame->function;
	return NULL;
}
