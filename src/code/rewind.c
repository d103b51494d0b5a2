#include "code/rewind.h"

enum {
	DEEPEST_HELPER = 3,
	MOST_HELPER_OPS = 200,
	AARCH64_FIRST_STUB_REGISTER = 16
};

static void set_register(struct hc_moment *moment, unsigned reg, uint64_t value)
{
	if (reg >= HC_LANES)
		return;
	moment->known |= 1ULL << reg;
	moment->values[reg] = value;
}

static void forget_register(struct hc_moment *moment, unsigned reg)
{
	if (reg < HC_LANES)
		moment->known &= ~(1ULL << reg);
}

void hc_moment_take_registers(const struct hc_bodies *bodies, const struct hc_call *call,
			      struct hc_moment *moment)
{
	const struct hc_register_roles *roles = bodies->roles;

	for (unsigned reg = 0; reg < roles->register_count; reg++) {
		unsigned index =
			bodies->core->arch
				->dwarf_registers[roles->to_dwarf ? roles->to_dwarf[reg] : reg];
		if (call->known >> index & 1)
			set_register(moment, reg, call->values[index]);
	}
}

bool hc_moment_of_frame(struct hc_bodies *bodies, const hc_calls *calls, size_t frame,
			struct hc_moment *out)
{
	const struct hc_call *call = frame < calls->count ? &calls->items[frame] : NULL;
	const struct hc_body *body = call ? hc_bodies_at(bodies, call->code) : NULL;
	const struct hc_register_roles *roles = bodies->roles;

	if (!body)
		return false;
	bool was_stopped = call->code == call->pc;
	const struct hc_op *op = body->ops.items, *end = op + body->ops.count;
	while (op < end &&
	       (was_stopped ? body->bias + op->start != call->pc
			    : body->bias + op->end != call->pc || op->kind != HC_OP_CALL))
		op++;
	if (op == end)
		return false;
	*out = (struct hc_moment){.body = body, .op = op - body->ops.items, .frame = frame};
	hc_moment_take_registers(bodies, call, out);
	const struct hc_frame_offsets *offsets = &body->offsets[out->op];
	out->sp_base = out->fp_base = out->values[roles->sp] - offsets->sp;
	if (offsets->fp != HC_NOT_IN_FRAME && out->known >> roles->fp & 1)
		out->fp_base = out->values[roles->fp] - offsets->fp;
	out->floor = out->values[roles->sp] - (was_stopped ? bodies->core->arch->red_zone : 0);
	return true;
}

struct hc_moment hc_moment_inside(const struct hc_bodies *bodies, const struct hc_moment *from,
				  const struct hc_body *body, uint32_t op)
{
	uint64_t sp = from->sp_base + from->body->offsets[from->op].sp;
	struct hc_moment moment = *from;

	if (from->body->ops.items[from->op].kind == HC_OP_CALL)
		sp -= bodies->roles->return_size;
	moment.body = body;
	moment.op = op;
	moment.caller = from;
	moment.known &= bodies->roles->preserved;
	moment.sp_base = moment.fp_base = sp;
	moment.floor = sp + body->offsets[op].sp + bodies->roles->return_size;
	return moment;
}

void hc_moment_inherit(struct hc_moment *moment, const struct hc_moment *entry)
{
	for (unsigned reg = 0; reg < HC_GENERAL_REGISTERS; reg++)
		if ((entry->known & ~moment->known) >> reg & 1)
			set_register(moment, reg, entry->values[reg]);
	moment->since = entry->since;
}

bool hc_moment_has_changed(const struct hc_moment *moment, uint64_t slot)
{
	for (unsigned i = 0; i < moment->since.change_count; i++)
		if (moment->since.changed[i] == slot)
			return true;
	return false;
}

// For a register that points into the frame before the operation.
static bool frame_address(const struct hc_register_roles *roles, const struct hc_moment *moment,
			  uint32_t op, unsigned reg, uint64_t *address)
{
	const struct hc_frame_offsets *offsets = &moment->body->offsets[op];

	if (reg == roles->sp)
		*address = moment->sp_base + offsets->sp;
	else if (reg == roles->fp && offsets->fp != HC_NOT_IN_FRAME)
		*address = moment->fp_base + offsets->fp;
	else if (reg == HC_SCRATCH && offsets->scratch != HC_NOT_IN_FRAME)
		*address = (op && moment->body->ops.items[op - 1].base == roles->fp
				    ? moment->fp_base
				    : moment->sp_base) +
			   offsets->scratch;
	else
		return false;
	return true;
}

bool hc_moment_value(const struct hc_bodies *bodies, const struct hc_moment *moment,
		     struct hc_holder holder, uint64_t *value)
{
	if (holder.slot)
		return holder.slot >= moment->floor &&
		       !hc_moment_has_changed(moment, holder.slot) &&
		       moment->since.change_count < HC_MOST_CHANGES &&
		       hc_mem_word(&bodies->core->mem, holder.slot, value);
	if (holder.reg == HC_ZERO || holder.reg == HC_MODULE) {
		*value = holder.reg == HC_MODULE ? moment->body->bias : 0;
		return true;
	}
	if (moment->body->offsets &&
	    frame_address(bodies->roles, moment, moment->op, holder.reg, value))
		return true;
	if (holder.reg >= HC_LANES || !(moment->known >> holder.reg & 1))
		return false;
	*value = moment->values[holder.reg];
	return true;
}

bool hc_moment_sum(const struct hc_bodies *bodies, const struct hc_moment *moment,
		   const struct hc_op *op, uint64_t *sum)
{
	uint64_t base, index;

	if (!hc_moment_value(bodies, moment, (struct hc_holder){.reg = op->base}, &base) ||
	    !hc_moment_value(bodies, moment, (struct hc_holder){.reg = op->index}, &index))
		return false;
	*sum = hc_truncate(base + index * op->scale + op->constant, bodies->roles->word);
	return true;
}

static bool sets(const struct hc_register_roles *roles, const struct hc_moment *moment,
		 uint32_t index, struct hc_holder holder)
{
	const struct hc_op *op = &moment->body->ops.items[index];
	uint64_t base;

	if (holder.slot)
		return op->kind == HC_OP_STORE && op->index == HC_ZERO &&
		       frame_address(roles, moment, index, op->base, &base) &&
		       hc_truncate(base + op->constant, roles->word) == holder.slot;
	if (op->kind == HC_OP_CALL)
		return holder.reg >= HC_GENERAL_REGISTERS || !(roles->preserved >> holder.reg & 1);
	return hc_op_sets_target(op) && op->target == holder.reg;
}

void hc_moment_find_setters(const struct hc_bodies *bodies, const struct hc_moment *moment,
			    struct hc_holder holder, struct hc_setters *out)
{
	const struct hc_body *body = moment->body;
	HC_FREE bool *is_seen = hc_alloc(body->ops.count, sizeof(*is_seen));
	HC_FREE_VEC hc_u32s queue = {0};

	*out = (struct hc_setters){.between = hc_alloc(body->ops.count, sizeof(*out->between))};
	HC_PUSH(&queue, moment->op);
	while (out->visited < queue.count) {
		uint32_t op = queue.items[out->visited++];
		hc_op_edges edges = hc_op_edges_of(&body->before, op);
		out->reaches_entry |= !op;
		HC_EACH(edge, &edges) {
			if (is_seen[edge->other])
				continue;
			is_seen[edge->other] = true;
			if (!sets(bodies->roles, moment, edge->other, holder)) {
				out->between[edge->other] = true;
				HC_PUSH(&queue, edge->other);
			} else if (out->count < HC_MOST_SETTERS) {
				out->ops[out->count++] = edge->other;
			} else {
				out->are_too_many = true;
			}
		}
	}
}

// A stub changes none of the program's registers.
uint64_t hc_stub_target(struct hc_bodies *bodies, const struct hc_moment *moment, uint64_t address)
{
	struct hc_body stub = {0};
	struct hc_moment inside = *moment;
	bool is_arm = !bodies->roles->return_size;
	uint64_t target = 0, sum;

	hc_bodies_peek(bodies, address, &stub.bias, &stub.ops);
	inside.body = &stub;
	HC_EACH(op, &stub.ops) {
		bool is_spare = op->target == HC_SCRATCH ||
				(is_arm && (op->target & ~1U) == AARCH64_FIRST_STUB_REGISTER);
		if (!hc_moment_sum(bodies, &inside, op, &sum))
			break;
		if (op->kind == HC_OP_JUMP)
			target = sum;
		if (!is_spare || (op->kind != HC_OP_SET && op->kind != HC_OP_LOAD))
			break;
		set_register(&inside, op->target,
			     op->kind == HC_OP_SET ? sum : hc_mem_peek(&bodies->core->mem, sum));
	}
	free(stub.ops.items);
	return target;
}

// Unoptimized C++ calls a small function for every step. One that calls only its like frees
// nothing. NOLINTNEXTLINE(misc-no-recursion): bounded by `depth`
static bool calls_helper(struct hc_bodies *bodies, const struct hc_body *body,
			 const struct hc_op *op, unsigned depth)
{
	const struct hc_body *callee =
		op->base == HC_MODULE ? hc_bodies_at(bodies, body->bias + op->constant) : NULL;

	if (!callee || !depth || callee->ops.count > MOST_HELPER_OPS)
		return false;
	HC_EACH(inner, &callee->ops)
		if ((inner->kind == HC_OP_CALL || hc_op_leaves(callee, inner)) &&
		    !calls_helper(bodies, callee, inner, depth - 1))
			return false;
	return true;
}

static void forget_results(struct hc_bodies *bodies, struct hc_moment *moment,
			   const struct hc_op *op)
{
	if (hc_op_sets_target(op))
		forget_register(moment, op->target);
	if (op->kind != HC_OP_CALL)
		return;
	moment->known &= bodies->roles->preserved;
	moment->since.has_other_stores = true;
	moment->since.has_call =
		moment->since.has_call || !calls_helper(bodies, moment->body, op, DEEPEST_HELPER);
}

static void note_store(const struct hc_bodies *bodies, struct hc_moment *moment, uint32_t index)
{
	const struct hc_op *op = &moment->body->ops.items[index];
	struct hc_since *since = &moment->since;
	uint64_t address;

	moment->op = index;
	if (op->kind != HC_OP_STORE && op->kind != HC_OP_FILL)
		return;
	if (op->kind == HC_OP_FILL || since->change_count == HC_MOST_CHANGES ||
	    !hc_moment_sum(bodies, moment, op, &address))
		since->has_other_stores = true;
	else if (!hc_moment_has_changed(moment, address))
		since->changed[since->change_count++] = address;
}

void hc_moment_undo(struct hc_bodies *bodies, struct hc_moment *moment, uint32_t op)
{
	const struct hc_op *undone = &moment->body->ops.items[op];
	unsigned word = bodies->roles->word;
	bool is_reversible = undone->kind == HC_OP_SET && undone->index == HC_ZERO &&
			     undone->width >= word && undone->target < HC_LANES &&
			     moment->known >> undone->target & 1;
	uint64_t result = is_reversible ? moment->values[undone->target] : 0;

	forget_results(bodies, moment, undone);
	if (is_reversible)
		set_register(moment, undone->base, hc_truncate(result - undone->constant, word));
	note_store(bodies, moment, op);
}

// Lists the operations between the setter and the moment, and marks them.
static void list_ways(const struct hc_body *body, const struct hc_setters *setters, uint32_t setter,
		      bool *is_on_way, hc_u32s *out)
{
	if (setter == HC_NO_INDEX && setters->between[0]) {
		is_on_way[0] = true;
		HC_PUSH(out, 0);
	}
	for (size_t taken = 0; setter != HC_NO_INDEX || taken < out->count; setter = HC_NO_INDEX) {
		hc_op_edges edges = hc_op_edges_of(
			&body->after, setter == HC_NO_INDEX ? out->items[taken++] : setter);
		HC_EACH(edge, &edges) {
			if (is_on_way[edge->other] || !setters->between[edge->other])
				continue;
			is_on_way[edge->other] = true;
			HC_PUSH(out, edge->other);
		}
	}
}

// Steps are undone one by one while there is just one way back. Beyond a fork, all that any of the
// ways changes is forgotten.
void hc_moment_rewind(struct hc_bodies *bodies, struct hc_moment *moment,
		      const struct hc_setters *setters, uint32_t setter)
{
	const struct hc_body *body = moment->body;
	HC_FREE bool *is_on_way = hc_alloc(body->ops.count, sizeof(*is_on_way));
	HC_FREE_VEC hc_u32s ways = {0};

	list_ways(body, setters, setter, is_on_way, &ways);
	for (size_t steps = 0; steps <= ways.count; steps++) {
		hc_op_edges edges = hc_op_edges_of(&body->before, moment->op);
		unsigned count = setter == HC_NO_INDEX && !moment->op;
		uint32_t previous = HC_NO_INDEX;
		HC_EACH(edge, &edges) {
			if (is_on_way[edge->other] || edge->other == setter) {
				previous = edge->other;
				count++;
			}
		}
		if (count != 1)
			break;
		if (previous == setter)
			return;
		hc_moment_undo(bodies, moment, previous);
	}
	HC_EACH(op, &ways)
		forget_results(bodies, moment, &body->ops.items[*op]);
	HC_EACH(op, &ways)
		note_store(bodies, moment, *op);
	moment->op = 0;
}

struct hc_holder hc_argument_holder(const struct hc_register_roles *roles,
				    const struct hc_moment *moment, unsigned number, bool is_call)
{
	if (number < roles->argument_count)
		return (struct hc_holder){.reg = roles->arguments[number]};
	return (struct hc_holder){.slot = moment->sp_base + moment->body->offsets[moment->op].sp +
					  (number + !is_call) * roles->word};
}

// aarch64's sum is an operation of its own.
int64_t hc_moment_displacement(const struct hc_moment *moment)
{
	const struct hc_op *op = &moment->body->ops.items[moment->op];
	bool has_sum = op->base == HC_SCRATCH && moment->op && op[-1].kind == HC_OP_SET;

	return (int64_t)((uint64_t)op->constant + (has_sum ? (uint64_t)op[-1].constant : 0));
}
