// The contents of each type of object. Given another type, or damage, each returns nothing.
#pragma once

#include "runtime/ruby/tables.h"

struct hc_ruby_string {
	const char *chars; // not terminated; NULL where they are not in the core
	uint64_t address, length;
};
struct hc_ruby_string hc_ruby_string(const struct hc_ruby *ruby, uint64_t value);
bool hc_ruby_string_is(struct hc_ruby_string string, const char *text);
// Appends a name or a path, cut where it is absurdly long. False where it cannot be read.
bool hc_ruby_write_text(const struct hc_ruby *ruby, struct hc_binaries *binaries, uint64_t string,
			struct hc_text *out);

// Ruby names things by IDs, each of which holds the serial number of its text.
static inline uint64_t hc_ruby_serial(uint64_t id)
{
	return id < 256 ? id : id >> 4;
}
// The String for a serial, or 0.
uint64_t hc_ruby_name(const struct hc_ruby *ruby, uint64_t serial);
// The String for a Symbol, or 0.
uint64_t hc_ruby_symbol_name(const struct hc_ruby *ruby, uint64_t symbol);

// The object whose buffer this String or Array shares, or 0.
uint64_t hc_ruby_shared_owner(const struct hc_ruby *ruby, const struct hc_ruby_object *object);
// Of an Array, a Struct or a Hash.
struct hc_ruby_rows hc_ruby_items(const struct hc_ruby *ruby, const struct hc_ruby_object *object);

// Instance variables; a class's include its class variables.
struct hc_ruby_variables {
	struct hc_ruby_rows rows;
	uint64_t shape; // from 3.2 it names plain values, and before that the class does
	uint64_t class;
	uint64_t outside; // the block that the process's table of such variables has for the object
	uint64_t fields;  // from 4.0: the internal object that they lie in, if any
};
// A quick test, which most Strings, Arrays and Hashes fail. Up to 3.4 a flag says so, and then the
// shape does.
static inline bool hc_ruby_may_have_variables(const struct hc_ruby *ruby,
					      const struct hc_ruby_object *object)
{
	const uint64_t in_shape = (0x7ffffULL | 1 << 27) << 32;

	return object->type <= HC_RUBY_MODULE ||
	       object->flags & (hc_ruby_is_since(ruby, 40) ? in_shape : 1 << 10);
}
struct hc_ruby_variables hc_ruby_variables(const struct hc_ruby *ruby,
					   const struct hc_ruby_object *object);
// 0 where it is unknown.
uint64_t hc_ruby_variable_serial(const struct hc_ruby *ruby,
				 const struct hc_ruby_variables *variables,
				 const struct hc_ruby_row *row);

// Where a class's or module's tables are: add the offsets of the layout.
uint64_t hc_ruby_class_fields(const struct hc_ruby *ruby, const struct hc_ruby_object *class);
uint64_t hc_ruby_class_word(const struct hc_ruby *ruby, const struct hc_ruby_object *class,
			    unsigned offset);
// The first class from this one up that is neither a singleton nor an included module.
struct hc_ruby_object hc_ruby_real_class(const struct hc_ruby *ruby, uint64_t class);
// The String with its full name, or 0.
uint64_t hc_ruby_class_name(const struct hc_ruby *ruby, const struct hc_ruby_object *class);
// The object of a singleton class, or 0.
uint64_t hc_ruby_attached(const struct hc_ruby *ruby, const struct hc_ruby_object *class);
// The Array of Symbols that Struct.new gave the class, or 0.
uint64_t hc_ruby_own_members(const struct hc_ruby *ruby, const struct hc_ruby_object *class);
// The String with the name of a Struct's member, or 0.
uint64_t hc_ruby_member_name(const struct hc_ruby *ruby, const struct hc_ruby_object *object,
			     uint64_t index);

// What C code keeps behind an object.
struct hc_ruby_data {
	uint64_t address;
	uint64_t type; // 0 for untyped data; its first word points at its name
	bool is_embedded;
};
struct hc_ruby_data hc_ruby_data(const struct hc_ruby *ruby, const struct hc_ruby_object *object);
