#include "capture/reader.h"

#include <heapcore/core/mem.h>

#include <errno.h>
#include <unistd.h>

bool hc_reader_read(const struct hc_reader *reader, uint64_t address, void *out, size_t size)
{
	return pread(reader->fd, out, size, (off_t)address) == (ssize_t)size;
}

// Slower than process_vm_readv, but it reads protected pages too.
static bool read_by_force(const struct hc_reader *reader, uint64_t address, uint8_t *out,
			  size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(reader->fd, out + done, size - done, (off_t)(address + done));
		if (got < 0 && errno == EIO) {
			got = (ssize_t)HC_MIN(HC_PAGE, size - done);
			memset(out + done, 0, got);
		} else if (got <= 0) {
			errno = got ? errno : ESRCH;
			return false;
		}
		done += got;
	}
	return true;
}

bool hc_reader_gather(const struct hc_reader *reader, const struct iovec *runs, size_t count,
		      uint8_t *out, size_t size)
{
	ssize_t got = process_vm_readv(reader->tid, &(struct iovec){out, size}, 1, runs, count, 0);
	size_t unspent = HC_MAX(got, 0);

	for (const struct iovec *run = runs; run < runs + count; out += run++->iov_len) {
		size_t done = HC_MIN(unspent, run->iov_len);
		unspent -= done;
		if (!read_by_force(reader, (uintptr_t)run->iov_base + done, out + done,
				   run->iov_len - done))
			return false;
	}
	return true;
}
