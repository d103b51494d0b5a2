// From a type's DIE to its layout, without its members.
#include <heapcore/debuginfo/catalog.h>

#include "debuginfo/definitions.h"
#include "debuginfo/library_names.h"
#include "debuginfo/template_names.h"

#include <heapcore/util/text.h>

#include <dwarf.h>

enum {
	MOST_DIMENSIONS = 8
};
#define LARGEST_TYPE (1ULL << 40)

const char *hc_catalog_text(struct hc_catalog *catalog, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	HC_FREE char *text = hc_vformat(format, args);
	va_end(args);
	return hc_names_intern(&catalog->strings, text);
}

struct hc_catalog *hc_catalog_create(const struct hc_core *core, struct hc_binaries *binaries,
				     void (*recognize)(struct hc_catalog *, struct hc_layout *))
{
	struct hc_catalog *catalog = HC_NEW(struct hc_catalog);

	*catalog = (struct hc_catalog){
		binaries, core, recognize,
		.indexes = hc_alloc(core->modules.count, sizeof(struct hc_index *))};
	return catalog;
}

struct hc_index *hc_catalog_index(struct hc_catalog *catalog, const struct hc_module *module)
{
	struct hc_index **index = &catalog->indexes[module - catalog->core->modules.items];

	if (!*index)
		*index = hc_index_create(catalog->core, catalog->binaries, module);
	return *index;
}

void hc_catalog_destroy(struct hc_catalog *catalog)
{
	HC_EACH(type, &catalog->layouts) {
		free((*type)->members.items);
		free((*type)->cases.items);
		free((*type)->plan.slots.items);
		free((*type)->binding);
		free(*type);
	}
	for (size_t i = 0; i < catalog->core->modules.count; i++)
		hc_index_destroy(catalog->indexes[i]);
	free(catalog->indexes);
	free(catalog->layouts.items);
	hc_map_deinit(&catalog->by_die);
	hc_map_deinit(&catalog->by_code);
	hc_map_deinit(&catalog->by_identity);
	hc_names_deinit(&catalog->strings);
	free(catalog);
}

// Returns the layout's number. `detail` tells apart types that agree in all else.
static uint64_t intern(struct hc_catalog *catalog, struct hc_layout draft, uint64_t detail)
{
	draft.key = draft.key ? draft.key : "";
	uint64_t identity = hc_hash_text(*draft.key ? draft.key : draft.name);
	const uint64_t traits[] = {draft.form, draft.size, (uintptr_t)draft.target, draft.count,
				   detail};

	for (size_t i = 0; i < HC_LENGTH(traits); i++)
		identity = hc_hash_mix(identity, traits[i]);
	uint64_t *number = hc_map_at(&catalog->by_identity, identity);
	if (!*number) {
		draft.number = catalog->layouts.count;
		HC_PUSH(&catalog->layouts, HC_NEW(struct hc_layout));
		*HC_LAST(&catalog->layouts) = draft;
		*number = catalog->layouts.count;
	}
	return *number;
}

static uint64_t void_number(struct hc_catalog *catalog)
{
	return intern(catalog, (struct hc_layout){.name = "void"}, 0);
}

static const char *simplified(struct hc_catalog *catalog, const char *name,
			      enum hc_language language)
{
	HC_FREE char *simple = hc_simplify_name(name, language);

	return hc_names_intern(&catalog->strings, simple);
}

static enum hc_form form_of_base_type(Dwarf_Die *die)
{
	uint64_t encoding = 0;

	hc_die_number(die, DW_AT_encoding, &encoding);
	if (encoding == DW_ATE_boolean)
		return HC_FORM_BOOL;
	if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float)
		return HC_FORM_FLOAT;
	return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char ? HC_FORM_SIGNED
									   : HC_FORM_UNSIGNED;
}

static uint64_t hash_members(Dwarf_Die *die)
{
	uint64_t hash = 1;

	HC_EACH_CHILD(child, die) {
		if (dwarf_tag(&child) != DW_TAG_member || dwarf_hasattr(&child, DW_AT_declaration))
			continue;
		const char *name = dwarf_diename(&child);
		// Compilers spell the pointer to the vtable differently.
		if (name && !hc_starts_with(name, "_vptr"))
			hash = hc_hash_mix(hash, hc_hash_text(name));
	}
	return hash;
}

static uint64_t read_named_type(struct hc_catalog *catalog, struct hc_layout draft,
				const char *keyword)
{
	const char *tag = dwarf_diename(&draft.die);
	const char *alias = hc_index_typedef_name(draft.index, &draft.die);
	uint64_t detail = hash_members(&draft.die);

	draft.is_declaration =
		!dwarf_hasattr(&draft.die, DW_AT_byte_size) && tag && draft.form != HC_FORM_ENUM;
	if (!tag && !alias) {
		draft.name = hc_catalog_text(catalog, "%s {...}", keyword);
		return intern(catalog, draft, (uintptr_t)draft.die.addr);
	}
	struct hc_type_reader reader = {catalog, draft.index, hc_layout_of};
	HC_AUTO_TEXT full = {0};
	hc_write_full_scope(&reader, &draft.die, &full);
	hc_text_add(&full, tag ? tag : alias);
	hc_write_missing_arguments(&reader, &draft.die, &full);
	size_t kept;
	const char *rest = hc_without_abi_namespace(hc_text_get(&full), &kept);
	draft.key = hc_catalog_text(catalog, "%.*s%s", (int)kept, hc_text_get(&full), rest);
	draft.is_library = hc_is_library_name(draft.key, draft.language);
	if (alias)
		draft.name = alias;
	else if (draft.language == HC_LANGUAGE_C)
		draft.name = hc_catalog_text(catalog, "%s %s", keyword, tag);
	else
		draft.name = simplified(catalog, draft.key, draft.language);
	// clang leaves the definition to the library's own debug file, but the ABI fixes it.
	if (draft.is_declaration && hc_starts_with(draft.key, "std::__cxx11::basic_string<char,")) {
		draft.is_declaration = false;
		draft.size = 2 * catalog->core->arch->word + 16;
	} else if (draft.is_declaration && kept &&
		   hc_starts_with(draft.key, "std::basic_string<char,")) {
		draft.is_declaration = false;
		draft.size = 3 * catalog->core->arch->word;
	}
	return intern(catalog, draft, draft.is_declaration ? (uintptr_t)draft.index : detail);
}

static uint64_t read_pointer(struct hc_catalog *catalog, struct hc_layout draft, const char *sign)
{
	const char *own_name = dwarf_diename(&draft.die);

	draft.form = HC_FORM_POINTER;
	draft.size = catalog->core->arch->word;
	draft.target = hc_layout_of_entry(catalog, draft.index, &draft.die);
	if (own_name && draft.language == HC_LANGUAGE_RUST)
		draft.name = simplified(catalog, own_name, draft.language);
	else
		draft.name =
			hc_catalog_text(catalog, "%s%s%s", draft.target->name,
					draft.target->form == HC_FORM_POINTER ? "" : " ", sign);
	return intern(catalog, draft, 0);
}

static uint64_t length_of(Dwarf_Die *range)
{
	uint64_t value;

	if (hc_die_number(range, DW_AT_count, &value))
		return value;
	return hc_die_number(range, DW_AT_upper_bound, &value) ? value + 1 : 0;
}

static uint64_t read_array(struct hc_catalog *catalog, struct hc_layout draft)
{
	struct hc_layout *element =
		hc_layout_complete(catalog, hc_layout_of_entry(catalog, draft.index, &draft.die));
	const char *base = element->name, *lengths = "";
	uint64_t counts[MOST_DIMENSIONS] = {0}, number = void_number(catalog);
	unsigned dimensions = 0;

	HC_EACH_CHILD(child, &draft.die)
		if (dwarf_tag(&child) == DW_TAG_subrange_type && dimensions < MOST_DIMENSIONS)
			counts[dimensions++] = length_of(&child);
	draft.form = HC_FORM_ARRAY;
	for (unsigned i = HC_MAX(dimensions, 1); i--;) {
		unsigned long long count =
			counts[i] < LARGEST_TYPE / (element->size + 1) ? counts[i] : 0;
		draft.target = element;
		draft.count = count;
		draft.size = count * element->size;
		lengths = hc_catalog_text(catalog, "[%.0llu]%s", count, lengths);
		draft.name = draft.language == HC_LANGUAGE_RUST
				     ? hc_catalog_text(catalog, "[%s; %llu]", element->name, count)
				     : hc_catalog_text(catalog, "%s%s", base, lengths);
		number = intern(catalog, draft, 0);
		element = catalog->layouts.items[number - 1];
	}
	return number;
}

static uint64_t number_of(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *die);

static uint64_t number_behind(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *entry)
{
	Dwarf_Die type;

	return hc_die_follow(entry, DW_AT_type, &type) ? number_of(catalog, index, &type)
						       : void_number(catalog);
}

// A number keeps the name of its typedef, such as uint32_t. Anything else is what it stands for.
static uint64_t read_typedef(struct hc_catalog *catalog, struct hc_layout draft)
{
	uint64_t number = number_behind(catalog, draft.index, &draft.die);
	const struct hc_layout *meant = catalog->layouts.items[number - 1];
	const char *name = dwarf_diename(&draft.die);

	if (!name || !hc_layout_is_number(meant) ||
	    (draft.language != HC_LANGUAGE_C && !hc_ends_with(name, "_t")))
		return number;
	draft.form = meant->form;
	draft.size = meant->size;
	draft.die = meant->die;
	draft.name = name;
	return intern(catalog, draft, 0);
}

static uint64_t read_type(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *die)
{
	struct hc_layout draft = {
		.language = hc_index_language(index, die), .die = *die, .index = index};
	Dwarf_Die elsewhere;

	if (hc_die_follow(die, DW_AT_signature, &elsewhere))
		return number_of(catalog, index, &elsewhere);
	if (!hc_die_number(die, DW_AT_byte_size, &draft.size) || draft.size > LARGEST_TYPE)
		draft.size = 0;
	switch (dwarf_tag(die)) {
	case DW_TAG_base_type:
		// Rust's `*mut ()` is C's `void *`.
		draft.form = draft.size ? form_of_base_type(die) : HC_FORM_VOID;
		draft.name = simplified(catalog, dwarf_diename(die) ?: "?", draft.language);
		return intern(catalog, draft, 0);
	case DW_TAG_enumeration_type:
		draft.form = HC_FORM_ENUM;
		return read_named_type(catalog, draft, "enum");
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		draft.form = HC_FORM_STRUCT;
		return read_named_type(catalog, draft, "struct");
	case DW_TAG_union_type:
		draft.form = HC_FORM_UNION;
		return read_named_type(catalog, draft, "union");
	case DW_TAG_pointer_type:
		return read_pointer(catalog, draft, "*");
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return read_pointer(catalog, draft, "&");
	case DW_TAG_array_type:
		return read_array(catalog, draft);
	case DW_TAG_subroutine_type:
		return intern(catalog,
			      (struct hc_layout){.form = HC_FORM_FUNCTION, .name = "function"}, 0);
	case DW_TAG_typedef:
		return read_typedef(catalog, draft);
	case DW_TAG_const_type:
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return number_behind(catalog, index, die);
	default:
		return void_number(catalog);
	}
}

static uint64_t number_of(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *die)
{
	const uint64_t *known = hc_map_find(&catalog->by_die, (uintptr_t)die->addr);

	if (known)
		return *known;
	uint64_t number = void_number(catalog);
	if (catalog->depth >= 4 * HC_DEEPEST_TYPE)
		return number;
	*hc_map_at(&catalog->by_die, (uintptr_t)die->addr) = number; // ends a cycle
	catalog->depth++;
	number = read_type(catalog, index, die);
	catalog->depth--;
	*hc_map_at(&catalog->by_die, (uintptr_t)die->addr) = number;
	return number;
}

struct hc_layout *hc_layout_of(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *type)
{
	uint64_t number = number_of(catalog, index, type);

	return catalog->layouts.items[number - 1];
}

struct hc_layout *hc_layout_of_entry(struct hc_catalog *catalog, struct hc_index *index,
				     Dwarf_Die *entry)
{
	uint64_t number = number_behind(catalog, index, entry);

	return catalog->layouts.items[number - 1];
}

struct hc_layout *hc_catalog_void(struct hc_catalog *catalog)
{
	uint64_t number = void_number(catalog);

	return catalog->layouts.items[number - 1];
}

struct hc_layout *hc_catalog_char(struct hc_catalog *catalog)
{
	uint64_t number = intern(
		catalog, (struct hc_layout){.form = HC_FORM_SIGNED, .name = "char", .size = 1}, 0);

	return catalog->layouts.items[number - 1];
}

struct hc_layout *hc_catalog_char16(struct hc_catalog *catalog)
{
	uint64_t number = intern(
		catalog,
		(struct hc_layout){.form = HC_FORM_UNSIGNED, .name = "char16_t", .size = 2}, 0);

	return catalog->layouts.items[number - 1];
}

struct hc_layout *hc_catalog_pointer_to(struct hc_catalog *catalog, struct hc_layout *target)
{
	struct hc_layout draft = {HC_FORM_POINTER, target->language,
				  .name = hc_catalog_text(catalog, "%s *", target->name),
				  .size = catalog->core->arch->word, .target = target};
	uint64_t number = intern(catalog, draft, 0);

	return catalog->layouts.items[number - 1];
}

struct hc_layout *hc_catalog_struct(struct hc_catalog *catalog, const char *name, uint64_t size,
				    const struct hc_member *members, size_t count)
{
	struct hc_layout draft = {HC_FORM_STRUCT, HC_LANGUAGE_CXX, .name = name, .size = size};
	uint64_t detail = 0;

	for (size_t i = 0; i < count; i++)
		detail = hc_hash_mix(hc_hash_mix(detail, hc_hash_text(members[i].name)),
				     hc_hash_mix(members[i].offset, members[i].type->number));
	uint64_t number = intern(catalog, draft, detail);
	struct hc_layout *type = catalog->layouts.items[number - 1];
	for (size_t i = 0; i < count && !type->is_open; i++)
		HC_PUSH(&type->members, members[i]);
	type->is_open = true;
	return type;
}

bool hc_module_is_glibc(const struct hc_module *module)
{
	static const char *const names[] = {"libc.so", "libc-2.",    "libm.so",
					    "libm-2.", "ld-linux",   "ld-2.",
					    "ld.so",   "libpthread", "[vdso]"};

	for (size_t i = 0; i < HC_LENGTH(names); i++)
		if (hc_starts_with(module->name, names[i]))
			return true;
	return false;
}

// Returns how many different structs have the name, up to 2.
static unsigned find_in(struct hc_catalog *catalog, struct hc_index *index, const char *name,
			struct hc_layout **found)
{
	*found = NULL;
	for (struct hc_definition *entry = NULL;
	     (entry = hc_next_definition(index, name, entry));) {
		struct hc_layout *type = hc_layout_of(catalog, index, &entry->die);
		if (*found && *found != type)
			return 2;
		*found = type;
	}
	return *found != NULL;
}

struct hc_layout *hc_catalog_find(struct hc_catalog *catalog, const struct hc_module *first,
				  const char *name)
{
	struct hc_layout *found = NULL;
	unsigned count =
		first ? find_in(catalog, hc_catalog_index(catalog, first), name, &found) : 0;

	// Another module's struct of a name in glibc's own units would be a namesake.
	for (size_t i = 0;
	     !count && !(first && hc_module_is_glibc(first)) && i < catalog->core->modules.count;
	     i++) {
		const struct hc_module *module = &catalog->core->modules.items[i];
		if (module != first && (!hc_module_is_glibc(module) || name[0] == '_'))
			count = find_in(catalog, hc_catalog_index(catalog, module), name, &found);
	}
	return count == 1 ? found : NULL;
}

struct hc_layout *hc_layout_complete(struct hc_catalog *catalog, struct hc_layout *type)
{
	if (type->is_declaration && !type->was_looked_up) {
		type->was_looked_up = true;
		type->definition = hc_catalog_find(catalog, type->index->module, type->key);
	}
	return type->is_declaration && type->definition ? type->definition : type;
}

struct hc_layout *hc_catalog_behind_vtable(struct hc_catalog *catalog, uint64_t vtable)
{
	const struct hc_module *module = hc_core_module(catalog->core, vtable);
	struct hc_layout *found = NULL;
	Dwarf_Die table, type;

	if (!module)
		return NULL;
	struct hc_index *index = hc_catalog_index(catalog, module);
	// The compiler merges vtables that happen to be equal, so several types may share one.
	for (size_t i = HC_COUNT_UP_TO(&index->vtables, vtable - index->bias);
	     i-- && index->vtables.items[i].address == vtable - index->bias;) {
		if (!hc_die_follow(&index->vtables.items[i].die, DW_AT_type, &table) ||
		    !hc_die_follow(&table, DW_AT_containing_type, &type))
			return NULL;
		struct hc_layout *layout = hc_layout_of(catalog, index, &type);
		if (found && found != layout)
			return NULL;
		found = layout;
	}
	return found;
}
