// Bytes that have a type: in memory, or gathered from the pieces of an optimized variable.
#pragma once

#include <heapcore/core/mem.h>

struct hc_object {
	uint64_t address, size; // one that is kept in pieces has no address
	const uint8_t *bytes;	// NULL where they must be read one by one
	const bool *known;	// for each byte; NULL where all are
};

static inline struct hc_object hc_object_at(const struct hc_mem *mem, uint64_t address,
					    uint64_t size)
{
	return (struct hc_object){address, size, hc_mem_view(mem, address, size), NULL};
}

// The rest of an object from an offset on.
static inline struct hc_object hc_object_from(const struct hc_object *object, uint64_t offset)
{
	offset = HC_MIN(offset, object->size);
	return (struct hc_object){object->address ? object->address + offset : 0,
				  object->size - offset,
				  object->bytes ? object->bytes + offset : NULL,
				  object->known ? object->known + offset : NULL};
}

// False, with a value of 0, where the bytes are absent or unknown. `size` is at most 8.
static inline bool hc_object_read(const struct hc_mem *mem, const struct hc_object *object,
				  uint64_t offset, uint64_t size, uint64_t *value)
{
	*value = 0;
	if (offset > object->size || size > object->size - offset ||
	    (object->known && memchr(object->known + offset, false, size)))
		return false;
	if (!object->bytes)
		return hc_mem_read(mem, object->address + offset, value, size);
	if (size == sizeof(*value))
		memcpy(value, object->bytes + offset, sizeof(*value));
	else
		memcpy(value, object->bytes + offset, size);
	return true;
}

static inline bool hc_object_word(const struct hc_mem *mem, const struct hc_object *object,
				  uint64_t offset, uint64_t *value)
{
	return hc_object_read(mem, object, offset, mem->word, value);
}
