#include <heapcore/debuginfo/members.h>

#include <heapcore/util/text.h>

#include <ctype.h>
#include <dwarf.h>

// False for a virtual base, whose place depends on the object.
static bool read_offset(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &attribute))
		return true;
	if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
	    ops[0].atom != DW_OP_plus_uconst)
		return false;
	*offset = ops[0].number;
	return true;
}

static void read_bit_field(Dwarf_Die *die, uint64_t bits, struct hc_member *member)
{
	uint64_t position = 0, from_top, unit = member->type->size;

	if (!hc_die_number(die, DW_AT_data_bit_offset, &position) &&
	    hc_die_number(die, DW_AT_bit_offset, &from_top)) {
		hc_die_number(die, DW_AT_byte_size, &unit);
		position = 8 * unit - from_top - bits;
	}
	member->offset += position / 8;
	member->first_bit = position % 8;
	member->bits = HC_MIN(bits, 64);
}

static bool read_member(struct hc_catalog *catalog, const struct hc_layout *owner, Dwarf_Die *die,
			struct hc_member *out)
{
	uint64_t bits;

	*out = (struct hc_member){.name = dwarf_diename(die)};
	if (dwarf_hasattr(die, DW_AT_declaration) || !read_offset(die, &out->offset))
		return false;
	out->type = hc_layout_complete(catalog, hc_layout_of_entry(catalog, owner->index, die));
	if (hc_die_number(die, DW_AT_bit_size, &bits) && bits)
		read_bit_field(die, bits, out);
	// Rust gives an unsized last field the type of its elements.
	if (owner->language == HC_LANGUAGE_RUST && owner->is_library &&
	    out->offset == owner->size && out->offset)
		return true;
	return out->offset <= owner->size &&
	       (out->bits ? hc_layout_is_number(out->type)
			  : out->type->size <= owner->size - out->offset);
}

static void read_cases(struct hc_catalog *catalog, struct hc_layout *type, Dwarf_Die *part)
{
	struct hc_member member;
	Dwarf_Die tag;

	if (hc_die_follow(part, DW_AT_discr, &tag)) {
		if (!read_member(catalog, type, &tag, &member))
			return;
		type->tag_offset = member.offset;
		type->tag_size = HC_MIN(member.type->size, sizeof(uint64_t));
	}
	HC_EACH_CHILD(variant, part) {
		Dwarf_Die inner;
		if (dwarf_tag(&variant) != DW_TAG_variant || dwarf_child(&variant, &inner) ||
		    !read_member(catalog, type, &inner, &member))
			continue;
		member.is_default = !dwarf_hasattr(&variant, DW_AT_discr_value);
		if (member.is_default || hc_die_number(&variant, DW_AT_discr_value, &member.tag))
			HC_PUSH(&type->cases, member);
	}
}

// Rust lists fields as declared, and lays them out as it likes.
static void sort_members(hc_members *members)
{
	enum {
		FARTHEST_MOVE = 1024
	};

	for (size_t i = 1; i < members->count; i++) {
		struct hc_member moved = members->items[i];
		size_t at = i;
		for (; at && i - at < FARTHEST_MOVE && members->items[at - 1].offset > moved.offset;
		     at--)
			members->items[at] = members->items[at - 1];
		members->items[at] = moved;
	}
}

struct hc_layout *hc_layout_open(struct hc_catalog *catalog, struct hc_layout *type)
{
	struct hc_member member;

	if (type->is_open || type->form < HC_FORM_STRUCT || catalog->depth >= 3 * HC_DEEPEST_TYPE)
		return type;
	type->is_open = true;
	catalog->depth++;
	HC_EACH_CHILD(child, &type->die) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_variant_part)
			read_cases(catalog, type, &child);
		else if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
			 read_member(catalog, type, &child, &member))
			HC_PUSH(&type->members, member);
	}
	sort_members(&type->members);
	if (type->is_library)
		catalog->recognize(catalog, type);
	catalog->depth--;
	return type;
}

// An empty base shares its offset with what follows, and a base's padding may be reused: so the
// last match wins, unless it is the smaller at one offset.
const struct hc_member *hc_members_at(const hc_members *members, uint64_t offset)
{
	const struct hc_member *found = NULL;

	HC_EACH(member, members) {
		bool is_open_array = member->type->form == HC_FORM_ARRAY &&
				     member->type->count <= 1 && member == &HC_LAST(members);
		if (member->offset <= offset &&
		    (offset - member->offset < member->type->size || is_open_array) &&
		    (!found || found->offset < member->offset ||
		     found->type->size < member->type->size))
			found = member;
	}
	return found;
}

// The way through wrappers and states to an async function's variables.
static bool leads_to_future(const struct hc_layout *owner, const struct hc_member *member)
{
	return owner->language == HC_LANGUAGE_RUST && strstr(owner->key, "{async_") &&
	       strstr(member->type->key, "{async_");
}

const char *hc_member_name(const struct hc_layout *owner, const struct hc_member *member)
{
	const char *name = member->name;

	if (!name || (owner->is_library && !hc_starts_with(owner->key, "std::pair<")) ||
	    leads_to_future(owner, member))
		return NULL;
	if (!hc_starts_with(name, "__") || !name[2])
		return name;
	// Rust's tuples have __0 for .0, and gcc's lambdas __x for a captured x.
	return isdigit((unsigned char)name[2]) || strstr(owner->key, "<lambda") ||
			       hc_starts_with(owner->name, "lambda")
		       ? name + 2
		       : name;
}

const struct hc_member *hc_active_case(const struct hc_mem *mem, const struct hc_object *object,
				       const struct hc_layout *type)
{
	uint64_t mask = type->tag_size < 8 ? (1ULL << 8 * type->tag_size) - 1 : UINT64_MAX;
	const struct hc_member *fallback = NULL;
	uint64_t tag;

	if (!hc_object_read(mem, object, type->tag_offset, type->tag_size, &tag))
		return NULL;
	HC_EACH(member, &type->cases) {
		if (member->is_default)
			fallback = member;
		else if ((member->tag & mask) == tag)
			return member;
	}
	return fallback;
}

static bool search(struct hc_catalog *catalog, struct hc_layout *outer, uint64_t offset,
		   const struct hc_layout *inner, unsigned *steps_left)
{
	if (outer == inner && !offset)
		return true;
	if (!*steps_left || offset >= outer->size || inner->size > outer->size - offset)
		return false;
	--*steps_left;
	if (outer->form == HC_FORM_ARRAY)
		return search(catalog, outer->target, offset % outer->target->size, inner,
			      steps_left);
	hc_layout_open(catalog, outer);
	const hc_members *lists[] = {&outer->members, &outer->cases};
	for (size_t i = 0; i < HC_LENGTH(lists); i++)
		HC_EACH(member, lists[i])
			if (member->offset <= offset &&
			    search(catalog, member->type, offset - member->offset, inner,
				   steps_left))
				return true;
	return false;
}

bool hc_layout_contains(struct hc_catalog *catalog, struct hc_layout *outer, uint64_t offset,
			const struct hc_layout *inner)
{
	unsigned steps_left = 4 * HC_DEEPEST_TYPE;

	return search(catalog, outer, offset, inner, &steps_left);
}
