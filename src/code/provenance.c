// The questions that the backtracker answers.
#include "code/backtrack.h"

enum {
	WIDEST_ACCESS = 64,
	ADDRESS_BITS = 47,
	INNER_FRAMES = 3,
	CALL_REACH = 8 // operations between the reading of a function's address and the call
};

struct hc_backtracker *hc_backtracker_create(const struct hc_core *core,
					     struct hc_binaries *binaries, const hc_calls *calls)
{
	struct hc_backtracker *tracker = HC_NEW(struct hc_backtracker);

	hc_bodies_init(&tracker->bodies, core, binaries);
	tracker->calls = calls;
	return tracker;
}

void hc_backtracker_destroy(struct hc_backtracker *tracker)
{
	if (!tracker)
		return;
	hc_backtracker_begin(tracker);
	hc_bodies_deinit(&tracker->bodies);
	free(tracker->kept.items);
	free(tracker->arguments.items);
	free(tracker);
}

static bool fails(const struct hc_core *core, const struct hc_op *op, uint64_t sum,
		  uint64_t address)
{
	sum &= core->mem.address_mask;
	if (op->kind == HC_OP_CALL || op->kind == HC_OP_JUMP)
		return !address && !hc_core_allows(core, sum, HC_EXECUTE);
	if (address)
		return address - sum < WIDEST_ACCESS;
	return !hc_core_allows(core, sum, op->kind == HC_OP_LOAD ? HC_READ : HC_WRITE);
}

static bool feeds_call(const struct hc_op *load, const struct hc_op *end)
{
	for (const struct hc_op *op = load + 1; op < end && op <= load + CALL_REACH; op++)
		if (op->kind >= HC_OP_CALL && op->kind != HC_OP_BRANCH)
			return op->base == load->target;
	return false;
}

// Runs the first instruction of `code` up to the operation that fails. Returns its place among
// them, or -1.
static int find_failing(const struct hc_bodies *bodies, const struct hc_body *code,
			const struct hc_call *call, uint64_t address, struct hc_bad_access *out)
{
	struct hc_moment now = {.body = code};
	uint64_t sum;

	hc_moment_take_registers(bodies, call, &now);
	HC_EACH(op, &code->ops) {
		if (code->bias + op->start != call->pc)
			break;
		if (op->kind == HC_OP_RETURN && bodies->roles->return_size) {
			out->kind = HC_FAULT_RETURN;
			out->address =
				hc_mem_peek(&bodies->core->mem, now.values[bodies->roles->sp]);
			return -1;
		}
		if (!hc_moment_sum(bodies, &now, op, &sum))
			continue;
		if (op->kind >= HC_OP_LOAD && op->kind <= HC_OP_JUMP &&
		    fails(bodies->core, op, sum, address)) {
			out->kind = op->kind == HC_OP_LOAD  ? HC_FAULT_READ
				    : op->kind < HC_OP_CALL ? HC_FAULT_WRITE
							    : HC_FAULT_CALL;
			out->address = sum;
			out->feeds_call = op->kind == HC_OP_LOAD &&
					  feeds_call(op, code->ops.items + code->ops.count);
			return (int)(op - code->ops.items);
		}
		if (op->target == HC_SCRATCH && (op->kind == HC_OP_SET || op->kind == HC_OP_LOAD)) {
			now.known |= 1ULL << HC_SCRATCH;
			now.values[HC_SCRATCH] =
				op->kind == HC_OP_SET ? sum : hc_mem_peek(&bodies->core->mem, sum);
		}
	}
	return -1;
}

// The C library's routines for strings use instructions that Capstone does not know. A fault at an
// address that cannot exist comes without that address, but they keep it where they were given it.
static uint64_t impossible_argument(const struct hc_bodies *bodies, const struct hc_call *call)
{
	struct hc_moment now = {0};

	hc_moment_take_registers(bodies, call, &now);
	for (unsigned i = 0; i < HC_MIN(bodies->roles->argument_count, 2); i++)
		if (now.values[bodies->roles->arguments[i]] >> ADDRESS_BITS)
			return now.values[bodies->roles->arguments[i]];
	return 0;
}

static bool is_address(void *wanted, uint64_t address)
{
	return address == *(uint64_t *)wanted;
}

// Nothing has run since the call or the jump, so the registers are those that it had.
static void trace_bad_call(struct hc_backtracker *tracker, size_t frame, struct hc_bad_access *out)
{
	const struct hc_call *stopped = &tracker->calls->items[frame];
	HC_FREE_VEC hc_moments ways = {0};

	out->kind = HC_FAULT_CALL;
	out->address = stopped->pc;
	hc_backtrack_ways(tracker, frame + 1, &(struct hc_goal){{is_address, &out->address}, true},
			  &ways);
	HC_EACH(way, &ways) {
		hc_moment_take_registers(&tracker->bodies, stopped, way);
		hc_backtrack_sum(tracker, way, tracker->bodies.roles->word, &out->address,
				 &out->sources);
	}
}

void hc_backtracker_bad_access(struct hc_backtracker *tracker, size_t frame, uint64_t address,
			       struct hc_bad_access *out)
{
	const struct hc_call *call = &tracker->calls->items[frame];
	struct hc_body code = {0};
	struct hc_moment moment;

	*out = (struct hc_bad_access){0};
	hc_backtracker_begin(tracker);
	if (!hc_core_allows(tracker->bodies.core, call->pc, HC_EXECUTE)) {
		trace_bad_call(tracker, frame, out);
		return;
	}
	hc_bodies_peek(&tracker->bodies, call->pc, &code.bias, &code.ops);
	int failing = find_failing(&tracker->bodies, &code, call, address, out);
	free(code.ops.items);
	if (failing >= 0 && hc_moment_of_frame(&tracker->bodies, tracker->calls, frame, &moment) &&
	    moment.op + failing < moment.body->ops.count) {
		moment.op += failing;
		hc_backtrack_sum(tracker, &moment, tracker->bodies.roles->word, &out->address,
				 &out->sources);
	}
	if (out->kind == HC_FAULT_UNKNOWN)
		out->address = address ?: impossible_argument(&tracker->bodies, call);
}

static void trace_argument(struct hc_backtracker *tracker, const struct hc_moment *way,
			   unsigned number, const uint64_t *expected, struct hc_provenances *out)
{
	bool is_call = way->body->ops.items[way->op].kind == HC_OP_CALL;

	hc_backtrack_holder(tracker, way,
			    hc_argument_holder(tracker->bodies.roles, way, number, is_call),
			    expected, out);
}

// A caller seldom keeps what it has just passed, but the frames below it may have the argument
// still, or something that is a fixed distance from it. False unless all of those agree.
static bool find_kept_argument(struct hc_backtracker *tracker, size_t frame,
			       const struct hc_callee_test *test, uint64_t *argument)
{
	const struct hc_register_roles *roles = tracker->bodies.roles;
	struct hc_provenances ignored;
	struct hc_moment moment, outer = {0};

	hc_moment_take_registers(&tracker->bodies, &tracker->calls->items[frame], &outer);
	tracker->watched = test;
	tracker->arguments.count = 0;
	for (size_t inner = frame - HC_MIN(frame, INNER_FRAMES); inner < frame; inner++) {
		if (!hc_moment_of_frame(&tracker->bodies, tracker->calls, inner, &moment))
			continue;
		for (unsigned reg = 0; reg < roles->register_count; reg++) {
			// One that the caller has too may never have been set.
			if (!(moment.known >> reg & 1) || moment.values[reg] < HC_PAGE ||
			    moment.values[reg] == outer.values[reg])
				continue;
			ignored.count = 0;
			hc_backtracker_begin(tracker);
			hc_backtrack_holder(tracker, &moment, (struct hc_holder){.reg = reg}, NULL,
					    &ignored);
		}
	}
	tracker->watched = NULL;
	HC_EACH(each, &tracker->arguments) {
		if (*each != tracker->arguments.items[0])
			return false;
		*argument = *each;
	}
	return tracker->arguments.count;
}

static bool calls_accepted(struct hc_backtracker *tracker, size_t frame,
			   const struct hc_callee_test *test)
{
	const struct hc_body *callee =
		hc_bodies_at(&tracker->bodies, tracker->calls->items[frame - 1].code);

	return callee && test->accepts(test->context, callee->bias + callee->function.start);
}

bool hc_backtracker_first_argument(struct hc_backtracker *tracker, size_t frame,
				   struct hc_callee_test test, struct hc_provenances *out)
{
	HC_FREE_VEC hc_moments ways = {0};
	uint64_t kept;

	out->count = 0;
	hc_backtracker_begin(tracker);
	hc_backtrack_ways(tracker, frame, &(struct hc_goal){.test = test}, &ways);
	HC_EACH(way, &ways)
		trace_argument(tracker, way, 0, NULL, out);
	if (ways.count > 1)
		hc_provenances_doubt(out);
	if ((out->count && out->items->is_certain) ||
	    !(ways.count || calls_accepted(tracker, frame, &test)) ||
	    !find_kept_argument(tracker, frame, &test, &kept))
		return ways.count;
	// Now that the value is known, the ways to it can be told from the others.
	out->count = ways.count = 0;
	hc_backtracker_begin(tracker);
	hc_backtrack_ways(tracker, frame, &(struct hc_goal){test, true}, &ways);
	HC_EACH(way, &ways)
		trace_argument(tracker, way, 0, &kept, out);
	if (!out->count)
		out->items[out->count++] = (struct hc_provenance){.value = kept, .root = kept};
	for (unsigned i = 0; i < out->count; i++)
		out->items[i].is_certain = true;
	return true;
}

static bool begin_at_call(struct hc_backtracker *tracker, size_t frame, struct hc_moment *call,
			  struct hc_provenances *out)
{
	out->count = 0;
	hc_backtracker_begin(tracker);
	return hc_moment_of_frame(&tracker->bodies, tracker->calls, frame, call) &&
	       call->body->ops.items[call->op].kind == HC_OP_CALL;
}

void hc_backtracker_argument(struct hc_backtracker *tracker, size_t frame, unsigned number,
			     struct hc_provenances *out)
{
	struct hc_moment call;

	if (begin_at_call(tracker, frame, &call, out))
		trace_argument(tracker, &call, number, NULL, out);
}

void hc_backtracker_callee(struct hc_backtracker *tracker, size_t frame, struct hc_provenances *out)
{
	struct hc_moment call;

	if (begin_at_call(tracker, frame, &call, out))
		hc_backtrack_sum(tracker, &call, tracker->bodies.roles->word, NULL, out);
}
