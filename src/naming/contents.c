#include <heapcore/naming/contents.h>

#include "naming/utf16.h"

#include <heapcore/containers/fit.h>
#include <heapcore/util/files.h>

enum {
	HEAD = 256, // bytes that are looked at, but for zeros
	SMALL = 24, // bytes at the end of a block that are too few to say anything
	FEWEST_POINTERS = 4,
	SHORTEST_TEXT = 4,
	SAMPLE = 40
};

struct head {
	const uint8_t *bytes;
	size_t size;
	uint8_t copy[HEAD];
};

static void read_head(const struct hc_heap *heap, const struct hc_allocation *block,
		      struct head *head)
{
	head->size = HC_MIN(block->size, HEAD);
	head->bytes = block->bytes ? block->bytes : head->copy;
	if (!block->bytes && !hc_mem_read(heap->mem, block->address, head->copy, head->size))
		head->size = 0;
}

// The length of the printable ASCII or UTF-8 at the start.
static size_t text_length(const uint8_t *bytes, size_t size)
{
	size_t length = 0;

	while (length < size) {
		uint8_t lead = bytes[length];
		size_t width = 1;
		if (lead >= 0xc2 && lead <= 0xf4)
			width = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
		else if (lead > '~' || (lead < ' ' && lead != '\t' && lead != '\n' && lead != '\r'))
			break;
		for (size_t i = 1; i < width; i++)
			if (length + i == size || (bytes[length + i] & 0xc0) != 0x80)
				return length;
		length += width;
	}
	return length;
}

// The length of the text at an aligned offset. 0 for the bytes of a pointer that happen to print.
static size_t text_at(const struct hc_heap *heap, const struct head *head, size_t offset)
{
	size_t rest = head->size - offset, length = text_length(head->bytes + offset, rest);

	if (length < SHORTEST_TEXT ||
	    (length < 8 && rest >= heap->mem->word &&
	     hc_mem_segment(heap->mem, hc_load(head->bytes + offset, heap->mem->word))))
		return 0;
	return length;
}

static bool is_text(const struct hc_heap *heap, const struct hc_allocation *block,
		    const struct head *head)
{
	enum {
		SURELY = 32,
		LIKELY = 8
	};
	size_t length = text_at(heap, head, 0);

	if (!length || length >= SURELY)
		return length;
	if (length + SMALL > block->size || hc_request_fit(heap, block, length + 1) == HC_FIT_TIGHT)
		return length >= LIKELY || !head->bytes[HC_MIN(length, head->size - 1)];
	return length >= LIKELY && hc_is_zero(head->bytes + length, head->size - length);
}

// The last word is often the allocator's rounding, which nobody clears.
static bool is_zeros(const struct hc_heap *heap, const struct hc_allocation *block,
		     const struct head *head)
{
	uint64_t size = block->size - (block->size > SMALL ? heap->mem->word : 0);
	struct hc_range range = {block->address, block->address + size};

	if (!hc_is_zero(head->bytes, HC_MIN(head->size, size)))
		return false;
	if (size <= head->size)
		return true;
	HC_EACH_SPAN(span, heap->mem, range)
		if (!hc_is_zero(span.bytes, hc_range_size(span.range)))
			return false;
	return hc_mem_present(heap->mem, range) == size;
}

// Nothing but nulls and several pointers to blocks.
static bool is_pointers(const struct hc_heap *heap, const struct hc_allocation *block)
{
	enum {
		ENOUGH = 32,
		FARTHEST = 1 << 20
	};
	unsigned word = heap->mem->word, count = 0;
	uint64_t found[ENOUGH], end = HC_MIN(block->size, FARTHEST);

	for (uint64_t at = 0; count < ENOUGH && at + word < end; at += word) {
		uint64_t value = hc_allocation_word(heap, block, at);
		if (!value)
			continue;
		if (!hc_range_has(heap->bounds, value & heap->mem->address_mask))
			return false;
		found[count++] = value;
	}
	if (count < FEWEST_POINTERS)
		return false;
	while (count--)
		if (hc_heap_find(heap, found[count]) == HC_NO_ID)
			return false;
	return true;
}

// The quick answer for the commonest block: a small struct that starts with a pointer or a null,
// and has too few other words to be an array of pointers.
static bool is_sparse(const struct hc_heap *heap, const struct hc_allocation *block)
{
	unsigned nonzero = 0;

	if (!block->bytes || block->size > HEAD || block->size < 8 || heap->mem->word != 8)
		return false;
	uint64_t first = hc_load(block->bytes, 8);
	if (first && !hc_range_has(block->region->range, first) && !hc_heap_region(heap, first))
		return false;
	for (uint64_t at = 0; at + 8 < block->size; at += 8)
		nonzero += hc_load(block->bytes + at, 8) != 0;
	return nonzero - 1 < FEWEST_POINTERS - 1;
}

enum hc_contents hc_contents_of(const struct hc_heap *heap, const struct hc_allocation *allocation)
{
	struct head head;

	if (is_sparse(heap, allocation))
		return HC_CONTENTS_MIXED;
	read_head(heap, allocation, &head);
	if (!head.size)
		return HC_CONTENTS_MIXED;
	if (is_text(heap, allocation, &head))
		return HC_CONTENTS_TEXT;
	if (hc_utf16_length(head.bytes, head.size))
		return HC_CONTENTS_UTF16;
	if (is_zeros(heap, allocation, &head))
		return HC_CONTENTS_ZEROS;
	return is_pointers(heap, allocation) ? HC_CONTENTS_POINTERS : HC_CONTENTS_MIXED;
}

const char *hc_contents_name(enum hc_contents contents)
{
	static const char *const names[] = {
		[HC_CONTENTS_MIXED] = "mixed",	     [HC_CONTENTS_ZEROS] = "zeros",
		[HC_CONTENTS_TEXT] = "text",	     [HC_CONTENTS_UTF16] = "UTF-16 text",
		[HC_CONTENTS_POINTERS] = "pointers",
	};

	return names[contents];
}

static void quote(const uint8_t *text, size_t length, struct hc_text *out)
{
	size_t shown = length > SAMPLE ? text_length(text, SAMPLE) : length;

	hc_text_add(out, "\"");
	hc_text_append(out, (const char *)text, shown);
	hc_text_add(out, shown < length ? "...\"" : "\"");
}

// Quotes the text of a string at the offset, if it has enough of it. Any pointer with a length and
// a capacity will do, or one to a buffer right behind those two words.
static bool quote_string(const struct hc_heap *heap, const struct hc_allocation *block,
			 uint64_t offset, struct hc_text *out)
{
	enum {
		INLINE_BYTES = 16
	};
	unsigned word = heap->mem->word;
	uint64_t pointer = hc_allocation_word(heap, block, offset);
	uint64_t length = hc_allocation_word(heap, block, offset + word);
	uint8_t text[SAMPLE + 4], end;
	struct hc_allocation body;

	if (length < SHORTEST_TEXT)
		return false;
	bool is_string =
		pointer == block->address + offset + 2 * word
			? length < INLINE_BYTES
			: hc_heap_used_at(heap, pointer, &body) && length < body.size &&
				  hc_request_fits(
					  heap, &body,
					  hc_allocation_word(heap, block, offset + 2 * word) + 1) &&
				  hc_mem_read(heap->mem, body.address + length, &end, 1) && !end;
	size_t size = HC_MIN(length, sizeof(text));
	if (!is_string || !hc_mem_read(heap->mem, pointer, text, size) ||
	    text_length(text, size) < HC_MIN(size, SAMPLE))
		return false;
	quote(text, size, out);
	return true;
}

bool hc_contents_sample(const struct hc_heap *heap, const struct hc_allocation *allocation,
			struct hc_text *out)
{
	enum {
		WORDS = 3,
		SHORTEST_WITHIN = 6
	};
	unsigned word = heap->mem->word;
	struct head head;

	read_head(heap, allocation, &head);
	// Strings come first, since loose text near one is often what its buffer held before.
	for (size_t offset = 0; offset < head.size; offset += word)
		if (quote_string(heap, allocation, offset, out))
			return true;
	// An array of characters often follows an int.
	for (size_t offset = 0; offset < head.size; offset += sizeof(uint32_t)) {
		size_t length = text_at(heap, &head, offset);
		bool is_ended = offset + length == head.size || !head.bytes[offset + length];
		if (length >= 2 * SHORTEST_WITHIN ||
		    (is_ended && length >= (offset ? SHORTEST_WITHIN : SHORTEST_TEXT))) {
			quote(head.bytes + offset, length, out);
			return true;
		}
	}
	for (size_t offset = 0; offset < head.size; offset += word) {
		size_t length = hc_utf16_length(head.bytes + offset, head.size - offset);
		if (length) {
			hc_text_add(out, "u\"");
			hc_utf16_write(head.bytes + offset, HC_MIN(length, SAMPLE), out);
			hc_text_add(out, length > SAMPLE ? "...\"" : "\"");
			return true;
		}
	}
	for (size_t i = 0; i < WORDS && (i + 1) * word <= head.size; i++)
		hc_text_printf(out, "%s%llx", i ? " " : "",
			       (unsigned long long)hc_load(head.bytes + i * word, word));
	return false;
}
