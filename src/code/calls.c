#include "code/functions.h"
#include "code/trace.h"

#include <string.h>

enum {
	LONGEST_STUB = 24,
	I386_BX = 3,
	// A callee that is given the address of a local may change this much.
	REACH_OF_A_LOCAL = 64,
	// A smaller constant that is passed to an unknown function is more likely a flag than a
	// size.
	SMALLEST_PRESUMED = 16,
	LARGEST_PRESUMED = 1 << 24,
	LONGEST_HEADER = 64,
};

static void decode_stub(struct hc_trace *trace, uint64_t address)
{
	size_t size;
	const uint8_t *bytes = hc_image_bytes(trace->image, address, &size);

	hc_code_decode(trace->decoder, bytes, HC_MIN(size, LONGEST_STUB), address,
		       &trace->stub_ops);
}

// Where an entry of the PLT leads.
static struct hc_value through_stub(struct hc_trace *trace, uint64_t address)
{
	struct hc_value registers[HC_ALL_REGISTERS] = {
		[HC_ZERO] = {.kind = HC_VALUE_NUMBER}, [HC_MODULE] = {.kind = HC_VALUE_ADDRESS}};

	if (trace->image->machine == EM_386)
		registers[I386_BX] = hc_value_of(HC_VALUE_ADDRESS, trace->image->got);
	decode_stub(trace, address);
	HC_EACH(op, &trace->stub_ops) {
		struct hc_value sum = hc_image_as_address(
			trace->image, hc_value_plus(registers[op->base], op->constant));
		if (op->kind == HC_OP_JUMP)
			return sum;
		if (op->kind == HC_OP_SET)
			registers[op->target] = sum;
		else if (op->kind == HC_OP_LOAD && sum.kind == HC_VALUE_ADDRESS)
			registers[op->target] = hc_image_load(trace->image, sum.offset, op->width);
		else
			break;
	}
	return HC_UNKNOWN_VALUE;
}

// i386 code learns its own address from a function that returns its return address.
static unsigned pc_register_of(struct hc_trace *trace, uint64_t address)
{
	if (trace->image->machine != EM_386)
		return 0;
	decode_stub(trace, address);
	const struct hc_op *ops = trace->stub_ops.items;
	bool fits = trace->stub_ops.count >= 2 && ops[0].kind == HC_OP_LOAD && !ops[0].constant &&
		    ops[0].base == trace->convention->sp && ops[1].kind == HC_OP_RETURN;
	return fits ? ops[0].target + 1 : 0;
}

static struct hc_target find_target(struct hc_trace *trace, struct hc_value address)
{
	struct hc_target target = {.function = HC_NO_INDEX};

	if (address.kind == HC_VALUE_ADDRESS && HC_RANGE_FIND(&trace->image->stubs, address.offset))
		address = through_stub(trace, address.offset);
	if (address.kind == HC_VALUE_IMPORT)
		target.summary = trace->of_symbols[address.detail];
	if (address.kind != HC_VALUE_ADDRESS)
		return target;
	target.pc_register = pc_register_of(trace, address.offset);
	target.function = hc_functions_at(trace->code, address.offset);
	if (target.function != HC_NO_INDEX)
		target.summary = &trace->summaries[target.function];
	return target;
}

struct hc_target hc_trace_target(struct hc_trace *trace, struct hc_value address)
{
	address = hc_image_as_address(trace->image, address);
	if (address.kind == HC_VALUE_IMPORT)
		return find_target(trace, address);
	if (address.kind != HC_VALUE_ADDRESS)
		return (struct hc_target){.function = HC_NO_INDEX, .is_pointer = true};
	uint64_t *known = hc_map_at(&trace->by_target, address.offset);
	if (!*known) {
		HC_PUSH(&trace->targets, find_target(trace, address));
		*known = trace->targets.count;
	}
	return trace->targets.items[*known - 1];
}

// One call, with what it passes and the block that it gets.
struct passing {
	struct hc_trace *trace;
	const struct hc_op *op;
	struct hc_value arguments[HC_MOST_ARGUMENTS];
	struct hc_value block;
	struct hc_value term; // of the block's size, where the callee works that out
};

static void read_arguments(struct passing *call)
{
	struct hc_trace *trace = call->trace;
	const struct hc_convention *convention = trace->convention;
	unsigned word = trace->image->word, on_stack = convention->stack_arguments;
	// A jump leaves the return address on top of them.
	struct hc_value first = hc_value_plus(trace->now.registers[convention->sp],
					      call->op->kind == HC_OP_CALL ? 0 : word);

	for (unsigned i = 0; i < on_stack && first.kind == HC_VALUE_STACK; i++)
		call->arguments[i] =
			hc_trace_load(trace, hc_value_plus(first, (uint64_t)i * word), word);
	for (unsigned i = 0; i < convention->register_arguments; i++)
		call->arguments[on_stack + i] = trace->now.registers[convention->arguments[i]];
}

// A value of the callee's, in the caller's terms.
static struct hc_value translate(const struct passing *call, struct hc_value value)
{
	struct hc_value own;

	switch (value.kind) {
	case HC_VALUE_ARGUMENT:
		own = hc_value_multiply(call->arguments[value.index],
					hc_value_of(HC_VALUE_NUMBER, value.detail));
		break;
	case HC_VALUE_PRODUCT:
		own = hc_value_multiply(call->arguments[value.index],
					call->arguments[value.detail]);
		break;
	case HC_VALUE_FIELD:
		own = hc_value_plus(call->arguments[value.index], value.detail);
		own = own.kind == HC_VALUE_FRESH || own.kind == HC_VALUE_STACK
			      ? HC_UNKNOWN_VALUE
			      : hc_trace_load(call->trace, own, value.width);
		break;
	case HC_VALUE_OPAQUE:
		own = hc_value_multiply(call->term, hc_value_of(HC_VALUE_NUMBER, value.detail));
		break;
	case HC_VALUE_FRESH:
		own = call->block;
		break;
	default:
		return value;
	}
	return hc_value_plus(own, value.offset);
}

// The largest constant among the candidates is taken for the size.
static void settle_presumed_size(struct hc_value *sizes)
{
	uint64_t largest = 0;

	for (unsigned i = 0; i < HC_SIZE_CANDIDATES; i++) {
		if (sizes[i].kind == HC_VALUE_NUMBER && sizes[i].offset <= LARGEST_PRESUMED)
			largest = HC_MAX(largest, sizes[i].offset);
		if (sizes[i].kind != HC_VALUE_ARGUMENT && sizes[i].kind != HC_VALUE_PRODUCT)
			sizes[i] = HC_UNKNOWN_VALUE;
	}
	if (largest < SMALLEST_PRESUMED)
		return;
	memset(sizes, 0, HC_SIZE_CANDIDATES * sizeof(*sizes));
	sizes[0] = hc_value_of(HC_VALUE_NUMBER, largest);
}

static void receive_block(struct passing *call, const struct hc_summary *summary)
{
	struct hc_new_block block = summary->block;
	bool was_constant = block.sizes[0].kind == HC_VALUE_NUMBER;

	call->term = hc_trace_identify(call->trace, HC_UNKNOWN_VALUE);
	for (unsigned i = 0; i < HC_SIZE_CANDIDATES; i++)
		block.sizes[i] = translate(call, block.sizes[i]);
	if (block.flags & HC_MAKER_PRESUMED)
		settle_presumed_size(block.sizes);
	bool is_own = !was_constant &&
		      (block.sizes[0].kind == HC_VALUE_NUMBER || summary->flags & HC_IS_WRAPPER);
	if (hc_value_equals(block.sizes[0], hc_value_plus(call->trace->length, 1)) &&
	    block.sizes[0].kind)
		block.flags |= HC_MAKES_TEXT;
	if (is_own) {
		block.call = call->op->end;
		block.function = call->trace->function;
		block.maker = HC_NO_INDEX;
		block.is_foreign = false;
	}
	call->block = hc_trace_add_block(call->trace, block, is_own);
}

static void apply_effect(const struct passing *call, struct hc_effect effect)
{
	struct hc_value place = translate(call, effect.place);
	bool is_block = effect.value.kind == HC_VALUE_FRESH || effect.value.kind == HC_VALUE_MADE;

	// What a function only sometimes does to an object is no part of its callers' summaries.
	if (place.kind != HC_VALUE_FRESH && !is_block &&
	    (effect.is_conditional || place.kind != HC_VALUE_ARGUMENT))
		return;
	effect.place = place;
	effect.value = translate(call, effect.value);
	hc_trace_store(call->trace, effect);
}

static struct hc_value apply(struct passing *call, const struct hc_summary *summary)
{
	struct hc_trace *trace = call->trace;
	const struct hc_value *arguments = call->arguments;

	if (summary->flags & HC_GIVES_BLOCK)
		receive_block(call, summary);
	for (uint32_t i = 0; i < summary->effect_count; i++)
		apply_effect(call, trace->summarized.items[summary->first_effect + i]);
	if (call->block.kind == HC_VALUE_FRESH) {
		struct hc_fresh *fresh = &trace->fresh.items[call->block.index];
		fresh->inherited = fresh->effects.count;
	}
	if (summary->flags & HC_GIVES_THROUGH)
		apply_effect(call, (struct hc_effect){.place = hc_value_argument(summary->through),
						      .value = hc_value_of(HC_VALUE_FRESH,
									   summary->through_offset),
						      .width = trace->image->word});
	if (summary->flags & HC_IS_MEMSET && arguments[0].offset <= LONGEST_HEADER &&
	    hc_value_equals(arguments[1], hc_value_of(HC_VALUE_NUMBER, 0)))
		hc_trace_mark(trace, arguments[0], HC_MAKES_ZEROS);
	if (summary->flags & HC_IS_STRCPY && !arguments[0].offset)
		hc_trace_mark(trace, arguments[0], HC_MAKES_TEXT);
	if (summary->flags & HC_IS_MEMCPY && arguments[0].kind == HC_VALUE_FRESH &&
	    arguments[2].kind == HC_VALUE_NUMBER &&
	    hc_value_equals(arguments[2], trace->fresh.items[arguments[0].index].block.sizes[0]))
		hc_trace_mark(trace, arguments[0], HC_MAKES_COPY);
	return translate(call, summary->result);
}

// Any function behind a pointer may be an allocator. What is done with its result will tell.
static const struct hc_summary unknown_function = {
	.result = {.kind = HC_VALUE_FRESH},
	.block = {.sizes = {{HC_VALUE_ARGUMENT, 0, 0, 1, 0},
			    {HC_VALUE_ARGUMENT, 0, 1, 1, 0},
			    {HC_VALUE_ARGUMENT, 0, 2, 1, 0}},
		  .flags = HC_MAKER_PRESUMED},
	.flags = HC_GIVES_BLOCK | HC_IS_WRAPPER,
};

bool hc_trace_call(struct hc_trace *trace, const struct hc_op *op)
{
	const struct hc_convention *convention = trace->convention;
	struct hc_value *registers = trace->now.registers, result = HC_UNKNOWN_VALUE;
	struct hc_value back = hc_value_of(HC_VALUE_ADDRESS, op->end),
			address = hc_trace_sum(trace, op);
	struct passing call = {.trace = trace, .op = op};

	if (convention->stack_arguments && op->kind == HC_OP_CALL &&
	    hc_value_equals(address, back)) {
		registers[convention->sp] = hc_value_plus(registers[convention->sp], -4ULL);
		hc_trace_store(trace, (struct hc_effect){.place = registers[convention->sp],
							 .value = back,
							 .width = 4});
		return true;
	}
	struct hc_target target = hc_trace_target(trace, address);
	if (target.pc_register) {
		*hc_trace_register(trace, target.pc_register - 1) = back;
		return true;
	}
	if (target.function != HC_NO_INDEX) {
		HC_PUSH(&trace->callees, target.function);
		if (trace->progress[target.function] == HC_UNSEEN)
			HC_PUSH(&trace->unseen, target.function);
	}
	const struct hc_summary *summary = target.is_pointer ? &unknown_function : target.summary;
	if (summary && summary->flags & HC_NEVER_RETURNS)
		return false;
	trace->call_count++;
	read_arguments(&call);
	for (unsigned i = 0; i < HC_MOST_ARGUMENTS; i++)
		if (call.arguments[i].kind == HC_VALUE_STACK)
			hc_trace_forget_stack(trace, (int32_t)call.arguments[i].offset,
					      (int64_t)(int32_t)call.arguments[i].offset +
						      REACH_OF_A_LOCAL);
	if (summary)
		result = apply(&call, summary);
	for (uint32_t bits = convention->clobbered; bits; bits &= bits - 1)
		registers[__builtin_ctz(bits)] = HC_UNKNOWN_VALUE;
	registers[0] = hc_trace_identify(trace, result);
	if (summary && summary->flags & HC_IS_STRLEN)
		trace->length = registers[0];
	return true;
}
