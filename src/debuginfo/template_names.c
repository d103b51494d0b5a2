#include "debuginfo/template_names.h"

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

void hc_write_full_scope(const struct hc_type_reader *reader, Dwarf_Die *type, struct hc_text *out)
{
	const char *scope = hc_index_scope(reader->index, type), *outer = "";
	Dwarf_Die parent;

	if (reader->index->bare_templates.count && lies_in_template(reader->index, scope) &&
	    hc_die_parent(type, &parent) && hc_die_is_struct(&parent))
		outer = reader->read(reader->catalog, reader->index, &parent)->key;
	hc_text_add(out, *outer ? outer : scope);
	hc_text_add(out, *outer ? "::" : "");
}

static void add_argument(const struct hc_type_reader *reader, Dwarf_Die *parameter,
			 struct hc_text *out)
{
	int tag = dwarf_tag(parameter);
	Dwarf_Die die;
	uint64_t value;

	if (tag != DW_TAG_template_type_parameter && tag != DW_TAG_template_value_parameter)
		return;
	hc_text_add(out, out->length ? ", " : "<");
	if (!hc_die_follow(parameter, DW_AT_type, &die))
		return hc_text_add(out, "void");
	const struct hc_layout *type = reader->read(reader->catalog, reader->index, &die);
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

static void add_pack(const struct hc_type_reader *reader, Dwarf_Die *pack, struct hc_text *out)
{
	HC_EACH_CHILD(parameter, pack)
		add_argument(reader, &parameter, out);
}

void hc_write_missing_arguments(const struct hc_type_reader *reader, Dwarf_Die *type,
				struct hc_text *out)
{
	enum {
		LONGEST = 16 << 10 // arguments can double with each level
	};
	HC_AUTO_TEXT text = {0};

	if (!reader->index->bare_templates.count || strchr(dwarf_diename(type) ?: "<", '<'))
		return;
	HC_EACH_CHILD(child, type) {
		if (dwarf_tag(&child) == DW_TAG_GNU_template_parameter_pack)
			add_pack(reader, &child, &text);
		else
			add_argument(reader, &child, &text);
	}
	if (text.length)
		hc_text_printf(out, "%.*s>", LONGEST, text.chars);
}
