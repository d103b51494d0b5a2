#include "containers/binding.h"

#include <heapcore/util/text.h>

#include <dwarf.h>

struct query {
	struct hc_catalog *catalog;
	const char *name, *type_prefix; // one of the two
	unsigned steps_left;
	struct hc_member found; // its offset is from the outermost type
};

// Looks at the nearest members first.
static bool search(struct query *query, struct hc_layout *type, uint64_t offset)
{
	const hc_members *lists[] = {&type->members, &type->cases};

	if (!query->steps_left)
		return false;
	query->steps_left--;
	hc_layout_open(query->catalog, type);
	HC_EACH(member, &type->members) {
		if (query->name ? member->name && !strcmp(member->name, query->name)
				: hc_starts_with(member->type->key, query->type_prefix)) {
			query->found = *member;
			query->found.offset += offset;
			return true;
		}
	}
	for (size_t i = 0; i < HC_LENGTH(lists); i++)
		HC_EACH(member, lists[i])
			if (member->type->form >= HC_FORM_STRUCT &&
			    (member->type->is_library || !*member->type->key) &&
			    search(query, member->type, offset + member->offset))
				return true;
	return false;
}

struct hc_member hc_find_field(struct hc_catalog *catalog, struct hc_layout *type, const char *name)
{
	struct query query = {catalog, .name = name, .steps_left = 4 * HC_DEEPEST_TYPE};

	return type && search(&query, type, 0) ? query.found
					       : (struct hc_member){.offset = HC_NO_OFFSET};
}

static struct hc_layout *nested_type(struct hc_catalog *catalog, struct hc_layout *type,
				     const char *prefix)
{
	struct query query = {catalog, .type_prefix = prefix, .steps_left = 4 * HC_DEEPEST_TYPE};

	if (hc_starts_with(type->key, prefix))
		return type;
	return search(&query, type, 0) ? query.found.type : NULL;
}

struct hc_layout *hc_template_parameter(struct hc_catalog *catalog, struct hc_layout *type,
					unsigned position)
{
	if (!type)
		return NULL;
	HC_EACH_CHILD(child, &type->die)
		if (dwarf_tag(&child) == DW_TAG_template_type_parameter && !position--)
			return hc_layout_complete(catalog,
						  hc_layout_of_entry(catalog, type->index, &child));
	return NULL;
}

struct hc_layout *hc_find_pointee(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_layout *pointer = hc_find_field(catalog, type, "pointer").type;

	return pointer && pointer->form == HC_FORM_POINTER ? pointer->target : NULL;
}

static uint64_t alignment_within(struct hc_catalog *catalog, struct hc_layout *type,
				 unsigned *steps_left)
{
	uint64_t word = catalog->core->arch->word, alignment = 1, stated;

	if (!*steps_left)
		return alignment;
	--*steps_left;
	if (type->form == HC_FORM_ARRAY)
		return alignment_within(catalog, type->target, steps_left);
	if (type->form < HC_FORM_STRUCT)
		return HC_MAX(HC_MIN(type->size & -type->size, word == 4 ? 4 : 16), 1);
	if (type->die.addr && hc_die_number(&type->die, DW_AT_alignment, &stated) && stated &&
	    stated <= HC_PAGE)
		return stated & -stated;
	hc_layout_open(catalog, type);
	if (type->binding)
		return word;
	const hc_members *lists[] = {&type->members, &type->cases};
	for (size_t i = 0; i < HC_LENGTH(lists); i++)
		HC_EACH(member, lists[i]) {
			uint64_t own = alignment_within(catalog, member->type, steps_left);
			alignment = HC_MAX(alignment, own);
		}
	return alignment;
}

uint64_t hc_alignment_of(struct hc_catalog *catalog, struct hc_layout *type)
{
	unsigned steps_left = 16 * HC_DEEPEST_TYPE;

	return alignment_within(catalog, type, &steps_left);
}

struct hc_layout *hc_entry_of(struct hc_catalog *catalog, struct hc_layout *key,
			      struct hc_layout *value, uint64_t link_bytes,
			      const char *const names[2])
{
	if (!key || !value || !key->size || !value->size)
		return NULL;
	uint64_t key_alignment = hc_alignment_of(catalog, key);
	uint64_t value_alignment = hc_alignment_of(catalog, value);
	uint64_t key_offset = hc_align_up(link_bytes, key_alignment);
	uint64_t value_offset = hc_align_up(key_offset + key->size, value_alignment);
	const struct hc_member members[] = {{names[0], key, .offset = key_offset},
					    {names[1], value, .offset = value_offset}};

	return hc_catalog_struct(
		catalog, hc_catalog_text(catalog, "{%s, %s}", key->name, value->name),
		hc_align_up(value_offset + value->size, HC_MAX(key_alignment, value_alignment)),
		members, HC_LENGTH(members));
}

// The first that the type has, of names with '|' between them.
static uint64_t offset_of_any(struct hc_catalog *catalog, struct hc_layout *type, const char *names)
{
	while (*names) {
		size_t length = strcspn(names, "|");
		HC_FREE char *name = hc_strndup(names, length);
		struct hc_member found = hc_find_field(catalog, type, name);
		if (found.type)
			return found.offset;
		names += length + (names[length] == '|');
	}
	return HC_NO_OFFSET;
}

bool hc_bind_fields(struct hc_layout *type, struct hc_binding *binding)
{
	const struct hc_container_decoder *decoder = binding->decoder;

	for (unsigned i = 0; i < HC_MOST_FIELDS && decoder->fields[i]; i++) {
		const char *name = decoder->fields[i];
		bool is_needed = *name && *name != '?';
		binding->field_count++;
		if (*name == '+')
			binding->fields[i] =
				binding->fields[i - 1] + binding->catalog->core->arch->word;
		else
			binding->fields[i] =
				offset_of_any(binding->catalog, type, name + (*name == '?'));
		if (is_needed && binding->fields[i] == HC_NO_OFFSET)
			return false;
	}
	return true;
}

void hc_bind(struct hc_layout *type, struct hc_binding binding)
{
	type->binding = HC_NEW(struct hc_binding);
	*type->binding = binding;
}

static bool is_for(const struct hc_recipe *recipe, const char *key)
{
	size_t length = strlen(recipe->prefix);

	return hc_starts_with(key, recipe->prefix) &&
	       (strchr("<_", recipe->prefix[length - 1]) ? hc_ends_with(key, ">") : !key[length]);
}

static bool bind_by(struct hc_catalog *catalog, struct hc_layout *type,
		    const struct hc_container_decoder *decoder, const struct hc_recipe *recipe)
{
	struct hc_binding binding = {
		decoder, catalog, type->name,
		recipe->engine
			? hc_template_parameter(catalog, nested_type(catalog, type, recipe->engine),
						recipe->parameter)
			: hc_catalog_void(catalog),
		.link_bytes = decoder->link_words * catalog->core->arch->word};

	if (!binding.element || !hc_bind_fields(type, &binding) ||
	    (decoder->bind && !decoder->bind(type, &binding)) || binding.element->is_declaration)
		return false;
	hc_bind(type, binding);
	type->block_name = hc_catalog_text(
		catalog, type->language == HC_LANGUAGE_RUST ? "Box<%s>" : "%s object", type->name);
	return true;
}

bool hc_bind_by_recipe(struct hc_catalog *catalog, struct hc_layout *type,
		       const struct hc_container_decoder *decoder)
{
	for (const struct hc_recipe *recipe = decoder->recipes; recipe->prefix; recipe++)
		if (is_for(recipe, type->key) && bind_by(catalog, type, decoder, recipe))
			return true;
	return false;
}
