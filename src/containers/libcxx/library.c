#include "containers/libcxx/decoders.h"

#include "containers/binding.h"

#include <heapcore/containers/libstdcxx.h>
#include <heapcore/util/text.h>

static void recognize_optional(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_member flag = hc_find_field(catalog, type, "__engaged_");
	struct hc_layout *value = hc_template_parameter(catalog, type, 0);

	if (!flag.type || !value || value->size > flag.offset)
		return;
	type->members.count = 0;
	type->tag_offset = flag.offset;
	type->tag_size = 1;
	HC_PUSH(&type->cases, {.name = "nullopt", .type = hc_catalog_void(catalog)});
	HC_PUSH(&type->cases, {.type = value, .tag = 1});
}

static void recognize_variant(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_member index = hc_find_field(catalog, type, "__index");
	struct hc_layout *rest = hc_find_field(catalog, type, "__data").type;

	if (!index.type || !rest)
		return;
	type->members.count = 0;
	type->tag_offset = index.offset;
	type->tag_size = HC_MIN(index.type->size, sizeof(uint64_t));
	for (uint64_t tag = 0; rest && tag <= UINT8_MAX; tag++) {
		struct hc_layout *value = hc_template_parameter(
			catalog, hc_find_field(catalog, rest, "__head").type, 0);
		if (value && value->size <= type->size)
			HC_PUSH(&type->cases, {.type = value, .tag = tag});
		rest = hc_find_field(catalog, rest, "__tail").type;
	}
}

static void adapt(struct hc_catalog *catalog, struct hc_layout *type)
{
	uint64_t word = catalog->core->arch->word;

	if (hc_starts_with(type->key, "std::optional<"))
		recognize_optional(catalog, type);
	else if (hc_starts_with(type->key, "std::variant<"))
		recognize_variant(catalog, type);
	// The compiler may leave the members of std::string to the library's own debug file.
	else if (hc_starts_with(type->key, "std::basic_string<char,") &&
		 hc_ends_with(type->key, ">") && !type->members.count && type->size == 3 * word)
		hc_bind(type,
			(struct hc_binding){&hc_libcxx_string, catalog, type->name,
					    hc_catalog_char(catalog), .field_count = 3,
					    .fields = {0, word, 2 * word}, .holds_text = true});
}

static const struct hc_container_decoder *const decoders[] = {&hc_libcxx_string, &hc_libcxx_tree,
							      &hc_libcxx_deque, NULL};

static const struct hc_probe *const probes[] = {&hc_probe_libcxx_tree, &hc_probe_libcxx_string,
						&hc_probe_libcxx_deque, NULL};

// No header of this library points into itself as a short string of libstdc++'s does.
static bool is_leftover(const struct hc_probe_site *site)
{
	(void)site;
	return false;
}

const struct hc_library hc_libcxx = {
	.decoders = decoders,
	.adapt = adapt,
	.probes = probes,
	.is_present = hc_libcxx_is_present,
	.is_leftover = is_leftover,
};
