#include "containers/libstdcxx/decoders.h"

#include "containers/binding.h"
#include "containers/choices.h"

#include <heapcore/containers/libstdcxx.h>
#include <heapcore/util/text.h>

// clang leaves the members of std::string to the library's own debug file, but the ABI fixes them.
static void bind_declared_string(struct hc_catalog *catalog, struct hc_layout *type)
{
	uint64_t word = catalog->core->arch->word;

	hc_bind(type, (struct hc_binding){&hc_std_string, catalog, type->name,
					  hc_catalog_char(catalog), .field_count = 3,
					  .fields = {0, word, 2 * word}, .holds_text = true});
}

static void adapt(struct hc_catalog *catalog, struct hc_layout *type)
{
	if (hc_starts_with(type->key, "std::optional<"))
		hc_recognize_optional(catalog, type, "_M_engaged");
	else if (hc_starts_with(type->key, "std::variant<"))
		hc_recognize_variant(
			catalog, type,
			(struct hc_variant_members){"_M_index", "_M_u", "_M_first", "_M_rest"});
	else if (hc_starts_with(type->key, "std::__cxx11::basic_string<") &&
		 hc_ends_with(type->key, ">") && !type->members.count)
		bind_declared_string(catalog, type);
}

static const struct hc_container_decoder *const decoders[] = {
	&hc_std_string, &hc_std_vector,	    &hc_std_deque,    &hc_std_list, &hc_std_forward_list,
	&hc_std_tree,	&hc_std_hash_table, &hc_std_function, NULL};

// Trees come first, since no other probe need look at the links of their nodes.
static const struct hc_probe *const probes[] = {
	&hc_probe_tree,
	&hc_probe_long_string,
	&hc_probe_short_string,
	&hc_probe_cow_string,
	&hc_probe_vector,
	&hc_probe_bit_vector,
	&hc_probe_deque,
	&hc_probe_list,
	&hc_probe_old_list,
	&hc_probe_list_block,
	&hc_probe_buckets,
	&hc_probe_single_bucket,
	NULL,
};

const struct hc_library hc_libstdcxx = {
	.decoders = decoders,
	.adapt = adapt,
	.probes = probes,
	.is_present = hc_libstdcxx_is_present,
	.is_leftover = hc_std_in_short_string,
	.conclude = hc_std_conclude_lists,
};
