// Reading the insides of the built-in types. Nothing here trusts an address or a length.
#pragma once

#include "runtime/python/state.h"

// The object at any address, static ones too. False where no known type's instance is there.
bool hc_python_object_at(const struct hc_python *python, uint64_t address,
			 struct hc_python_object *out);
enum hc_python_kind hc_python_kind_at(const struct hc_python *python, uint64_t address);

enum hc_python_count_kind {
	HC_PY_NO_COUNT, // the bytes cannot be a count
	HC_PY_PLAIN_COUNT,
	HC_PY_IMMORTAL,
	HC_PY_DEFERRED, // not all references are counted, and the collector decides
};
// `header` has at least a header's bytes.
enum hc_python_count_kind hc_python_read_count(const struct hc_python *python,
					       const uint8_t *header, uint64_t *count);

struct hc_python_text {
	const uint8_t *bytes;
	uint64_t length;
	unsigned width; // of a character
	bool is_interned;
};
// `str` is taken to be one; its type is not looked at.
bool hc_python_read_text(const struct hc_python *python, uint64_t str, struct hc_python_text *out);
bool hc_python_text_is(const struct hc_python *python, uint64_t str, const char *ascii);
// Appends up to `longest` characters as UTF-8. False where it is no str.
bool hc_python_write_text(const struct hc_python *python, uint64_t str, size_t longest,
			  struct hc_text *out);

// The entries of a dict, or of the keys that a class's instances share.
struct hc_python_entries {
	uint64_t first_key; // the address of its slot
	const uint8_t *bytes;
	uint64_t count; // deleted ones too
	unsigned stride;
	uint64_t values; // the address of an array, where they lie apart from the keys; else 0
};
bool hc_python_read_keys(const struct hc_python *python, uint64_t keys,
			 struct hc_python_entries *out);
// `dict` is taken to be one. On failure there are no entries.
bool hc_python_read_dict(const struct hc_python *python, uint64_t dict,
			 struct hc_python_entries *out);
// The attributes that an instance keeps without a dict, or in itself on behalf of one.
bool hc_python_read_values(const struct hc_python *python, const struct hc_python_object *object,
			   struct hc_python_entries *out);
// The entries whose values lie in this block, which belongs to a dict or to an instance.
bool hc_python_read_values_of(const struct hc_python *python, const struct hc_allocation *block,
			      const struct hc_python_object *owner, struct hc_python_entries *out);

static inline uint64_t hc_python_key(const struct hc_python_entries *entries, uint64_t index)
{
	return hc_load(entries->bytes + index * entries->stride, 8);
}

static inline uint64_t hc_python_value_slot(const struct hc_python_entries *entries, uint64_t index)
{
	return entries->values ? entries->values + 8 * index
			       : entries->first_key + index * entries->stride + 8;
}

static inline uint64_t hc_python_value(const struct hc_python *python,
				       const struct hc_python_entries *entries, uint64_t index)
{
	return entries->values ? hc_mem_peek(python->mem, entries->values + 8 * index)
			       : hc_load(entries->bytes + index * entries->stride + 8, 8);
}

// The value for a key among the first few thousand, or 0.
uint64_t hc_python_look_up(const struct hc_python *python, uint64_t dict, const char *key);

// The address of the word that points at an instance's __dict__, or 0.
uint64_t hc_python_dict_slot(const struct hc_python *python, const struct hc_python_object *object);
// That of the word that points at its values, in 3.11 and 3.12; or 0.
uint64_t hc_python_values_slot(const struct hc_python *python,
			       const struct hc_python_object *object);

// 0 past the end.
uint64_t hc_python_tuple_item(const struct hc_python *python, uint64_t tuple, uint64_t index);

// Steps through a deque's blocks; `block` starts at 0.
bool hc_python_next_deque_block(const struct hc_python *python,
				const struct hc_python_object *deque, uint64_t *block);
// The slots of a block that hold the deque's items.
struct hc_range hc_python_deque_items(const struct hc_python *python,
				      const struct hc_python_object *deque, uint64_t block);
// The addresses of the words that point at a str's buffers. Returns how many.
unsigned hc_python_text_slots(const struct hc_python *python, const struct hc_python_object *str,
			      uint64_t slots[3]);
