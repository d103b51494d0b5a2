// The order of a Rust struct's fields is the compiler's choice, so there is nothing to probe for.
#include "containers/rust/decoders.h"

#include "containers/binding.h"

#include <heapcore/util/text.h>

// The block behind Rc and Arc. Once the strong count is 0, what is left of the value means nothing.
static bool recognize_counted(struct hc_catalog *catalog, struct hc_layout *type)
{
	bool is_atomic = hc_starts_with(type->key, "alloc::sync::ArcInner<");

	if (!is_atomic && !hc_starts_with(type->key, "alloc::rc::RcInner<") &&
	    !hc_starts_with(type->key, "alloc::rc::RcBox<"))
		return false;
	struct hc_member strong = hc_find_field(catalog, type, "strong");
	if (!strong.type || type->members.count < 3)
		return false;
	type->block_name = hc_catalog_text(catalog, "%s%s", is_atomic ? "Arc" : "Rc",
					   strchr(type->name, '<') ?: "");
	struct hc_member value = HC_POP(&type->members);
	value.is_default = true;
	HC_PUSH(&type->cases, {.name = "dropped", .type = strong.type});
	HC_PUSH(&type->cases, value);
	type->tag_offset = strong.offset;
	type->tag_size = catalog->core->arch->word;
	return true;
}

// The compiler makes up a struct for each pointer to a slice or to a trait object.
static void bind_wide_pointer(struct hc_catalog *catalog, struct hc_layout *type)
{
	const struct hc_member *first = type->members.items;

	if (type->members.count != 2 || !first->name || first->type->form != HC_FORM_POINTER)
		return;
	struct hc_binding binding = {
		strcmp(first->name, "data_ptr") ? &hc_rust_trait_object : &hc_rust_slice, catalog,
		type->name, hc_layout_open(catalog, first->type->target),
		.is_borrowed = !hc_starts_with(type->key, "alloc::boxed::Box<")};
	if (!hc_bind_fields(type, &binding))
		return;
	if (binding.element->block_name && binding.element->cases.count) { // Rc or Arc
		const struct hc_member *value = &HC_LAST(&binding.element->cases);
		binding.name = binding.element->block_name;
		binding.is_borrowed = false;
		binding.is_shared = true;
		binding.link_bytes = value->offset;
		binding.element = value->type;
	}
	binding.holds_text = !strcmp(type->name, "&str") || hc_ends_with(binding.name, "<str>");
	hc_bind(type, binding);
}

static void adapt(struct hc_catalog *catalog, struct hc_layout *type)
{
	if (type->language == HC_LANGUAGE_RUST && !recognize_counted(catalog, type) &&
	    (strchr("&*", type->key[0]) || hc_starts_with(type->key, "alloc::boxed::Box<")))
		bind_wide_pointer(catalog, type);
}

static const struct hc_container_decoder *const decoders[] = {
	&hc_rust_vec,  &hc_rust_deque,	 &hc_rust_hash_table,	 &hc_rust_btree,
	&hc_rust_list, &hc_rust_channel, &hc_rust_tokio_channel, NULL};

const struct hc_library hc_rust = {.decoders = decoders, .adapt = adapt};
