#include <heapcore/core/mem.h>

#include <heapcore/util/work.h>

const uint8_t *hc_mem_view(const struct hc_mem *mem, uint64_t address, uint64_t length)
{
	const struct hc_span *span = HC_RANGE_FIND(&mem->spans, address);

	if (!span || length > span->range.end - address)
		return NULL;
	return span->bytes + (address - span->range.start);
}

bool hc_mem_read(const struct hc_mem *mem, uint64_t address, void *out, size_t length)
{
	for (uint8_t *to = out; length;) {
		const struct hc_span *span = HC_RANGE_FIND(&mem->spans, address);
		if (!span)
			return false;
		size_t part = HC_MIN(length, span->range.end - address);
		memcpy(to, span->bytes + (address - span->range.start), part);
		to += part;
		address += part;
		length -= part;
	}
	return true;
}

bool hc_mem_word(const struct hc_mem *mem, uint64_t address, uint64_t *value)
{
	const uint8_t *bytes = hc_mem_view(mem, address, mem->word);

	*value = bytes ? hc_load(bytes, mem->word) : 0;
	return bytes;
}

uint64_t hc_mem_peek(const struct hc_mem *mem, uint64_t address)
{
	uint64_t value;

	hc_mem_word(mem, address, &value);
	return value;
}

uint32_t hc_mem_peek32(const struct hc_mem *mem, uint64_t address)
{
	const uint8_t *bytes = hc_mem_view(mem, address, 4);

	return bytes ? hc_load(bytes, 4) : 0;
}

char *hc_mem_string(const struct hc_mem *mem, uint64_t address, size_t longest)
{
	const struct hc_span *span = HC_RANGE_FIND(&mem->spans, address);

	if (!span)
		return NULL;
	const char *text = (const char *)span->bytes + (address - span->range.start);
	return *text ? hc_strndup(text, HC_MIN(longest, span->range.end - address)) : NULL;
}

uint64_t hc_mem_present(const struct hc_mem *mem, struct hc_range range)
{
	uint64_t present = 0;

	for (size_t i = HC_RANGE_INDEX(&mem->spans, range.start);
	     i < mem->spans.count && mem->spans.items[i].range.start < range.end; i++)
		present += hc_range_size(hc_range_common(range, mem->spans.items[i].range));
	return present;
}

uint64_t hc_mem_stored(const struct hc_mem *mem)
{
	return hc_mem_present(mem, (struct hc_range){0, UINT64_MAX}) - hc_ranges_size(&mem->holes);
}

struct hc_span hc_mem_first_span(const struct hc_mem *mem, struct hc_range range)
{
	for (;;) {
		size_t index = HC_RANGE_INDEX(&mem->spans, range.start);
		if (index == mem->spans.count)
			break;
		const struct hc_span *span = &mem->spans.items[index];
		struct hc_range part = hc_range_common(range, span->range);
		if (!hc_range_size(part))
			break;
		size_t hole = HC_RANGE_INDEX(&mem->holes, part.start);
		if (hole < mem->holes.count) {
			if (mem->holes.items[hole].start <= part.start) {
				range.start = mem->holes.items[hole].end;
				continue;
			}
			part.end = HC_MIN(part.end, mem->holes.items[hole].start);
		}
		return (struct hc_span){part, span->bytes + (part.start - span->range.start)};
	}
	return (struct hc_span){0};
}

bool hc_words_refill(struct hc_words *words)
{
	// Handing out a large span in parts gives a long scan the chance to be cancelled.
	enum {
		LONGEST = 16 << 20
	};
	unsigned word = words->mem->word;

	while (hc_range_size(words->rest) >= word && !hc_cancelled()) {
		words->rest.start = hc_align_up(words->rest.start, word);
		words->span = hc_mem_first_span(words->mem, words->rest);
		if (!words->span.bytes)
			break;
		if (hc_range_size(words->span.range) > LONGEST)
			words->span.range.end = words->span.range.start + LONGEST;
		words->rest.start = words->span.range.end;
		if (hc_range_size(words->span.range) >= word)
			return true;
	}
	return false;
}
