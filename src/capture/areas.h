// The mappings of a live process, from /proc/PID/smaps.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/range.h>

#include <sys/types.h>

struct hc_area {
	struct hc_range range;
	uint64_t offset, inode;
	char *name;	// a path as the process sees it, a label such as [heap], or ""
	unsigned flags; // HC_READ, HC_WRITE, HC_EXECUTE
	bool is_shared;
	bool is_vdso;
	bool has_file;	   // shared anonymous memory has one too
	bool is_nameless;  // no path leads to its file, if it has one
	bool is_anonymous; // whether private or shared

	// The rest is not in an outline.
	bool may_become_writable;
	bool is_reservation;	// made with MAP_NORESERVE
	bool is_device;		// reading it could have effects
	bool is_kernel_buffer;	// such as the rings of io_uring; it has no file to read
	bool is_huge;		// from hugetlbfs
	bool has_fault_handler; // userfaultfd supplies its missing pages
	bool has_pages;		// some are in memory or in swap
	bool has_own_pages;	// some of them were written, and are no file's
	bool has_common_pages;	// some are mapped by another process too
	uint64_t huge_bytes;	// that are mapped
	char *backing_path;	// see backing.h
};
typedef HC_VEC(struct hc_area) hc_areas;

struct hc_error *hc_areas_read(pid_t tid, hc_areas *out);
// Only where and what they are, which takes no walk of the page tables.
struct hc_error *hc_areas_outline(pid_t tid, hc_areas *out);
void hc_areas_deinit(hc_areas *areas);
