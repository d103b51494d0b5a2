// Finds the pages of release 2. Its segments lie at multiples of 32 MiB, and their headers end with
//
//     pages in use | cookie | (two links) | slices | the header's slices | kind | entries | owner
//
// and a descriptor for each slice. The cookie is the segment's address, XOR a number that the
// library keeps among its variables.
#include "mimalloc/state.h"

#include <heapcore/util/files.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	SEGMENT = 32 << 20,
	SLICES = SEGMENT / HC_MI_SLICE,
	FIRST_COOKIE_AT = 160,
	LAST_COOKIE_AT = 320,
	SMALLEST_DESCRIPTOR = 72,
	LARGEST_DESCRIPTOR = 160,
	MOST_COOKIES = 16
};

struct segment {
	uint64_t address, cookie, used, slices, header_slices, owner, descriptors;
};
typedef HC_VEC(struct segment) segment_list;

static bool read_header(const struct hc_mem *mem, uint64_t address, struct segment *out)
{
	const uint8_t *bytes = hc_mem_view(mem, address, HC_PAGE);

	for (unsigned at = FIRST_COOKIE_AT; bytes && at <= LAST_COOKIE_AT; at += 8) {
		uint64_t cookie = hc_load(bytes + at, 8), used = hc_load(bytes + at - 8, 8);
		for (unsigned rest = at + 8; cookie >> 32 && used <= SLICES && rest <= at + 24;
		     rest += 16) {
			uint64_t slices = hc_load(bytes + rest, 8),
				 header = hc_load(bytes + rest + 8, 8);
			uint64_t kind = hc_load(bytes + rest + 16, 4);
			if (header - 1 > 2 || kind > 1 || slices <= header || slices >> 31 ||
			    (!kind && slices != SLICES) || hc_load(bytes + rest + 40, 4) != header)
				continue;
			// The owner and the number of entries changed places.
			uint64_t owner = HC_MAX(hc_load(bytes + rest + 24, 8),
						hc_load(bytes + rest + 32, 8));
			*out = (struct segment){address,
						cookie ^ address,
						used,
						slices,
						header,
						owner > SLICES + 1 ? owner : 0,
						address + rest + 40};
			return true;
		}
	}
	return false;
}

// A descriptor starts with  its slices (32) | 0 (32) | flags (16) | capacity (16) | reserved (16).
// Appends the pages in use. False unless the descriptors cover the segment.
static bool list_pages(const struct hc_mem *mem, const struct segment *segment, unsigned stride,
		       unsigned size_at, hc_mi_places *out)
{
	uint64_t index = segment->header_slices, entries = HC_MIN(segment->slices, SLICES);

	while (index < entries) {
		uint64_t record = segment->descriptors + index * stride,
			 count = hc_mem_peek(mem, record);
		uint64_t start = segment->address + index * HC_MI_SLICE;
		if (!count || count > segment->slices - index)
			return index + 1 == segment->slices; // a secure build's guard
		if (hc_mem_peek32(mem, record + size_at))
			HC_PUSH(out,
				{{start, start + count * HC_MI_SLICE}, record, segment->owner});
		index += count;
	}
	return true;
}

struct descriptor_format {
	unsigned stride, size_at; // a slice is free where its size of blocks is 0
};

static bool find_format(const struct hc_mem *mem, const segment_list *segments, uint64_t cookie,
			struct descriptor_format *format)
{
	static const unsigned size_offsets[] = {28, 40, 44};
	HC_FREE_VEC hc_mi_places places = {0};
	size_t best = 0;

	for (unsigned stride = SMALLEST_DESCRIPTOR; stride <= LARGEST_DESCRIPTOR; stride += 8) {
		for (size_t i = 0; i < HC_LENGTH(size_offsets); i++) {
			size_t fitting = 0, tried = 0;
			HC_EACH(segment, segments) {
				if (segment->cookie != cookie || !segment->used || ++tried > 8)
					continue;
				places.count = 0;
				fitting += list_pages(mem, segment, stride, size_offsets[i],
						      &places) &&
					   places.count == segment->used;
			}
			if (fitting > best)
				*format = (struct descriptor_format){stride, size_offsets[i]};
			best = HC_MAX(best, fitting);
		}
	}
	return best;
}

static bool find_cookie(const struct hc_slabs *slabs, uint64_t cookie, struct hc_mi_copy *copy)
{
	HC_EACH(module, &slabs->core->modules) {
		struct hc_words words = {.mem = slabs->mem, .rest = module->data};
		while (hc_module_may_hold(module, 1, HC_PAGE) && hc_words_next(&words)) {
			if (words.value == cookie) {
				*copy = (struct hc_mi_copy){
					.module = module, .release = 2, .variable = words.address};
				return true;
			}
		}
	}
	return false;
}

// From 2.1 on, segments come from arenas, which keep those that are freed. An arena's record has
// its start | its size in segments | that size in words of a bitmap.
static void find_arenas_in(const struct hc_slabs *slabs, struct hc_range range,
			   struct hc_mi_copy *copy)
{
	struct hc_words words = {.mem = slabs->mem, .rest = range};

	for (uint64_t start = 0, count = 0; hc_words_next(&words);
	     start = count, count = words.value)
		if (start && start % SEGMENT == 0 && count && count >> 20 == 0 &&
		    words.value == (count + 63) / 64 && hc_mem_segment(slabs->mem, start) &&
		    hc_mem_segment(slabs->mem, start + count * SEGMENT - 1))
			HC_PUSH(&copy->pools, {start, start + count * SEGMENT});
}

// The record is among the variables, or has a page to itself that one of them points at.
static void find_arenas(const struct hc_slabs *slabs, struct hc_mi_copy *copy)
{
	struct hc_words words = {.mem = slabs->mem, .rest = copy->module->data};

	find_arenas_in(slabs, copy->module->data, copy);
	while (hc_words_next(&words))
		if (words.value && words.value % HC_PAGE == 0)
			find_arenas_in(slabs, (struct hc_range){words.value, words.value + 128},
				       copy);
}

static void add_segments(const struct hc_slabs *slabs, const segment_list *segments,
			 uint64_t cookie, struct hc_mi_copy *copy)
{
	struct descriptor_format format = {0};
	uint64_t end = 0;

	if (!find_format(slabs->mem, segments, cookie, &format))
		return;
	HC_EACH(segment, segments) {
		if (segment->cookie != cookie || segment->address < end)
			continue;
		size_t before = copy->places.count;
		HC_PUSH(&copy->pools,
			{segment->address, segment->address + segment->slices * HC_MI_SLICE});
		if (!segment->used) // freed, and kept for reuse
			continue;
		end = HC_LAST(&copy->pools).end;
		HC_PUSH(&copy->headers, {segment->address,
					 segment->address + segment->header_slices * HC_MI_SLICE});
		copy->mismatches += !list_pages(slabs->mem, segment, format.stride, format.size_at,
						&copy->places) ||
				    copy->places.count - before != segment->used;
	}
	find_arenas(slabs, copy);
}

static bool has_contents(const struct hc_mem *mem, uint64_t page)
{
	const uint8_t *bytes = hc_mem_view(mem, page, HC_PAGE);

	return !bytes || !hc_is_zero(bytes, HC_PAGE);
}

// A heap with nothing in it has no segment in use, as at the exit of a tidy program. Only the name
// of the library tells then, so no place where a segment could be may have unknown contents.
static void find_empty_heap(const struct hc_slabs *slabs, hc_mi_copies *out)
{
	HC_FREE_VEC hc_ranges unowned = {0};
	struct segment segment;

	HC_EACH(module, &slabs->core->modules) {
		if (!hc_starts_with(module->name, "libmimalloc") || !strstr(module->name, ".so.2"))
			continue;
		hc_slabs_unowned(slabs, &unowned);
		HC_EACH(range, &unowned)
			for (uint64_t at = hc_align_up(range->start, SEGMENT);
			     hc_range_has(*range, at); at += SEGMENT)
				if (read_header(slabs->mem, at, &segment)
					    ? segment.used
					    : has_contents(slabs->mem, at))
					return;
		HC_PUSH(out, {.module = module,
			      .release = 2,
			      .variable = module->data.start,
			      .is_empty = true});
		return;
	}
}

void hc_mi_find_segments(const struct hc_slabs *slabs, hc_mi_copies *out)
{
	HC_FREE_VEC segment_list segments = {0};
	struct hc_range everything = {0, UINT64_MAX - SEGMENT};
	HC_AUTO_MAP cookies = {0};
	struct segment found;
	size_t first = out->count, strays = 0;

	HC_EACH_SPAN(span, slabs->mem, everything)
		for (uint64_t at = hc_align_up(span.range.start, SEGMENT); at < span.range.end;
		     at += SEGMENT)
			if (read_header(slabs->mem, at, &found))
				HC_PUSH(&segments, found);
	HC_EACH(segment, &segments) {
		struct hc_mi_copy copy;
		if (!segment->used || (*hc_map_at(&cookies, segment->cookie))++)
			continue;
		if (cookies.count > MOST_COOKIES || !find_cookie(slabs, segment->cookie, &copy)) {
			strays++;
			continue;
		}
		add_segments(slabs, &segments, segment->cookie, &copy);
		HC_PUSH(out, copy);
	}
	// A segment that is nobody's may be this copy's, with a damaged cookie.
	if (out->count > first)
		out->items[first].mismatches += strays;
	else
		find_empty_heap(slabs, out);
}
