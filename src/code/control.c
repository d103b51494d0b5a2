#include "code/control.h"

#include <string.h>

enum {
	LONGEST_LOOP = 512,  // runs; a longer one is taken to change every register
	LONGEST_CLIMB = 256, // among dominators
	VISITING = HC_NO_INDEX - 1
};

// Instructions that do nothing have no operation, so this is the first at or after the address.
static uint32_t op_at(const hc_ops *ops, int64_t address)
{
	size_t low = 0, high = ops->count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (ops->items[middle].start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

// Until link_runs(), `next[1]` is an operation.
static void split(struct hc_control *flow, const hc_ops *ops, const struct hc_function *function,
		  uint32_t clobbered)
{
	HC_RESERVE(&flow->run_of_op, ops->count + 1);
	uint32_t *marks = memset(flow->run_of_op.items, 0, (ops->count + 1) * sizeof(*marks));

	marks[0] = true;
	for (size_t i = 0; i < ops->count; i++) {
		const struct hc_op *op = &ops->items[i];
		if (op->kind < HC_OP_JUMP)
			continue;
		marks[i + 1] = true;
		uint32_t target =
			hc_op_stays_in(op, function) ? op_at(ops, op->constant) : ops->count;
		marks[target] = true;
		HC_PUSH(&flow->pending, target);
	}
	for (size_t i = 0, jumps = 0; i < ops->count; i++) {
		const struct hc_op *op = &ops->items[i];
		if (marks[i])
			HC_PUSH(&flow->runs, {.first = i,
					      .next = {HC_NO_INDEX, ops->count},
					      .place = HC_NO_INDEX,
					      .dominator = HC_NO_INDEX});
		struct hc_run_of_ops *run = &HC_LAST(&flow->runs);
		marks[i] = flow->runs.count - 1;
		run->end = i + 1;
		if (op->kind <= HC_OP_LOAD && op->target < HC_GENERAL_REGISTERS)
			run->written |= 1U << op->target;
		else if (op->kind == HC_OP_CALL)
			run->written |= clobbered;
		else if (op->kind >= HC_OP_JUMP)
			run->next[1] = flow->pending.items[jumps++];
	}
	marks[ops->count] = HC_NO_INDEX;
}

static void link_runs(struct hc_control *flow, const hc_ops *ops)
{
	HC_EACH(run, &flow->runs) {
		const struct hc_op *last = &ops->items[run->end - 1];
		if (last->kind < HC_OP_JUMP || last->kind == HC_OP_BRANCH)
			run->next[0] = flow->run_of_op.items[run->end];
		run->next[1] = flow->run_of_op.items[run->next[1]];
		run->is_switch = last->kind == HC_OP_JUMP && last->base != HC_MODULE;
		for (int i = 0; i < 2; i++)
			if (run->next[i] != HC_NO_INDEX)
				flow->runs.items[run->next[i]].has_entry = true;
	}
	for (uint32_t i = 1; i < flow->runs.count; i++)
		if (!flow->runs.items[i].has_entry)
			HC_PUSH(&flow->cases, i);
}

static uint32_t unvisited_after(const struct hc_control *flow, const struct hc_run_of_ops *run,
				size_t *cases_taken)
{
	for (int i = 1; i >= 0; i--)
		if (run->next[i] != HC_NO_INDEX &&
		    flow->runs.items[run->next[i]].place == HC_NO_INDEX)
			return run->next[i];
	if (run->is_switch && *cases_taken < flow->cases.count)
		return flow->cases.items[(*cases_taken)++];
	return HC_NO_INDEX;
}

static void order_runs(struct hc_control *flow)
{
	struct hc_run_of_ops *runs = flow->runs.items;
	size_t cases_taken = 0;

	flow->pending.count = 0;
	HC_PUSH(&flow->pending, 0);
	runs[0].place = VISITING;
	while (flow->pending.count) {
		uint32_t next = unvisited_after(flow, &runs[HC_LAST(&flow->pending)], &cases_taken);
		if (next == HC_NO_INDEX) {
			HC_PUSH(&flow->order, HC_POP(&flow->pending));
			continue;
		}
		runs[next].place = VISITING;
		runs[next].dominator = HC_LAST(&flow->pending);
		HC_PUSH(&flow->pending, next);
	}
	uint32_t *order = flow->order.items;
	for (size_t low = 0, high = flow->order.count - 1; low < high; low++, high--) {
		uint32_t swapped = order[low];
		order[low] = order[high];
		order[high] = swapped;
	}
	for (size_t i = 0; i < flow->order.count; i++)
		runs[order[i]].place = i;
}

static uint32_t common_dominator(const struct hc_run_of_ops *runs, uint32_t a, uint32_t b)
{
	for (unsigned steps = 0; a != b; steps++) {
		if (steps == LONGEST_CLIMB)
			return 0;
		if (runs[a].place > runs[b].place)
			a = runs[a].dominator;
		else
			b = runs[b].dominator;
	}
	return a;
}

static void note_loop(struct hc_control *flow, struct hc_run_of_ops *head, uint32_t last_place)
{
	head->begins_loop = true;
	if (last_place - head->place > LONGEST_LOOP)
		head->loop_written = UINT32_MAX;
	for (uint32_t i = head->place; i <= last_place && head->loop_written != UINT32_MAX; i++)
		head->loop_written |= flow->runs.items[flow->order.items[i]].written;
}

void hc_control_build(struct hc_control *flow, const hc_ops *ops,
		      const struct hc_function *function, uint32_t clobbered)
{
	uint32_t before_exits = HC_NO_INDEX;

	flow->runs.count = flow->order.count = flow->cases.count = flow->pending.count = 0;
	if (!ops->count)
		return;
	split(flow, ops, function, clobbered);
	link_runs(flow, ops);
	order_runs(flow);
	struct hc_run_of_ops *runs = flow->runs.items;
	HC_EACH(index, &flow->order) {
		struct hc_run_of_ops *run = &runs[*index];
		unsigned last = ops->items[run->end - 1].kind;
		run->depth = *index ? runs[run->dominator].depth + 1 : 0;
		for (int i = 0; i < 2; i++) {
			if (run->next[i] == HC_NO_INDEX)
				continue;
			struct hc_run_of_ops *next = &runs[run->next[i]];
			if (next->place <= run->place)
				note_loop(flow, next, run->place);
			else
				next->dominator = common_dominator(runs, next->dominator, *index);
		}
		if (last == HC_OP_RETURN || (last == HC_OP_JUMP && run->next[1] == HC_NO_INDEX))
			before_exits = before_exits == HC_NO_INDEX
					       ? *index
					       : common_dominator(runs, before_exits, *index);
	}
	for (; before_exits != HC_NO_INDEX; before_exits = runs[before_exits].dominator)
		runs[before_exits].always_runs = true;
}

bool hc_control_dominates(const struct hc_control *flow, uint32_t run, uint32_t later)
{
	return common_dominator(flow->runs.items, run, later) == run;
}

void hc_control_deinit(struct hc_control *flow)
{
	free(flow->runs.items);
	free(flow->order.items);
	free(flow->cases.items);
	free(flow->run_of_op.items);
	free(flow->pending.items);
}
