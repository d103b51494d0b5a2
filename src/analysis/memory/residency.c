#include "analysis/memory/residency.h"

#include <heapcore/capture/notes.h>
#include <heapcore/util/files.h>
#include <heapcore/util/work.h>

struct hc_pages hc_pages_read(const struct hc_core *core)
{
	struct hc_pages pages = {core, HC_RESIDENCY_ZERO_PAGES, {0}};
	uint64_t bytes;

	if (hc_capture_resident(core, (struct hc_range){0}, &bytes))
		pages.method = HC_RESIDENCY_EXACT;
	else if (core->writer == HC_WRITER_KERNEL && core->is_sparse)
		hc_file_holes(core->fd, core->file.size, &pages.file_holes);
	if (pages.file_holes.count)
		pages.method = HC_RESIDENCY_HOLES;
	return pages;
}

static uint64_t outside_holes(const struct hc_pages *pages, struct hc_span span)
{
	uint64_t offset = span.bytes - pages->core->file.data, size = hc_range_size(span.range);
	struct hc_range stored = {offset, offset + size};

	for (size_t i = HC_RANGE_INDEX(&pages->file_holes, offset);
	     i < pages->file_holes.count && pages->file_holes.items[i].start < stored.end; i++)
		size -= hc_range_size(hc_range_common(stored, pages->file_holes.items[i]));
	return size;
}

uint64_t hc_pages_resident(const struct hc_pages *pages, struct hc_range range)
{
	uint64_t bytes = 0;

	range = (struct hc_range){hc_align_up(range.start, HC_PAGE),
				  hc_align_down(range.end, HC_PAGE)};
	if (!hc_range_size(range) || hc_capture_resident(pages->core, range, &bytes))
		return bytes;
	HC_EACH_SPAN(span, &pages->core->mem, range) {
		if (pages->method == HC_RESIDENCY_HOLES) {
			bytes += outside_holes(pages, span);
			continue;
		}
		for (uint64_t at = 0; at + HC_PAGE <= hc_range_size(span.range) && !hc_cancelled();
		     at += HC_PAGE)
			bytes += hc_is_zero(span.bytes + at, HC_PAGE) ? 0 : HC_PAGE;
	}
	return bytes;
}
