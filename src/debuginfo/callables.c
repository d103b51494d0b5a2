#include <heapcore/debuginfo/callables.h>

#include <heapcore/util/text.h>

#include <dwarf.h>

static bool find_class(struct hc_catalog *catalog, uint64_t code, Dwarf_Die *out)
{
	HC_FREE_VEC hc_dies scopes = {0};
	Dwarf_Die function;

	hc_binaries_scopes(catalog->binaries, code, &scopes);
	return scopes.count && hc_die_follow(scopes.items, DW_AT_specification, &function) &&
	       hc_die_parent(&function, out) && hc_die_is_struct(out);
}

// gcc gives the place only to the members.
static void name_lambda(struct hc_catalog *catalog, struct hc_layout *lambda)
{
	const char *file = dwarf_decl_file(&lambda->die);
	int line = 0;

	dwarf_decl_line(&lambda->die, &line);
	HC_EACH_CHILD(child, &lambda->die)
		if (!line && !dwarf_decl_line(&child, &line))
			file = dwarf_decl_file(&child);
	// libdw takes file 0, which in DWARF 5 is the unit's own, for none.
	Dwarf_Die unit;
	if (!file && dwarf_diecu(&lambda->die, &unit, NULL, NULL))
		file = dwarf_diename(&unit);
	lambda->name =
		file && line ? hc_catalog_text(catalog, "lambda at %s:%d", hc_base_name(file), line)
			     : "lambda";
}

static struct hc_layout *look_up(struct hc_catalog *catalog, uint64_t code, unsigned position)
{
	struct hc_index *index = hc_catalog_index(catalog, hc_core_module(catalog->core, code));
	Dwarf_Die class;

	if (!find_class(catalog, code, &class))
		return NULL;
	HC_EACH_CHILD(child, &class) {
		if (dwarf_tag(&child) != DW_TAG_template_type_parameter || position--)
			continue;
		struct hc_layout *type =
			hc_layout_complete(catalog, hc_layout_of_entry(catalog, index, &child));
		if (type->form == HC_FORM_STRUCT && (!*type->key || strstr(type->key, "<lambda")) &&
		    !type->is_library)
			name_lambda(catalog, type);
		return type->size ? type : NULL;
	}
	return NULL;
}

struct hc_layout *hc_callable_behind(struct hc_catalog *catalog, uint64_t code, unsigned position)
{
	const uint64_t *known = hc_map_find(&catalog->by_code, code);

	if (known)
		return *known ? catalog->layouts.items[*known - 1] : NULL;
	struct hc_layout *type = look_up(catalog, code, position);
	*hc_map_at(&catalog->by_code, code) = type ? type->number + 1 : 0;
	return type;
}
