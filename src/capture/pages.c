#include "capture/pages.h"

#include <heapcore/util/work.h>

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

// The kernel's PAGEMAP_SCAN interface, which older headers lack.
struct scan_request {
	uint64_t size, flags, start, end, walk_end, regions, room, max_pages;
	uint64_t inverted, required, any_of, reported;
};
struct scan_region {
	struct hc_range range;
	uint64_t categories;
};
#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
enum {
	SCAN_PRESENT = 1 << 3,
	SCAN_SWAPPED = 1 << 4,
	SCAN_ZERO_PAGE = 1 << 5
};

#define ENTRY_PRESENT (1ULL << 63)
#define ENTRY_SWAPPED (1ULL << 62)

enum {
	BATCH = 512
};

static void extend(hc_ranges *ranges, struct hc_range range)
{
	if (ranges->count && HC_LAST(ranges).end == range.start)
		HC_LAST(ranges).end = range.end;
	else
		HC_PUSH(ranges, range);
}

static void add_pages(struct hc_pages *pages, struct hc_range range, bool is_resident)
{
	extend(&pages->touched, range);
	if (is_resident)
		extend(&pages->resident, range);
}

bool hc_pages_find_by_reading(int pagemap, struct hc_range range, struct hc_pages *out)
{
	uint64_t page = sysconf(_SC_PAGESIZE), entries[8 * BATCH];

	for (uint64_t at = range.start; at < range.end && !hc_cancelled();) {
		size_t wanted = HC_MIN(HC_LENGTH(entries), (range.end - at) / page);
		ssize_t got = pread(pagemap, entries, wanted * sizeof(*entries),
				    (off_t)(at / page * sizeof(*entries)));
		if (got <= 0) {
			errno = got ? errno : ESRCH;
			return false;
		}
		for (size_t i = 0; i < got / sizeof(*entries); i++, at += page)
			if (entries[i] & (ENTRY_PRESENT | ENTRY_SWAPPED))
				add_pages(out, (struct hc_range){at, at + page},
					  entries[i] & ENTRY_PRESENT);
	}
	return true;
}

bool hc_pages_find(int pagemap, struct hc_range range, struct hc_pages *out)
{
	struct scan_region regions[BATCH] = {0};

	while (hc_range_size(range)) {
		struct scan_request request = {.size = sizeof(request),
					       .start = range.start,
					       .end = range.end,
					       .regions = (uintptr_t)regions,
					       .room = BATCH,
					       .inverted = SCAN_ZERO_PAGE,
					       .required = SCAN_ZERO_PAGE,
					       .any_of = SCAN_PRESENT | SCAN_SWAPPED,
					       .reported = SCAN_PRESENT};
		int count = ioctl(pagemap, SCAN_PAGES, &request);
		if (count < 0 || request.walk_end <= range.start)
			return hc_pages_find_by_reading(pagemap, range, out);
		for (int i = 0; i < count; i++)
			add_pages(out, regions[i].range, regions[i].categories & SCAN_PRESENT);
		range.start = HC_MAX(request.walk_end, count ? regions[count - 1].range.end : 0);
	}
	return true;
}
