// A value is traced to the operations that may have set it last, and from there to their operands:
// through the frame's slots, out to the caller for an argument, and into a callee for its result.
//
// Registers that nothing has changed since keep the values that the core shows, and memory is taken
// to be as it was unless a store on the way says otherwise. A way whose result differs from the
// value is dropped. Where several remain, or one cannot be followed, none is certain.
#include "code/backtrack.h"

#include <heapcore/util/work.h>

enum {
	BUDGET = 400000,  // operations visited for one question
	COST_A_STEP = 64, // and of starting a search
	MOST_ROUNDS = 2,  // through one loop
	MOST_STUBS = 4,
	MOST_TAIL_CALLS = 3,
	MOST_EXITS = 8,
	LARGEST_ACCESSOR = 100,	       // operations
	LARGEST_FOREIGN_ACCESSOR = 20, // in another module
	STACK_REACH = 1 << 20
};

// NOLINTBEGIN(misc-no-recursion): bounded by the length of the trail, and by the budget

void hc_backtracker_begin(struct hc_backtracker *tracker)
{
	while (tracker->kept.count)
		free(HC_POP(&tracker->kept));
	tracker->budget = BUDGET;
}

static const struct hc_moment *keep(struct hc_backtracker *tracker, const struct hc_moment *moment)
{
	HC_PUSH(&tracker->kept, HC_NEW(struct hc_moment));
	*HC_LAST(&tracker->kept) = *moment;
	return HC_LAST(&tracker->kept);
}

static const struct hc_op *op_of(const struct hc_moment *moment)
{
	return &moment->body->ops.items[moment->op];
}

static void trace_register(struct hc_backtracker *tracker, const struct hc_moment *moment,
			   unsigned reg, const uint64_t *expected, struct hc_provenances *out)
{
	hc_backtrack_holder(tracker, moment, (struct hc_holder){.reg = reg}, expected, out);
}

void hc_backtrack_sum(struct hc_backtracker *tracker, const struct hc_moment *moment,
		      unsigned width, const uint64_t *expected, struct hc_provenances *out)
{
	const struct hc_op *op = op_of(moment);
	unsigned word = tracker->bodies.roles->word;
	struct hc_provenances indexes = {0}, bases = {0};
	uint64_t base;
	// With one operand known, the other follows.
	bool knows_index = expected && width >= word && op->scale == 1 &&
			   hc_moment_value(&tracker->bodies, moment,
					   (struct hc_holder){.reg = op->base}, &base);
	uint64_t wanted = knows_index ? hc_truncate(*expected - base - op->constant, word) : 0;

	trace_register(tracker, moment, op->index, knows_index ? &wanted : NULL, &indexes);
	for (unsigned i = 0; i < indexes.count; i++) {
		const struct hc_provenance *index = &indexes.items[i];
		bool knows_base = expected && width >= word;
		if (knows_base)
			wanted = hc_truncate(*expected - index->value * op->scale - op->constant,
					     word);
		if (!i || (knows_base && index->value != index[-1].value)) {
			bases.count = 0;
			trace_register(tracker, moment, op->base, knows_base ? &wanted : NULL,
				       &bases);
		}
		for (unsigned j = 0; j < bases.count; j++)
			hc_provenances_offer_sum(op, HC_MIN(width, word), bases.items[j], *index,
						 expected, out);
	}
}

static void trace_slot(struct hc_backtracker *tracker, const struct hc_moment *moment,
		       uint64_t slot, const uint64_t *expected, struct hc_provenances *out)
{
	unsigned width = op_of(moment)->width;
	bool is_whole = width >= tracker->bodies.roles->word;
	struct hc_provenances found = {0};

	hc_backtrack_holder(tracker, moment, (struct hc_holder){.slot = slot},
			    is_whole ? expected : NULL, &found);
	for (unsigned i = 0; i < found.count; i++) {
		found.items[i].value = hc_truncate(found.items[i].value, width);
		hc_provenances_offer(out, &found.items[i], expected);
	}
}

static bool is_on_stack(const struct hc_backtracker *tracker, const struct hc_moment *moment,
			uint64_t address)
{
	const struct hc_core *core = tracker->bodies.core;
	const struct hc_call *outermost = &HC_LAST(tracker->calls);

	return address + HC_PAGE >= moment->sp_base + moment->body->offsets[moment->op].sp &&
	       address < HC_MAX(outermost->cfa, outermost->values[core->arch->sp]) &&
	       address < moment->sp_base + STACK_REACH;
}

static void read_through(struct hc_backtracker *tracker, const struct hc_moment *moment,
			 const struct hc_provenance *address, const uint64_t *expected,
			 struct hc_provenances *out)
{
	uint64_t slot = address->value & tracker->bodies.core->mem.address_mask, value = 0;

	if (is_on_stack(tracker, moment, slot)) {
		trace_slot(tracker, moment, slot, expected, out);
		return;
	}
	if (hc_moment_has_changed(moment, slot) ||
	    !hc_binaries_read(tracker->bodies.binaries, slot, &value,
			      HC_MIN(op_of(moment)->width, sizeof(value)))) {
		tracker->dead_ends++;
		return;
	}
	struct hc_provenance found = {.value = value,
				      .root = value,
				      .is_certain = address->is_certain &&
						    !moment->since.has_other_stores,
				      .reads = {{slot, value, address->root, address->is_certain,
						 moment->since.has_call, address->is_stepped}},
				      .read_count = HC_MIN(address->read_count + 1, HC_MOST_READS)};
	memcpy(found.reads + 1, address->reads, (found.read_count - 1) * sizeof(*found.reads));
	hc_provenances_offer(out, &found, expected);
}

static void trace_load(struct hc_backtracker *tracker, const struct hc_moment *moment,
		       const uint64_t *expected, struct hc_provenances *out)
{
	struct hc_provenances addresses = {0};
	unsigned dead_ends = tracker->dead_ends, before = out->count;

	tracker->read_depth++;
	hc_backtrack_sum(tracker, moment, tracker->bodies.roles->word, NULL, &addresses);
	tracker->read_depth--;
	bool is_lost = !addresses.count || !addresses.items[0].is_certain;
	// A search for the pointer's own past does not bear on this value.
	tracker->dead_ends = dead_ends + is_lost;
	for (unsigned i = 0; i < addresses.count; i++)
		read_through(tracker, moment, &addresses.items[i], expected, out);
	if (expected && is_lost && out->count == before)
		hc_provenances_offer(
			out,
			&(struct hc_provenance){.value = *expected,
						.root = *expected,
						.has_displacement = true,
						.displacement = hc_moment_displacement(moment)},
			NULL);
}

// Of a call or a jump; 0 where it is lost.
static uint64_t target_of(struct hc_backtracker *tracker, const struct hc_moment *moment)
{
	struct hc_provenances targets = {0};
	unsigned dead_ends = tracker->dead_ends;

	tracker->read_depth += HC_MOST_READS;
	hc_backtrack_sum(tracker, moment, tracker->bodies.roles->word, NULL, &targets);
	tracker->read_depth -= HC_MOST_READS;
	tracker->dead_ends = dead_ends;
	for (unsigned i = 1; i < targets.count; i++)
		if (targets.items[i].value != targets.items[0].value)
			return 0;
	return targets.count ? targets.items[0].value : 0;
}

// The function behind any stubs. NULL, and `*is_goal` set, where one on the way is the goal.
static const struct hc_body *callee_of(struct hc_backtracker *tracker,
				       const struct hc_moment *moment, const struct hc_goal *goal,
				       bool *is_goal)
{
	uint64_t target = target_of(tracker, moment), next = target;

	for (unsigned stubs = 0; next && stubs < MOST_STUBS; stubs++) {
		target = next;
		if (goal && goal->test.accepts(goal->test.context, target)) {
			*is_goal = true;
			return NULL;
		}
		next = hc_stub_target(&tracker->bodies, moment, target);
	}
	const struct hc_body *body = hc_bodies_at(&tracker->bodies, target);
	if (body && body->bias + body->function.start == target)
		return body;
	if (goal)
		*is_goal = goal->accepts_unknown;
	return NULL;
}

static void find_ways(struct hc_backtracker *tracker, const struct hc_moment *from,
		      const struct hc_goal *goal, unsigned tail_calls, hc_moments *out)
{
	bool is_goal = false;
	const struct hc_body *body = callee_of(tracker, from, goal, &is_goal);

	if (is_goal)
		HC_PUSH(out, *from);
	// A function that still has its frame has not jumped on.
	if (!body || !tail_calls ||
	    body == hc_bodies_at(&tracker->bodies, tracker->calls->items[from->frame - 1].code))
		return;
	from = keep(tracker, from);
	HC_EACH(op, &body->ops) {
		if (!hc_op_leaves(body, op) || out->count >= MOST_EXITS || tracker->budget <= 0)
			continue;
		struct hc_moment jump =
			hc_moment_inside(&tracker->bodies, from, body, op - body->ops.items);
		tracker->budget -= COST_A_STEP;
		find_ways(tracker, &jump, goal, tail_calls - 1, out);
	}
}

void hc_backtrack_ways(struct hc_backtracker *tracker, size_t frame, const struct hc_goal *goal,
		       hc_moments *out)
{
	struct hc_moment call;

	if (!frame || !hc_moment_of_frame(&tracker->bodies, tracker->calls, frame, &call) ||
	    op_of(&call)->kind != HC_OP_CALL)
		return;
	find_ways(tracker, &call, &(struct hc_goal){.test = goal->test}, MOST_TAIL_CALLS, out);
	if (!out->count && goal->accepts_unknown)
		find_ways(tracker, &call, goal, MOST_TAIL_CALLS, out);
}

static void trace_result(struct hc_backtracker *tracker, const struct hc_moment *call,
			 unsigned tail_calls, const uint64_t *expected, struct hc_provenances *out)
{
	const struct hc_body *body = callee_of(tracker, call, NULL, NULL);
	struct hc_provenances found = {0};
	unsigned exits = 0;

	// Only accessors are followed. What an allocator did to find a block is no part of its
	// past.
	if (body && body->ops.count > (body->bias == call->body->bias ? LARGEST_ACCESSOR
								      : LARGEST_FOREIGN_ACCESSOR))
		body = NULL;
	tracker->dead_ends += !body;
	for (size_t i = 0; body && i < body->ops.count; i++) {
		const struct hc_op *op = &body->ops.items[i];
		if ((op->kind != HC_OP_RETURN && !hc_op_leaves(body, op)) || exits++ >= MOST_EXITS)
			continue;
		struct hc_moment exit = hc_moment_inside(&tracker->bodies, call, body, i);
		if (op->kind == HC_OP_RETURN)
			trace_register(tracker, &exit, tracker->bodies.roles->result, expected,
				       &found);
		else if (tail_calls)
			trace_result(tracker, &exit, tail_calls - 1, expected, &found);
		else
			tracker->dead_ends++;
	}
	if (exits > 1)
		hc_provenances_doubt(&found);
	for (unsigned i = 0; i < found.count; i++)
		hc_provenances_offer(out, &found.items[i], NULL);
}

static bool is_function(void *start, uint64_t address)
{
	return address == *(uint64_t *)start;
}

static void trace_argument(struct hc_backtracker *tracker, const struct hc_moment *entry,
			   struct hc_holder holder, const uint64_t *expected,
			   struct hc_provenances *out)
{
	uint64_t start = entry->body->bias + entry->body->function.start;
	HC_FREE_VEC hc_moments ways = {0};
	struct hc_provenances found = {0};

	if (tracker->watched && tracker->watched->accepts(tracker->watched->context, start)) {
		struct hc_holder first = hc_argument_holder(tracker->bodies.roles, entry, 0, false);
		if (expected && holder.reg == first.reg && holder.slot == first.slot)
			HC_PUSH(&tracker->arguments, *expected);
		return;
	}
	if (holder.slot && holder.slot < entry->sp_base + tracker->bodies.roles->return_size) {
		// i386 learns its own address from a call.
		const struct hc_moment *call = holder.slot == entry->sp_base ? entry->caller : NULL;
		uint64_t value = call ? call->body->bias + op_of(call)->end : 0;
		if (call)
			hc_provenances_offer(
				out, &(struct hc_provenance){value, value, .is_certain = true},
				expected);
		tracker->dead_ends += !call;
		return;
	}
	if (entry->caller)
		HC_PUSH(&ways, *entry->caller);
	else
		hc_backtrack_ways(tracker, entry->frame + 1,
				  &(struct hc_goal){{is_function, &start}, true}, &ways);
	tracker->dead_ends += !ways.count;
	HC_EACH(way, &ways) {
		hc_moment_inherit(way, entry);
		hc_backtrack_holder(tracker, way, holder, expected, &found);
	}
	// A call whose target is lost may have gone through a function that changed the argument.
	if (ways.count > 1 || (ways.count && !expected && !target_of(tracker, ways.items)))
		hc_provenances_doubt(&found);
	for (unsigned i = 0; i < found.count; i++)
		hc_provenances_offer(out, &found.items[i], NULL);
}

static void trace_bits(struct hc_backtracker *tracker, const struct hc_moment *moment,
		       const uint64_t *expected, struct hc_provenances *out)
{
	const struct hc_op *op = op_of(moment);
	struct hc_provenances found = {0};

	trace_register(tracker, moment, op->base, NULL, &found);
	for (unsigned i = 0; i < found.count; i++) {
		struct hc_provenance *each = &found.items[i];
		each->value = hc_truncate(op->kind == HC_OP_AND ? each->value & op->constant
								: each->value | op->constant,
					  op->width);
		hc_provenances_offer(out, each, expected);
	}
}

// The moment is just after the operation.
static void trace_setter(struct hc_backtracker *tracker, struct hc_moment *moment, uint32_t setter,
			 struct hc_holder holder, const uint64_t *expected,
			 struct hc_provenances *out)
{
	const struct hc_op *op = &moment->body->ops.items[setter];
	struct hc_since since = moment->since;

	hc_moment_undo(&tracker->bodies, moment, setter);
	if (op->kind == HC_OP_SET) {
		hc_backtrack_sum(tracker, moment, op->width, expected, out);
	} else if (op->kind == HC_OP_LOAD) {
		trace_load(tracker, moment, expected, out);
	} else if (op->kind == HC_OP_STORE) {
		trace_register(tracker, moment, op->target, expected, out);
	} else if (op->kind == HC_OP_AND || op->kind == HC_OP_OR) {
		trace_bits(tracker, moment, expected, out);
	} else if (op->kind == HC_OP_CHOOSE) {
		trace_register(tracker, moment, op->base, expected, out);
		trace_register(tracker, moment, op->index, expected, out);
		if (out->count > 1)
			hc_provenances_doubt(out);
	} else if (op->kind == HC_OP_CALL && holder.reg == tracker->bodies.roles->result) {
		moment->since = since; // the callee is walked, so it accounts for itself
		trace_result(tracker, moment, 1, expected, out);
	} else {
		tracker->dead_ends++;
	}
}

static bool may_enter(struct hc_backtracker *tracker, const struct hc_op *op)
{
	unsigned rounds = 0;

	for (unsigned i = 0; i < tracker->depth; i++)
		rounds += op && tracker->trail[i] == op;
	if (rounds && op->kind == HC_OP_SET && (op->constant || op->index != HC_ZERO) &&
	    op->target < HC_SCRATCH)
		tracker->loops++;
	return rounds < MOST_ROUNDS && tracker->depth < HC_LONGEST_TRAIL;
}

// Returns how many of the ways could not be ruled out.
static unsigned trace_setters(struct hc_backtracker *tracker, const struct hc_moment *moment,
			      struct hc_holder holder, const uint64_t *expected,
			      struct hc_provenances *out)
{
	struct hc_setters setters;

	hc_moment_find_setters(&tracker->bodies, moment, holder, &setters);
	unsigned possible = setters.are_too_many;
	for (unsigned i = 0; i < setters.count + setters.reaches_entry; i++) {
		uint32_t setter = i < setters.count ? setters.ops[i] : HC_NO_INDEX;
		const struct hc_op *op =
			i < setters.count ? &moment->body->ops.items[setter] : NULL;
		unsigned dead_ends = tracker->dead_ends;
		struct hc_provenances found = {0};
		struct hc_moment earlier = *moment;
		tracker->budget -=
			COST_A_STEP + (long)(setters.visited + moment->body->ops.count / 64);
		if (tracker->budget > 0 && may_enter(tracker, op) && !hc_cancelled()) {
			tracker->trail[tracker->depth++] = op;
			hc_moment_rewind(&tracker->bodies, &earlier, &setters, setter);
			if (op)
				trace_setter(tracker, &earlier, setter, holder, expected, &found);
			else
				trace_argument(tracker, &earlier, holder, expected, &found);
			tracker->depth--;
		} else {
			tracker->dead_ends++;
		}
		possible += found.count || tracker->dead_ends != dead_ends;
		for (unsigned j = 0; j < found.count; j++)
			hc_provenances_offer(out, &found.items[j], NULL);
	}
	free(setters.between);
	return possible;
}

void hc_backtrack_holder(struct hc_backtracker *tracker, const struct hc_moment *moment,
			 struct hc_holder holder, const uint64_t *expected,
			 struct hc_provenances *out)
{
	struct hc_provenances found = {0};
	unsigned loops = tracker->loops;
	uint64_t value = 0;
	bool is_known = hc_moment_value(&tracker->bodies, moment, holder, &value);
	bool has_past = holder.slot || (holder.reg < HC_WRITABLE_REGISTERS &&
					!(is_known && is_on_stack(tracker, moment, value)));

	if (is_known && expected && value != *expected)
		return;
	has_past &= !tracker->watched || is_known || expected;
	if (has_past && (!is_known || tracker->read_depth < HC_MOST_READS) &&
	    trace_setters(tracker, moment, holder, is_known ? &value : expected, &found) > 1)
		hc_provenances_doubt(&found);
	tracker->dead_ends += !has_past && !is_known;
	if (is_known && !found.count)
		found.items[found.count++] = (struct hc_provenance){.value = value, .root = value};
	for (unsigned i = 0; i < found.count; i++) {
		found.items[i].is_certain |= is_known;
		found.items[i].is_stepped |= tracker->loops != loops && !found.items[i].read_count;
		hc_provenances_offer(out, &found.items[i], NULL);
	}
}

// NOLINTEND(misc-no-recursion)
