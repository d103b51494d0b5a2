// Each run of code is visited once, after all that lead to it. Nothing is repeated for a loop:
// whatever its body may change is forgotten at its head.
#include "code/trace.h"

#include <string.h>

enum {
	MOST_RUNS = 20000,
	MOST_SWITCHES = 4, // that pass their state on to the cases
	LONGEST_HEADER = 64,
};

const struct hc_convention *hc_convention_of(unsigned machine)
{
	static const struct hc_convention x86_64 = {16, 4, 0xfc7, 0, 6, {7, 6, 2, 1, 8, 9}};
	// Functions that are private to a file take their arguments in eax, edx and ecx.
	static const struct hc_convention x86_32 = {8, 4, 0x7, 6, 3, {0, 2, 1}};
	static const struct hc_convention aarch64 = {32, 31, 0x4007ffff,
						     0,	 8,  {0, 1, 2, 3, 4, 5, 6, 7}};

	return machine == EM_X86_64 ? &x86_64 : machine == EM_386 ? &x86_32 : &aarch64;
}

static void forget_lanes(struct hc_trace *trace)
{
	if (trace->has_lanes)
		memset(hc_trace_register(trace, HC_LANES), 0,
		       (HC_WRITABLE_REGISTERS - HC_LANES) * sizeof(struct hc_value));
	trace->has_lanes = false;
}

static struct hc_value compute(struct hc_trace *trace, const struct hc_op *op)
{
	struct hc_value base = *hc_trace_register(trace, op->base);

	switch (op->kind) {
	case HC_OP_SET:
		return hc_trace_sum(trace, op);
	case HC_OP_MULTIPLY:
		return hc_value_multiply(base, *hc_trace_register(trace, op->index));
	case HC_OP_AND:
		return hc_value_mask(base, op->constant, op->width);
	case HC_OP_OR:
		return base.kind == HC_VALUE_NUMBER
			       ? hc_value_of(HC_VALUE_NUMBER, base.offset | op->constant)
			       : HC_UNKNOWN_VALUE;
	case HC_OP_CHOOSE:
		return hc_trace_either(trace, base, *hc_trace_register(trace, op->index));
	default:
		return hc_trace_load(trace, hc_trace_sum(trace, op), op->width);
	}
}

static void set_register(struct hc_trace *trace, const struct hc_op *op)
{
	struct hc_value value = hc_value_narrow(compute(trace, op), op->width, trace->image->word);

	*hc_trace_register(trace, op->target) = hc_trace_identify(trace, value);
	trace->has_lanes |= op->target >= HC_LANES;
	if (value.kind != HC_VALUE_ADDRESS || !hc_image_is_code(trace->image, value.offset))
		return;
	uint32_t function = hc_trace_target(trace, value).function;
	if (function != HC_NO_INDEX)
		HC_PUSH(&trace->callees, function);
}

static void store(struct hc_trace *trace, const struct hc_op *op)
{
	struct hc_value place = hc_trace_sum(trace, op),
			value = *hc_trace_register(trace, op->target);

	if (op->kind == HC_OP_FILL) {
		if (place.offset <= LONGEST_HEADER && value.kind == HC_VALUE_NUMBER &&
		    !value.offset)
			hc_trace_mark(trace, place, HC_MAKES_ZEROS);
		return;
	}
	hc_trace_store(trace,
		       (struct hc_effect){.place = place, .value = value, .width = op->width});
}

static void note_return(struct hc_trace *trace)
{
	struct hc_value value = trace->now.registers[0];

	trace->result = trace->has_result ? hc_trace_either(trace, trace->result, value) : value;
	trace->has_result = trace->may_return = true;
}

// With the stack as it was on entry, a jump elsewhere is a call and a return. Otherwise it leads to
// a part of the function that the compiler has moved away as unlikely.
static void leave(struct hc_trace *trace, const struct hc_op *op)
{
	bool is_call = hc_value_equals(trace->now.registers[trace->convention->sp],
				       hc_value_of(HC_VALUE_STACK, 0));

	if (!is_call) {
		trace->may_return = true;
		return;
	}
	struct hc_machine_state before = trace->now;
	if (hc_trace_call(trace, op))
		note_return(trace);
	trace->now = before;
}

// False where control does not reach the run's end.
static bool follow_run(struct hc_trace *trace, const struct hc_run_of_ops *run)
{
	for (const struct hc_op *op = trace->ops.items + run->first;
	     op < trace->ops.items + run->end; op++) {
		if (op->kind <= HC_OP_LOAD) {
			set_register(trace, op);
		} else if (op->kind <= HC_OP_FILL) {
			store(trace, op);
		} else if (op->kind == HC_OP_CALL) {
			forget_lanes(trace);
			if (!hc_trace_call(trace, op))
				return false;
		} else if (op->kind == HC_OP_RETURN) {
			note_return(trace);
		} else if (op->kind != HC_OP_TRAP && run->next[1] == HC_NO_INDEX) {
			leave(trace, op);
		}
	}
	// Code that runs off its end goes on in what follows.
	trace->may_return |= run->end == trace->ops.count && HC_LAST(&trace->ops).kind < HC_OP_CALL;
	return true;
}

static void copy_state(const struct hc_trace *trace, struct hc_machine_state *to,
		       const struct hc_machine_state *from)
{
	memcpy(to->registers, from->registers,
	       trace->convention->registers * sizeof(*to->registers));
	memcpy(to->slots, from->slots, from->slot_count * sizeof(*to->slots));
	to->slot_count = from->slot_count;
}

static void pass_on(struct hc_trace *trace, uint32_t next)
{
	if (next == HC_NO_INDEX ||
	    trace->flow.runs.items[next].place <= trace->flow.runs.items[trace->run].place)
		return;
	if (trace->is_entered.items[next])
		hc_trace_join(trace, &trace->entries.items[next]);
	else
		copy_state(trace, &trace->entries.items[next], &trace->now);
	trace->is_entered.items[next] = true;
}

static void enter_loop(struct hc_trace *trace, const struct hc_run_of_ops *run)
{
	struct hc_machine_state *now = &trace->now;
	uint32_t written = run->loop_written & ~(1U << trace->convention->sp);

	for (; written; written &= written - 1)
		now->registers[__builtin_ctz(written)] = hc_trace_identify(trace, HC_UNKNOWN_VALUE);
	for (unsigned i = now->slot_count; i--;)
		if (now->slots[i].value.kind == HC_VALUE_NUMBER ||
		    now->slots[i].value.kind == HC_VALUE_OPAQUE)
			now->slots[i] = now->slots[--now->slot_count];
}

static void begin(struct hc_trace *trace, uint32_t function)
{
	const struct hc_convention *convention = trace->convention;
	struct hc_machine_state *now = &trace->now;
	unsigned word = trace->image->word;

	trace->function = function;
	trace->fresh.count = trace->effects.count = trace->kept_blocks.count = 0;
	trace->callees.count = trace->unseen.count = trace->call_count = 0;
	trace->has_result = trace->may_return = false;
	trace->opaque_count = 0;
	trace->result = trace->length = HC_UNKNOWN_VALUE;
	memset(trace->of_arguments, 0, sizeof(trace->of_arguments));
	memset(now->registers, 0, sizeof(now->registers));
	hc_trace_register(trace, HC_ZERO)->kind = HC_VALUE_NUMBER;
	hc_trace_register(trace, HC_MODULE)->kind = HC_VALUE_ADDRESS;
	now->registers[convention->sp].kind = HC_VALUE_STACK;
	now->slot_count = convention->stack_arguments;
	for (unsigned i = 0; i < now->slot_count; i++)
		now->slots[i] = (struct hc_stack_slot){(int32_t)((i + 1) * word), word,
						       hc_value_argument(i)};
	for (unsigned i = 0; i < convention->register_arguments; i++)
		now->registers[convention->arguments[i]] = hc_value_argument(now->slot_count + i);
}

void hc_trace_function(struct hc_trace *trace, uint32_t function)
{
	struct hc_control *flow = &trace->flow;
	unsigned switches = 0;

	begin(trace, function);
	hc_control_build(flow, &trace->ops, &trace->code->functions.items[function],
			 trace->convention->clobbered);
	if (!flow->runs.count || flow->runs.count > MOST_RUNS) {
		trace->may_return = true;
		return;
	}
	HC_RESERVE(&trace->entries, flow->runs.count);
	HC_RESERVE(&trace->is_entered, flow->runs.count);
	memset(trace->is_entered.items, 0, flow->runs.count * sizeof(bool));
	HC_EACH(index, &flow->order) {
		const struct hc_run_of_ops *run = &flow->runs.items[*index];
		if (*index && !trace->is_entered.items[*index])
			continue;
		if (*index)
			copy_state(trace, &trace->now, &trace->entries.items[*index]);
		if (run->dominator != trace->run || run->begins_loop)
			forget_lanes(trace);
		if (run->begins_loop)
			enter_loop(trace, run);
		trace->run = *index;
		if (!follow_run(trace, run))
			continue;
		pass_on(trace, run->next[0]);
		pass_on(trace, run->next[1]);
		if (run->is_switch && switches++ < MOST_SWITCHES)
			HC_EACH(next, &flow->cases)
				pass_on(trace, *next);
	}
}

void hc_trace_deinit(struct hc_trace *trace)
{
	void *arrays[] = {trace->of_symbols,	    trace->summaries,	  trace->progress,
			  trace->summarized.items,  trace->targets.items, trace->ops.items,
			  trace->stub_ops.items,    trace->entries.items, trace->is_entered.items,
			  trace->fresh.items,	    trace->effects.items, trace->callees.items,
			  trace->kept_blocks.items, trace->unseen.items};

	for (size_t i = 0; i < HC_LENGTH(arrays); i++)
		free(arrays[i]);
	hc_map_deinit(&trace->by_target);
	hc_control_deinit(&trace->flow);
}
