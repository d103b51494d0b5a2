// Whatever an object points at as its buffer is one, whatever it looks like. A block that is
// neither an object nor a buffer is scanned word by word, as any of malloc's.
#include "runtime/python/survey.h"

#include "runtime/python/identify.h"
#include "runtime/python/read.h"

#include <heapcore/util/work.h>

static void identify_ids(void *context, size_t from, size_t to, unsigned worker)
{
	struct hc_python *python = context;

	(void)worker;
	HC_EACH_ALLOCATION(block, python->heap, python->heap->used, from, to)
		if (block.bytes)
			hc_python_identify(python, &block);
}

// Keeps the greater, so that the order of the threads does not matter.
#define RAISE(place, value)                                                              \
	for (__typeof__(*(place)) seen_ = __atomic_load_n(place, __ATOMIC_RELAXED);      \
	     seen_ < (value) && !__atomic_compare_exchange_n(place, &seen_, value, true, \
							     __ATOMIC_RELAXED, __ATOMIC_RELAXED);)

struct claimant {
	struct hc_python *python;
	hc_id id;
	struct hc_python_object object;
};

static void give_role(const struct claimant *claimant, hc_id id, uint8_t role)
{
	RAISE(&claimant->python->roles[id], role);
	RAISE(&claimant->python->owners[id], claimant->id);
}

// `range` must lie in a used block, and start at most `lead` bytes into it.
static void claim(const struct claimant *claimant, struct hc_range range, unsigned lead,
		  enum hc_python_role role)
{
	const struct hc_heap *heap = claimant->python->heap;
	hc_id id = range.start ? hc_heap_find(heap, range.start) : HC_NO_ID;

	if (!hc_heap_is_used(heap, id) || id == claimant->id)
		return;
	struct hc_allocation block = hc_heap_get(heap, id);
	if (block.bytes && range.start <= range.end && range.end <= block.address + block.size &&
	    range.start - block.address <= lead + hc_python_padding(claimant->python, &block))
		give_role(claimant, id, role);
}

static void claim_array(const struct claimant *claimant, uint64_t address, uint64_t count,
			unsigned lead, enum hc_python_role role)
{
	if (!(count >> 48))
		claim(claimant, (struct hc_range){address, address + 8 * count}, lead, role);
}

static void claim_object(const struct claimant *claimant, uint64_t address,
			 enum hc_python_kind kind, enum hc_python_role role)
{
	const struct hc_python *python = claimant->python;
	hc_id id = address ? hc_heap_find(python->heap, address) : HC_NO_ID;

	if (id != HC_NO_ID && python->type_of[id] &&
	    python->types.items[python->type_of[id] - 1].kind == kind)
		give_role(claimant, id, role);
}

static void claim_keys(const struct claimant *claimant, uint64_t keys)
{
	struct hc_python_entries entries;

	if (keys && hc_python_read_keys(claimant->python, keys, &entries))
		claim(claimant,
		      (struct hc_range){keys, entries.first_key + 16 - entries.stride +
						      entries.count * entries.stride},
		      0, HC_PY_ROLE_KEYS);
}

// The order of insertion comes before the values, or from 3.13 a word about them.
static void claim_values(const struct claimant *claimant, const struct hc_python_entries *entries)
{
	const struct hc_python *python = claimant->python;

	claim_array(claimant, entries->values, entries->count,
		    python->minor <= 10	  ? 0
		    : python->minor <= 12 ? 32
					  : 8,
		    HC_PY_ROLE_VALUES);
}

static void claim_deque_blocks(const struct claimant *claimant)
{
	const struct hc_python *python = claimant->python;
	const struct hc_python_object *deque = &claimant->object;
	uint64_t spares =
		python->minor >= 11 ? hc_python_field(python, deque, HC_PY_DEQUE_SPARE_COUNT) : 0;

	for (uint64_t block = 0; hc_python_next_deque_block(python, deque, &block);)
		claim_array(claimant, block, HC_PY_DEQUE_BLOCK_ITEMS + 2, 0,
			    HC_PY_ROLE_DEQUE_BLOCK);
	for (uint64_t i = 0; i < HC_MIN(spares, HC_PY_DEQUE_MOST_SPARES); i++)
		claim_array(claimant, hc_python_field(python, deque, HC_PY_DEQUE_SPARES + 8 * i),
			    HC_PY_DEQUE_BLOCK_ITEMS + 2, 0, HC_PY_ROLE_SPARE_BLOCK);
}

static void claim_by_kind(const struct claimant *claimant)
{
	const struct hc_python *python = claimant->python;
	const struct hc_python_object *object = &claimant->object;
	const struct hc_python_type *type;
	struct hc_python_entries entries;
	uint64_t slots[3];

	switch (object->type->kind) {
	case HC_PY_DICT:
		claim_keys(claimant, hc_python_field(python, object, HC_PY_DICT_KEYS));
		if (hc_python_field(python, object, HC_PY_DICT_VALUES) &&
		    hc_python_read_dict(python, object->address, &entries))
			claim_values(claimant, &entries);
		break;
	case HC_PY_CLASS:
		type = hc_python_type_at(python, object->address);
		claim_keys(claimant, type ? type->shared_keys : 0);
		break;
	case HC_PY_LIST: // the free-threaded build puts the capacity first
		claim_array(claimant, hc_python_field(python, object, HC_PY_LIST_ITEMS),
			    hc_python_field(python, object, HC_PY_LENGTH), python->extra ? 8 : 0,
			    HC_PY_ROLE_LIST_ITEMS);
		break;
	case HC_PY_SET:
		claim_array(claimant, hc_python_field(python, object, HC_PY_SET_TABLE),
			    2 * (hc_python_field(python, object, HC_PY_SET_MASK) + 1), 0,
			    HC_PY_ROLE_SET_TABLE);
		break;
	case HC_PY_STR:
		for (unsigned i = hc_python_text_slots(python, object, slots); i--;)
			claim_array(claimant, hc_python_word(object, slots[i] - object->address), 0,
				    0, HC_PY_ROLE_TEXT);
		break;
	case HC_PY_BYTEARRAY:
		claim_array(claimant, hc_python_field(python, object, HC_PY_BYTEARRAY_BUFFER), 0, 0,
			    HC_PY_ROLE_BYTES);
		break;
	case HC_PY_DEQUE:
		claim_deque_blocks(claimant);
		break;
	case HC_PY_FUNCTION:
		claim_object(claimant,
			     hc_python_field(python, object, python->layout->function_closure),
			     HC_PY_TUPLE, HC_PY_ROLE_CLOSURE);
		break;
	default:
		break;
	}
}

static void claim_ids(void *context, size_t from, size_t to, unsigned worker)
{
	struct hc_python *python = context;
	struct hc_python_entries entries;

	(void)worker;
	HC_EACH_ALLOCATION(block, python->heap, python->heap->used, from, to) {
		if (!python->type_of[block.id])
			continue;
		struct claimant claimant = {python, block.id, hc_python_cast(python, &block)};
		const struct hc_python_object *object = &claimant.object;
		claim_by_kind(&claimant);
		if (!object->type->dict_offset && !(object->type->flags & HC_PY_MANAGED_DICT))
			continue;
		uint64_t slot = hc_python_dict_slot(python, object);
		if (slot)
			claim_object(&claimant,
				     hc_allocation_word(python->heap, &block, slot - block.address),
				     HC_PY_DICT, HC_PY_ROLE_ATTRIBUTES);
		if (python->minor <= 12 && hc_python_read_values(python, object, &entries))
			claim_values(&claimant, &entries);
	}
}

struct settlement {
	const struct hc_python *python;
	struct hc_heap *heap;
	uint64_t *known;
};

// A dead object in a block of malloc's stays used, since malloc counts it so.
static void settle_ids(void *context, size_t from, size_t to, unsigned worker)
{
	const struct settlement *settlement = context;
	const struct hc_python *python = settlement->python;
	struct hc_heap *heap = settlement->heap;

	(void)worker;
	for (size_t id = from; id < to; id++) {
		if (python->roles[id] == HC_PY_ROLE_DEAD &&
		    heap->allocators.items[hc_heap_get(heap, id).region->allocator].state ==
			    python) {
			hc_bit_clear(heap->used, id);
			hc_bit_set(heap->free, id);
		} else if (python->roles[id] || python->type_of[id]) {
			hc_bit_set(settlement->known, id);
		}
	}
}

void hc_python_survey(struct hc_python *python, struct hc_heap *heap, uint64_t *known)
{
	python->type_of = hc_alloc_table(heap->count + 1, sizeof(*python->type_of));
	python->roles = hc_alloc_table(heap->count + 1, sizeof(*python->roles));
	python->owners = hc_alloc_table(heap->count + 1, sizeof(*python->owners));
	hc_heap_parallel(heap, "finding Python's objects", identify_ids, python);
	hc_heap_parallel(heap, "reading Python's objects", claim_ids, python);
	hc_python_settle_the_dead(python);
	HC_EACH(interpreter, &python->interpreters) {
		hc_id id = hc_heap_find(heap, *interpreter);
		if (hc_heap_is_used(heap, id) && hc_heap_get(heap, id).bytes)
			python->roles[id] = HC_PY_ROLE_INTERPRETER;
	}
	hc_heap_parallel(heap, "reading Python's objects", settle_ids,
			 &(struct settlement){python, heap, known});
}
