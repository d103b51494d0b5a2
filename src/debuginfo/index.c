// One walk over a module makes all the tables, and reads no type.
#include <heapcore/debuginfo/index.h>

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <dwarf.h>

struct index_walk {
	const struct hc_core *core;
	struct hc_index *index;
	struct hc_map seen;
	enum hc_language language;
	const char *last_prefix;
	struct hc_die_walk tree;
	const char *prefixes[HC_DEEPEST_DIE + 1]; // of the scope at each depth; NULL until needed
};

uint64_t hc_index_name_hash(const char *name)
{
	uint64_t hash = 0;

	for (; *name && *name != '<'; name++)
		hash = hc_hash_mix(hash, (unsigned char)*name);
	return hash;
}

enum hc_language hc_index_language(const struct hc_index *index, Dwarf_Die *die)
{
	Dwarf_Die unit;

	switch (dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1) {
	case -1:
		return index->language;
	case DW_LANG_Rust:
		return HC_LANGUAGE_RUST;
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		return HC_LANGUAGE_CXX;
	default:
		return HC_LANGUAGE_C;
	}
}

const char *hc_index_scope(const struct hc_index *index, Dwarf_Die *type)
{
	Dwarf_Die declaration;

	if (hc_die_follow(type, DW_AT_specification, &declaration))
		type = &declaration;
	size_t after = HC_COUNT_UP_TO(&index->scopes, (uintptr_t)type->addr);
	return after ? index->scopes.items[after - 1].prefix : "";
}

static const char *prefix_at(struct index_walk *walk, unsigned depth)
{
	const char **prefix = &walk->prefixes[depth];

	if (*prefix)
		return *prefix;
	Dwarf_Die *parent = &walk->tree.path[depth - 1];
	const char *outer = prefix_at(walk, depth - 1), *name = dwarf_diename(parent);
	if (!name && dwarf_tag(parent) == DW_TAG_namespace)
		name = "(anonymous namespace)";
	HC_FREE char *inner = name ? hc_format("%s%s::", outer, name) : NULL;
	*prefix = inner ? hc_names_intern(&walk->index->prefixes, inner) : outer;
	return *prefix;
}

static const char *note_scope(struct index_walk *walk, unsigned depth)
{
	const char *prefix = walk->language == HC_LANGUAGE_C ? "" : prefix_at(walk, depth);

	if (prefix != walk->last_prefix)
		HC_PUSH(&walk->index->scopes, {(uintptr_t)walk->tree.path[depth].addr, prefix});
	walk->last_prefix = prefix;
	return prefix;
}

static void add_definition(struct index_walk *walk, Dwarf_Die *die, const char *scope,
			   const char *name)
{
	struct hc_index *index = walk->index;
	uint64_t size, line = 0;

	if (!name || !hc_die_number(die, DW_AT_byte_size, &size) || !size)
		return;
	// C lets each unit have its own struct of a name.
	if (walk->language == HC_LANGUAGE_C)
		hc_die_number(die, DW_AT_decl_line, &line);
	else if (dwarf_hasattr(die, DW_AT_specification)) // its scope is not known yet
		line = (uintptr_t)die->addr;
	uint64_t *seen = hc_map_at(&walk->seen, hc_hash_mix(hc_hash_mix(hc_hash_text(name), size),
							    hc_hash_text(scope) + line));
	if ((*seen)++)
		return;
	uint64_t *first = hc_map_at(&index->by_name, hc_index_name_hash(name));
	HC_PUSH(&index->definitions, {*die, size, scope, name, *first, 0});
	*first = index->definitions.count;
}

// 0 for a struct whose own tag serves.
static uint64_t typedef_key(Dwarf_Die *type)
{
	const char *tag = dwarf_diename(type);

	if (!tag)
		return (uintptr_t)type->addr;
	return tag[0] == '_' ? hc_hash_text(tag) : 0;
}

const char *hc_index_typedef_name(const struct hc_index *index, Dwarf_Die *type)
{
	const uint64_t *name = hc_map_find(&index->typedef_names, typedef_key(type));

	return name ? (const char *)(uintptr_t)*name : NULL;
}

static void add_typedef(struct index_walk *walk, Dwarf_Die *die)
{
	Dwarf_Die target;

	if (!hc_die_follow(die, DW_AT_type, &target) || !hc_die_is_struct(&target))
		return;
	const char *name = dwarf_diename(die), *tag = dwarf_diename(&target);
	uint64_t key = typedef_key(&target);
	if (!name || !key || (tag && (name[0] == '_' || walk->language != HC_LANGUAGE_C)))
		return;
	uint64_t *known = hc_map_at(&walk->index->typedef_names, key);
	if (!*known)
		*known = (uintptr_t)name;
	if (!tag)
		add_definition(walk, &target, "", name);
}

static void add_variable(struct index_walk *walk, unsigned depth)
{
	Dwarf_Die *die = &walk->tree.path[depth];
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Op *ops;
	size_t count;

	if (walk->core->arch->machine == EM_AARCH64 && depth == 1 &&
	    !dwarf_hasattr(die, DW_AT_location) && !dwarf_hasattr(die, DW_AT_declaration) &&
	    dwarf_diename(die))
		HC_PUSH(&walk->index->unplaced, {hc_hash_text(dwarf_diename(die)), *die});
	// The first byte rules out locals before libdw parses and keeps their expressions.
	if (!dwarf_attr(die, DW_AT_location, &attribute) || dwarf_formblock(&attribute, &block) ||
	    !block.length || (block.data[0] >= DW_OP_lit0 && block.data[0] <= DW_OP_bregx) ||
	    dwarf_getlocation(&attribute, &ops, &count))
		return;

	// With bases of 1 and 0 the result tells which kind it is.
	struct hc_setting setting = {.core = walk->core, .attribute = &attribute, .tls_base = 1};
	struct hc_location location;
	hc_locate(&setting, ops, count, &location);
	struct hc_piece place = location.pieces[0];
	if (place.kind != HC_PIECE_MEMORY || place.size || !place.value)
		return;
	unsigned last = ops[count - 1].atom;
	const char *name = walk->language == HC_LANGUAGE_RUST ? dwarf_diename(die) : NULL;
	if (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address)
		HC_PUSH(&walk->index->thread_locals, {place.value - setting.tls_base, *die});
	else if (name && hc_ends_with(name, "{vtable}"))
		HC_PUSH(&walk->index->vtables, {place.value, *die});
	else
		HC_PUSH(&walk->index->globals, {place.value, *die});
}

static void note_template(struct index_walk *walk, unsigned depth)
{
	Dwarf_Die *parent = &walk->tree.path[depth - 1];

	if (walk->language == HC_LANGUAGE_CXX && hc_die_is_struct(parent) &&
	    !strchr(dwarf_diename(parent) ?: "<", '<'))
		hc_map_at(&walk->index->bare_templates, hc_hash_text(prefix_at(walk, depth)));
}

// True where the DIE's children may matter.
static bool visit(struct index_walk *walk, unsigned depth)
{
	Dwarf_Die *die = &walk->tree.path[depth];

	switch (dwarf_tag(die)) {
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		add_definition(walk, die, note_scope(walk, depth), dwarf_diename(die));
		return walk->language != HC_LANGUAGE_C;
	case DW_TAG_enumeration_type:
		note_scope(walk, depth);
		return false;
	case DW_TAG_template_type_parameter:
	case DW_TAG_template_value_parameter:
	case DW_TAG_GNU_template_parameter_pack:
		note_template(walk, depth);
		return false;
	case DW_TAG_typedef:
		if (depth == 1)
			add_typedef(walk, die);
		return false;
	case DW_TAG_variable:
		add_variable(walk, depth);
		return false;
	case DW_TAG_subprogram:
		return !dwarf_hasattr(die, DW_AT_declaration);
	case DW_TAG_namespace:
	case DW_TAG_lexical_block:
		return true;
	default:
		return false;
	}
}

static void walk_unit(struct index_walk *walk, Dwarf_Die *root)
{
	walk->language = hc_index_language(walk->index, root);
	walk->last_prefix = NULL;
	walk->tree.path[0] = *root;
	walk->tree.depth = 0;
	walk->prefixes[1] = "";
	for (bool descend = true; hc_die_walk_next(&walk->tree, descend);) {
		walk->prefixes[walk->tree.depth + 1] = NULL;
		descend = visit(walk, walk->tree.depth);
	}
}

static int compare_globals(const void *left, const void *right)
{
	const struct hc_global *a = left, *b = right;

	return a->address != b->address
		       ? HC_COMPARE(a->address, b->address)
		       : HC_COMPARE((uintptr_t)a->die.addr, (uintptr_t)b->die.addr);
}

// Adds the units that this one imports, and those that they do, by their roots' addresses.
static void add_imports(Dwarf_Die root, struct hc_map *imported)
{
	HC_FREE_VEC HC_VEC(Dwarf_Die) pending = {0};
	Dwarf_Attribute attribute;
	Dwarf_Die target;

	HC_PUSH(&pending, root);
	while (pending.count) {
		Dwarf_Die unit = HC_POP(&pending);
		HC_EACH_CHILD(child, &unit) {
			// dwz puts them first.
			if (dwarf_tag(&child) != DW_TAG_imported_unit)
				break;
			if (dwarf_formref_die(dwarf_attr(&child, DW_AT_import, &attribute),
					      &target) &&
			    !(*hc_map_at(imported, (uintptr_t)target.addr))++)
				HC_PUSH(&pending, target);
		}
	}
}

static void walk_shared(struct index_walk *walk, Dwarf *shared, const struct hc_map *imported,
			bool wants_imported)
{
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL;
	     shared && !hc_cancelled() && hc_units_next(shared, &unit, &root);)
		if (!!hc_map_find(imported, (uintptr_t)root.addr) == wants_imported)
			walk_unit(walk, &root);
}

static void walk_module(struct index_walk *walk, Dwarf *dwarf)
{
	struct hc_index *index = walk->index;
	Dwarf *shared = dwarf_getalt(dwarf);
	HC_AUTO_MAP imported = {0};
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; hc_units_next(dwarf, &unit, &root);)
		index->language = HC_MAX(index->language, hc_index_language(index, &root));
	for (Dwarf_CU *unit = NULL; !hc_cancelled() && hc_units_next(dwarf, &unit, &root);) {
		walk_unit(walk, &root);
		if (shared)
			add_imports(root, &imported);
	}
	walk_shared(walk, shared, &imported, true);
	index->own_definitions = index->definitions.count;
	walk_shared(walk, shared, &imported, false);
	HC_SORT(&index->scopes, hc_compare_u64);
	HC_EACH(entry, &index->definitions)
		entry->scope = hc_index_scope(index, &entry->die);
	HC_SORT(&index->globals, compare_globals);
	HC_SORT(&index->thread_locals, compare_globals);
	HC_SORT(&index->unplaced, compare_globals);
	HC_SORT(&index->vtables, compare_globals);
}

struct hc_index *hc_index_create(const struct hc_core *core, struct hc_binaries *binaries,
				 const struct hc_module *module)
{
	struct index_walk walk = {.core = core, .index = HC_NEW(struct hc_index)};
	Dwarf *dwarf = hc_binaries_dwarf(binaries, module);

	walk.index->module = module;
	walk.index->bias = hc_binaries_bias(binaries, module);
	if (dwarf)
		walk_module(&walk, dwarf);
	hc_map_deinit(&walk.seen);
	return walk.index;
}

void hc_index_destroy(struct hc_index *index)
{
	if (!index)
		return;
	free(index->globals.items);
	free(index->thread_locals.items);
	free(index->vtables.items);
	free(index->unplaced.items);
	free(index->definitions.items);
	free(index->scopes.items);
	hc_map_deinit(&index->by_name);
	hc_map_deinit(&index->bare_templates);
	hc_map_deinit(&index->typedef_names);
	hc_names_deinit(&index->prefixes);
	free(index);
}
