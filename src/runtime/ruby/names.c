#include "runtime/ruby/names.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/own_leaks.h"
#include "runtime/ruby/walk_object.h"

// A class's number is its address. The low bits of the others say what the rest of them is.
enum number_tag {
	OF_CLASS,
	OF_TYPE,      // an object without a class
	OF_ROLE,      // a block of malloc's
	OF_DATA_TYPE, // data without a class: the address of its type
	TAG_BITS = 3,
};

static const struct type_name {
	const char *name;
	enum hc_script_class_kind kind;
} type_names[HC_RUBY_TYPES] = {
	// These hold the buffer that others share.
	[HC_RUBY_STRING] = {"internal String", HC_SCRIPT_BUFFER},
	[HC_RUBY_ARRAY] = {"internal Array", HC_SCRIPT_BUFFER},
	[HC_RUBY_HASH] = {"internal Hash", HC_SCRIPT_OBJECT},
	[HC_RUBY_INCLUDED] = {"included module", HC_SCRIPT_OBJECT},
	[HC_RUBY_ZOMBIE] = {"object being finalized", HC_SCRIPT_OBJECT},
	[HC_RUBY_MOVED] = {"moved object", HC_SCRIPT_OBJECT},
	[HC_RUBY_ENVIRONMENT] = {"block environment", HC_SCRIPT_OBJECT},
	[HC_RUBY_ENVIRONMENT + 1] = {"lexical scope", HC_SCRIPT_OBJECT},
	[HC_RUBY_METHOD] = {"method entry", HC_SCRIPT_OBJECT},
	[HC_RUBY_ISEQ] = {"iseq", HC_SCRIPT_OBJECT},
};

static struct type_name name_of_type(const struct hc_ruby *ruby, unsigned type)
{
	// From 3.0; 4.0 has one kind fewer before them, and one more after.
	static const struct type_name later[] = {{"call info", HC_SCRIPT_OBJECT},
						 {"call cache", HC_SCRIPT_OBJECT},
						 {"constant cache", HC_SCRIPT_OBJECT},
						 {"instance variables", HC_SCRIPT_BUFFER}};
	unsigned index = type - HC_RUBY_ENVIRONMENT - (hc_ruby_is_since(ruby, 40) ? 10 : 11);

	if (index < HC_LENGTH(later))
		return later[index];
	return type < HC_RUBY_TYPES && type_names[type].name
		       ? type_names[type]
		       : (struct type_name){"internal object", HC_SCRIPT_OBJECT};
}

uint64_t hc_ruby_class_number(const struct hc_ruby *ruby, const struct hc_ruby_object *object)
{
	uint64_t class = object->type <= HC_RUBY_SYMBOL
				 ? hc_ruby_real_class(ruby, hc_ruby_word(object, 8)).address
				 : 0;

	if (class)
		return class;
	uint64_t data_type = hc_ruby_data(ruby, object).type;
	return data_type && data_type % 8 == 0 ? data_type | OF_DATA_TYPE
					       : (uint64_t)object->type << TAG_BITS | OF_TYPE;
}

uint64_t hc_ruby_class_of(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_ruby *ruby = state;

	if (!hc_ruby_is_slot(ruby, allocation)) {
		uint64_t role = ruby->roles[allocation->id];
		if (!role && hc_ruby_is_keyword_list(ruby, allocation))
			role = HC_ROLE_KEYWORDS;
		return role ? role << TAG_BITS | OF_ROLE : 0;
	}
	struct hc_ruby_object object = hc_ruby_object_in(ruby, allocation);
	return hc_ruby_class_number(ruby, &object);
}

// Within an anonymous module a name starts with an address, which differs from run to run.
static bool write_path(const struct hc_ruby *ruby, struct hc_binaries *binaries,
		       const struct hc_ruby_object *module, struct hc_text *out)
{
	HC_AUTO_TEXT path = {0};

	if (!hc_ruby_write_text(ruby, binaries, hc_ruby_class_name(ruby, module), &path))
		return false;
	const char *rest = hc_starts_with(path.chars, "#<") ? strrchr(path.chars, '>') : NULL;
	if (rest && !rest[1])
		return false;
	hc_text_printf(out, "%s%s", rest ? "(anonymous)" : "", rest ? rest + 1 : path.chars);
	return true;
}

void hc_ruby_write_module(const struct hc_ruby *ruby, struct hc_binaries *binaries,
			  const struct hc_ruby_object *module, struct hc_text *out)
{
	enum {
		MOST_ANCESTORS = 16
	};
	struct hc_ruby_object other = hc_ruby_object(ruby, hc_ruby_attached(ruby, module));

	if (write_path(ruby, binaries, module, out))
		return;
	if (other.type && write_path(ruby, binaries, &other, out)) {
		hc_text_add(out, ".singleton_class");
		return;
	}
	if (module->type != HC_RUBY_CLASS) {
		hc_text_add(out, "anonymous module");
		return;
	}
	hc_text_add(out, other.type ? "singleton class of a " : "anonymous subclass of ");
	other = *module;
	for (unsigned i = 0; i < MOST_ANCESTORS; i++) {
		other = hc_ruby_real_class(ruby, hc_ruby_word(&other, ruby->layout->class.super));
		if (write_path(ruby, binaries, &other, out))
			return;
	}
	hc_text_add(out, "Object");
}

static bool write_data_type(struct hc_binaries *binaries, uint64_t type, struct hc_text *out)
{
	enum {
		LONGEST = 100
	};
	uint64_t address;

	if (!type || !binaries || !hc_binaries_read(binaries, type, &address, sizeof(address)))
		return false;
	HC_FREE char *name = hc_binaries_string(binaries, address, LONGEST);
	if (name)
		hc_text_add(out, name);
	return name;
}

static void write_data_kind(const struct hc_ruby *ruby, struct hc_binaries *binaries,
			    const struct hc_ruby_data_kind *kind, struct hc_text *out)
{
	struct hc_ruby_object class = hc_ruby_object(ruby, kind->class);

	if (!write_data_type(binaries, kind->type, out) && !write_path(ruby, binaries, &class, out))
		hc_text_add(out, "wrapped");
	hc_text_add(out, " data");
}

enum hc_script_class_kind hc_ruby_write_class(const void *state, struct hc_binaries *binaries,
					      uint64_t class_number, struct hc_text *out)
{
	const struct hc_ruby *ruby = state;
	uint64_t rest = class_number >> TAG_BITS;
	struct hc_ruby_object class = hc_ruby_object(ruby, class_number);

	switch (class_number % (1 << TAG_BITS)) {
	case OF_TYPE:
		hc_text_add(out, name_of_type(ruby, rest).name);
		return name_of_type(ruby, rest).kind;
	case OF_ROLE:
		if (rest >= HC_ROLE_DATA)
			write_data_kind(ruby, binaries,
					&ruby->data_kinds.items[rest - HC_ROLE_DATA], out);
		else
			hc_text_add(out, hc_ruby_role_facts(rest)->name);
		return hc_ruby_role_facts(rest)->kind;
	case OF_DATA_TYPE:
		hc_text_add(out, "internal ");
		if (!write_data_type(binaries, rest << TAG_BITS, out))
			hc_text_add(out, "object");
		return HC_SCRIPT_OBJECT;
	default:
		hc_ruby_write_module(ruby, binaries, &class, out);
		return HC_SCRIPT_OBJECT;
	}
}

void hc_ruby_write_name(const void *state, struct hc_binaries *binaries, uint64_t number,
			struct hc_text *out)
{
	static const char *const links[HC_LINK_COUNT] = {
		[HC_LINK_CLASS] = "class",
		[HC_LINK_SINGLETON_CLASS] = "singleton_class",
		[HC_LINK_SUPERCLASS] = "superclass",
		[HC_LINK_METHODS] = "methods",
		[HC_LINK_KEYS] = "keys",
		[HC_LINK_DEFAULT] = "default",
		[HC_LINK_LITERALS] = "literals",
		[HC_LINK_SELF] = "self",
	};

	if (number && number < HC_LINK_COUNT)
		hc_text_add(out, links[number]);
	else if (!hc_ruby_write_text(state, binaries, number, out))
		hc_text_add(out, "?");
}

static void write_file(const struct hc_ruby *ruby, struct hc_binaries *binaries, const char *before,
		       uint64_t iseq, struct hc_text *out)
{
	HC_AUTO_TEXT file = {0};

	if (hc_ruby_write_text(ruby, binaries, hc_ruby_iseq_file(ruby, iseq), &file))
		hc_text_printf(out, "%s%s", before, file.chars);
}

void hc_ruby_write_remark(const void *state, struct hc_binaries *binaries,
			  const struct hc_allocation *allocation, struct hc_text *out)
{
	const struct hc_ruby *ruby = state;
	struct hc_ruby_object object = hc_ruby_object(ruby, allocation->address);
	const uint64_t *owner = hc_map_find(&ruby->method_owners, object.address);
	uint64_t data = hc_ruby_data(ruby, &object).address;

	if (owner) {
		struct hc_ruby_object module = hc_ruby_object(ruby, *owner);
		hc_text_add(out, "methods of ");
		hc_ruby_write_module(ruby, binaries, &module, out);
		write_file(ruby, binaries, ", compiled from ", object.address, out);
	} else if (object.type == HC_RUBY_ISEQ) {
		write_file(ruby, binaries, "compiled from ", object.address, out);
	} else if (data && hc_ruby_environment(ruby, hc_mem_peek(ruby->mem, data + 8)).type) {
		write_file(ruby, binaries, "blocks from ", hc_mem_peek(ruby->mem, data + 16), out);
	}
}
