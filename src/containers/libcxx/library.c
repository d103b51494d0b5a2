#include "containers/libcxx/decoders.h"

#include "containers/binding.h"
#include "containers/choices.h"

#include <heapcore/containers/libstdcxx.h>
#include <heapcore/util/text.h>

static void adapt(struct hc_catalog *catalog, struct hc_layout *type)
{
	uint64_t word = catalog->core->arch->word;

	if (hc_starts_with(type->key, "std::optional<"))
		hc_recognize_optional(catalog, type, "__engaged_");
	else if (hc_starts_with(type->key, "std::variant<"))
		hc_recognize_variant(
			catalog, type,
			(struct hc_variant_members){"__index", "__data", "__head", "__tail"});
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
