#include <heapcore/util/files.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	PAGE = 4096
};

const char *hc_temporary_folder(void)
{
	const char *chosen = getenv("TMPDIR");

	if (chosen && *chosen)
		return chosen;
	return access("/var/tmp", W_OK) ? "/tmp" : "/var/tmp";
}

struct hc_error *hc_temporary_file(int *fd)
{
	const char *folder = hc_temporary_folder();

	*fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (*fd >= 0)
		return NULL;
	HC_FREE char *path = hc_format("%s/heapcore.XXXXXX", folder);
	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return hc_error_new(
			"cannot make a temporary file in %s: %s; set TMPDIR to a folder "
			"with room for the core",
			folder, strerror(errno));
	unlink(path);
	return NULL;
}

bool hc_is_zero(const uint8_t *bytes, size_t size)
{
	return !size || (!bytes[0] && !memcmp(bytes, bytes + 1, size - 1));
}

static bool write_all(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = pwrite(fd, bytes + done, size - done, (off_t)(offset + done));
		if (written < 0 && errno != EINTR)
			return false;
		done += HC_MAX(written, 0);
	}
	return true;
}

bool hc_write_sparse(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
	size_t unwritten = 0;

	for (size_t at = 0, part; at < size; at += part) {
		part = HC_MIN(size - at, PAGE - (offset + at) % PAGE);
		if (!hc_is_zero(bytes + at, part))
			continue;
		if (!write_all(fd, bytes + unwritten, at - unwritten, offset + unwritten))
			return false;
		unwritten = at + part;
	}
	return write_all(fd, bytes + unwritten, size - unwritten, offset + unwritten);
}

void hc_file_holes(int fd, uint64_t size, hc_ranges *out)
{
	for (off_t start, at = 0;
	     (start = lseek(fd, at, SEEK_HOLE)) >= 0 && (uint64_t)start < size;) {
		at = lseek(fd, start, SEEK_DATA);
		if (at < 0 && errno != ENXIO)
			break;
		at = at < 0 ? (off_t)size : at;
		HC_PUSH(out, {start, at});
	}
}

int hc_open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return -1;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd >= 0 && (fstat(fd, &status) || !S_ISREG(status.st_mode))) {
		close(fd);
		return -1;
	}
	return fd;
}

struct hc_error *hc_new_file_begin(struct hc_new_file *file, const char *path)
{
	struct stat status;
	bool in_place = !lstat(path, &status) && !S_ISREG(status.st_mode);
	HC_FREE char *draft = in_place ? NULL : hc_format("%s.%d.part", path, getpid());

	*file = (struct hc_new_file){.stream = in_place ? fopen(path, "we") : fopen(draft, "wxe")};
	if (!file->stream)
		return hc_error_errno("cannot write %s", path);
	file->path = hc_strdup(path);
	file->draft = HC_TAKE(draft);
	return NULL;
}

struct hc_error *hc_new_file_end(struct hc_new_file *file, struct hc_error *failure)
{
	bool written = !fflush(file->stream) && !ferror(file->stream) &&
		       (!file->draft || failure || !fsync(fileno(file->stream)));

	if (!failure && (!written || (file->draft && rename(file->draft, file->path))))
		failure = hc_error_errno("cannot write %s", file->path);
	fclose(file->stream);
	if (failure && file->draft)
		unlink(file->draft);
	free(file->draft);
	free(file->path);
	*file = (struct hc_new_file){0};
	return failure;
}
