// The dumped process's address space. Immutable once open, so threads may share it.
// Bytes absent from the core are unreadable; they never read as zero.
#pragma once

#include <heapcore/util/range.h>

#include <string.h>

enum {
	HC_EXECUTE = 1,
	HC_WRITE = 2,
	HC_READ = 4
};
// No supported system has smaller pages.
enum {
	HC_PAGE = 4096
};

// One mapping, as a program header describes it.
struct hc_segment {
	struct hc_range range;
	uint64_t offset;   // in the file
	uint64_t promised; // bytes that the writer meant to dump, from the start
	uint64_t present;  // those of them that a cut has left
	unsigned flags;
};

// Present bytes that are adjacent both in memory and in the file.
struct hc_span {
	struct hc_range range;
	const uint8_t *bytes;
};

struct hc_mem {
	unsigned word;
	uint64_t address_mask;
	HC_VEC(struct hc_segment) segments; // sorted and disjoint, as are the next two
	HC_VEC(struct hc_span) spans;
	hc_ranges holes; // present, but large holes in the file: all zeros, and not worth reading
};

static inline uint64_t hc_load(const uint8_t *bytes, unsigned word)
{
	uint64_t wide;
	uint32_t narrow;

	if (word == 8) {
		memcpy(&wide, bytes, 8);
		return wide;
	}
	memcpy(&narrow, bytes, 4);
	return narrow;
}

// Borrows the bytes, which may be unaligned, until the core is closed. NULL unless one span
// holds them all.
const uint8_t *hc_mem_view(const struct hc_mem *mem, uint64_t address, uint64_t length);
// Copies the bytes, across spans if need be; false if any is absent.
bool hc_mem_read(const struct hc_mem *mem, uint64_t address, void *out, size_t length);
bool hc_mem_word(const struct hc_mem *mem, uint64_t address, uint64_t *value);
// For probes, where an absent word and a null one both mean "no match": 0 if absent.
uint64_t hc_mem_peek(const struct hc_mem *mem, uint64_t address);
uint32_t hc_mem_peek32(const struct hc_mem *mem, uint64_t address);
// A copy of the text at the address, cut at `longest` bytes. NULL if absent or empty.
char *hc_mem_string(const struct hc_mem *mem, uint64_t address, size_t longest);
uint64_t hc_mem_present(const struct hc_mem *mem, struct hc_range range);

// All that is present, less the holes.
uint64_t hc_mem_stored(const struct hc_mem *mem);

static inline const struct hc_segment *hc_mem_segment(const struct hc_mem *mem, uint64_t address)
{
	return HC_RANGE_FIND(&mem->segments, address);
}

// The first present bytes of `range` outside holes; `bytes` is NULL where there are none.
struct hc_span hc_mem_first_span(const struct hc_mem *mem, struct hc_range range);

// Visits what is worth scanning in a range.
// NOLINTBEGIN(bugprone-macro-parentheses): `span` is a declarator
#define HC_EACH_SPAN(span, mem, within)                                        \
	for (struct hc_span span = hc_mem_first_span(mem, within); span.bytes; \
	     span = hc_mem_first_span(mem, (struct hc_range){span.range.end, (within).end}))
// NOLINTEND(bugprone-macro-parentheses)

// Reads the aligned words of a range in turn. Set `mem` and `rest`, and leave the others zero.
struct hc_words {
	const struct hc_mem *mem;
	struct hc_range rest;
	struct hc_span span;
	uint64_t address, value; // of the word last read
};

bool hc_words_refill(struct hc_words *words);

static inline bool hc_words_next(struct hc_words *words)
{
	unsigned word = words->mem->word;

	if ((!words->span.bytes || words->span.range.end - words->span.range.start < word) &&
	    !hc_words_refill(words))
		return false;
	words->address = words->span.range.start;
	words->value = hc_load(words->span.bytes, word);
	words->span.range.start += word;
	words->span.bytes += word;
	return true;
}
