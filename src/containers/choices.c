#include "containers/choices.h"

#include "containers/binding.h"

void hc_recognize_optional(struct hc_catalog *catalog, struct hc_layout *type,
			   const char *flag_name)
{
	struct hc_member flag = hc_find_field(catalog, type, flag_name);
	struct hc_layout *value = hc_template_parameter(catalog, type, 0);

	if (!flag.type || !value || value->size > flag.offset)
		return;
	type->members.count = 0;
	type->tag_offset = flag.offset;
	type->tag_size = 1;
	HC_PUSH(&type->cases, {.name = "nullopt", .type = hc_catalog_void(catalog)});
	HC_PUSH(&type->cases, {.type = value, .tag = 1});
}

void hc_recognize_variant(struct hc_catalog *catalog, struct hc_layout *type,
			  struct hc_variant_members names)
{
	struct hc_member index = hc_find_field(catalog, type, names.index);
	struct hc_layout *rest = hc_find_field(catalog, type, names.storage).type;

	if (!index.type || !rest)
		return;
	type->members.count = 0;
	type->tag_offset = index.offset;
	type->tag_size = HC_MIN(index.type->size, sizeof(uint64_t));
	for (uint64_t tag = 0; rest && tag <= UINT8_MAX; tag++) {
		struct hc_layout *value = hc_template_parameter(
			catalog, hc_find_field(catalog, rest, names.first).type, 0);
		if (value && value->size <= type->size)
			HC_PUSH(&type->cases, {.type = value, .tag = tag});
		rest = hc_find_field(catalog, rest, names.rest).type;
	}
}
