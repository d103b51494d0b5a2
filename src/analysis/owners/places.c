#include <heapcore/analysis/places.h>

#include <heapcore/analysis/outside.h>
#include <heapcore/naming/variables.h>

#include <inttypes.h>

void hc_place_deinit(struct hc_place *place)
{
	free(place->name.chars);
	free(place->where.chars);
}

static void name_symbol(struct hc_place *place, const struct hc_symbol *symbol, uint64_t slot)
{
	place->source = HC_PLACE_SYMBOL;
	hc_text_add(&place->name, symbol->name);
	if (slot > symbol->range.start)
		hc_member_path_set(&place->path, HC_STEP_OFFSET, slot - symbol->range.start);
}

// Frames lie in rising order, except where a signal came on another stack.
const struct hc_frame *hc_frame_holding(struct hc_analysis *analysis,
					const struct hc_thread *thread, uint64_t slot)
{
	enum {
		ALWAYS_TRIED = 64
	};
	const hc_frames *frames = hc_binaries_backtrace(analysis->binaries, thread);
	size_t low = 0, high = frames->count;

	while (high - low > ALWAYS_TRIED) {
		size_t middle = (low + high) / 2;
		*(frames->items[middle].stack.end <= slot ? &low : &high) = middle;
	}
	for (size_t i = low; i < HC_MIN(high + ALWAYS_TRIED, frames->count); i++)
		if (!frames->items[i].is_inlined && hc_range_has(frames->items[i].stack, slot))
			return &frames->items[i];
	return NULL;
}

static void name_other_memory(const struct hc_analysis *analysis, uint64_t slot,
			      struct hc_place *place)
{
	const struct hc_mapping *mapping = hc_core_mapping(analysis->core, slot);
	const char *runtime = mapping ? NULL : hc_own_heap_runtime(analysis);

	if (runtime)
		hc_text_printf(&place->name, "%s's own heap", runtime);
	else
		hc_text_add(&place->name, mapping ? mapping->path : "anonymous memory");
}

// What stays alive of a finished thread's stack is libc's record of it, or main's arguments.
static const char *name_of_threadless(const struct hc_process *process, uint64_t slot)
{
	const struct hc_stack *stack = HC_RANGE_FIND(&process->stacks, slot);

	return stack && stack->kind == HC_STACK_EXITED ? "what libc keeps of a finished thread"
						       : "stack without a thread";
}

static void name_value(const struct hc_root_value *value, struct hc_place *place)
{
	hc_text_add(&place->name, value->runtime ? value->runtime->name : value->name);
	if (!value->runtime || !value->runtime->where)
		return;
	hc_text_add(&place->where, value->runtime->where);
	place->source = HC_PLACE_VARIABLE;
}

static void name_without_dwarf(struct hc_analysis *analysis, const struct hc_anchor *anchor,
			       struct hc_place *place)
{
	const struct hc_thread *thread = hc_anchor_thread(analysis->roots, anchor);
	const struct hc_module *module = hc_core_module(analysis->core, anchor->slot);
	const struct hc_thread_storage *storage;
	const struct hc_frame *frame;
	const char *register_name;
	struct hc_symbol symbol;

	switch (hc_anchor_kind(analysis->roots, anchor)) {
	case HC_ROOT_MODULE:
		if (hc_binaries_symbol(analysis->binaries, anchor->slot, &symbol))
			name_symbol(place, &symbol, anchor->slot);
		else
			hc_text_printf(&place->name, "%s+0x%" PRIx64, module->name,
				       anchor->slot - module->bias);
		break;
	case HC_ROOT_TLS:
		storage = thread ? hc_process_storage(analysis->process, thread) : NULL;
		if (storage && hc_binaries_tls_symbol(analysis->binaries, storage->thread_pointer,
						      anchor->slot, &symbol))
			name_symbol(place, &symbol, anchor->slot);
		else
			hc_text_add(&place->name, "thread-local storage");
		break;
	case HC_ROOT_STACK:
		hc_text_add(&place->name,
			    thread ? "stack" : name_of_threadless(analysis->process, anchor->slot));
		frame = thread ? hc_frame_holding(analysis, thread, anchor->slot) : NULL;
		place->function = frame ? frame->function : NULL;
		place->module = frame && frame->module ? frame->module->name : NULL;
		break;
	case HC_ROOT_OTHER:
		name_other_memory(analysis, anchor->slot, place);
		break;
	case HC_ROOT_LOST:
		hc_text_add(&place->name, "damaged part of the heap");
		break;
	case HC_ROOT_REGISTER:
		register_name = analysis->roots->values.items[anchor->root].name;
		hc_text_printf(&place->name, "%s%s",
			       strstr(register_name, "register") ? "" : "register ", register_name);
		break;
	case HC_ROOT_ALLOCATOR:
		name_value(&analysis->roots->values.items[anchor->root], place);
		break;
	}
}

void hc_place_of_anchor(struct hc_analysis *analysis, const struct hc_naming *naming,
			const struct hc_anchor *anchor, struct hc_place *out)
{
	enum hc_root_kind kind = hc_anchor_kind(analysis->roots, anchor);
	const struct hc_thread *thread = hc_anchor_thread(analysis->roots, anchor);
	const struct hc_variable *variable = NULL;

	*out = (struct hc_place){.name = out->name, .where = out->where};
	hc_text_truncate(&out->name, 0);
	hc_text_truncate(&out->where, 0);
	if (kind == HC_ROOT_REGISTER)
		variable = hc_naming_variable_in(
			naming, &analysis->roots->values.items[anchor->root], &out->path);
	else if (anchor->slot && kind != HC_ROOT_LOST)
		variable = hc_naming_variable_at(naming, anchor->slot, &out->path);
	if (variable) {
		hc_text_add(&out->name, variable->name);
		out->function = variable->function;
		out->source = HC_PLACE_VARIABLE;
		out->depth = variable->depth;
	} else {
		name_without_dwarf(analysis, anchor, out);
	}

	if (out->function)
		hc_text_printf(&out->where, "in frame %s", out->function);
	else if (out->module)
		hc_text_printf(&out->where, "in a frame of %s", out->module);
	else if (kind == HC_ROOT_MODULE || (kind == HC_ROOT_TLS && out->source))
		hc_text_add(&out->where, kind == HC_ROOT_MODULE ? "global" : "thread-local");
	if (thread)
		hc_text_printf(&out->where, "%sthread %" PRIu32, out->where.length ? ", " : "",
			       thread->tid);
}

void hc_place_write(const struct hc_place *place, struct hc_text *out)
{
	hc_text_add(out, hc_text_get(&place->name));
	hc_member_path_write(&place->path, 0, out);
	if (place->where.length)
		hc_text_printf(out, " (%s)", place->where.chars);
}

bool hc_member_write(const struct hc_naming *naming, const struct hc_allocation *allocation,
		     uint64_t slot, struct hc_text *out)
{
	struct hc_member_path path;
	bool is_declared =
		hc_naming_member_path(naming, allocation, slot - allocation->address, &path);

	hc_member_path_write(&path, 0, out);
	return is_declared;
}

void hc_frame_write(const struct hc_frame *frame, struct hc_text *out)
{
	if (frame->function)
		hc_text_add(out, frame->function);
	else if (frame->module)
		hc_text_printf(out, "%s+0x%" PRIx64, frame->module->name,
			       frame->pc - frame->module->bias);
	else
		hc_text_printf(out, "0x%" PRIx64, frame->pc);
	if (frame->file)
		hc_text_printf(out, " (%s:%u)", hc_base_name(frame->file), frame->line);
	else if (frame->function && frame->module)
		hc_text_printf(out, " (%s)", frame->module->name);
}
