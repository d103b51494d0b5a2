// rustc describes the future of an async function as an enum with a case for each `.await`. The
// case has that line of the source, the variables that live across it, and the future it awaits.
#include <heapcore/naming/tasks.h>

#include "naming/roles.h"

#include <heapcore/debuginfo/crates.h>

#include <dwarf.h>

static bool mentions_async(const struct hc_layout *type)
{
	return strstr(type->key, "{async_");
}

static bool is_async_function(const struct hc_layout *type)
{
	const char *own = strstr(type->key, "::{async_");

	return own && type->cases.count && own < type->key + strcspn(type->key, "<");
}

// The member by which a wrapper holds its future, or a state the future that it awaits.
static const struct hc_member *way_in(struct hc_layout *type, bool is_state)
{
	HC_EACH(member, &type->members)
		if (is_state ? member->name && !strcmp(member->name, "__awaitee")
			     : member->type->size && mentions_async(member->type))
			return member;
	return NULL;
}

bool hc_naming_wait(const struct hc_naming *naming, const struct hc_allocation *block,
		    const struct hc_names *own_crates, struct hc_wait *out)
{
	const struct hc_role *role = hc_role_of(naming, block->id);
	struct hc_object object = hc_block_object(block, role->offset);
	struct hc_layout *type = role->kind == HC_ROLE_OBJECT ? role->type : NULL;
	bool is_state = false;

	*out = (struct hc_wait){0};
	for (unsigned depth = 0; type && mentions_async(type) && depth < 4 * HC_DEEPEST_TYPE;
	     depth++) {
		hc_layout_open(naming->catalog, type);
		const struct hc_member *member =
			type->cases.count ? hc_active_case(naming->heap->mem, &object, type)
					  : way_in(type, is_state);
		if (!member || type->binding)
			break;
		is_state = is_async_function(type);
		if (is_state && (!out->state || hc_is_own_type(own_crates, type->key)))
			*out = (struct hc_wait){type, member};
		object = hc_object_from(&object, member->offset);
		type = member->type;
	}
	return out->state;
}

void hc_write_future_name(const char *type, struct hc_text *out)
{
	static const char wrapper[] = "GenFuture<"; // before Rust 1.67
	bool is_wrapped = hc_starts_with(type, wrapper) && hc_ends_with(type, ">");
	const char *end = type + strlen(type) - is_wrapped;

	for (const char *at = type + (is_wrapped ? strlen(wrapper) : 0); at < end;) {
		if (hc_starts_with(at, "::{async_fn_env#") || hc_starts_with(at, "::{impl#") ||
		    hc_starts_with(at, "::{async_fn#"))
			at += strcspn(at, "}") + 1;
		else if (hc_starts_with(at, "_env#"))
			at += strlen("_env");
		else
			hc_text_append(out, at++, 1);
	}
}

static void write_line(Dwarf_Die *variants, const struct hc_member *state, struct hc_text *out)
{
	Dwarf_Die inner;
	int line;

	HC_EACH_CHILD(variant, variants) {
		if (dwarf_tag(&variant) != DW_TAG_variant || dwarf_child(&variant, &inner) ||
		    dwarf_diename(&inner) != state->name)
			continue;
		const char *file = dwarf_decl_file(&inner);
		if (file && !dwarf_decl_line(&inner, &line))
			hc_text_printf(out, " at %s:%d", hc_base_name(file), line);
		return;
	}
}

void hc_wait_write(const struct hc_naming *naming, struct hc_wait wait, struct hc_text *out)
{
	const char *state = wait.state->type->key;
	HC_AUTO_TEXT name = {0};

	if (hc_ends_with(state, "Unresumed"))
		return hc_text_add(out, "not yet polled");
	if (hc_ends_with(state, "Returned") || hc_ends_with(state, "Panicked"))
		return hc_text_add(out, "finished");
	hc_text_add(out, "waiting");
	HC_EACH_CHILD(part, &wait.function->die)
		if (dwarf_tag(&part) == DW_TAG_variant_part)
			write_line(&part, wait.state, out);
	const struct hc_member *awaited =
		way_in(hc_layout_open(naming->catalog, wait.state->type), true);
	if (!awaited)
		return;
	hc_write_future_name(awaited->type->name, &name);
	const char *text = hc_text_get(&name);
	hc_text_printf(out, " for %.*s", (int)strcspn(text, "<"), text);
}

const char *hc_naming_channel(const struct hc_naming *naming, hc_id id)
{
	const struct hc_role *role = hc_role_of(naming, id);

	return role->kind == HC_ROLE_NODE && role->type->binding->decoder->is_channel
		       ? role->type->binding->name
		       : NULL;
}

bool hc_naming_is_rust(const struct hc_naming *naming, hc_id id)
{
	const struct hc_layout *type = hc_role_of(naming, id)->type;

	return type && type->language == HC_LANGUAGE_RUST;
}
