// The built-in containers are read up to their lengths. Of any other object each field counts that
// points into a block, since extensions do not declare theirs. Never a reference: the collector's
// links, the list of an object's weak references, the target of one, and the bytes of data.
#include "runtime/python/references.h"

#include "runtime/python/frames.h"
#include "runtime/python/read.h"

struct listing {
	const struct hc_python *python;
	const struct hc_allocation *block;
	hc_precise_references *out;
	uint64_t skipped; // a slot
};

static inline void add_value(const struct listing *listing, uint64_t slot, uint64_t value)
{
	const struct hc_heap *heap = listing->python->heap;

	if (hc_range_has(heap->bounds, value))
		HC_PUSH(listing->out, {slot, value});
}

// Slots outside the block are passed over.
static void add_slots(const struct listing *listing, struct hc_range slots, unsigned stride)
{
	const struct hc_allocation *block = listing->block;
	uint64_t end = HC_MIN(slots.end, block->address + block->size);

	if (slots.start < block->address)
		return;
	for (uint64_t slot = slots.start; slot < end && end - slot >= 8; slot += stride)
		if (slot != listing->skipped)
			add_value(listing, slot,
				  hc_load(block->bytes + (slot - block->address), 8));
}

static void add_array(const struct listing *listing, uint64_t first, uint64_t count,
		      unsigned stride)
{
	add_slots(listing, (struct hc_range){first, first + HC_MIN(count, 1ULL << 40) * stride},
		  stride);
}

static void add_slot(const struct listing *listing, uint64_t slot)
{
	add_array(listing, slot, 1, 8);
}

// The spare blocks of a deque keep the addresses of items that are long gone.
static void add_deque(const struct listing *listing, const struct hc_python_object *deque)
{
	const struct hc_python *python = listing->python;
	uint64_t fields = deque->address + python->extra;
	uint64_t spares =
		python->minor >= 11 ? hc_python_field(python, deque, HC_PY_DEQUE_SPARE_COUNT) : 0;

	add_array(listing, fields + HC_PY_DEQUE_LEFT, 2, 8);
	// All blocks hang from the deque itself, so that no path runs along their chain.
	for (uint64_t block = 0; hc_python_next_deque_block(python, deque, &block);)
		if (block != hc_python_field(python, deque, HC_PY_DEQUE_LEFT) &&
		    block != hc_python_field(python, deque, HC_PY_DEQUE_RIGHT))
			add_value(listing, fields + HC_PY_DEQUE_LEFT, block);
	add_array(listing, fields + HC_PY_DEQUE_SPARES, HC_MIN(spares, HC_PY_DEQUE_MOST_SPARES), 8);
}

static void add_dict(const struct listing *listing, const struct hc_python_object *dict)
{
	const struct hc_python *python = listing->python;
	uint64_t fields = dict->address + python->extra;
	uint64_t values = hc_python_field(python, dict, HC_PY_DICT_VALUES);

	add_slot(listing, fields + HC_PY_DICT_KEYS);
	// From 3.13 the values may lie in the instance, which the dict does not keep alive.
	if (values && (python->minor < 13 || !(hc_mem_peek(python->mem, values) >> 16 & 0xff)))
		add_slot(listing, fields + HC_PY_DICT_VALUES);
}

static void add_frame(const struct listing *listing, const struct hc_python_object *object)
{
	const struct hc_python *python = listing->python;
	const struct hc_python_layout *layout = python->layout;
	uint64_t address = hc_python_frame_within(python, object),
		 fields = object->address + python->extra;
	uint64_t end = object->address + object->type->basic_size;
	size_t first = listing->out->count;
	struct hc_python_frame frame;

	if (address)
		end = hc_python_read_frame(python, address, &frame) ? frame.top : UINT64_MAX;
	else if (python->minor >= 11 && object->type->kind == HC_PY_FRAME)
		end = fields + layout->frame.in_object;
	else if (python->minor >= 11) // from 3.12 a finished generator keeps its code in the frame
		end = fields + layout->frame.in_generator + (python->minor >= 12 ? 8 : 0);
	add_slots(listing, (struct hc_range){fields + HC_PY_HEADER, end}, 8);
	for (size_t i = first; i < listing->out->count; i++)
		listing->out->items[i].value =
			hc_python_untag(python, listing->out->items[i].value);
}

// Returns the offset from which the fields are not known, and may all be references.
static uint64_t add_by_kind(const struct listing *listing, const struct hc_python_object *object)
{
	const struct hc_python *python = listing->python;
	const struct hc_python_type *type = object->type;
	uint64_t fields = object->address + python->extra, slots[3];

	switch (type->kind) {
	case HC_PY_INT:
	case HC_PY_BYTES:
		// A subclass in C may have fields after a value of fixed length.
		return type->is_builtin || type->flags & HC_PY_HEAP_TYPE ? UINT64_MAX
									 : type->kind_size;
	case HC_PY_FLOAT:
		break;
	case HC_PY_STR:
		for (unsigned i = hc_python_text_slots(python, object, slots); i--;)
			add_slot(listing, slots[i]);
		break;
	case HC_PY_TUPLE:
		// The likes of os.stat_result have more items than their length says.
		if (type->basic_size != type->kind_size || !type->is_builtin || type->member_count)
			return python->extra + python->layout->tuple_items;
		add_array(listing, fields + python->layout->tuple_items,
			  hc_python_field(python, object, HC_PY_LENGTH), 8);
		return UINT64_MAX;
	case HC_PY_LIST:
		add_slot(listing, fields + HC_PY_LIST_ITEMS);
		break;
	case HC_PY_DICT:
		add_dict(listing, object);
		break;
	case HC_PY_SET:
		if (hc_python_field(python, object, HC_PY_SET_TABLE) ==
		    fields + HC_PY_SET_SMALL_TABLE)
			add_array(listing, fields + HC_PY_SET_SMALL_TABLE, 8, 16);
		add_slot(listing, fields + HC_PY_SET_TABLE);
		break;
	case HC_PY_BYTEARRAY:
		add_slot(listing, fields + HC_PY_BYTEARRAY_BUFFER);
		break;
	case HC_PY_DEQUE:
		add_deque(listing, object);
		break;
	case HC_PY_WEAKREF:
		add_slot(listing, fields + HC_PY_WEAKREF_CALLBACK);
		break;
	case HC_PY_FRAME:
	case HC_PY_GENERATOR:
		add_frame(listing, object);
		return UINT64_MAX;
	default:
		return python->extra + HC_PY_HEADER;
	}
	return type->kind_size;
}

// The offset at which an object's fields end. What the block has beyond them is stale.
static uint64_t end_of_fields(const struct hc_python *python, const struct hc_python_object *object)
{
	const struct hc_python_type *type = object->type;
	uint64_t slack = 32 + type->basic_size / 4; // the most that an allocator rounds up

	if (type->kind == HC_PY_CLASS) // its items describe its __slots__
		return type->basic_size + type->item_size * (uint64_t)(uint32_t)hc_python_field(
								    python, object, HC_PY_LENGTH);
	if (type->kind == HC_PY_CODE || type->flags & HC_PY_INLINE_VALUES)
		return type->basic_size;
	return type->item_size || object->size > type->basic_size + slack ? object->size
									  : type->basic_size;
}

static void add_object(struct listing *listing, const struct hc_python_object *object)
{
	const struct hc_python *python = listing->python;
	const struct hc_python_type *type = object->type;

	if (type->weak_list_offset > 0)
		listing->skipped = object->address + type->weak_list_offset;
	if (type->flags & HC_PY_HEAP_TYPE)
		add_slot(listing, object->address + python->extra + HC_PY_TYPE);
	uint64_t from = add_by_kind(listing, object), to = 0;
	if (from < object->size && (from != type->basic_size || !type->kind || type->item_size))
		to = end_of_fields(python, object);
	if (from < to)
		add_slots(listing,
			  (struct hc_range){object->address + hc_align_up(from, 8),
					    object->address + to},
			  8);
	if (!type->dict_offset && !(type->flags & HC_PY_MANAGED_DICT))
		return;

	uint64_t dict = hc_python_dict_slot(python, object),
		 values = hc_python_values_slot(python, object);
	if (dict && (dict - object->address < from || dict - object->address >= to))
		add_slot(listing, dict);
	if (values)
		add_value(listing, values, hc_align_up(hc_mem_peek(python->mem, values), 2));
	uint64_t about_values = hc_python_word(object, type->basic_size);
	if (type->flags & HC_PY_INLINE_VALUES && about_values >> 24 & 0xff)
		add_array(listing, object->address + type->basic_size + 8, about_values & 0xff, 8);
}

// False where its owner no longer makes sense of it.
static bool add_buffer(const struct listing *listing, enum hc_python_role role)
{
	const struct hc_python *python = listing->python;
	uint64_t start = listing->block->address + hc_python_padding(python, listing->block);
	struct hc_python_entries entries;
	struct hc_python_object owner;

	if (role == HC_PY_ROLE_KEYS) {
		if (!hc_python_read_keys(python, start, &entries))
			return false;
		for (uint64_t i = 0; i < entries.count; i++)
			add_array(listing, entries.first_key + i * entries.stride, 2, 8);
		return true;
	}
	if (!hc_python_owner_of(python, listing->block->id, &owner))
		return false;
	if (role == HC_PY_ROLE_VALUES &&
	    hc_python_read_values_of(python, listing->block, &owner, &entries))
		add_array(listing, entries.values, entries.count, 8);
	else if (role == HC_PY_ROLE_LIST_ITEMS && owner.type->kind == HC_PY_LIST)
		add_array(listing, hc_python_field(python, &owner, HC_PY_LIST_ITEMS),
			  hc_python_field(python, &owner, HC_PY_LENGTH), 8);
	else if (role == HC_PY_ROLE_SET_TABLE && owner.type->kind == HC_PY_SET)
		add_array(listing, start, hc_python_field(python, &owner, HC_PY_SET_MASK) + 1, 16);
	else if (role == HC_PY_ROLE_DEQUE_BLOCK && owner.type->kind == HC_PY_DEQUE)
		add_slots(listing, hc_python_deque_items(python, &owner, start), 8);
	else
		return false;
	return true;
}

static void add_interpreter(const struct listing *listing)
{
	HC_FREE_VEC hc_ranges rest = {0};

	hc_ranges_subtract(hc_allocation_range(listing->block), &listing->python->unowning, &rest);
	HC_EACH(range, &rest)
		add_slots(listing, *range, 8);
}

// Variables are roots of their own, and so no references of the tables that they lie in.
static void drop_roots(const struct hc_python *python, hc_precise_references *out, size_t first)
{
	size_t kept = first;

	for (size_t i = first; i < out->count; i++)
		if (!hc_map_find(&python->root_slots, out->items[i].slot))
			out->items[kept++] = out->items[i];
	out->count = kept;
}

void hc_python_references(const void *state, const struct hc_allocation *block,
			  hc_precise_references *out)
{
	const struct hc_python *python = state;
	struct listing listing = {python, block, out, 0};
	enum hc_python_role role = python->roles[block->id];
	struct hc_python_object object;
	size_t first = out->count;

	if (!block->bytes || role == HC_PY_ROLE_DEAD || role == HC_PY_ROLE_SPARE_BLOCK ||
	    role == HC_PY_ROLE_TEXT || role == HC_PY_ROLE_BYTES)
		return;
	if (hc_python_object_in(python, block, &object))
		add_object(&listing, &object);
	else if (role == HC_PY_ROLE_INTERPRETER)
		add_interpreter(&listing);
	else if (!add_buffer(&listing, role))
		add_slots(&listing, hc_allocation_range(block), 8);
	if (hc_bit_test(python->holds_roots, block->id))
		drop_roots(python, out, first);
}
