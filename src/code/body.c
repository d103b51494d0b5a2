#include "code/body.h"

#include "code/control.h"
#include "code/functions.h"

#include <heapcore/symbols/debug.h>
#include <heapcore/symbols/files.h>

enum {
	LARGEST_FUNCTION = 256 << 10,
	MOST_SWITCH_EDGES = 1 << 16,
	PEEKED_BYTES = 32
};

static const struct hc_register_roles *roles_for(unsigned number)
{
	static const uint8_t x86_64_dwarf[] = {0, 2, 1,	 3,  7,	 6,  4,	 5,
					       8, 9, 10, 11, 12, 13, 14, 15};
	static const struct hc_register_roles x86_64 = {.word = 8,
							.sp = 4,
							.fp = 5,
							.return_size = 8,
							.preserved = 0xf038,
							.argument_count = 6,
							.arguments = {7, 6, 2, 1, 8, 9},
							.register_count = 16,
							.to_dwarf = x86_64_dwarf};
	static const struct hc_register_roles x86 = {.word = 4,
						     .sp = 4,
						     .fp = 5,
						     .return_size = 4,
						     .preserved = 0xf8,
						     .register_count = 8};
	static const struct hc_register_roles aarch64 = {.word = 8,
							 .sp = 31,
							 .fp = 29,
							 .preserved = 0xbff80000,
							 .argument_count = 8,
							 .arguments = {0, 1, 2, 3, 4, 5, 6, 7},
							 .register_count = 32};

	return number == EM_AARCH64 ? &aarch64 : number == EM_386 ? &x86 : &x86_64;
}

void hc_bodies_init(struct hc_bodies *bodies, const struct hc_core *core,
		    struct hc_binaries *binaries)
{
	*bodies = (struct hc_bodies){
		.core = core,
		.binaries = binaries,
		.roles = roles_for(core->arch->machine),
		.decoder = hc_code_decoder_create(core->arch->machine, core->arch->word),
		.modules = hc_alloc(core->modules.count + 1, sizeof(*bodies->modules))};
}

void hc_bodies_deinit(struct hc_bodies *bodies)
{
	HC_EACH(body, &bodies->list) {
		free((*body)->ops.items);
		free((*body)->offsets);
		free((*body)->before.items);
		free((*body)->after.items);
		free(*body);
	}
	for (size_t i = 0; i < bodies->core->modules.count; i++)
		hc_module_code_destroy(bodies->modules[i]);
	free(bodies->modules);
	free(bodies->list.items);
	hc_map_deinit(&bodies->by_start);
	hc_code_decoder_destroy(bodies->decoder);
}

static const struct hc_function *function_at(struct hc_bodies *bodies,
					     const struct hc_module *module, uint64_t offset)
{
	struct hc_module_code **code = &bodies->modules[module - bodies->core->modules.items];

	if (!*code) {
		Elf *elf = hc_binaries_elf(bodies->binaries, module);
		struct hc_image image = {0};
		*code = HC_NEW(struct hc_module_code);
		if (elf && hc_image_init(&image, elf))
			hc_functions_find(&image, *code);
		hc_image_deinit(&image);
	}
	HC_EACH(function, &(*code)->functions)
		if (offset >= function->start && offset < function->end)
			return function;
	return NULL;
}

bool hc_op_leaves(const struct hc_body *body, const struct hc_op *op)
{
	return (op->kind == HC_OP_JUMP || op->kind == HC_OP_BRANCH) &&
	       !hc_op_stays_in(op, &body->function);
}

static void add_edge(struct hc_body *body, uint32_t from, uint32_t to)
{
	HC_PUSH(&body->after, {from, to});
	HC_PUSH(&body->before, {to, from});
}

static int compare_edges(const void *left, const void *right)
{
	const struct hc_op_edge *a = left, *b = right;

	return a->key != b->key ? HC_COMPARE(a->key, b->key) : HC_COMPARE(a->other, b->other);
}

static void find_edges(struct hc_body *body)
{
	struct hc_control flow = {0};
	size_t switch_edges = 0;

	hc_control_build(&flow, &body->ops, &body->function, 0);
	HC_EACH(run, &flow.runs) {
		for (uint32_t op = run->first; op + 1 < run->end; op++)
			add_edge(body, op, op + 1);
		for (int i = 0; i < 2; i++)
			if (run->next[i] != HC_NO_INDEX && (!i || run->next[1] != run->next[0]))
				add_edge(body, run->end - 1, flow.runs.items[run->next[i]].first);
		HC_EACH(target, &flow.cases) {
			if (!run->is_switch || switch_edges++ >= MOST_SWITCH_EDGES)
				break;
			add_edge(body, run->end - 1, flow.runs.items[*target].first);
		}
	}
	hc_control_deinit(&flow);
	HC_SORT(&body->before, compare_edges);
	HC_SORT(&body->after, compare_edges);
}

// A stack pointer that is aligned, or moved by a varying amount, counts as unmoved. What follows
// from that does not fit the core, and is dropped there.
static struct hc_frame_offsets offsets_after(const struct hc_register_roles *roles,
					     const struct hc_op *op,
					     struct hc_frame_offsets offsets)
{
	int64_t sum = op->kind != HC_OP_SET || op->index != HC_ZERO ? HC_NOT_IN_FRAME
		      : op->base == roles->sp			    ? offsets.sp
		      : op->base == roles->fp			    ? offsets.fp
		      : op->base == HC_SCRATCH			    ? offsets.scratch
								    : HC_NOT_IN_FRAME;

	if (!hc_op_sets_target(op))
		return offsets;
	if (sum != HC_NOT_IN_FRAME)
		sum += (int32_t)op->constant;
	if (op->target == roles->sp && sum != HC_NOT_IN_FRAME)
		offsets.sp = sum;
	else if (op->target == roles->fp)
		offsets.fp = sum;
	else if (op->target == HC_SCRATCH)
		offsets.scratch = sum;
	return offsets;
}

// Every way to an operation has the same offsets, except one past a call that never returns. So
// the ways that pass a call are taken last.
static void find_offsets(const struct hc_register_roles *roles, struct hc_body *body)
{
	HC_FREE bool *is_known = hc_alloc(body->ops.count, sizeof(*is_known));
	HC_FREE_VEC hc_u32s pending = {0};
	HC_FREE_VEC hc_u32s calls = {0};
	size_t calls_taken = 0;

	body->offsets = hc_alloc(body->ops.count, sizeof(*body->offsets));
	for (size_t i = 0; i < body->ops.count; i++)
		body->offsets[i] = (struct hc_frame_offsets){0, HC_NOT_IN_FRAME, HC_NOT_IN_FRAME};
	is_known[0] = true;
	HC_PUSH(body->ops.items[0].kind == HC_OP_CALL ? &calls : &pending, 0);
	while (pending.count || calls_taken < calls.count) {
		uint32_t op = pending.count ? HC_POP(&pending) : calls.items[calls_taken++];
		hc_op_edges edges = hc_op_edges_of(&body->after, op);
		HC_EACH(edge, &edges) {
			if (is_known[edge->other])
				continue;
			is_known[edge->other] = true;
			body->offsets[edge->other] =
				offsets_after(roles, &body->ops.items[op], body->offsets[op]);
			HC_PUSH(body->ops.items[edge->other].kind == HC_OP_CALL ? &calls : &pending,
				edge->other);
		}
	}
}

static struct hc_body *read_body(struct hc_bodies *bodies, const struct hc_function *function,
				 uint64_t bias)
{
	size_t size = function->end - function->start;
	HC_FREE uint8_t *bytes = size <= LARGEST_FUNCTION ? hc_alloc(size, 1) : NULL;
	hc_ops ops = {0};

	if (bytes && hc_binaries_read(bodies->binaries, bias + function->start, bytes, size))
		hc_code_decode(bodies->decoder, bytes, size, function->start, &ops);
	if (!ops.count) {
		free(ops.items);
		return NULL;
	}
	struct hc_body *body = HC_NEW(struct hc_body);
	*body = (struct hc_body){.bias = bias, .function = *function, .ops = ops};
	find_edges(body);
	find_offsets(bodies->roles, body);
	return body;
}

const struct hc_body *hc_bodies_at(struct hc_bodies *bodies, uint64_t address)
{
	const struct hc_module *module = hc_core_module(bodies->core, address);

	if (!module || !bodies->decoder)
		return NULL;
	uint64_t bias = hc_binaries_bias(bodies->binaries, module);
	const struct hc_function *function = function_at(bodies, module, address - bias);
	if (!function)
		return NULL;
	const uint64_t *known = hc_map_find(&bodies->by_start, bias + function->start);
	if (known)
		return *known ? bodies->list.items[*known - 1] : NULL;
	struct hc_body *body = read_body(bodies, function, bias);
	if (body)
		HC_PUSH(&bodies->list, body);
	*hc_map_at(&bodies->by_start, bias + function->start) = body ? bodies->list.count : 0;
	return body;
}

void hc_bodies_peek(struct hc_bodies *bodies, uint64_t address, uint64_t *bias, hc_ops *out)
{
	uint8_t bytes[PEEKED_BYTES];
	size_t size = sizeof(bytes);

	while (size && !hc_binaries_read(bodies->binaries, address, bytes, size))
		size--;
	*bias = hc_align_down(address, HC_PAGE);
	out->count = 0;
	if (bodies->decoder)
		hc_code_decode(bodies->decoder, bytes, size, address - *bias, out);
}
