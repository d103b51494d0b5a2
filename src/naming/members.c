#include "naming/members.h"

#include "naming/evidence.h"
#include "naming/fill.h"
#include "naming/script_names.h"
#include "naming/variables.h"

#include <heapcore/naming/script.h>

_Static_assert((int)HC_MOST_MEMBER_STEPS > HC_DEEPEST_TYPE, "an index, then a step for each type");

static const struct hc_member *step_into(const struct hc_naming *naming,
					 const struct hc_object *object, struct hc_layout *type,
					 uint64_t offset, struct hc_member_path *path)
{
	const struct hc_member *member;

	if (type->form == HC_FORM_UNION) {
		path->depends_on_contents = true;
		pthread_mutex_lock(&naming->typing->lock);
		member = hc_active_member(naming, object, type);
		pthread_mutex_unlock(&naming->typing->lock);
		return member;
	}
	member = hc_members_at(&type->members, offset);
	if (member || !type->cases.count)
		return member;
	path->depends_on_contents = true;
	member = hc_active_case(naming->heap->mem, object, type);
	return member && member->offset <= offset ? member : NULL;
}

void hc_extend_member_path(const struct hc_naming *naming, const struct hc_object *whole,
			   struct hc_layout *type, uint64_t offset, struct hc_member_path *out)
{
	struct hc_object object = *whole;

	out->type = type->name;
	out->layout = type;
	for (unsigned depth = 0; depth < HC_DEEPEST_TYPE; depth++) {
		uint64_t skipped;
		if (type->form == HC_FORM_ARRAY && type->target->size &&
		    !hc_layout_is_byte(type->target)) {
			type = type->target;
			skipped = offset - offset % type->size;
			out->steps[out->count++] =
				(struct hc_member_step){HC_STEP_INDEX, offset / type->size, NULL};
			out->type = type->name;
			out->layout = type;
		} else {
			const struct hc_member *member =
				type->binding ? NULL
					      : step_into(naming, &object, type, offset, out);
			if (!member || member->offset > offset)
				return;
			const char *name = hc_member_name(type, member);
			if (name) {
				out->steps[out->count++] =
					(struct hc_member_step){HC_STEP_FIELD, 0, name};
				out->type = member->type->name;
				out->layout = member->type;
			}
			type = member->type;
			skipped = member->offset;
		}
		object = hc_object_from(&object, skipped);
		offset -= skipped;
	}
}

// A ring's elements count from its front.
static uint64_t index_in_ring(const struct hc_naming *naming, const struct hc_allocation *block,
			      uint64_t position)
{
	struct hc_container ring;

	if (!hc_read_container_of(naming, block, &ring) || position >= ring.capacity)
		return position;
	return (position + ring.capacity - ring.first) % ring.capacity;
}

// The array of a node that holds the byte, or NULL.
static const struct hc_node_values *array_at(const struct hc_binding *binding, uint64_t offset)
{
	for (const struct hc_node_values *array = binding->values;
	     array < binding->values + HC_LENGTH(binding->values); array++)
		if (array->type && offset - array->offset < array->count * array->type->size)
			return array;
	return NULL;
}

static bool find_path(const struct hc_naming *naming, const struct hc_allocation *block,
		      uint64_t offset, struct hc_member_path *out)
{
	const struct hc_role *role = hc_role_of(naming, block->id);
	const struct hc_binding *binding =
		role->kind >= HC_ROLE_ELEMENTS ? role->type->binding : NULL;
	bool has_many = hc_role_has_many(role);
	uint64_t first;

	if (role->kind == HC_ROLE_BYTES)
		return false;
	struct hc_layout *type = hc_role_element(role, &first);
	struct hc_container table;
	if (binding && binding->decoder->has_varying_prefix) {
		out->depends_on_contents = true;
		if (!hc_read_container_of(naming, block, &table))
			return false;
		first = table.prefix;
	}
	if (binding && has_many && binding->values->type) {
		const struct hc_node_values *array = array_at(binding, offset);
		type = array ? array->type : NULL;
		first = array ? array->offset : 0;
	}
	if (!type || !type->size || offset < first ||
	    (!has_many && offset - first >= type->size && !type->plan.tail))
		return binding || (role->is_dynamic && offset < first); // a link, or a count

	if (has_many) {
		uint64_t position = (offset - first) / type->size;
		first += position * type->size;
		hc_member_path_set(out, HC_STEP_INDEX,
				   binding && binding->decoder->is_ring
					   ? index_in_ring(naming, block, position)
					   : position);
	}
	struct hc_object object = hc_block_object(block, first);
	hc_extend_member_path(naming, &object, type, offset - first, out);
	return true;
}

bool hc_naming_member_path(const struct hc_naming *naming, const struct hc_allocation *allocation,
			   uint64_t offset, struct hc_member_path *out)
{
	hc_member_path_clear(out);
	bool is_script = hc_naming_is_script(naming, allocation->id);
	bool is_known = is_script ? hc_script_member_path(naming, allocation,
							  allocation->address + offset, out)
				  : find_path(naming, allocation, offset, out);

	if (!is_known)
		hc_member_path_set(out, HC_STEP_OFFSET, offset);
	out->depends_on_contents |= is_script;
	return is_known;
}

bool hc_naming_has_members(const struct hc_naming *naming, hc_id id)
{
	const struct hc_label *label = hc_naming_label(naming, id);

	return label->role->is_dynamic || label->source == HC_FROM_RUNTIME ||
	       (label->source == HC_FROM_DWARF && label->role->kind >= HC_ROLE_OBJECT);
}

enum hc_access hc_naming_access(const struct hc_naming *naming, hc_id id)
{
	const struct hc_role *role = hc_role_of(naming, id);

	if (hc_naming_is_script(naming, id))
		return HC_ACCESS_DOT;
	if (role->kind > HC_ROLE_ELEMENTS ||
	    (role->kind == HC_ROLE_ELEMENTS && role->type->binding->decoder->is_keyed))
		return HC_ACCESS_NODE;
	return role->type && role->type->language == HC_LANGUAGE_RUST ? HC_ACCESS_DOT
								      : HC_ACCESS_ARROW;
}

const struct hc_variable *hc_naming_variable_at(const struct hc_naming *naming, uint64_t slot,
						struct hc_member_path *path)
{
	uint64_t offset;
	struct hc_placed_variable *variable =
		hc_variables_find(naming->survey->variables, slot, &offset);

	hc_member_path_clear(path);
	if (!variable)
		return NULL;
	hc_extend_member_path(naming, &variable->object, variable->type, offset, path);
	return &variable->shown;
}

const struct hc_variable *hc_naming_variable_in(const struct hc_naming *naming,
						const struct hc_root_value *value,
						struct hc_member_path *path)
{
	hc_member_path_clear(path);
	if (!value->thread || value->register_index < 0)
		return NULL;
	return hc_naming_variable_at(
		naming,
		hc_register_key(naming->survey->variables, value->thread, value->register_index),
		path);
}
