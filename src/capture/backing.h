// The file or shared memory object behind a mapping. It has the pages that the process has not
// mapped yet, and reading them there leaves the process as it is.
#pragma once

#include "capture/areas.h"

#include <heapcore/util/map.h>

// Set `tid`, and leave the rest zero.
struct hc_backings {
	pid_t tid;
	bool has_listed_descriptors;
	struct hc_map descriptors; // by a hash of inode and name
};
void hc_backings_deinit(struct hc_backings *backings);

// Opens the area's object for reading and sets its `backing_path`. -1 where no way leads to it.
int hc_backing_find(struct hc_backings *backings, struct hc_area *area);
// Opens it again, from any thread.
int hc_backing_open(const struct hc_area *area);

// The part of the area that lies within the object; beyond it the process gets SIGBUS.
struct hc_range hc_backing_extent(int fd, const struct hc_area *area);
// Appends the pages of `range` for which the object has data. The others are zeros.
void hc_backing_list_data(int fd, const struct hc_area *area, struct hc_range range,
			  hc_ranges *out);
bool hc_backing_is_on_disk(int fd);
// Reads what the area has at `address`. False unless all of it can be read.
bool hc_backing_read(int fd, const struct hc_area *area, uint64_t address, void *out, size_t size);

// The vDSO has no file, but this process has the same one unless the two differ in word size.
// NULL where they differ.
const uint8_t *hc_backing_own_vdso(const struct hc_area *vdso);
