// Finds a struct by name: for a type that a unit only declares, and for the class of a vtable.
#include "naming/layout.h"

#include <heapcore/util/text.h>

#include <ctype.h>
#include <dwarf.h>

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

// A hash that "Box<long int const, 3>" shares with "Box<const long, 3ul>".
static uint64_t loose_key(const char *name)
{
	HC_FREE char *simple = hc_simplify_name(name, HC_LANGUAGE_CXX);
	uint64_t hash = 1;
	bool in_number = false;

	for (const char *at = simple; *at; at++) {
		bool starts_word =
			at == simple || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
		if (starts_word && hc_starts_with(at, "const") && !isalnum((unsigned char)at[5]) &&
		    at[5] != '_') {
			at += strlen("const") - 1;
			continue;
		}
		if (starts_word)
			in_number = isdigit((unsigned char)*at);
		if (*at != ' ' && !(in_number && isalpha((unsigned char)*at)))
			hash = hc_hash_mix(hash, (unsigned char)*at);
	}
	return hash | 1;
}

static const char *last_part(const char *name)
{
	const char *part = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && at[0] == ':' && at[1] == ':')
			part = at + 2;
	}
	return part;
}

// Returns how many different structs have the name, up to 2.
static unsigned find_in(struct hc_catalog *catalog, struct hc_index *index, const char *name,
			struct hc_layout **found)
{
	const uint64_t *first = hc_map_find(&index->by_name, hc_index_name_hash(last_part(name)));
	uint64_t wanted = first ? loose_key(name) : 0;

	*found = NULL;
	for (uint32_t next = first ? *first : 0; next;) {
		struct hc_definition *entry = &index->definitions.items[next - 1];
		next = entry->next;
		if (!entry->loose_key) {
			HC_FREE char *full = hc_format("%s%s", entry->scope, entry->name);
			entry->loose_key = loose_key(full);
		}
		if (entry->loose_key != wanted)
			continue;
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

struct hc_layout *hc_catalog_define(struct hc_catalog *catalog, struct hc_layout *declaration)
{
	if (!declaration->was_looked_up) {
		declaration->was_looked_up = true;
		declaration->definition =
			hc_catalog_find(catalog, declaration->index->module, declaration->key);
	}
	return declaration->definition ? declaration->definition : declaration;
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
