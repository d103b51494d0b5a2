#include "capture/reader.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

bool hc_reader_read(const struct hc_reader *reader, uint64_t address, void *out, size_t size)
{
	return pread(reader->fd, out, size, (off_t)address) == (ssize_t)size;
}

ssize_t hc_reader_read_some(const struct hc_reader *reader, uint64_t address, void *out,
			    size_t size)
{
	ssize_t got = pread(reader->fd, out, size, (off_t)address);

	if (!got) {
		errno = ESRCH;
		return -1;
	}
	return got < 0 && errno == EIO ? 0 : got;
}

size_t hc_reader_gather(const struct hc_reader *reader, const struct iovec *runs, size_t count,
			void *out, size_t size)
{
	ssize_t got = process_vm_readv(reader->tid, &(struct iovec){out, size}, 1, runs, count, 0);

	return HC_MAX(got, 0);
}

bool hc_reader_force(const struct hc_reader *reader, uint64_t address, void *out, size_t size)
{
	if (hc_reader_read(reader, address, out, size))
		return true;
	// With proc_mem.force_override=never, only ptrace itself gets past the protection.
	for (size_t at = 0; at < size; at += sizeof(long)) {
		errno = 0;
		long word = ptrace(PTRACE_PEEKDATA, reader->tid, (uintptr_t)(address + at), NULL);
		if (errno)
			return false;
		memcpy((uint8_t *)out + at, &word, sizeof(word));
	}
	return true;
}
