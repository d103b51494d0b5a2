// The mappings of a live process, from /proc/PID/smaps.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/range.h>

#include <sys/types.h>

struct hc_area {
	struct hc_range range;
	uint64_t offset;
	char *name;	// a path as the process sees it, a label such as [heap], or ""
	unsigned flags; // HC_READ, HC_WRITE, HC_EXECUTE
	bool is_shared;
	bool has_file;	    // shared anonymous memory has one too
	bool is_device;	    // reading it could have effects
	bool is_huge;	    // from hugetlbfs, whose pages the next two leave out
	bool has_pages;	    // some are in memory or in swap
	bool has_own_pages; // some of them were written, and are no file's
};
typedef HC_VEC(struct hc_area) hc_areas;

struct hc_error *hc_areas_read(pid_t tid, hc_areas *out);
void hc_areas_deinit(hc_areas *areas);
