#include "debuginfo/template_names.h"

#include <heapcore/util/text.h>

#include <dwarf.h>

static bool lies_in_template(const struct hc_index *index, const char *scope)
{
	for (const char *end = scope; (end = strstr(end, "::"));) {
		end += strlen("::");
		HC_FREE char *outer = hc_strndup(scope, end - scope);
		if (hc_map_find(&index->bare_templates, hc_hash_text(outer)))
			return true;
	}
	return false;
}

const char *hc_full_scope(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *type)
{
	const char *scope = hc_index_scope(index, type);
	Dwarf_Die parent;

	if (!index->bare_templates.count || !lies_in_template(index, scope) ||
	    !hc_die_parent(type, &parent) || !hc_die_is_struct(&parent))
		return scope;
	const char *outer = hc_layout_of(catalog, index, &parent)->key;
	return *outer ? hc_catalog_text(catalog, "%s::", outer) : scope;
}

static void add_argument(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *parameter,
			 struct hc_text *out)
{
	int tag = dwarf_tag(parameter);
	uint64_t value;

	if (tag != DW_TAG_template_type_parameter && tag != DW_TAG_template_value_parameter)
		return;
	const struct hc_layout *type = hc_layout_of_entry(catalog, index, parameter);
	hc_text_add(out, out->length ? ", " : "<");
	if (tag == DW_TAG_template_type_parameter)
		hc_text_add(out, *type->key ? type->key : type->name);
	else if (!hc_die_number(parameter, DW_AT_const_value, &value))
		hc_text_add(out, "?");
	else if (type->form == HC_FORM_BOOL)
		hc_text_add(out, value ? "true" : "false");
	else if (type->form == HC_FORM_ENUM)
		hc_text_printf(out, "(%s)%lld", type->name, (long long)value);
	else
		hc_text_printf(out, "%lld", (long long)value);
}

static void add_pack(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *pack,
		     struct hc_text *out)
{
	HC_EACH_CHILD(parameter, pack)
		add_argument(catalog, index, &parameter, out);
}

const char *hc_missing_arguments(struct hc_catalog *catalog, struct hc_index *index,
				 Dwarf_Die *type)
{
	enum {
		LONGEST = 16 << 10 // arguments can double with each level
	};
	HC_AUTO_TEXT text = {0};

	if (!index->bare_templates.count || strchr(dwarf_diename(type) ?: "<", '<'))
		return "";
	HC_EACH_CHILD(child, type) {
		if (dwarf_tag(&child) == DW_TAG_GNU_template_parameter_pack)
			add_pack(catalog, index, &child, &text);
		else
			add_argument(catalog, index, &child, &text);
	}
	return text.length ? hc_catalog_text(catalog, "%.*s>", LONGEST, text.chars) : "";
}
