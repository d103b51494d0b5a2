// Only three kinds of memory are followed: the stack, new blocks, and what arguments point to.
#include "code/trace.h"

enum {
	MOST_FRESH = 4096,
	MOST_EFFECTS = 128, // for each base
	MOST_KEPT = 64,
	FARTHEST_FIELD = 1 << 20,
};

struct hc_value hc_trace_add_block(struct hc_trace *trace, struct hc_new_block block, bool is_own)
{
	uint16_t index = trace->fresh.count;

	if (index == MOST_FRESH)
		return HC_UNKNOWN_VALUE;
	HC_PUSH(&trace->fresh, {.block = block,
				.part_count = 1,
				.parts = {index},
				.holder_offset = HC_NO_INDEX,
				.is_own = is_own});
	return (struct hc_value){.kind = HC_VALUE_FRESH, .index = index};
}

static struct hc_fresh *part_of(struct hc_trace *trace, struct hc_value block, unsigned number)
{
	if (block.kind != HC_VALUE_FRESH || number >= trace->fresh.items[block.index].part_count)
		return NULL;
	return &trace->fresh.items[trace->fresh.items[block.index].parts[number]];
}

void hc_trace_mark(struct hc_trace *trace, struct hc_value block, unsigned flag)
{
	struct hc_fresh *part;

	for (unsigned i = 0; (part = part_of(trace, block, i)); i++)
		part->block.flags |= flag;
}

static struct hc_value either_block(struct hc_trace *trace, struct hc_value a, struct hc_value b)
{
	struct hc_fresh both = trace->fresh.items[a.index];
	const struct hc_fresh *other = &trace->fresh.items[b.index];
	unsigned before = both.part_count;

	// A hook that may stand in for malloc says no more than the call of malloc beside it.
	if ((both.block.flags ^ other->block.flags) & HC_MAKER_PRESUMED)
		return both.block.flags & HC_MAKER_PRESUMED ? b : a;
	for (unsigned i = 0; i < other->part_count && both.part_count < HC_MOST_PARTS; i++) {
		bool is_new = true;
		for (unsigned j = 0; j < before; j++)
			is_new &= both.parts[j] != other->parts[i];
		if (is_new)
			both.parts[both.part_count++] = other->parts[i];
	}
	if (both.part_count == before || a.offset != b.offset || trace->fresh.count == MOST_FRESH)
		return a;
	a.index = trace->fresh.count;
	HC_PUSH(&trace->fresh, both);
	return a;
}

struct hc_value hc_trace_either(struct hc_trace *trace, struct hc_value a, struct hc_value b)
{
	if (hc_value_equals(a, b))
		return a;
	// What is done next is done to the block, if control came its way.
	if (a.kind == HC_VALUE_FRESH)
		return b.kind == HC_VALUE_FRESH ? either_block(trace, a, b) : a;
	if (b.kind == HC_VALUE_FRESH)
		return b;
	// Wrappers put a constant in the place of a size of 0, or of one that overflows.
	if (b.kind == HC_VALUE_NUMBER &&
	    (a.kind == HC_VALUE_ARGUMENT || a.kind == HC_VALUE_PRODUCT))
		return a;
	if (a.kind == HC_VALUE_NUMBER &&
	    (b.kind == HC_VALUE_ARGUMENT || b.kind == HC_VALUE_PRODUCT))
		return b;
	return HC_UNKNOWN_VALUE;
}

static struct hc_stack_slot *slot_at(struct hc_machine_state *state, int64_t offset)
{
	for (unsigned i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset == offset)
			return &state->slots[i];
	return NULL;
}

void hc_trace_join(struct hc_trace *trace, struct hc_machine_state *state)
{
	struct hc_machine_state *now = &trace->now;
	unsigned kept = 0;

	for (unsigned i = 0; i < trace->convention->registers; i++)
		if (i != trace->convention->sp &&
		    !hc_value_equals(state->registers[i], now->registers[i]))
			state->registers[i] =
				hc_trace_identify(trace, hc_trace_either(trace, state->registers[i],
									 now->registers[i]));
	for (unsigned i = 0; i < state->slot_count; i++) {
		struct hc_stack_slot slot = state->slots[i];
		const struct hc_stack_slot *other = slot_at(now, slot.offset);
		slot.value =
			hc_trace_either(trace, slot.value, other ? other->value : HC_UNKNOWN_VALUE);
		if (slot.value.kind != HC_VALUE_UNKNOWN)
			state->slots[kept++] = slot;
	}
	state->slot_count = kept;
	for (unsigned i = 0; i < now->slot_count && state->slot_count < HC_MOST_SLOTS; i++)
		if (now->slots[i].value.kind == HC_VALUE_FRESH &&
		    !slot_at(state, now->slots[i].offset))
			state->slots[state->slot_count++] = now->slots[i];
}

void hc_trace_forget_stack(struct hc_trace *trace, int64_t from, int64_t to)
{
	struct hc_machine_state *now = &trace->now;

	for (unsigned i = now->slot_count; i--;)
		if (now->slots[i].offset < to &&
		    (int64_t)now->slots[i].offset + now->slots[i].width > from)
			now->slots[i] = now->slots[--now->slot_count];
}

// Where all slots are taken, what says least makes way.
static void store_on_stack(struct hc_trace *trace, const struct hc_effect *effect)
{
	struct hc_machine_state *now = &trace->now;
	int32_t offset = (int32_t)effect->place.offset;
	unsigned chosen = 0;

	hc_trace_forget_stack(trace, offset, (int64_t)offset + effect->width);
	if (effect->value.kind == HC_VALUE_UNKNOWN || effect->width < 4 ||
	    (effect->value.kind == HC_VALUE_OPAQUE && now->slot_count >= HC_MOST_SLOTS * 2 / 3))
		return;
	if (now->slot_count < HC_MOST_SLOTS)
		chosen = now->slot_count++;
	else
		for (unsigned i = 1; i < HC_MOST_SLOTS; i++)
			if (now->slots[chosen].value.kind == HC_VALUE_FRESH ||
			    (now->slots[i].value.kind != HC_VALUE_FRESH &&
			     now->slots[i].offset > now->slots[chosen].offset))
				chosen = i;
	now->slots[chosen] = (struct hc_stack_slot){offset, effect->width, effect->value};
}

static void add_effect(struct hc_trace *trace, struct hc_effect_list *list, struct hc_effect effect)
{
	if (list->count == MOST_EFFECTS || effect.place.offset >= FARTHEST_FIELD)
		return;
	effect.previous = list->last;
	*list = (struct hc_effect_list){trace->effects.count, list->count + 1};
	HC_PUSH(&trace->effects, effect);
}

static void note_keeper(struct hc_trace *trace, const struct hc_effect *effect)
{
	struct hc_value place = effect->place;
	struct hc_fresh *part;

	if (place.kind == HC_VALUE_UNKNOWN ||
	    (place.kind == HC_VALUE_FRESH && place.index == effect->value.index))
		return;
	for (unsigned i = 0; (part = part_of(trace, effect->value, i)); i++)
		if (place.kind == HC_VALUE_ADDRESS)
			part->global = place.offset;
		else if (place.offset < FARTHEST_FIELD && part->holder_offset == HC_NO_INDEX)
			part->holder_offset = place.offset;
	if (trace->kept_blocks.count < MOST_KEPT)
		HC_PUSH(&trace->kept_blocks, *effect);
}

void hc_trace_store(struct hc_trace *trace, struct hc_effect effect)
{
	struct hc_fresh *part;

	effect.run = trace->run;
	effect.place = hc_image_as_address(trace->image, effect.place);
	effect.value = hc_value_narrow(effect.value, effect.width, trace->image->word);
	if (effect.place.kind == HC_VALUE_STACK) {
		store_on_stack(trace, &effect);
		return;
	}
	if (effect.value.kind == HC_VALUE_FRESH)
		note_keeper(trace, &effect);
	if (hc_value_is_pointer_argument(effect.place))
		add_effect(trace, &trace->of_arguments[effect.place.index], effect);
	for (unsigned i = 0; (part = part_of(trace, effect.place, i)); i++)
		add_effect(trace, &part->effects, effect);
}

static void note_read(struct hc_trace *trace, struct hc_fresh *fresh, uint64_t offset)
{
	uint32_t at = fresh->effects.last;

	if ((fresh->block.flags & (HC_MAKER_PRESUMED | HC_MAKES_ZEROS)) != HC_MAKER_PRESUMED)
		return;
	for (uint32_t i = 0; i < fresh->effects.count; i++, at = trace->effects.items[at].previous)
		if (offset - trace->effects.items[at].place.offset < trace->effects.items[at].width)
			return;
	// Once it is being filled in, a helper that could not be followed may have written there.
	fresh->is_read_first |= fresh->effects.count < 2;
}

struct hc_value hc_trace_load(struct hc_trace *trace, struct hc_value place, unsigned width)
{
	struct hc_fresh *part;

	place = hc_image_as_address(trace->image, place);
	if (place.kind == HC_VALUE_STACK) {
		const struct hc_stack_slot *slot = slot_at(&trace->now, (int32_t)place.offset);
		return slot && slot->width >= width
			       ? hc_value_narrow(slot->value, width, trace->image->word)
			       : HC_UNKNOWN_VALUE;
	}
	for (size_t i = trace->kept_blocks.count; width == trace->image->word && i--;) {
		const struct hc_effect *kept = &trace->kept_blocks.items[i];
		if (hc_value_equals(kept->place, place) &&
		    hc_control_dominates(&trace->flow, kept->run, trace->run))
			return kept->value;
	}
	if (place.kind == HC_VALUE_ADDRESS)
		return hc_image_load(trace->image, place.offset, width);
	if (hc_value_is_pointer_argument(place) && place.offset < FARTHEST_FIELD && width >= 4)
		return (struct hc_value){HC_VALUE_FIELD, width, place.index, (int32_t)place.offset,
					 0};
	for (unsigned i = 0; (part = part_of(trace, place, i)); i++)
		note_read(trace, part, place.offset);
	return HC_UNKNOWN_VALUE;
}
