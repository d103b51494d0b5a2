// A slot counts as unwritten in four cases:
// - it lies in a variable whose declaration the function has not reached;
// - it lies in an array of pointers, behind an element that is no pointer and so was never set;
// - it lies in an array of numbers or, in C, of characters, such as a buffer that is not yet full;
// - it lies in no variable, in a C function all of whose variables have a known place, and nothing
//   on the stack points to the gap. C++ and Rust keep temporaries in such gaps.
// Each can be wrong, as for an array that is filled out of order, so the block is only doubtful.
#include "analysis/reach/unwritten_slots.h"

#include <heapcore/symbols/debug.h>

#include <dwarf.h>

struct frame {
	struct hc_analysis *analysis;
	struct hc_setting setting;
	struct hc_range stack;
	unsigned line; // 0 where it cannot be compared with the variables'
	bool is_c, knows_all_variables;
	const hc_anchors *anchors; // its own
	hc_ranges written, unwritten, numbers;
	hc_u32s held; // what variables outside memory point into
};

// Past typedefs and qualifiers.
static bool type_of(Dwarf_Die *die, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), out) &&
	       !dwarf_peel_type(out, out);
}

static bool is_array_of_data_pointers(Dwarf_Die *type)
{
	Dwarf_Die element, target;

	return dwarf_tag(type) == DW_TAG_array_type && type_of(type, &element) &&
	       dwarf_tag(&element) == DW_TAG_pointer_type &&
	       (!type_of(&element, &target) || dwarf_tag(&target) != DW_TAG_subroutine_type);
}

static uint64_t find_first_unset(const struct hc_core *core, struct hc_range array)
{
	struct hc_words words = {.mem = &core->mem, .rest = array};

	while (hc_words_next(&words))
		if (words.value &&
		    !hc_mem_segment(&core->mem, words.value & core->mem.address_mask) &&
		    !hc_core_mapping(core, words.value))
			return words.address;
	return array.end;
}

// Moves from a struct to its member at the offset.
static bool enter_member(Dwarf_Die *type, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Die member, inner;
	Dwarf_Word start, size;

	for (int end = dwarf_child(type, &member); !end; end = dwarf_siblingof(&member, &member)) {
		if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute),
				    &start) ||
		    !type_of(&member, &inner) || dwarf_aggregate_size(&inner, &size) ||
		    *offset - start >= size)
			continue;
		*type = inner;
		*offset -= start;
		return true;
	}
	return false;
}

// Types such as uintptr_t and greg_t are numbers that are meant for addresses.
static bool lies_among_numbers(const struct frame *frame, Dwarf_Die type, uint64_t offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Die declared, element;

	for (int depth = 0; depth < HC_DEEPEST_DIE && dwarf_tag(&type) == DW_TAG_structure_type;
	     depth++)
		if (!enter_member(&type, &offset))
			return false;
	if (dwarf_tag(&type) != DW_TAG_array_type || !type_of(&type, &element) ||
	    !dwarf_formref_die(dwarf_attr(&type, DW_AT_type, &attribute), &declared))
		return false;
	const char *name = dwarf_diename(&declared) ?: "";
	return dwarf_tag(&element) == DW_TAG_base_type &&
	       (frame->is_c || dwarf_bytesize(&element) > 1) && !strstr(name, "ptr") &&
	       !strstr(name, "reg");
}

static void add_variable(struct frame *frame, Dwarf_Die *die)
{
	struct hc_location location;
	Dwarf_Die type;
	Dwarf_Word size;
	int line;

	if (dwarf_hasattr(die, DW_AT_const_value) || dwarf_hasattr(die, DW_AT_declaration))
		return;
	if (!hc_locate_in_frame(&frame->setting, die, DW_AT_location, &location) ||
	    !type_of(die, &type) || dwarf_aggregate_size(&type, &size)) {
		frame->knows_all_variables = false;
		return;
	}
	bool is_ahead = frame->line && dwarf_tag(die) == DW_TAG_variable &&
			!dwarf_decl_line(die, &line) && (unsigned)line > frame->line;
	for (const struct hc_piece *piece = location.pieces;
	     piece < location.pieces + location.count; piece++) {
		struct hc_range place = {piece->value, piece->value + (piece->size ?: size)};
		frame->knows_all_variables &= piece->kind != HC_PIECE_UNKNOWN;
		if (piece->kind == HC_PIECE_VALUE)
			HC_PUSH(&frame->held, hc_heap_find(frame->analysis->heap, piece->value));
		if (piece->kind != HC_PIECE_MEMORY)
			continue;
		place = hc_range_common(place, frame->stack);
		uint64_t end = is_ahead ? place.start
			       : is_array_of_data_pointers(&type)
				       ? find_first_unset(frame->analysis->core, place)
				       : place.end;
		HC_PUSH(&frame->written, {place.start, end});
		HC_PUSH(&frame->unwritten, {end, place.end});
		HC_EACH(anchor, frame->anchors)
			if (location.count == 1 && hc_range_has(place, anchor->slot) &&
			    lies_among_numbers(frame, type, anchor->slot - piece->value))
				HC_PUSH(&frame->numbers, {anchor->slot, anchor->slot + 1});
	}
}

static bool is_written_in_c(Dwarf_Die *function)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(function, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

// False where there is no debug information.
static bool read_variables(struct frame *frame)
{
	struct hc_binaries *binaries = frame->analysis->binaries;
	uint64_t code = frame->setting.call->code;
	HC_FREE_VEC hc_dies scopes = {0};
	HC_FREE_VEC hc_frames lines = {0};
	struct hc_location base;
	Dwarf_Die child;

	hc_binaries_scopes(binaries, code, &scopes);
	const struct hc_module *module = hc_core_module(frame->analysis->core, code);
	if (!scopes.count || hc_binaries_knowledge(binaries, module) != HC_KNOWS_TYPES)
		return false;
	frame->setting.bias = hc_binaries_bias(binaries, module);
	if (hc_locate_in_frame(&frame->setting, scopes.items, DW_AT_frame_base, &base))
		frame->setting.frame_base = base.pieces[0].value;
	hc_binaries_frames_at(binaries, code, &lines);
	frame->line = lines.count == 1 ? lines.items[0].line : 0;
	frame->knows_all_variables = frame->is_c = is_written_in_c(scopes.items);
	HC_EACH(scope, &scopes)
		for (int end = dwarf_child(scope, &child); !end;
		     end = dwarf_siblingof(&child, &child))
			if (dwarf_tag(&child) == DW_TAG_variable ||
			    dwarf_tag(&child) == DW_TAG_formal_parameter)
				add_variable(frame, &child);
	return true;
}

// Registers that the function saved are its caller's business.
static void add_saved_registers(struct frame *frame, const struct hc_call *caller)
{
	const struct hc_arch *arch = frame->analysis->core->arch;

	for (unsigned i = 0; i < arch->register_count; i++)
		if (caller->known >> i & 1 && hc_range_has(frame->stack, caller->homes[i]))
			HC_PUSH(&frame->written, {caller->homes[i], caller->homes[i] + arch->word});
}

// A gap that the frame points into was taken by alloca() or for a compound literal. The gap at the
// stack pointer holds the arguments of the call under way.
static void add_unused_gaps(struct frame *frame)
{
	const struct hc_core *core = frame->analysis->core;
	const struct hc_call *call = frame->setting.call;
	HC_FREE_VEC hc_ranges gaps = {0};
	struct hc_words words = {.mem = &core->mem, .rest = frame->stack};

	hc_ranges_subtract(frame->stack, &frame->written, &gaps);
	HC_FREE bool *is_taken = hc_alloc(gaps.count + 1, sizeof(bool));
	while (hc_words_next(&words))
		if (HC_RANGE_FIND(&gaps, words.value) && !HC_RANGE_FIND(&gaps, words.address))
			is_taken[HC_RANGE_INDEX(&gaps, words.value)] = true;
	for (unsigned i = 0; i < core->arch->register_count; i++)
		if (call->known >> i & 1 && HC_RANGE_FIND(&gaps, call->values[i]))
			is_taken[HC_RANGE_INDEX(&gaps, call->values[i])] = true;
	HC_EACH(gap, &gaps)
		if (!is_taken[gap - gaps.items])
			HC_PUSH(&frame->unwritten, *gap);
}

static bool is_held(const struct frame *frame, hc_id target)
{
	HC_EACH(held, &frame->held)
		if (*held == target)
			return true;
	return false;
}

static void inspect_frame(struct frame frame, hc_u64s *slots)
{
	if (read_variables(&frame)) {
		add_saved_registers(&frame, frame.setting.call + 1);
		hc_ranges_normalize(&frame.written);
		if (frame.knows_all_variables)
			add_unused_gaps(&frame);
		hc_ranges_normalize(&frame.unwritten);
		hc_ranges_normalize(&frame.numbers);
	}
	HC_EACH(anchor, frame.anchors) {
		bool is_unwritten = HC_RANGE_FIND(&frame.numbers, anchor->slot) ||
				    (HC_RANGE_FIND(&frame.unwritten, anchor->slot) &&
				     !HC_RANGE_FIND(&frame.written, anchor->slot));
		if (is_unwritten && !is_held(&frame, anchor->target))
			HC_PUSH(slots, anchor->slot);
	}
	free(frame.numbers.items);
	free(frame.written.items);
	free(frame.unwritten.items);
	free(frame.held.items);
}

// The anchors in memory come first, in the order of their slots.
static hc_anchors anchors_within(const hc_anchors *sorted, struct hc_range range)
{
	size_t first = HC_COUNT_UP_TO(sorted, range.start - 1);
	size_t end = HC_COUNT_UP_TO(sorted, range.end - 1);

	return end > first ? (hc_anchors){sorted->items + first, end - first, 0} : (hc_anchors){0};
}

void hc_find_unwritten_slots(struct hc_analysis *analysis, const hc_anchors *anchors,
			     hc_u64s *slots)
{
	const struct hc_core *core = analysis->core;
	hc_anchors sorted = *anchors;

	while (sorted.count && !HC_LAST(&sorted).slot)
		sorted.count--;
	HC_EACH(stack, &analysis->process->stacks) {
		if (stack->kind != HC_STACK_THREAD || !anchors_within(&sorted, stack->live).count)
			continue;
		const hc_calls *calls = hc_binaries_unwind(analysis->binaries, stack->thread);
		// The innermost function may be anywhere in a statement, and the outermost has no
		// caller.
		for (size_t i = 1; i + 1 < calls->count; i++) {
			const struct hc_call *call = &calls->items[i];
			struct hc_range range = hc_range_common(
				(struct hc_range){call->values[core->arch->sp], call->cfa},
				stack->live);
			hc_anchors own = anchors_within(&sorted, range);
			if (own.count && call->code != call->pc)
				inspect_frame((struct frame){analysis,
							     {core, .call = call},
							     .stack = range,
							     .anchors = &own},
					      slots);
		}
	}
}
