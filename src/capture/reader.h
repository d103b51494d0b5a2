// Reads the memory of a stopped process.
#pragma once

#include <heapcore/util/alloc.h>

#include <sys/types.h>
#include <sys/uio.h>

struct hc_reader {
	pid_t tid;
	int fd; // /proc/TID/mem
};

// These are for any thread, but the kernel may keep protected pages from all but the tracer.

// False unless all of it can be read.
bool hc_reader_read(const struct hc_reader *reader, uint64_t address, void *out, size_t size);
// The bytes that were read before the first that could not be, or -1 with errno set, as once the
// process is gone.
ssize_t hc_reader_read_some(const struct hc_reader *reader, uint64_t address, void *out,
			    size_t size);
// Copies up to IOV_MAX runs, `size` bytes in all, one after another, and returns how far it got.
// It is the fastest way, but waits for userfaultfd, and gives the process its own copy of each
// page that it shared with a parent or child.
size_t hc_reader_gather(const struct hc_reader *reader, const struct iovec *runs, size_t count,
			void *out, size_t size);

// For the tracing thread alone: reads whatever the protection. `size` is a number of whole words.
bool hc_reader_force(const struct hc_reader *reader, uint64_t address, void *out, size_t size);
