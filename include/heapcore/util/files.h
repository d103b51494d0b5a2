// Files that heapcore makes or opens on someone else's word.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/range.h>

#include <stdio.h>

// An empty file that only this process can reach, gone once closed. It is in $TMPDIR, or else in
// /var/tmp, since /tmp is often too small for a core.
struct hc_error *hc_temporary_file(int *fd);
const char *hc_temporary_folder(void);

// Writes at the offset, and leaves pages of zeros as holes. False with errno set.
bool hc_write_sparse(int fd, const uint8_t *bytes, size_t size, uint64_t offset);
bool hc_is_zero(const uint8_t *bytes, size_t size);

// Appends every hole of a file, in order.
void hc_file_holes(int fd, uint64_t size, hc_ranges *out);

// Opens for reading without blocking on a pipe or waking a device; -1 unless a regular file.
int hc_open_regular(const char *path);

// Replaces a file in one step, so that nobody sees half of it. A device or pipe is written as is.
struct hc_new_file {
	FILE *stream;
	char *path, *draft;
};
struct hc_error *hc_new_file_begin(struct hc_new_file *file, const char *path);
// Closes the stream. Where `failure` is set, drops the draft and returns that.
struct hc_error *hc_new_file_end(struct hc_new_file *file, struct hc_error *failure);
