#include "runtime/ruby/walk_code.h"

#include "runtime/ruby/frames.h"

static void visit_fields(struct hc_ruby_walk *walk, uint64_t start, uint64_t end)
{
	hc_ruby_visit_words(walk, (struct hc_range){start, end}, HC_RUBY_FIELD_TARGETS,
			    hc_ruby_hidden_step());
}

// An included module borrows its module's table, unless it was made by `prepend`.
static bool borrows(const struct hc_ruby *ruby, const struct hc_ruby_object *class, unsigned offset)
{
	if (class->type != HC_RUBY_INCLUDED)
		return false;
	struct hc_ruby_object module = hc_ruby_object(ruby, hc_ruby_word(class, 8));
	return hc_ruby_class_word(ruby, class, offset) == hc_ruby_class_word(ruby, &module, offset);
}

static struct hc_ruby_rows own_table(const struct hc_ruby *ruby, const struct hc_ruby_object *class,
				     unsigned offset)
{
	return borrows(ruby, class, offset)
		       ? (struct hc_ruby_rows){0}
		       : hc_ruby_id_table(ruby, hc_ruby_class_word(ruby, class, offset));
}

struct hc_ruby_rows hc_ruby_methods(const struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	return own_table(ruby, class, ruby->layout->class.methods);
}

uint64_t hc_ruby_method_iseq(const struct hc_ruby *ruby, uint64_t method)
{
	struct hc_ruby_object object = hc_ruby_object(ruby, method);
	uint64_t iseq = object.type == HC_RUBY_METHOD
				? hc_mem_peek(ruby->mem, hc_ruby_word(&object, 16) + 8)
				: 0;

	return hc_ruby_type_of(ruby, iseq) == HC_RUBY_ISEQ ? iseq : 0;
}

// The class refers to each method's code directly, which makes it the code's nearest owner.
static void walk_methods(struct hc_ruby_walk *walk, const struct hc_ruby_object *class)
{
	struct hc_ruby_rows rows = hc_ruby_methods(walk->ruby, class);
	struct hc_range indexes = hc_ruby_rows_to_visit(walk, &rows);
	struct hc_script_step step = hc_ruby_named_step(HC_LINK_METHODS);
	struct hc_ruby_row row;

	hc_ruby_visit_table(walk, class->address, &rows, HC_ROLE_METHOD_TABLE);
	for (uint64_t i = indexes.start; i < indexes.end; i++) {
		if (walk->purpose == HC_RUBY_GIVE_ROLES || !hc_ruby_row(walk->ruby, &rows, i, &row))
			continue;
		hc_ruby_visit_value(walk, row.value_slot, row.value, step);
		hc_ruby_visit_value(walk, row.address, hc_ruby_method_iseq(walk->ruby, row.value),
				    step);
	}
}

// Each row points at  flags and line | value | file
static void walk_constants(struct hc_ruby_walk *walk, const struct hc_ruby_object *class)
{
	const struct hc_ruby *ruby = walk->ruby;
	struct hc_ruby_rows rows = own_table(ruby, class, ruby->layout->class.constants);
	struct hc_range indexes = hc_ruby_rows_to_visit(walk, &rows);
	bool are_roots = hc_map_find(&ruby->named_modules, class->address);
	struct hc_ruby_row row;

	hc_ruby_visit_table(walk, class->address, &rows, HC_ROLE_CONSTANT_TABLE);
	for (uint64_t i = indexes.start; i < indexes.end; i++) {
		if (!hc_ruby_row(ruby, &rows, i, &row))
			continue;
		hc_ruby_visit_buffer(walk, row.address, row.value, HC_ROLE_CONSTANT_TABLE);
		visit_fields(walk, row.value + 16, row.value + 24);
		if (!are_roots)
			hc_ruby_visit_value(walk, row.value_slot,
					    hc_mem_peek(ruby->mem, row.value + 8),
					    hc_ruby_named_step(hc_ruby_wants(walk, row.value_slot)
								       ? hc_ruby_name(ruby, row.key)
								       : 0));
	}
}

void hc_ruby_walk_class(struct hc_ruby_walk *walk, const struct hc_ruby_object *class)
{
	const struct hc_ruby *ruby = walk->ruby;
	const struct hc_ruby_layout *layout = ruby->layout;
	uint64_t fields = hc_ruby_class_fields(ruby, class);
	bool is_in_slot = fields == class->address;
	uint64_t end = is_in_slot ? HC_MIN(layout->class.end, class->size) : layout->class.end;

	hc_ruby_visit_value(walk, class->address + layout->class.super,
			    hc_ruby_word(class, layout->class.super),
			    hc_ruby_named_step(HC_LINK_SUPERCLASS));
	if (!is_in_slot)
		hc_ruby_visit_buffer(walk, class->address + 24, fields, HC_ROLE_CLASS_FIELDS);
	walk_methods(walk, class);
	walk_constants(walk, class);
	// The other fields are caches and links, and any table that did not check out.
	for (uint64_t at = is_in_slot ? 16 : 0; at < end; at += 8) {
		bool is_table = at == layout->class.methods || at == layout->class.constants ||
				at == layout->class.variables;
		if (!(is_in_slot && at == layout->class.super) &&
		    !(is_table && borrows(ruby, class, at)))
			visit_fields(walk, fields + at, fields + at + 8);
	}
}

// defining class (at 8) | definition | name | owner, and in the definition:  kind | three words
void hc_ruby_walk_method(struct hc_ruby_walk *walk, const struct hc_ruby_object *method)
{
	uint64_t definition = hc_ruby_word(method, 16);

	visit_fields(walk, method->address + 8, method->address + 16);
	visit_fields(walk, method->address + 32, method->address + 40);
	hc_ruby_visit_buffer(walk, method->address + 16, definition, HC_ROLE_METHOD_DEFINITION);
	visit_fields(walk, definition + 8, definition + 32);
}

// Gives a role to the block that a word of the body points at, and returns its range.
static struct hc_range iseq_part(struct hc_ruby_walk *walk, uint64_t slot, enum hc_ruby_role role)
{
	struct hc_allocation block;

	if (!hc_ruby_block_at(walk->ruby, hc_mem_peek(walk->ruby->mem, slot), &block))
		return (struct hc_range){0};
	if (walk->purpose == HC_RUBY_GIVE_ROLES)
		hc_ruby_give_role(walk->ruby, block.address, role);
	return hc_allocation_range(&block);
}

static struct hc_range first_bytes(struct hc_range range, uint64_t size)
{
	return (struct hc_range){range.start, range.start + HC_MIN(size, hc_range_size(range))};
}

void hc_ruby_walk_iseq(struct hc_ruby_walk *walk, const struct hc_ruby_object *iseq)
{
	enum {
		LARGEST_BODY = 512,
		CATCH_ROW = 32
	};
	const struct hc_ruby *ruby = walk->ruby;
	const struct hc_ruby_layout *layout = ruby->layout;
	struct hc_script_step hidden = hc_ruby_hidden_step();
	struct hc_range whole = iseq_part(walk, iseq->address + 16, HC_ROLE_ISEQ_BODY);
	uint64_t body = whole.start;

	visit_fields(walk, iseq->address + 8, iseq->address + 32);
	if (!body)
		return;
	visit_fields(walk, body, first_bytes(whole, LARGEST_BODY).end);
	iseq_part(walk, body + layout->iseq.lines, HC_ROLE_ISEQ_LINES);
	iseq_part(walk, body + layout->iseq.lines + 24, HC_ROLE_ISEQ_LINES);
	iseq_part(walk, body + layout->iseq.local_names, HC_ROLE_ISEQ_TABLES);
	hc_ruby_visit_words(walk,
			    first_bytes(iseq_part(walk, body + 8, HC_ROLE_ISEQ_CODE),
					8ULL * hc_mem_peek32(ruby->mem, body + 4)),
			    HC_RUBY_OBJECTS, hc_ruby_named_step(HC_LINK_LITERALS));
	hc_ruby_visit_words(walk, iseq_part(walk, body + layout->iseq.caches, HC_ROLE_ISEQ_CACHES),
			    HC_RUBY_FIELD_TARGETS, hidden);
	// 2.7 does not clear the methods that it has cached, which may be long dead.
	hc_ruby_visit_words(
		walk, iseq_part(walk, body + layout->iseq.caches + 8, HC_ROLE_ISEQ_CALLS),
		hc_ruby_is_since(ruby, 30) ? HC_RUBY_OBJECTS : HC_RUBY_BLOCK_STARTS, hidden);

	// Its rows follow a count of 32 bits, on most processors without padding.
	struct hc_range catches =
		iseq_part(walk, body + layout->iseq.catch_table, HC_ROLE_ISEQ_TABLES);
	catches = first_bytes(catches,
			      8 + (uint64_t)CATCH_ROW * hc_mem_peek32(ruby->mem, catches.start));
	hc_ruby_visit_words(walk, catches, HC_RUBY_OBJECTS, hidden);
	catches.start += 4;
	hc_ruby_visit_words(walk, catches, HC_RUBY_OBJECTS, hidden);
}

static void walk_locals(struct hc_ruby_walk *walk, const struct hc_ruby_locals *locals)
{
	struct hc_range indexes = hc_ruby_rows_to_visit(walk, &locals->values);
	struct hc_ruby_row row;

	for (uint64_t i = indexes.start; i < indexes.end; i++)
		if (hc_ruby_row(walk->ruby, &locals->values, i, &row))
			hc_ruby_visit_value(
				walk, row.value_slot, row.value,
				hc_ruby_named_step(
					hc_ruby_wants(walk, row.value_slot)
						? hc_ruby_local_name(walk->ruby, locals, i)
						: 0));
}

void hc_ruby_walk_environment(struct hc_ruby_walk *walk, const struct hc_ruby_object *environment)
{
	const struct hc_ruby *ruby = walk->ruby;
	uint64_t ep = hc_ruby_word(environment, 16), start = hc_ruby_word(environment, 24);
	struct hc_ruby_rows all =
		hc_ruby_values(ruby, start, (uint32_t)hc_ruby_word(environment, 32));
	struct hc_ruby_locals locals = hc_ruby_locals(ruby, hc_ruby_word(environment, 8), ep);

	hc_ruby_visit_buffer(walk, environment->address + 24, start,
			     all.kind ? HC_ROLE_CAPTURED : HC_ROLE_NONE);
	if (walk->purpose == HC_RUBY_GIVE_ROLES)
		return;
	if (locals.values.address != start || locals.values.count > all.count)
		locals = (struct hc_ruby_locals){0};
	walk_locals(walk, &locals);
	visit_fields(walk, environment->address + 8, environment->address + 16);
	// At ep + 8 is the environment itself.
	visit_fields(walk, start + 8 * locals.values.count, HC_MIN(ep, start + 8 * all.count));
	visit_fields(walk, HC_MAX(ep + 16, start), start + 8 * all.count);
	hc_ruby_visit_value(walk, ep - 8,
			    hc_ruby_environment(ruby, hc_ruby_outer_ep(ruby, ep)).address,
			    hc_ruby_hidden_step());
}

void hc_ruby_walk_context(struct hc_ruby_walk *walk, uint64_t context)
{
	struct hc_ruby_stack stack = hc_ruby_stack(walk->ruby, context);
	struct hc_ruby_frame frame;

	hc_ruby_visit_words(walk, stack.values, HC_RUBY_ANY_TARGET, hc_ruby_hidden_step());
	hc_ruby_visit_words(walk, stack.frames, HC_RUBY_ANY_TARGET, hc_ruby_hidden_step());
	for (size_t i = 0; hc_ruby_frame(walk->ruby, &stack, i, &frame); i++) {
		struct hc_ruby_locals locals = hc_ruby_locals(walk->ruby, frame.iseq, frame.ep);
		if (walk->purpose == HC_RUBY_FIND_STEP || !hc_range_has(stack.values, frame.ep))
			walk_locals(walk, &locals);
	}
}
