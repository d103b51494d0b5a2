// Reads the memory of a stopped process, from any thread.
#pragma once

#include <heapcore/util/alloc.h>

#include <sys/types.h>
#include <sys/uio.h>

struct hc_reader {
	pid_t tid;
	int fd; // /proc/TID/mem
};

// False unless all of it can be read.
bool hc_reader_read(const struct hc_reader *reader, uint64_t address, void *out, size_t size);
// Copies up to IOV_MAX runs of whole pages, `size` bytes in all, one after another. A page that
// nobody can read, such as a guard region, gives zeros. False once the process is gone.
bool hc_reader_gather(const struct hc_reader *reader, const struct iovec *runs, size_t count,
		      uint8_t *out, size_t size);
