#include "runtime/python/read.h"

bool hc_python_object_at(const struct hc_python *python, uint64_t address,
			 struct hc_python_object *out)
{
	const struct hc_span *span = HC_RANGE_FIND(&python->mem->spans, address);

	if (!span || address % 8)
		return false;
	*out = (struct hc_python_object){address, NULL, span->bytes + (address - span->range.start),
					 span->range.end - address};
	out->type = hc_python_type_at(python, hc_python_field(python, out, HC_PY_TYPE));
	return out->type;
}

enum hc_python_kind hc_python_kind_at(const struct hc_python *python, uint64_t address)
{
	struct hc_python_object object;

	return hc_python_object_at(python, address, &object) ? object.type->kind : HC_PY_OTHER;
}

// The header is  owning thread | flags, the owner's count | the others' count, shifted by 2 | type.
static enum hc_python_count_kind read_split_count(const uint8_t *header, uint64_t *count)
{
	const int64_t deferred = INT64_MAX / 8, limit = 1LL << 32;
	const uint8_t deferred_bit = 1 << 6; // 3.13 has only that, and a count that is one too high
	uint32_t local = hc_load(header + 12, 4);
	int64_t shared = (int64_t)hc_load(header + 16, 8) >> 2;

	if (shared > deferred - limit && shared < deferred + limit)
		return HC_PY_DEFERRED;
	if (shared <= -limit || shared >= limit)
		return HC_PY_NO_COUNT;
	*count = local + shared;
	if (local == UINT32_MAX)
		return HC_PY_IMMORTAL;
	if (local + shared < 0)
		return HC_PY_NO_COUNT;
	return header[11] & deferred_bit ? HC_PY_DEFERRED : HC_PY_PLAIN_COUNT;
}

enum hc_python_count_kind hc_python_read_count(const struct hc_python *python,
					       const uint8_t *header, uint64_t *count)
{
	*count = 1;
	if (python->extra)
		return read_split_count(header, count);
	*count = hc_load(header, 8);
	if (python->minor >= 14 && *count >> 31 & 1) // the top bits of an immortal one are flags
		*count &= (1ULL << 48) - 1;
	// Extensions built for older releases count on past an immortal object's mark.
	if (*count >> (python->minor >= 12 ? 33 : 32))
		return HC_PY_NO_COUNT;
	return python->minor >= 12 && *count >> 31 ? HC_PY_IMMORTAL : HC_PY_PLAIN_COUNT;
}

bool hc_python_read_text(const struct hc_python *python, uint64_t str, struct hc_python_text *out)
{
	const struct hc_python_layout *layout = python->layout;
	uint32_t state = hc_python_peek(python, str, HC_PY_STR_STATE);
	unsigned form = state >> layout->str_kind_bit, width = form & HC_PY_STR_WIDTH;
	uint64_t length = hc_python_peek(python, str, HC_PY_LENGTH);
	uint64_t text = !(form & HC_PY_STR_COMPACT)
				? hc_python_peek(python, str, layout->compact_text)
			: form & HC_PY_STR_ASCII ? str + python->extra + layout->ascii_text
						 : str + python->extra + layout->compact_text;

	if ((width != 1 && width != 2 && width != 4) || length >> 48)
		return false;
	*out = (struct hc_python_text){hc_mem_view(python->mem, text, length * width), length,
				       width, state & 3};
	return out->bytes;
}

bool hc_python_text_is(const struct hc_python *python, uint64_t str, const char *ascii)
{
	struct hc_python_text text;
	size_t length = strlen(ascii);

	return hc_python_peek(python, str, HC_PY_LENGTH) == length &&
	       hc_python_read_text(python, str, &text) && text.width == 1 &&
	       !memcmp(text.bytes, ascii, length);
}

static void write_utf8(uint32_t code, struct hc_text *out)
{
	unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	char bytes[4] = {(char)(more ? 0xff80U >> more | code >> 6 * more : code)};

	for (unsigned i = 1; i <= more; i++)
		bytes[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3f));
	if (code)
		hc_text_append(out, bytes, more + 1);
	else
		hc_text_add(out, "\\x00");
}

bool hc_python_write_text(const struct hc_python *python, uint64_t str, size_t longest,
			  struct hc_text *out)
{
	struct hc_python_text text;

	if (hc_python_kind_at(python, str) != HC_PY_STR || !hc_python_read_text(python, str, &text))
		return false;
	for (size_t i = 0; i < HC_MIN(text.length, longest); i++) {
		uint32_t code = 0;
		memcpy(&code, text.bytes + i * text.width, text.width);
		write_utf8(code, out);
	}
	if (text.length > longest)
		hc_text_add(out, "...");
	return true;
}

// A header, a table of indexes, then entries of  [hash |] key | value.
bool hc_python_read_keys(const struct hc_python *python, uint64_t keys,
			 struct hc_python_entries *out)
{
	const uint8_t *header = hc_mem_view(python->mem, keys, 40);
	uint64_t slots, count, entries;
	unsigned stride = 24;

	*out = (struct hc_python_entries){0};
	if (!header)
		return false;
	if (python->minor <= 10) {
		slots = hc_load(header + 8, 8);
		count = hc_load(header + 32, 8);
		entries = keys + 40 + slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
	} else {
		slots = 1ULL << header[8] % 64;
		count = hc_load(header + 24, 8);
		entries = keys + 32 + (1ULL << header[9] % 64);
		stride = header[10] ? 16 : 24;
	}
	if (__builtin_popcountll(slots) != 1 || slots >> 32 || count > slots)
		return false;
	uint64_t first_key = entries + stride - 16;
	const uint8_t *bytes =
		count ? hc_mem_view(python->mem, first_key, (count - 1) * stride + 16) : header;
	if (bytes)
		*out = (struct hc_python_entries){first_key, bytes, count, stride, 0};
	return bytes;
}

// From 3.13 values follow a word of  capacity | size | whether embedded | whether valid.
static void bind_values(const struct hc_python *python, uint64_t values,
			struct hc_python_entries *entries)
{
	entries->values = values;
	if (python->minor < 13)
		return;
	entries->values += 8;
	entries->count = HC_MIN(entries->count, hc_mem_peek(python->mem, values) & 0xff);
}

bool hc_python_read_dict(const struct hc_python *python, uint64_t dict,
			 struct hc_python_entries *out)
{
	uint64_t values = hc_python_peek(python, dict, HC_PY_DICT_VALUES);

	if (!hc_python_read_keys(python, hc_python_peek(python, dict, HC_PY_DICT_KEYS), out))
		return false;
	if (values)
		bind_values(python, values, out);
	return true;
}

bool hc_python_read_values(const struct hc_python *python, const struct hc_python_object *object,
			   struct hc_python_entries *out)
{
	const struct hc_python_type *type = object->type;
	uint64_t slot = hc_python_values_slot(python, object), values = 0;

	if (slot)
		values = hc_align_up(hc_mem_peek(python->mem, slot), 2);
	else if (type->flags & HC_PY_INLINE_VALUES &&
		 hc_python_word(object, type->basic_size) >> 24 & 0xff)
		values = object->address + type->basic_size;
	if (!values || !hc_python_read_keys(python, type->shared_keys, out))
		return false;
	bind_values(python, values, out);
	return true;
}

bool hc_python_read_values_of(const struct hc_python *python, const struct hc_allocation *block,
			      const struct hc_python_object *owner, struct hc_python_entries *out)
{
	struct hc_range range = hc_allocation_range(block);

	return (hc_python_read_values(python, owner, out) && hc_range_has(range, out->values)) ||
	       (owner->type->kind == HC_PY_DICT &&
		hc_python_read_dict(python, owner->address, out) &&
		hc_range_has(range, out->values));
}

uint64_t hc_python_look_up(const struct hc_python *python, uint64_t dict, const char *key)
{
	enum {
		MOST_TRIED = 8192
	};
	struct hc_python_entries entries;

	hc_python_read_dict(python, dict, &entries);
	for (uint64_t i = 0; i < HC_MIN(entries.count, MOST_TRIED); i++)
		if (hc_python_text_is(python, hc_python_key(&entries, i), key))
			return hc_python_value(python, &entries, i);
	return 0;
}

// In 3.12 one word holds either the dict, or the address of the values less one.
static bool has_values_for_dict(const struct hc_python *python,
				const struct hc_python_object *object)
{
	return python->minor == 12 && hc_mem_peek(python->mem, object->address - 24) & 1;
}

uint64_t hc_python_dict_slot(const struct hc_python *python, const struct hc_python_object *object)
{
	const struct hc_python_type *type = object->type;

	if (type->flags & HC_PY_MANAGED_DICT)
		return has_values_for_dict(python, object)
			       ? 0
			       : object->address - (python->extra ? 8 : 24);
	if (type->dict_offset >= 0)
		return type->dict_offset ? object->address + type->dict_offset : 0;
	// It follows the items. An int's length has the int's sign.
	uint64_t length = hc_python_field(python, object, HC_PY_LENGTH);
	length = length >> 63 ? -length : length;
	return object->address + hc_align_up(type->basic_size + length * type->item_size, 8) +
	       type->dict_offset;
}

uint64_t hc_python_values_slot(const struct hc_python *python,
			       const struct hc_python_object *object)
{
	if (!(object->type->flags & HC_PY_MANAGED_DICT))
		return 0;
	if (python->minor == 11)
		return object->address - 32;
	return has_values_for_dict(python, object) ? object->address - 24 : 0;
}

uint64_t hc_python_tuple_item(const struct hc_python *python, uint64_t tuple, uint64_t index)
{
	return index < hc_python_peek(python, tuple, HC_PY_LENGTH)
		       ? hc_python_peek(python, tuple, python->layout->tuple_items + 8 * index)
		       : 0;
}

// Each block must link back to the one before, so the walk cannot go round in a circle.
bool hc_python_next_deque_block(const struct hc_python *python,
				const struct hc_python_object *deque, uint64_t *block)
{
	uint64_t first = hc_python_field(python, deque, HC_PY_DEQUE_LEFT), before = *block;

	if (!before) {
		*block = first;
		return first;
	}
	if (before == hc_python_field(python, deque, HC_PY_DEQUE_RIGHT))
		return false;
	*block = hc_mem_peek(python->mem, before + HC_PY_DEQUE_RIGHT_LINK);
	return *block && *block != first && hc_mem_peek(python->mem, *block) == before;
}

struct hc_range hc_python_deque_items(const struct hc_python *python,
				      const struct hc_python_object *deque, uint64_t block)
{
	uint64_t from = 0, to = HC_PY_DEQUE_BLOCK_ITEMS;

	if (block == hc_python_field(python, deque, HC_PY_DEQUE_LEFT))
		from = HC_MIN(hc_python_field(python, deque, HC_PY_DEQUE_LEFT_INDEX), to);
	if (block == hc_python_field(python, deque, HC_PY_DEQUE_RIGHT))
		to = HC_MIN(hc_python_field(python, deque, HC_PY_DEQUE_RIGHT_INDEX) + 1, to);
	return (struct hc_range){block + 8 + 8 * from, block + 8 + 8 * to};
}

unsigned hc_python_text_slots(const struct hc_python *python, const struct hc_python_object *str,
			      uint64_t slots[3])
{
	const struct hc_python_layout *layout = python->layout;
	uint64_t form = hc_python_field(python, str, HC_PY_STR_STATE) >> layout->str_kind_bit;
	uint64_t fields = str->address + python->extra;
	unsigned count = 0;

	if (python->minor <= 11) // a copy in wchar_t
		slots[count++] = fields + layout->ascii_text - 8;
	if (!(form & HC_PY_STR_COMPACT) || !(form & HC_PY_STR_ASCII)) // a copy in UTF-8
		slots[count++] = fields + layout->ascii_text + 8;
	if (!(form & HC_PY_STR_COMPACT))
		slots[count++] = fields + layout->compact_text;
	return count;
}
