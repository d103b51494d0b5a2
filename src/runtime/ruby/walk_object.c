#include "runtime/ruby/walk_object.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/walk_code.h"

// For fields whose meaning is not read, and wherever what is read does not check out.
static void visit_fields(struct hc_ruby_walk *walk, const struct hc_ruby_object *object,
			 uint64_t from, uint64_t to)
{
	hc_ruby_visit_words(walk,
			    (struct hc_range){object->address + from,
					      object->address + HC_MIN(to, object->size)},
			    HC_RUBY_FIELD_TARGETS, hc_ruby_hidden_step());
}

static void visit_word(struct hc_ruby_walk *walk, const struct hc_ruby_object *object,
		       uint64_t offset, struct hc_script_step step)
{
	hc_ruby_visit_value(walk, object->address + offset, hc_ruby_word(object, offset), step);
}

static void visit_buffer_at(struct hc_ruby_walk *walk, const struct hc_ruby_object *object,
			    uint64_t offset, enum hc_ruby_role role)
{
	hc_ruby_visit_buffer(walk, object->address + offset, hc_ruby_word(object, offset), role);
}

// A class with a name is a root, so it would gain nothing from a reference by every instance.
static void walk_class_word(struct hc_ruby_walk *walk, const struct hc_ruby_object *object)
{
	const struct hc_ruby *ruby = walk->ruby;
	uint64_t class = hc_ruby_word(object, 8);

	if (walk->purpose == HC_RUBY_GIVE_ROLES || !class ||
	    (walk->purpose == HC_RUBY_FIND_STEP && !hc_ruby_wants(walk, object->address + 8)) ||
	    hc_map_find(&ruby->named_modules, class))
		return;
	bool is_singleton = hc_ruby_object(ruby, class).flags & ruby->layout->singleton_flag;
	visit_word(walk, object, 8,
		   hc_ruby_named_step(is_singleton ? HC_LINK_SINGLETON_CLASS : HC_LINK_CLASS));
}

static bool walk_variables(struct hc_ruby_walk *walk, const struct hc_ruby_object *object)
{
	const struct hc_ruby *ruby = walk->ruby;
	struct hc_ruby_variables variables = hc_ruby_variables(ruby, object);
	struct hc_ruby_row row;

	if (variables.fields) {
		hc_ruby_visit_value(walk, object->address, variables.fields, hc_ruby_hidden_step());
		return true;
	}
	hc_ruby_visit_table(walk, object->address, &variables.rows, HC_ROLE_VARIABLES);
	if (variables.outside && variables.outside != variables.rows.blocks[1])
		hc_ruby_visit_buffer(walk, object->address, variables.outside, HC_ROLE_NONE);
	struct hc_range indexes = hc_ruby_rows_to_visit(walk, &variables.rows);
	for (uint64_t i = indexes.start; i < indexes.end && walk->purpose != HC_RUBY_GIVE_ROLES;
	     i++) {
		if (!hc_ruby_row(ruby, &variables.rows, i, &row))
			continue;
		uint64_t serial = hc_ruby_wants(walk, row.value_slot)
					  ? hc_ruby_variable_serial(ruby, &variables, &row)
					  : 0;
		hc_ruby_visit_value(walk, row.value_slot, row.value,
				    hc_ruby_named_step(serial ? hc_ruby_name(ruby, serial) : 0));
	}
	return variables.rows.kind;
}

static struct hc_script_step item_step(const struct hc_ruby_walk *walk,
				       const struct hc_ruby_object *object,
				       const struct hc_ruby_row *row)
{
	uint64_t name = object->type == HC_RUBY_STRUCT && hc_ruby_wants(walk, row->value_slot)
				? hc_ruby_member_name(walk->ruby, object, row->key)
				: 0;

	if (name)
		return hc_ruby_named_step(name);
	return (struct hc_script_step){
		object->type == HC_RUBY_HASH ? HC_SCRIPT_STEP_KEY : HC_SCRIPT_STEP_INDEX, row->key};
}

static void walk_items(struct hc_ruby_walk *walk, const struct hc_ruby_object *object,
		       enum hc_ruby_role role)
{
	struct hc_ruby_rows rows = hc_ruby_items(walk->ruby, object);
	struct hc_range indexes = hc_ruby_rows_to_visit(walk, &rows);
	struct hc_ruby_row row;

	if (!rows.kind)
		visit_fields(walk, object, 16, object->size);
	hc_ruby_visit_table(walk, object->address, &rows, role);
	for (uint64_t i = indexes.start; i < indexes.end && walk->purpose != HC_RUBY_GIVE_ROLES;
	     i++) {
		if (!hc_ruby_row(walk->ruby, &rows, i, &row))
			continue;
		if (object->type == HC_RUBY_HASH)
			hc_ruby_visit_value(walk, row.value_slot - 8, row.key,
					    hc_ruby_named_step(HC_LINK_KEYS));
		hc_ruby_visit_value(walk, row.value_slot, row.value, item_step(walk, object, &row));
	}
}

// A binary String may be a structure of C's, as `pack` makes them.
static void walk_string(struct hc_ruby_walk *walk, const struct hc_ruby_object *string)
{
	const uint64_t has_buffer = 1 << 13, encoding = 0x7f << 22;

	if (string->flags & has_buffer)
		visit_buffer_at(walk, string, 24, HC_ROLE_TEXT);
	if (string->flags & encoding || walk->purpose != HC_RUBY_LIST_REFERENCES)
		return;
	struct hc_ruby_string text = hc_ruby_string(walk->ruby, string->address);
	if (text.chars && hc_ruby_values(walk->ruby, text.address, text.length / 8).count)
		hc_ruby_visit_words(walk,
				    (struct hc_range){text.address, text.address + text.length},
				    HC_RUBY_BLOCK_STARTS, hc_ruby_hidden_step());
}

// The layout of the data is private, so its words are scanned. A Proc or a Binding starts with
// self | ep, and a Fiber holds a context.
static void walk_data(struct hc_ruby_walk *walk, const struct hc_ruby_object *object)
{
	const struct hc_ruby *ruby = walk->ruby;
	struct hc_ruby_data data = hc_ruby_data(ruby, object);

	if (walk->purpose == HC_RUBY_GIVE_ROLES)
		return;
	hc_ruby_visit_words(
		walk,
		(struct hc_range){object->address + 32,
				  object->address + (data.is_embedded ? object->size : 40)},
		HC_RUBY_ANY_TARGET, hc_ruby_hidden_step());
	uint64_t environment =
		hc_ruby_environment(ruby, hc_mem_peek(ruby->mem, data.address + 8)).address;
	if (environment) {
		hc_ruby_visit_value(walk, data.address + 8, environment, hc_ruby_hidden_step());
		hc_ruby_visit_words(walk, (struct hc_range){data.address, data.address + 8},
				    HC_RUBY_OBJECTS, hc_ruby_named_step(HC_LINK_SELF));
	}
	uint64_t context = hc_ruby_fiber_context(ruby, data.address);
	if (context)
		hc_ruby_walk_context(walk, context);
}

static void walk_internal(struct hc_ruby_walk *walk, const struct hc_ruby_object *object)
{
	bool is_new = hc_ruby_is_since(walk->ruby, 40);
	unsigned call_cache = HC_RUBY_ENVIRONMENT + (is_new ? 11 : 12);

	if (object->type == HC_RUBY_ENVIRONMENT)
		hc_ruby_walk_environment(walk, object);
	else if (object->type == HC_RUBY_METHOD)
		hc_ruby_walk_method(walk, object);
	else if (object->type == HC_RUBY_ISEQ)
		hc_ruby_walk_iseq(walk, object);
	else if (object->type == call_cache) // its class is a weak reference
		visit_fields(walk, object, 16, 24);
	else if (object->type != HC_RUBY_FIELDS || !is_new || !walk_variables(walk, object))
		visit_fields(walk, object, 8, HC_RUBY_SMALLEST_SLOT);
}

static void walk_contents(struct hc_ruby_walk *walk, const struct hc_ruby_object *object)
{
	const uint64_t digits_are_embedded = 1 << 14;
	bool has_inline_tables = hc_ruby_is_since(walk->ruby, 33);

	switch (object->type) {
	case HC_RUBY_OBJECT:
	case HC_RUBY_FLOAT:
		break;
	case HC_RUBY_STRING:
		walk_string(walk, object);
		break;
	case HC_RUBY_ARRAY:
		walk_items(walk, object, HC_ROLE_ARRAY_ITEMS);
		break;
	case HC_RUBY_STRUCT:
		walk_items(walk, object, HC_ROLE_STRUCT_MEMBERS);
		break;
	case HC_RUBY_HASH:
		walk_items(walk, object, HC_ROLE_HASH_TABLE);
		visit_word(walk, object, has_inline_tables ? 16 : 24,
			   hc_ruby_named_step(HC_LINK_DEFAULT));
		break;
	case HC_RUBY_CLASS:
	case HC_RUBY_MODULE:
	case HC_RUBY_INCLUDED:
		hc_ruby_walk_class(walk, object);
		break;
	case HC_RUBY_DATA:
		walk_data(walk, object);
		break;
	case HC_RUBY_BIGNUM:
		if (!(object->flags & digits_are_embedded))
			visit_buffer_at(walk, object, 24, HC_ROLE_DIGITS);
		break;
	case HC_RUBY_REGEXP:
		visit_buffer_at(walk, object, 16, HC_ROLE_REGEXP);
		visit_fields(walk, object, 24, 32);
		break;
	case HC_RUBY_FILE:
		visit_buffer_at(walk, object, 16, HC_ROLE_IO);
		break;
	case HC_RUBY_MATCH:
		if (!has_inline_tables)
			visit_buffer_at(walk, object, 24, HC_ROLE_MATCH);
		visit_fields(walk, object, 16, object->size);
		break;
	case HC_RUBY_COMPLEX:
	case HC_RUBY_RATIONAL:
	case HC_RUBY_SYMBOL:
		visit_fields(walk, object, 16, 32);
		break;
	default:
		visit_fields(walk, object, 16, HC_RUBY_SMALLEST_SLOT);
	}
}

void hc_ruby_walk_object(struct hc_ruby_walk *walk, const struct hc_ruby_object *object)
{
	if (object->type >= HC_RUBY_ENVIRONMENT) {
		walk_internal(walk, object);
		return;
	}
	if (object->type != HC_RUBY_ZOMBIE && object->type != HC_RUBY_MOVED)
		walk_class_word(walk, object);
	if (hc_ruby_may_have_variables(walk->ruby, object) && !walk_variables(walk, object) &&
	    object->type == HC_RUBY_OBJECT)
		visit_fields(walk, object, 16, object->size);
	uint64_t owner = hc_ruby_shared_owner(walk->ruby, object);
	if (owner)
		hc_ruby_visit_value(walk, object->address, owner, hc_ruby_hidden_step());
	else
		walk_contents(walk, object);
}
