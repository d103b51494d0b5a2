#include "containers/libstdcxx/header.h"

#include "containers/binding.h"

#include <heapcore/util/text.h>

// gcc may only declare a map's pair. Its layout follows from the map's own parameters.
static void define_pair(struct hc_catalog *catalog, struct hc_layout *map, struct hc_layout *pair)
{
	struct hc_layout *key = hc_template_parameter(catalog, map, 0),
			 *value = hc_template_parameter(catalog, map, 1);

	if (!hc_starts_with(pair->key, "std::pair<") || !strstr(map->name, "map<") || !key ||
	    !value || !key->size || !value->size)
		return;
	uint64_t alignment = HC_MIN(value->size & -value->size, catalog->core->arch->word);
	uint64_t offset = hc_align_up(key->size, alignment);
	pair->is_declaration = false;
	pair->is_open = true;
	pair->is_planned = false;
	pair->size = offset + value->size;
	HC_PUSH(&pair->members, {.name = "first", .type = key});
	HC_PUSH(&pair->members, {.name = "second", .type = value, .offset = offset});
}

bool hc_std_bind(struct hc_layout *type, struct hc_binding *binding)
{
	unsigned first = binding->fields[0] == HC_NO_OFFSET;
	uint64_t before = first * binding->catalog->core->arch->word;

	if (binding->element->is_declaration)
		define_pair(binding->catalog, type, binding->element);
	binding->start = binding->fields[first] - before;
	return binding->fields[first] >= before;
}
