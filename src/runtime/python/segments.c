// The mimalloc that CPython carries from 3.13. An aligned segment starts with a header and a row
// for each of its slices, and a run of slices is a page.
#include "runtime/python/pages.h"

enum {
	SEGMENT_ALIGNMENT = 32 << 20,
	SLICE = 64 << 10,
	MOST_ROWS = SEGMENT_ALIGNMENT / SLICE,

	SEGMENT_SIZE = 32,
	SEGMENT_SLICES = 224,
	SEGMENT_HEADER_SLICES = 232,
	SEGMENT_ROW_COUNT = 248,
	SEGMENT_ROWS = 264,

	ROW_CARVED = 10,
	ROW_FREE = 16,
	ROW_USED = 24,
	ROW_BLOCK_SIZE = 28,
	ROW_LOCAL_FREE = 32,
	ROW_THREAD_FREE = 40,
};

static void try_page(struct hc_python *python, struct hc_range range, const uint8_t *row)
{
	uint64_t size = hc_load(row + ROW_BLOCK_SIZE, 4),
		 carved = hc_load(row + ROW_CARVED, 4) & 0xffff;

	if (size < 8 || size % 8 || !carved)
		return;
	// Small blocks start a little later, to spread them over the processor's cache.
	range.start += size <= 64 ? 3 * size : size <= 512 ? size : 0;
	if (carved * size > hc_range_size(range) || carved * size > UINT32_MAX)
		return;
	HC_PUSH(&python->pages,
		{.blocks = {range.start, range.start + carved * size},
		 .lists = {hc_load(row + ROW_FREE, 8), hc_load(row + ROW_LOCAL_FREE, 8),
			   hc_align_down(hc_load(row + ROW_THREAD_FREE, 8), 4)},
		 .block_size = size,
		 .carved = carved,
		 .used = hc_load(row + ROW_USED, 4)});
}

// Returns the segment's size, or 0 where there is none.
static uint64_t try_segment(struct hc_python *python, uint64_t address, uint64_t room)
{
	unsigned row_size = python->extra ? 96 : 80;
	const uint8_t *header =
		hc_mem_view(python->mem, address, SEGMENT_ROWS + MOST_ROWS * row_size);

	if (!header)
		return 0;
	uint64_t slices = hc_load(header + SEGMENT_SLICES, 8),
		 size = hc_load(header + SEGMENT_SIZE, 8);
	uint64_t first = hc_load(header + SEGMENT_HEADER_SLICES, 8);
	uint64_t rows = hc_load(header + SEGMENT_ROW_COUNT, 8);
	if (size % SLICE || size / SLICE != slices || size > room || !first || first >= rows ||
	    rows > HC_MIN(slices, MOST_ROWS))
		return 0;
	for (uint64_t i = first, count; i < rows; i += count) {
		const uint8_t *row = header + SEGMENT_ROWS + i * row_size;
		count = hc_load(row, 4);
		if (!count || count > slices - i)
			break;
		try_page(python,
			 (struct hc_range){address + i * SLICE, address + (i + count) * SLICE},
			 row);
	}
	HC_PUSH(&python->arenas, {address, address + size});
	return size;
}

void hc_python_find_segments(struct hc_python *python, const hc_ranges *unclaimed)
{
	HC_EACH(range, unclaimed) {
		uint64_t at = hc_align_up(range->start, SEGMENT_ALIGNMENT);
		while (hc_range_has(*range, at))
			at += hc_align_up(try_segment(python, at, range->end - at) ?: 1,
					  SEGMENT_ALIGNMENT);
	}
}
