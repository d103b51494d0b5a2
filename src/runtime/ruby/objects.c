#include "runtime/ruby/objects.h"

enum {
	EMBEDDED = 1 << 13, // but set in a String that is not
	DEEPEST_CLASS = 1000,
};

static uint64_t bits(uint64_t flags, unsigned first, unsigned count)
{
	return flags >> first & ((1ULL << count) - 1);
}

struct hc_ruby_string hc_ruby_string(const struct hc_ruby *ruby, uint64_t value)
{
	struct hc_ruby_object object = hc_ruby_object(ruby, value);
	uint64_t length = hc_ruby_word(&object, 16), offset = 24;

	if (object.type != HC_RUBY_STRING)
		return (struct hc_ruby_string){0};
	if (object.flags & EMBEDDED) {
		uint64_t address = hc_ruby_word(&object, 24);
		return (struct hc_ruby_string){
			(const char *)hc_mem_view(ruby->mem, address, length), address, length};
	}
	if (!hc_ruby_is_since(ruby, 32)) {
		length = bits(object.flags, 14, 5);
		offset = 16;
	}
	if (length > object.size - offset)
		return (struct hc_ruby_string){0};
	return (struct hc_ruby_string){(const char *)object.bytes + offset, value + offset, length};
}

bool hc_ruby_string_is(struct hc_ruby_string string, const char *text)
{
	return string.chars && string.length == strlen(text) &&
	       !memcmp(string.chars, text, string.length);
}

bool hc_ruby_write_text(const struct hc_ruby *ruby, struct hc_binaries *binaries, uint64_t string,
			struct hc_text *out)
{
	char copy[400];
	struct hc_ruby_string text = hc_ruby_string(ruby, string);
	size_t length = HC_MIN(text.length, sizeof(copy));

	// A literal of C's lies among the constants, which cores leave out.
	if (!text.chars && length && binaries &&
	    hc_binaries_read(binaries, text.address, copy, length))
		text.chars = copy;
	length = text.chars ? strnlen(text.chars, length) : 0;
	if (length)
		hc_text_append(out, text.chars, length);
	return length;
}

// An Array of Arrays, each with the String and the Symbol of 512 serials.
uint64_t hc_ruby_name(const struct hc_ruby *ruby, uint64_t serial)
{
	struct hc_ruby_object array = hc_ruby_object(ruby, ruby->symbols);
	struct hc_ruby_rows rows = hc_ruby_items(ruby, &array);

	array = hc_ruby_object(ruby, hc_ruby_value_at(ruby, &rows, serial / 512));
	rows = hc_ruby_items(ruby, &array);
	uint64_t name = hc_ruby_value_at(ruby, &rows, 2 * (serial % 512));
	return hc_ruby_type_of(ruby, name) == HC_RUBY_STRING ? name : 0;
}

uint64_t hc_ruby_symbol_name(const struct hc_ruby *ruby, uint64_t symbol)
{
	struct hc_ruby_object object = hc_ruby_object(ruby, symbol);

	if ((symbol & 0xff) == 0x0c)
		return hc_ruby_name(ruby, hc_ruby_serial(symbol >> 8));
	return object.type == HC_RUBY_SYMBOL ? hc_ruby_word(&object, 24) : 0;
}

uint64_t hc_ruby_shared_owner(const struct hc_ruby *ruby, const struct hc_ruby_object *object)
{
	if (!(object->flags & ruby->layout->shared_flag))
		return 0;
	if (object->type == HC_RUBY_STRING)
		return object->flags & EMBEDDED ? hc_ruby_word(object, 32) : 0;
	return object->type == HC_RUBY_ARRAY && !(object->flags & EMBEDDED)
		       ? hc_ruby_word(object, 24)
		       : 0;
}

static struct hc_ruby_rows embedded(const struct hc_ruby_object *object, uint64_t count)
{
	if (count > (object->size - 16) / 8)
		return (struct hc_ruby_rows){0};
	return (struct hc_ruby_rows){HC_RUBY_VALUES,	 8,	object->address + 16,
				     object->bytes + 16, count, .filled = count};
}

static struct hc_ruby_rows in_block(struct hc_ruby_rows rows, uint64_t block)
{
	rows.blocks[1] = rows.kind ? block : 0;
	return rows;
}

static struct hc_ruby_rows buffered(const struct hc_ruby *ruby, uint64_t address, uint64_t count)
{
	return in_block(hc_ruby_values(ruby, address, count), address);
}

// Up to eight pairs are kept in a plain array. From 3.3 either form lies in the slot.
static struct hc_ruby_rows hash_items(const struct hc_ruby *ruby, const struct hc_ruby_object *hash)
{
	bool is_embedded = hc_ruby_is_since(ruby, 33);
	uint64_t outside = is_embedded ? 0 : hc_ruby_word(hash, 16);
	struct hc_ruby_rows rows;

	if (bits(hash->flags, 15, 1)) {
		rows = hc_ruby_st_table(ruby, is_embedded ? hash->address + 24 : outside);
		rows.blocks[0] = rows.kind ? outside : 0;
		return rows;
	}
	rows = hc_ruby_pairs(ruby, is_embedded ? hash->address + 32 : outside,
			     HC_MIN(bits(hash->flags, 20, 4), 8));
	rows.filled = HC_MIN(bits(hash->flags, 16, 4), rows.count);
	return in_block(rows, outside);
}

struct hc_ruby_rows hc_ruby_items(const struct hc_ruby *ruby, const struct hc_ruby_object *object)
{
	uint64_t count;

	switch (object->type) {
	case HC_RUBY_ARRAY:
		if (!(object->flags & EMBEDDED))
			return buffered(ruby, hc_ruby_word(object, 32), hc_ruby_word(object, 16));
		return embedded(object,
				bits(object->flags, 15, hc_ruby_is_since(ruby, 32) ? 7 : 2));
	case HC_RUBY_STRUCT:
		count = bits(object->flags, 13, hc_ruby_is_since(ruby, 33) ? 7 : 2);
		return count ? embedded(object, count)
			     : buffered(ruby, hc_ruby_word(object, 24), hc_ruby_word(object, 16));
	case HC_RUBY_HASH:
		return hash_items(ruby, object);
	default:
		return (struct hc_ruby_rows){0};
	}
}

static const uint8_t *shape_at(const struct hc_ruby *ruby, uint64_t number)
{
	return number < ruby->shape_count ? ruby->shapes + number * ruby->layout->shape.size : NULL;
}

static uint32_t shape_length(const struct hc_ruby *ruby, const uint8_t *shape)
{
	uint32_t length = hc_load(shape + ruby->layout->shape.count, 4);

	return hc_ruby_is_since(ruby, 40) ? (uint16_t)length : length;
}

// `outside` is the address of the values, or 0 where they lie in the slot. An object with too many
// variants has a `table` instead.
static struct hc_ruby_variables shaped(const struct hc_ruby *ruby,
				       const struct hc_ruby_object *object, uint64_t outside,
				       uint64_t table)
{
	bool is_new = hc_ruby_is_since(ruby, 40);
	struct hc_ruby_variables found = {.shape = bits(object->flags, 32, is_new ? 19 : 32)};
	const uint8_t *shape = shape_at(ruby, found.shape);

	if (!shape)
		return found;
	if (is_new ? bits(object->flags, 59, 1)
		   : shape[ruby->layout->shape.kind] == ruby->layout->shape.too_complex_kind) {
		found.rows = hc_ruby_st_table(ruby, table);
		if (!found.rows.kind && !hc_ruby_is_since(ruby, 33))
			found.rows = hc_ruby_id_table(ruby, table);
	} else {
		found.rows = outside ? buffered(ruby, outside, shape_length(ruby, shape))
				     : embedded(object, shape_length(ruby, shape));
	}
	return found;
}

static struct hc_ruby_variables own_variables(const struct hc_ruby *ruby,
					      const struct hc_ruby_object *object)
{
	bool is_embedded =
		hc_ruby_is_since(ruby, 40) ? !bits(object->flags, 16, 1) : object->flags & EMBEDDED;
	uint64_t first = hc_ruby_word(object, 16);

	if (hc_ruby_is_since(ruby, 32))
		return shaped(ruby, object, is_embedded ? 0 : first, first);
	return (struct hc_ruby_variables){
		is_embedded ? embedded(object, 3)
			    : buffered(ruby, hc_ruby_word(object, 24), (uint32_t)first),
		.class = hc_ruby_word(object, 8)};
}

static struct hc_ruby_variables in_fields(const struct hc_ruby *ruby, uint64_t address)
{
	struct hc_ruby_object fields = hc_ruby_object(ruby, address);

	if (fields.type != HC_RUBY_FIELDS)
		return (struct hc_ruby_variables){0};
	struct hc_ruby_variables found = own_variables(ruby, &fields);
	found.fields = address;
	return found;
}

static struct hc_ruby_variables class_variables(const struct hc_ruby *ruby,
						const struct hc_ruby_object *class)
{
	uint64_t address = hc_ruby_class_word(ruby, class, ruby->layout->class.variables);

	if (hc_ruby_is_since(ruby, 40))
		return in_fields(ruby, address);
	if (!hc_ruby_is_since(ruby, 32))
		return (struct hc_ruby_variables){.rows = hc_ruby_st_table(ruby, address)};
	return address ? shaped(ruby, class, address, address) : (struct hc_ruby_variables){0};
}

// In 4.0, data and Structs point at their fields where they have room to.
static uint64_t linked_fields(const struct hc_ruby *ruby, const struct hc_ruby_object *object)
{
	uint64_t count = bits(object->flags, 13, 7), offset = 16;

	if (object->type == HC_RUBY_STRUCT)
		offset = count ? 16 + 8 * count : 32;
	else if (object->type != HC_RUBY_DATA)
		return 0;
	struct hc_ruby_object fields = hc_ruby_object(ruby, hc_ruby_word(object, offset));
	return hc_ruby_word(&fields, 8) == object->address ? fields.address : 0;
}

// One table for the whole process has, for each such object:  count | values
static struct hc_ruby_variables outside_variables(const struct hc_ruby *ruby,
						  const struct hc_ruby_object *object)
{
	bool is_new = hc_ruby_is_since(ruby, 40);

	if (!hc_ruby_may_have_variables(ruby, object))
		return (struct hc_ruby_variables){0};
	const uint64_t *block = hc_map_find(&ruby->outside_variables, object->address);
	if (is_new)
		return in_fields(ruby, block ? *block : linked_fields(ruby, object));
	if (!block)
		return (struct hc_ruby_variables){0};
	struct hc_ruby_variables found = {.class = hc_ruby_word(object, 8)};
	if (hc_ruby_is_since(ruby, 32))
		found = shaped(ruby, object, *block + 8, hc_mem_peek(ruby->mem, *block));
	else
		found.rows = hc_ruby_values(ruby, *block + 8, hc_mem_peek32(ruby->mem, *block));
	if (found.rows.kind == HC_RUBY_VALUES)
		found.rows.blocks[1] = *block;
	found.outside = *block;
	return found;
}

struct hc_ruby_variables hc_ruby_variables(const struct hc_ruby *ruby,
					   const struct hc_ruby_object *object)
{
	if (object->type == HC_RUBY_OBJECT ||
	    (object->type == HC_RUBY_FIELDS && hc_ruby_is_since(ruby, 40)))
		return own_variables(ruby, object);
	if (hc_ruby_is_module(object->type))
		return class_variables(ruby, object);
	if (object->type && object->type <= HC_RUBY_SYMBOL)
		return outside_variables(ruby, object);
	return (struct hc_ruby_variables){0};
}

// Each shape adds one variable to its parent, which is older.
static uint64_t serial_by_shape(const struct hc_ruby *ruby, uint64_t number, uint64_t index)
{
	enum {
		ADDS_A_VARIABLE = 1
	};

	for (const uint8_t *shape; (shape = shape_at(ruby, number));) {
		uint64_t length = shape_length(ruby, shape),
			 parent = hc_load(shape + ruby->layout->shape.parent, 4);
		if (length == index + 1 && shape[ruby->layout->shape.kind] == ADDS_A_VARIABLE)
			return hc_ruby_serial(hc_load(shape + 8, 8));
		if (length <= index || parent >= number)
			break;
		number = parent;
	}
	return 0;
}

uint64_t hc_ruby_variable_serial(const struct hc_ruby *ruby,
				 const struct hc_ruby_variables *variables,
				 const struct hc_ruby_row *row)
{
	if (variables->rows.kind != HC_RUBY_VALUES)
		return variables->rows.kind == HC_RUBY_BY_NAME ? row->key
							       : hc_ruby_serial(row->key);
	if (hc_ruby_is_since(ruby, 32))
		return serial_by_shape(ruby, variables->shape, row->key);
	// The class lists the names in the order of their indexes.
	struct hc_ruby_object class = hc_ruby_real_class(ruby, variables->class);
	struct hc_ruby_rows names = hc_ruby_st_table(ruby, hc_ruby_class_word(ruby, &class, 0));
	struct hc_ruby_row name;
	return hc_ruby_row(ruby, &names, row->key, &name) ? hc_ruby_serial(name.key) : 0;
}

static uint64_t find_variable(const struct hc_ruby *ruby, const struct hc_ruby_object *object,
			      uint64_t serial)
{
	struct hc_ruby_variables variables = hc_ruby_variables(ruby, object);
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, &variables.rows)
		if (serial && hc_ruby_variable_serial(ruby, &variables, &row) == serial)
			return row.value;
	return 0;
}

uint64_t hc_ruby_class_fields(const struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	return hc_ruby_is_since(ruby, 32) ? class->address : hc_ruby_word(class, 24);
}

uint64_t hc_ruby_class_word(const struct hc_ruby *ruby, const struct hc_ruby_object *class,
			    unsigned offset)
{
	if (!hc_ruby_has_methods(class->type))
		return 0;
	return hc_ruby_is_since(ruby, 32)
		       ? hc_ruby_word(class, offset)
		       : hc_mem_peek(ruby->mem, hc_ruby_word(class, 24) + offset);
}

struct hc_ruby_object hc_ruby_real_class(const struct hc_ruby *ruby, uint64_t class)
{
	for (unsigned depth = 0; depth < DEEPEST_CLASS; depth++) {
		struct hc_ruby_object object = hc_ruby_object(ruby, class);
		if (object.type == HC_RUBY_CLASS && !(object.flags & ruby->layout->singleton_flag))
			return object;
		if (!hc_ruby_has_methods(object.type))
			break;
		class = hc_ruby_word(&object, ruby->layout->class.super);
	}
	return (struct hc_ruby_object){0};
}

uint64_t hc_ruby_class_name(const struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	if (!hc_ruby_is_module(class->type))
		return 0;
	uint64_t name = ruby->layout->class.name
				? hc_ruby_word(class, ruby->layout->class.name)
				: find_variable(ruby, class, ruby->classpath_serial);
	return hc_ruby_type_of(ruby, name) == HC_RUBY_STRING ? name : 0;
}

uint64_t hc_ruby_attached(const struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	if (class->type != HC_RUBY_CLASS || !(class->flags & ruby->layout->singleton_flag))
		return 0;
	return ruby->layout->class.attached ? hc_ruby_word(class, ruby->layout->class.attached)
					    : find_variable(ruby, class, ruby->attached_serial);
}

uint64_t hc_ruby_own_members(const struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	return class->type == HC_RUBY_CLASS ? find_variable(ruby, class, ruby->members_serial) : 0;
}

uint64_t hc_ruby_member_name(const struct hc_ruby *ruby, const struct hc_ruby_object *object,
			     uint64_t index)
{
	uint64_t address = hc_ruby_word(object, 8);

	for (unsigned depth = 0; address && depth < DEEPEST_CLASS; depth++) {
		const uint64_t *list = hc_map_find(&ruby->struct_members, address);
		struct hc_ruby_object next = hc_ruby_object(ruby, list ? *list : address);
		if (list) {
			struct hc_ruby_rows rows = hc_ruby_items(ruby, &next);
			return hc_ruby_symbol_name(ruby, hc_ruby_value_at(ruby, &rows, index));
		}
		address = hc_ruby_word(&next, ruby->layout->class.super);
	}
	return 0;
}

struct hc_ruby_data hc_ruby_data(const struct hc_ruby *ruby, const struct hc_ruby_object *object)
{
	uint64_t second = hc_ruby_word(object, 24);
	struct hc_ruby_data data = {0};

	if (object->type != HC_RUBY_DATA)
		return data;
	if (hc_ruby_is_since(ruby, 40) && bits(object->flags, 6, 1))
		data = (struct hc_ruby_data){.type = second & ~1ULL, .is_embedded = second & 1};
	else if (!hc_ruby_is_since(ruby, 40) && (second == 1 || second == 3))
		data = (struct hc_ruby_data){.type = hc_ruby_word(object, 16),
					     .is_embedded = second == 3};
	data.address = data.is_embedded ? object->address + 32 : hc_ruby_word(object, 32);
	return data;
}
