#include <heapcore/naming/views.h>

#include "naming/fill.h"

#include <heapcore/util/text.h>

enum {
	NOT_YET_KNOWN,
	HAS_NONE,
	HAS_VIEW
};

struct view_fields {
	const struct hc_member *start, *length;
};

struct element_visitor {
	struct hc_container_visitor visitor;
	struct hc_view_search *search;
};

// Also through a wrapper, such as NonNull<u8>.
static bool points_to_bytes(const struct hc_layout *type)
{
	if (type->form == HC_FORM_STRUCT && type->members.count == 1)
		type = type->members.items->type;
	return type->form == HC_FORM_POINTER && hc_layout_is_byte(type->target);
}

// False unless the struct is a view itself.
static bool find_fields(const struct hc_layout *type, struct view_fields *out)
{
	enum {
		MOST_MEMBERS = 4
	};
	unsigned starts = 0, lengths = 0;

	if (type->members.count > MOST_MEMBERS || (type->binding && !type->binding->is_borrowed))
		return false;
	HC_EACH(member, &type->members) {
		const char *name = member->name ?: "";
		if (strstr(name, "cap") || strstr(name, "alloc"))
			return false;
		if (points_to_bytes(member->type))
			out->start = member, starts++;
		else if (member->type->form == HC_FORM_UNSIGNED &&
			 member->type->size <= sizeof(uint64_t) &&
			 (strstr(name, "len") || strstr(name, "size")))
			out->length = member, lengths++;
	}
	return starts == 1 && lengths == 1;
}

static bool has_view(struct hc_view_search *search, struct hc_layout *type, unsigned depth)
{
	if (type->form != HC_FORM_STRUCT || depth > HC_DEEPEST_TYPE)
		return false;
	uint64_t *known = hc_map_at(&search->by_type, type->number);
	struct view_fields fields;
	if (*known != NOT_YET_KNOWN)
		return *known == HAS_VIEW;
	*known = HAS_NONE; // ends a cycle
	hc_layout_plan(search->naming->catalog, type);
	bool has = find_fields(type, &fields);
	const hc_members *lists[] = {&type->members, &type->cases};
	for (size_t i = 0; i < HC_LENGTH(lists) && !type->binding; i++)
		HC_EACH(member, lists[i])
			has = has || has_view(search, member->type, depth + 1);
	*hc_map_at(&search->by_type, type->number) = has ? HAS_VIEW : HAS_NONE;
	return has;
}

static void search_object(struct hc_view_search *search, const struct hc_object *object,
			  struct hc_layout *type, unsigned *steps_left)
{
	const struct hc_mem *mem = search->naming->heap->mem;
	struct view_fields fields;
	uint64_t start, length;

	if (!*steps_left || !has_view(search, type, 0))
		return;
	--*steps_left;
	if (find_fields(type, &fields)) {
		if (hc_object_word(mem, object, fields.start->offset, &start) &&
		    hc_object_read(mem, object, fields.length->offset, fields.length->type->size,
				   &length))
			search->found(search, start & mem->address_mask, length);
		return;
	}
	const struct hc_member *active =
		type->cases.count ? hc_active_case(mem, object, type) : NULL;
	for (size_t i = 0; i < type->members.count + !!active; i++) {
		const struct hc_member *member =
			i < type->members.count ? &type->members.items[i] : active;
		struct hc_object inner = hc_object_from(object, member->offset);
		search_object(search, &inner, member->type, steps_left);
	}
}

static void search_objects(struct hc_view_search *search, const struct hc_object *first,
			   struct hc_layout *type, uint64_t count)
{
	for (uint64_t i = 0; type->size && i < HC_MIN(count, first->size / type->size); i++) {
		struct hc_object object = hc_object_from(first, i * type->size);
		unsigned steps_left = 4 * HC_DEEPEST_TYPE;
		search_object(search, &object, type, &steps_left);
	}
}

static bool enter_block(struct hc_container_visitor *visitor, const struct hc_container *container,
			const struct hc_allocation *block, enum hc_container_part part)
{
	(void)visitor, (void)container, (void)block;
	return part == HC_PART_ELEMENTS;
}

static void search_elements(struct hc_container_visitor *visitor,
			    const struct hc_container *container, const struct hc_object *first,
			    struct hc_layout *type, uint64_t count)
{
	(void)container;
	search_objects(((struct element_visitor *)visitor)->search, first, type, count);
}

bool hc_block_may_have_views(struct hc_view_search *search, hc_id id)
{
	const struct hc_role *role = hc_role_of(search->naming, id);
	uint64_t offset;

	// Which elements of a plain array are in use, or of one in a node, is not known here.
	if (role->kind < HC_ROLE_OBJECT || role->kind == HC_ROLE_ARRAY ||
	    (role->kind == HC_ROLE_NODE && role->type->binding->decoder->has_arrays))
		return false;
	struct hc_layout *element = hc_role_element(role, &offset);
	return element && has_view(search, element, 0);
}

void hc_find_views(struct hc_view_search *search, const struct hc_allocation *block)
{
	const struct hc_role *role = hc_role_of(search->naming, block->id);
	struct element_visitor elements = {{enter_block, search_elements, NULL}, search};
	struct hc_container container;
	uint64_t offset;

	if (!hc_block_may_have_views(search, block->id))
		return;
	if (role->kind != HC_ROLE_ELEMENTS) {
		struct hc_layout *type = hc_role_element(role, &offset);
		struct hc_object object = hc_block_object(block, offset);
		search_objects(search, &object, type, 1);
	} else if (hc_read_container_of(search->naming, block, &container)) {
		hc_container_walk(&container, HC_CONTAINER_HOLDS, &elements.visitor);
	}
}
