// Ways into objects as source code spells them, and how full a block is.
#include "naming/spread.h"

#include <heapcore/util/text.h>

#include <ctype.h>

const char *hc_member_name(const struct hc_layout *owner, const struct hc_member *member)
{
	const char *name = member->name;

	if (!name || (owner->is_library && !hc_starts_with(owner->key, "std::pair<")))
		return NULL;
	if (!hc_starts_with(name, "__") || !name[2])
		return name;
	// Rust's tuples have __0 for .0, and gcc's lambdas __x for a captured x.
	return isdigit((unsigned char)name[2]) || strstr(owner->key, "<lambda") ? name + 2 : name;
}

static const struct hc_member *step_into(struct hc_dwarf *dwarf, const struct hc_object *object,
					 struct hc_layout *type, uint64_t offset,
					 struct hc_member_path *path)
{
	const struct hc_member *member;

	if (type->form == HC_FORM_UNION) {
		path->depends_on_contents = true;
		pthread_mutex_lock(&dwarf->lock);
		member = hc_active_member(dwarf, object, type);
		pthread_mutex_unlock(&dwarf->lock);
		return member;
	}
	member = hc_members_at(&type->members, offset);
	if (member || !type->cases.count)
		return member;
	path->depends_on_contents = true;
	member = hc_active_case(dwarf, object, type);
	return member && member->offset <= offset ? member : NULL;
}

void hc_write_way(struct hc_dwarf *dwarf, const struct hc_object *whole, struct hc_layout *type,
		  uint64_t offset, struct hc_member_path *out)
{
	struct hc_object object = *whole;

	out->type = type->name;
	for (unsigned depth = 0; depth < HC_DEEPEST_TYPE; depth++) {
		uint64_t skipped;
		if (type->form == HC_FORM_ARRAY && type->target->size &&
		    !hc_layout_is_byte(type->target)) {
			type = type->target;
			skipped = offset - offset % type->size;
			out->steps[out->count++] =
				(struct hc_member_step){HC_STEP_INDEX, offset / type->size, NULL};
			out->type = type->name;
		} else {
			const struct hc_member *member =
				type->container ? NULL
						: step_into(dwarf, &object, type, offset, out);
			if (!member || member->offset > offset)
				return;
			const char *name = hc_member_name(type, member);
			if (name) {
				out->steps[out->count++] =
					(struct hc_member_step){HC_STEP_FIELD, 0, name};
				out->type = member->type->name;
			}
			type = member->type;
			skipped = member->offset;
		}
		object = hc_object_from(&object, skipped);
		offset -= skipped;
	}
}

static uint64_t holder_of(const struct hc_dwarf *dwarf, const struct hc_allocation *block,
			  const struct hc_container *container)
{
	uint64_t holder = hc_naming_header(dwarf->types, block->id);

	// A pattern takes a tree's header, which starts a word before its root, for the container.
	if (holder && container->kind == HC_STD_TREE && hc_naming_pattern(dwarf->types, block->id))
		holder -= container->fields[0] - dwarf->mem->word;
	return holder;
}

// Reads the container that holds a block. False where it has no address.
static bool read_holder(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			struct hc_extent *out)
{
	struct hc_role role = hc_role_of(dwarf, block->id);
	uint64_t holder =
		role.shape < HC_SHAPE_ELEMENTS ? 0 : holder_of(dwarf, block, role.type->container);

	if (!holder)
		return false;
	struct hc_object object = hc_object_at(dwarf, holder, role.type->size);
	enum hc_state state = hc_extent_read(dwarf, &object, role.type->container, out);
	if (role.shape != HC_SHAPE_ELEMENTS)
		return state >= HC_STATE_EMPTY;
	return state == HC_STATE_HOLDS && out->block.id == block->id;
}

// A ring's elements count from its front.
static uint64_t index_in(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			 uint64_t position)
{
	struct hc_extent extent;

	if (!read_holder(dwarf, block, &extent) || !extent.first || position >= extent.capacity)
		return position;
	return (position + extent.capacity - extent.first) % extent.capacity;
}

// False where the byte is in none of the node's keys and values.
static bool find_in_btree(const struct hc_container *tree, uint64_t offset, struct hc_layout **type,
			  uint64_t *first)
{
	bool is_key = offset - tree->keys_at < tree->most_keys * tree->key->size;

	*type = is_key ? tree->key : tree->value;
	*first = is_key ? tree->keys_at : tree->values_at;
	return offset - *first < tree->most_keys * (*type)->size;
}

static bool find_path(struct hc_dwarf *dwarf, const struct hc_allocation *allocation,
		      uint64_t offset, struct hc_member_path *out)
{
	struct hc_role role = hc_role_of(dwarf, allocation->id);
	const struct hc_container *container =
		role.shape >= HC_SHAPE_ELEMENTS ? role.type->container : NULL;
	uint64_t first;

	if (role.shape == HC_SHAPE_BYTES)
		return false;
	struct hc_layout *type = hc_role_element(dwarf, &role, &first);
	bool is_btree = container && container->kind == HC_RUST_BTREE;
	if (is_btree && !find_in_btree(container, offset, &type, &first))
		return true;
	bool has_many = role.shape == HC_SHAPE_ARRAY || role.shape == HC_SHAPE_ELEMENTS ||
			is_btree || (container && container->kind == HC_STD_DEQUE);
	if (!type || !type->size || offset < first ||
	    (!has_many && offset - first >= type->size && !hc_plan(dwarf, type)->tail))
		return container || (role.is_dynamic && offset < first); // a link, or a count

	if (has_many) {
		uint64_t position = (offset - first) / type->size;
		first += position * type->size;
		hc_member_path_set(out, HC_STEP_INDEX,
				   role.shape == HC_SHAPE_ELEMENTS &&
						   container->kind == HC_RUST_DEQUE
					   ? index_in(dwarf, allocation, position)
					   : position);
	}
	struct hc_object object = hc_object_of(allocation, first);
	hc_write_way(dwarf, &object, type, offset - first, out);
	return true;
}

enum hc_access hc_naming_access(const struct hc_naming *naming, hc_id id)
{
	struct hc_role role = hc_role_of(naming->flow, id);

	if (role.shape > HC_SHAPE_ELEMENTS ||
	    (role.shape == HC_SHAPE_ELEMENTS && role.type->container->kind == HC_RUST_HASH))
		return HC_ACCESS_NODE;
	return role.type && role.type->language == HC_LANGUAGE_RUST ? HC_ACCESS_DOT
								    : HC_ACCESS_ARROW;
}

bool hc_naming_member_path(const struct hc_naming *naming, const struct hc_allocation *allocation,
			   uint64_t offset, struct hc_member_path *out)
{
	hc_member_path_clear(out);
	if (find_path(naming->flow, allocation, offset, out))
		return true;
	hc_member_path_set(out, HC_STEP_OFFSET, offset);
	return false;
}

bool hc_naming_has_members(const struct hc_naming *naming, hc_id id)
{
	return hc_naming_label(naming, id)->details;
}

// The container was checked when it claimed the block, so its count alone will do.
static uint64_t count_elements(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			       const struct hc_container *container)
{
	uint64_t holder = holder_of(dwarf, block, container);
	struct hc_extent extent;

	if (container->kind == HC_STD_DEQUE)
		return read_holder(dwarf, block, &extent) ? extent.length : 0;
	return holder && container->fields[1] != HC_NO_FIELD
		       ? hc_mem_peek(dwarf->mem, holder + container->fields[1])
		       : 0;
}

static bool fill_of_node(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			 const struct hc_role *role, struct hc_fill *out)
{
	const struct hc_container *container = role->type->container;
	uint64_t size = hc_container_header(dwarf, container) + container->element->size;

	if (role->shape == HC_SHAPE_TABLE || container->kind == HC_STD_DEQUE) {
		if (!hc_types_pattern_fill(dwarf->types, block, out))
			return false;
	} else if (container->kind == HC_RUST_BTREE) {
		struct hc_object node = hc_object_of(block, 0);
		uint64_t keys;
		size = block->size >= container->branch->size ? container->branch->size : size;
		hc_object_read(dwarf, &node, container->count_at, sizeof(uint16_t), &keys);
		uint64_t vacant = (container->most_keys - keys) *
				  (container->key->size + container->value->size);
		*out = (struct hc_fill){size - HC_MIN(vacant, size), size, 0};
	} else {
		*out = (struct hc_fill){size, size, 0};
	}
	out->elements = count_elements(dwarf, block, container) ?: out->elements;
	return true;
}

bool hc_dwarf_fill(struct hc_dwarf *dwarf, const struct hc_allocation *allocation,
		   struct hc_fill *out)
{
	struct hc_role role = hc_role_of(dwarf, allocation->id);
	struct hc_extent extent;

	if (role.shape == HC_SHAPE_OBJECT && !hc_plan(dwarf, role.type)->tail) {
		*out = (struct hc_fill){role.offset + role.type->size,
					role.offset + role.type->size, 0};
		return true;
	}
	if (role.shape > HC_SHAPE_ELEMENTS)
		return fill_of_node(dwarf, allocation, &role, out);
	if (role.shape != HC_SHAPE_ELEMENTS)
		return false;
	if (read_holder(dwarf, allocation, &extent)) {
		*out = hc_extent_fill(role.type->container, &extent);
		return true;
	}
	const uint64_t *kept = hc_map_find(&dwarf->fills_by_id, allocation->id);
	if (kept)
		*out = dwarf->fills.items[*kept];
	return kept;
}
