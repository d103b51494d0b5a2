#include "naming/frames.h"

#include <dwarf.h>

enum {
	LARGEST_IN_PIECES = 4096,
	LARGEST_LOCAL = 1 << 30
};

struct frame_reader {
	struct hc_variables *variables;
	const struct hc_thread *thread;
	const struct hc_module *module;
	struct hc_setting setting;
	const char *function;
	unsigned depth;
};

// An owner beats a plain pointer, and that a buffer in which the word was left behind.
static unsigned merit_of(struct hc_variables *variables, struct hc_placed_variable *variable,
			 uint64_t offset)
{
	const struct hc_scan_plan *plan = hc_layout_plan(variables->catalog, variable->type);

	HC_EACH(slot, &plan->slots) {
		if (slot->kind != HC_SLOT_CONTAINER || offset - slot->offset >= slot->type->size)
			continue;
		struct hc_object place = hc_object_from(&variable->object, slot->offset);
		struct hc_container container;
		enum hc_container_state state =
			hc_container_read(variables->heap, slot->type->binding, &place, &container);
		return state == HC_CONTAINER_HOLDS ? 4 : state == HC_CONTAINER_BROKEN ? 1 : 2;
	}
	if (variable->type->form == HC_FORM_POINTER)
		return 2;
	return plan->has_pointers ? 3 : 1;
}

// Frames and scopes come innermost first, and the outer variable wins a tie.
static void add_word(struct frame_reader *frame, uint64_t home, uint64_t value,
		     struct hc_placed_variable *variable, uint64_t offset)
{
	struct hc_variables *variables = frame->variables;

	if (home == HC_NO_HOME || !hc_variables_may_name(variables, value))
		return;
	if (home < HC_MAX_REGISTERS)
		home = hc_register_key(frame->variables, frame->thread, home);
	struct hc_variable_word word = {variable, offset,
					merit_of(frame->variables, variable, offset)};
	uint64_t *number = hc_map_at(&variables->words_by_home, home);
	if (!*number) {
		HC_PUSH(&variables->words, word);
		*number = variables->words.count;
	} else if (word.merit >= variables->words.items[*number - 1].merit) {
		variables->words.items[*number - 1] = word;
	}
}

static struct hc_object gather(const struct hc_mem *mem, const struct hc_location *location,
			       uint64_t size)
{
	uint8_t *bytes = hc_alloc(size, 1);
	bool *known = hc_alloc(size, sizeof(*known));
	uint64_t offset = 0;

	for (unsigned i = 0; i < location->count && offset < size; i++) {
		const struct hc_piece *piece = &location->pieces[i];
		uint64_t length = HC_MIN(piece->size ?: size, size - offset), got = 0;
		if (piece->kind == HC_PIECE_VALUE) {
			got = HC_MIN(length, mem->word);
			memcpy(bytes + offset, &piece->value, got);
		} else if (piece->kind == HC_PIECE_MEMORY &&
			   hc_mem_read(mem, piece->value, bytes + offset, length)) {
			got = length;
		}
		memset(known + offset, true, got);
		offset += length;
	}
	return (struct hc_object){.size = size, .bytes = bytes, .known = known};
}

static void add_words(struct frame_reader *frame, const struct hc_location *location,
		      struct hc_placed_variable *variable)
{
	uint64_t offset = 0, size = variable->type->size;

	for (unsigned i = 0; i < location->count && offset < size; i++) {
		const struct hc_piece *piece = &location->pieces[i];
		uint64_t length = HC_MIN(piece->size ?: size, size - offset);
		struct hc_words words = {.mem = frame->variables->mem,
					 .rest = {piece->value, piece->value + length}};
		if (piece->kind == HC_PIECE_VALUE)
			add_word(frame, piece->home, piece->value, variable, offset);
		while (piece->kind == HC_PIECE_MEMORY && hc_words_next(&words))
			add_word(frame, words.address, words.value, variable,
				 offset + words.address - piece->value);
		offset += length;
	}
}

// Spares reading the type of a counter or a flag.
static bool may_hold_a_pointer(const struct hc_variables *variables,
			       const struct hc_location *location)
{
	for (unsigned i = 0; i < location->count; i++) {
		const struct hc_piece *piece = &location->pieces[i];
		uint64_t address = piece->value & variables->mem->address_mask;
		if (piece->kind != HC_PIECE_UNKNOWN &&
		    (hc_heap_region(variables->heap, address) ||
		     (hc_mem_segment(variables->mem, address) &&
		      !hc_core_module(variables->catalog->core, address))))
			return true;
	}
	return false;
}

static void add_variable(struct frame_reader *frame, Dwarf_Die *die)
{
	struct hc_variables *variables = frame->variables;
	struct hc_location location;
	const char *name = dwarf_diename(die);

	if (!name || !hc_locate_in_frame(&frame->setting, die, DW_AT_location, &location) ||
	    !may_hold_a_pointer(variables, &location))
		return;
	struct hc_index *index = hc_catalog_index(variables->catalog, frame->module);
	struct hc_layout *type = hc_layout_complete(
		variables->catalog, hc_layout_of_entry(variables->catalog, index, die));
	const struct hc_piece *first = &location.pieces[0];
	bool is_in_memory =
		first->kind == HC_PIECE_MEMORY && (!first->size || first->size >= type->size);
	if (!type->size || type->size > (is_in_memory ? LARGEST_LOCAL : LARGEST_IN_PIECES))
		return;
	struct hc_placed_variable placed = {
		.shown = {.name = name, .function = frame->function, .depth = frame->depth},
		.type = type,
		.object = is_in_memory ? hc_object_at(variables->mem, first->value, type->size)
				       : gather(variables->mem, &location, type->size)};
	add_words(frame, &location, hc_variables_add(frame->variables, placed));
}

static void add_scope(struct frame_reader *frame, Dwarf_Die *scope)
{
	HC_EACH_CHILD(child, scope) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(frame, &child);
	}
}

// The real function is named as in a backtrace, by its symbol.
static const char *function_of(const struct frame_reader *frame, const hc_dies *scopes,
			       size_t position)
{
	struct hc_binaries *binaries = frame->variables->catalog->binaries;
	struct hc_symbol symbol;

	while (position && dwarf_tag(&scopes->items[position]) != DW_TAG_inlined_subroutine)
		position--;
	if (!position && hc_binaries_symbol(binaries, frame->setting.call->code, &symbol))
		return symbol.name;
	return hc_binaries_function_name(binaries, &scopes->items[position]) ?: "?";
}

void hc_variables_add_frames(struct hc_variables *variables, const struct hc_thread *thread)
{
	struct hc_binaries *binaries = variables->catalog->binaries;
	const hc_calls *calls = hc_binaries_unwind(binaries, thread);
	struct frame_reader frame = {.variables = variables, .thread = thread};
	HC_FREE_VEC hc_dies scopes = {0};
	struct hc_location base;

	for (size_t i = 0; i < calls->count; i++, frame.depth++) {
		const struct hc_call *call = &calls->items[i];
		hc_binaries_scopes(binaries, call->code, &scopes);
		if (!scopes.count)
			continue;
		frame.module = hc_core_module(variables->catalog->core, call->code);
		frame.setting =
			(struct hc_setting){variables->catalog->core, call,
					    .bias = hc_binaries_bias(binaries, frame.module)};
		if (hc_locate_in_frame(&frame.setting, &scopes.items[0], DW_AT_frame_base, &base) &&
		    base.pieces[0].kind != HC_PIECE_UNKNOWN)
			frame.setting.frame_base = base.pieces[0].value;
		for (size_t position = scopes.count; position--;) {
			frame.function = function_of(&frame, &scopes, position);
			add_scope(&frame, &scopes.items[position]);
			frame.depth +=
				dwarf_tag(&scopes.items[position]) == DW_TAG_inlined_subroutine;
		}
	}
}
