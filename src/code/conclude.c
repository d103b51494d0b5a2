// What a traced function adds to the module's makers, and what its callers are told.
#include "code/trace.h"

enum {
	MOST_ARGUMENT_EFFECTS = 64,
	// A function that returns a block of varying size untouched, and makes no more calls than
	// this, is a relative of strdup.
	CALLS_OF_A_WRAPPER = 4,
	// The stores that it takes to believe that an unknown function has allocated.
	STORES_IF_CONSTANT = 2,
	STORES_IF_VARYING = 4,
	MOST_STORES = 8 << 20, // in a module
};

static uint32_t constant_size(const struct hc_new_block *block)
{
	struct hc_value size = block->sizes[0];

	// A size of 1 stands in for a varying one that is 0.
	return size.kind == HC_VALUE_NUMBER && size.offset > 1 && size.offset <= INT32_MAX
		       ? size.offset
		       : 0;
}

static bool is_from_call(const struct hc_fresh *fresh)
{
	return fresh->part_count == 1;
}

static int compare_effects(const void *left, const void *right)
{
	const struct hc_effect *a = left, *b = right;

	return a->place.offset != b->place.offset ? HC_COMPARE(a->place.offset, b->place.offset)
						  : HC_COMPARE(a->previous, b->previous);
}

// The run of the store that comes after most checks, which is on the way of success.
static uint32_t deepest_run(const struct hc_trace *trace, struct hc_effect_list list)
{
	const struct hc_run_of_ops *runs = trace->flow.runs.items;
	uint32_t deepest = 0;

	for (uint32_t i = 0, at = list.last; i < list.count;
	     i++, at = trace->effects.items[at].previous)
		if (runs[trace->effects.items[at].run].depth > runs[deepest].depth)
			deepest = trace->effects.items[at].run;
	return deepest;
}

// Sets `out` to the stores that may be the last to their place, by offset. A new block's store is
// conditional where the way of success can avoid it.
static void settle(const struct hc_trace *trace, struct hc_effect_list list, bool is_block,
		   hc_effects *out)
{
	uint32_t deepest = deepest_run(trace, list);
	size_t kept = 0;

	out->count = 0;
	for (uint32_t i = 0, at = list.last; i < list.count; i++) {
		struct hc_effect effect = trace->effects.items[at];
		effect.is_conditional |=
			!trace->flow.runs.items[effect.run].always_runs &&
			!(is_block && hc_control_dominates(&trace->flow, effect.run, deepest));
		at = effect.previous;
		effect.previous = i;
		HC_PUSH(out, effect);
	}
	HC_SORT(out, compare_effects);
	HC_EACH(effect, out) {
		bool is_overwritten = false;
		for (size_t i = kept; i-- && out->items[i].place.offset == effect->place.offset;) {
			const struct hc_effect *later = &out->items[i];
			// Code that gives up clears the pointers that it has set.
			bool is_undone = later->value.kind == HC_VALUE_NUMBER &&
					 effect->value.kind >= HC_VALUE_FRESH &&
					 later->run != effect->run;
			is_overwritten |= (!later->is_conditional && !is_undone) ||
					  hc_value_equals(later->value, effect->value);
		}
		if (!is_overwritten)
			out->items[kept++] = *effect;
	}
	out->count = kept;
}

static bool is_believable(const struct hc_trace *trace, const struct hc_fresh *fresh)
{
	uint32_t size = constant_size(&fresh->block), at = fresh->effects.last;
	bool sets_start = false;

	if (!(fresh->block.flags & HC_MAKER_PRESUMED))
		return true;
	for (uint32_t i = 0; i < fresh->effects.count;
	     i++, at = trace->effects.items[at].previous) {
		if (size && trace->effects.items[at].place.offset >= size)
			return false;
		sets_start |= !trace->effects.items[at].place.offset;
	}
	if (fresh->is_read_first)
		return false;
	if (size)
		return fresh->effects.count >= STORES_IF_CONSTANT ||
		       fresh->block.flags & HC_MAKES_ZEROS;
	return sets_start && fresh->effects.count >= STORES_IF_VARYING;
}

static bool is_worth_a_maker(const struct hc_trace *trace, const struct hc_fresh *fresh)
{
	bool says_more = fresh->effects.count > fresh->inherited || fresh->global ||
			 fresh->holder_offset != HC_NO_INDEX;

	return is_from_call(fresh) && !fresh->block.is_foreign && (fresh->is_own || says_more) &&
	       trace->code->stores.count < MOST_STORES && is_believable(trace, fresh);
}

static bool has_part(const struct hc_trace *trace, struct hc_value value, uint32_t index)
{
	for (unsigned i = 0;
	     value.kind == HC_VALUE_FRESH && i < trace->fresh.items[value.index].part_count; i++)
		if (trace->fresh.items[value.index].parts[i] == index)
			return true;
	return false;
}

// A new block of this function's, as one that is made already.
static struct hc_value as_made(const struct hc_fresh *fresh)
{
	if (fresh->block.maker == HC_NO_INDEX && fresh->block.flags & HC_MAKER_PRESUMED &&
	    (!constant_size(&fresh->block) || fresh->is_read_first))
		return HC_UNKNOWN_VALUE;
	return (struct hc_value){.kind = HC_VALUE_MADE,
				 .detail = (int32_t)fresh->block.maker,
				 .offset = constant_size(&fresh->block)};
}

static void add_store(struct hc_trace *trace, const struct hc_effect *effect, struct hc_value value)
{
	static const uint8_t kinds[HC_VALUE_MADE + 1] = {
		[HC_VALUE_NUMBER] = HC_STORED_NUMBER, [HC_VALUE_ADDRESS] = HC_STORED_ADDRESS,
		[HC_VALUE_IMPORT] = HC_STORED_IMPORT, [HC_VALUE_FRESH] = HC_STORED_SELF,
		[HC_VALUE_MADE] = HC_STORED_CHILD,
	};

	if (effect->width == trace->image->word)
		value = hc_image_as_address(trace->image, value);
	HC_PUSH(&trace->code->stores,
		{.value = value.offset,
		 .offset = effect->place.offset,
		 .maker = value.kind == HC_VALUE_MADE ? (uint32_t)value.detail : HC_NO_INDEX,
		 .kind = kinds[value.kind],
		 .width = HC_MAX(effect->width, 1),
		 .is_conditional = effect->is_conditional});
}

// Notes that the last store is of a length from which the block's size follows.
static void relate_to_size(struct hc_stored *store, struct hc_value length, struct hc_value size)
{
	if (!hc_value_shares_term(length, size) || size.detail % length.detail ||
	    size.detail / length.detail > UINT16_MAX)
		return;
	store->kind = HC_STORED_LENGTH;
	store->unit = size.detail / length.detail;
	store->value = size.offset - length.offset * store->unit;
}

static void add_stores(struct hc_trace *trace, uint32_t index, struct hc_maker *maker,
		       hc_effects *settled)
{
	maker->first = trace->code->stores.count;
	settle(trace, trace->fresh.items[index].effects, true, settled);
	HC_EACH(effect, settled) {
		if (maker->size && effect->place.offset >= maker->size)
			break;
		if (effect->value.kind != HC_VALUE_FRESH || has_part(trace, effect->value, index)) {
			add_store(trace, effect, effect->value);
			relate_to_size(&HC_LAST(&trace->code->stores), effect->value,
				       trace->fresh.items[index].block.sizes[0]);
			continue;
		}
		const struct hc_fresh *child = &trace->fresh.items[effect->value.index];
		for (unsigned i = 0; i < child->part_count; i++)
			add_store(trace, effect, as_made(&trace->fresh.items[child->parts[i]]));
	}
	maker->count = trace->code->stores.count - maker->first;
}

// Blocks point to each other, so all get their numbers before any gets its stores.
static void add_makers(struct hc_trace *trace, hc_effects *settled)
{
	struct hc_module_code *code = trace->code;
	size_t first = code->makers.count;

	HC_EACH(fresh, &trace->fresh) {
		struct hc_new_block *block = &fresh->block;
		if (!is_worth_a_maker(trace, fresh))
			continue;
		struct hc_maker maker = {.call = block->call,
					 .function = block->function,
					 .user = trace->function,
					 .size = constant_size(block),
					 .global = fresh->global,
					 .holder_offset = fresh->holder_offset,
					 .flags = block->flags};
		if (block->maker != HC_NO_INDEX)
			maker.flags |= HC_MAKER_VARIANT;
		if (block->maker != HC_NO_INDEX && fresh->effects.count == fresh->inherited) {
			maker.first = code->makers.items[block->maker].first;
			maker.count = code->makers.items[block->maker].count;
		}
		block->maker = code->makers.count;
		HC_PUSH(&code->makers, maker);
	}
	for (uint32_t i = 0; i < trace->fresh.count; i++) {
		uint32_t maker = trace->fresh.items[i].block.maker;
		if (is_from_call(&trace->fresh.items[i]) && maker != HC_NO_INDEX &&
		    maker >= first && !code->makers.items[maker].count)
			add_stores(trace, i, &code->makers.items[maker], settled);
	}
}

static bool size_is_passed_in(const struct hc_new_block *block)
{
	for (unsigned i = 0; i < HC_SIZE_CANDIDATES; i++)
		if (block->sizes[i].kind == HC_VALUE_ARGUMENT ||
		    block->sizes[i].kind == HC_VALUE_PRODUCT)
			return true;
	return false;
}

// The part that stands for all of a value, or HC_NO_INDEX where they have nothing in common.
static uint32_t representative(const struct hc_trace *trace, struct hc_value value)
{
	if (value.kind != HC_VALUE_FRESH || value.offset > UINT16_MAX)
		return HC_NO_INDEX;
	const struct hc_fresh *fresh = trace->fresh.items, *all = &fresh[value.index];
	bool are_alike = true;
	for (unsigned i = 0; i < all->part_count; i++) {
		const struct hc_fresh *part = &fresh[all->parts[i]];
		if (part->is_read_first)
			return HC_NO_INDEX;
		if (size_is_passed_in(&part->block) || part->block.sizes[0].kind == HC_VALUE_FIELD)
			return all->parts[i];
		are_alike &= part->block.call == fresh[all->parts[0]].block.call;
	}
	return are_alike ? all->parts[0] : HC_NO_INDEX;
}

// The block that the function is there to give: its result, or else what it leaves in `*argument`.
static uint32_t choose_block(const struct hc_trace *trace, struct hc_summary *summary)
{
	uint32_t chosen = representative(trace, trace->result);

	if (chosen != HC_NO_INDEX && !(trace->fresh.items[chosen].block.flags & HC_MAKER_PRESUMED))
		return chosen;
	HC_EACH(kept, &trace->kept_blocks) {
		uint32_t index = representative(trace, kept->value);
		if (index == HC_NO_INDEX || !hc_value_is_pointer_argument(kept->place) ||
		    kept->place.offset ||
		    (summary->flags & HC_GIVES_THROUGH &&
		     !hc_value_depends_on_arguments(trace->fresh.items[index].block.sizes[0])) ||
		    (chosen != HC_NO_INDEX &&
		     trace->fresh.items[index].block.flags & HC_MAKER_PRESUMED))
			continue;
		summary->flags |= HC_GIVES_THROUGH;
		summary->through = kept->place.index;
		summary->through_offset = kept->value.offset;
		chosen = index;
	}
	return chosen;
}

static struct hc_value for_callers(const struct hc_trace *trace, struct hc_value value,
				   uint32_t given)
{
	if (has_part(trace, value, given))
		return hc_value_of(HC_VALUE_FRESH, value.offset);
	if (value.kind == HC_VALUE_FRESH)
		return is_from_call(&trace->fresh.items[value.index])
			       ? as_made(&trace->fresh.items[value.index])
			       : HC_UNKNOWN_VALUE;
	// Of the function's unknowns, callers learn only of the one in the block's size.
	if (value.kind == HC_VALUE_OPAQUE &&
	    (given == HC_NO_INDEX ||
	     !hc_value_shares_term(value, trace->fresh.items[given].block.sizes[0])))
		return HC_UNKNOWN_VALUE;
	return value.kind == HC_VALUE_STACK ? HC_UNKNOWN_VALUE : value;
}

static void describe_block(struct hc_trace *trace, uint32_t given, struct hc_summary *summary,
			   hc_effects *settled)
{
	const struct hc_fresh *fresh = &trace->fresh.items[given];
	uint64_t header =
		summary->flags & HC_GIVES_THROUGH ? summary->through_offset : trace->result.offset;
	bool is_untouched = true;

	summary->block = fresh->block;
	for (unsigned i = 0; i < HC_SIZE_CANDIDATES; i++)
		if (fresh->block.sizes[i].kind != HC_VALUE_NUMBER &&
		    fresh->block.sizes[i].kind != HC_VALUE_OPAQUE &&
		    !hc_value_depends_on_arguments(fresh->block.sizes[i]))
			summary->block.sizes[i] = HC_UNKNOWN_VALUE;
	summary->flags |= HC_GIVES_BLOCK;
	settle(trace, fresh->effects, true, settled);
	HC_EACH(effect, settled) {
		is_untouched &= effect->place.offset < header;
		effect->place.index = 0;
		effect->value = for_callers(trace, effect->value, given);
		HC_PUSH(&trace->summarized, *effect);
	}
	if (is_untouched && fresh->is_own && !fresh->global &&
	    (size_is_passed_in(&fresh->block) ||
	     (trace->call_count <= CALLS_OF_A_WRAPPER && fresh->holder_offset == HC_NO_INDEX)))
		summary->flags |= HC_IS_WRAPPER;
}

static void summarize(struct hc_trace *trace, hc_effects *settled)
{
	struct hc_summary summary = {.first_effect = trace->summarized.count,
				     .flags = trace->may_return ? 0 : HC_NEVER_RETURNS};
	uint32_t given = choose_block(trace, &summary);
	unsigned count = 0;

	summary.result = for_callers(trace, trace->result, given);
	if (given != HC_NO_INDEX)
		describe_block(trace, given, &summary, settled);
	for (unsigned i = 0; i < HC_MOST_ARGUMENTS; i++) {
		settle(trace, trace->of_arguments[i], false, settled);
		HC_EACH(effect, settled) {
			if (summary.flags & HC_GIVES_THROUGH && i == summary.through &&
			    !effect->place.offset)
				continue;
			effect->value = for_callers(trace, effect->value, given);
			if (count++ < MOST_ARGUMENT_EFFECTS)
				HC_PUSH(&trace->summarized, *effect);
		}
	}
	summary.effect_count = trace->summarized.count - summary.first_effect;
	trace->summaries[trace->function] = summary;
}

void hc_trace_conclude(struct hc_trace *trace)
{
	struct hc_function *function = &trace->code->functions.items[trace->function];
	hc_u32s *callees = &trace->code->callees;
	HC_FREE_VEC hc_effects settled = {0};

	if (!trace->is_draft)
		add_makers(trace, &settled);
	summarize(trace, &settled);
	if (trace->is_draft)
		return;
	HC_SORT(&trace->callees, hc_compare_u32);
	function->first_callee = callees->count;
	HC_EACH(callee, &trace->callees)
		if (callee == trace->callees.items || callee[-1] != *callee)
			HC_PUSH(callees, *callee);
	function->callee_count = callees->count - function->first_callee;
}
