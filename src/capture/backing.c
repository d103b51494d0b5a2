#include "capture/backing.h"

#include "capture/proc.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	LEAVE_UNCACHED = 0x80 // RWF_DONTCACHE, from Linux 6.14
};

// Asks no file server, since that could be the paused process.
static bool inode_of_regular_file(int folder, const char *path, uint64_t *inode)
{
	struct statx status;

	if (statx(folder, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO,
		  &status))
		return false;
	*inode = status.stx_ino;
	return S_ISREG(status.stx_mode);
}

// The path may lead to another file by now, or to a device, which must not be opened.
int hc_backing_open(const struct hc_area *area)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	int handle = open(area->backing_path, O_PATH | O_CLOEXEC), fd = -1;
	uint64_t inode;

	if (handle < 0)
		return -1;
	if (inode_of_regular_file(handle, "", &inode) && inode == area->inode) {
		HC_FREE char *path = hc_format("/proc/self/fd/%d", handle);
		fd = open(path, flags | O_NOATIME);
		if (fd < 0 && errno == EPERM) // only its owner may leave the time of access alone
			fd = open(path, flags);
	}
	close(handle);
	if (fd >= 0)
		posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); // no reading ahead
	return fd;
}

static uint64_t file_key(uint64_t inode, const char *path)
{
	return hc_hash_mix(inode, hc_hash_text(hc_base_name(path)));
}

static void list_descriptors(struct hc_backings *backings)
{
	HC_FREE_VEC hc_numbers descriptors = {0};
	uint64_t inode;

	hc_proc_list(backings->tid, "fd", &descriptors);
	HC_EACH(fd, &descriptors) {
		HC_FREE char *link = hc_format("fd/%d", *fd);
		HC_FREE char *target = hc_proc_link(backings->tid, link);
		HC_FREE char *path = hc_format("/proc/%d/%s", backings->tid, link);
		if (target && target[0] == '/' && inode_of_regular_file(AT_FDCWD, path, &inode))
			*hc_map_at(&backings->descriptors, file_key(inode, target)) = *fd;
	}
	backings->has_listed_descriptors = true;
}

// Takes over `path`.
static int try_path(struct hc_area *area, char *path)
{
	free(area->backing_path);
	area->backing_path = path;
	return hc_backing_open(area);
}

int hc_backing_find(struct hc_backings *backings, struct hc_area *area)
{
	pid_t tid = backings->tid;
	// This way leads to every object, but takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
	int fd = try_path(area, hc_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
					  area->range.start, area->range.end));

	if (fd < 0 && area->name[0] == '/' && !area->is_nameless)
		fd = try_path(area, hc_format("/proc/%d/root%s", tid, area->name));
	if (fd < 0 && !area->is_shared)
		fd = try_path(area, hc_format("/proc/%d/exe", tid));
	if (fd >= 0)
		return fd;
	if (!backings->has_listed_descriptors)
		list_descriptors(backings);
	const uint64_t *held =
		hc_map_find(&backings->descriptors, file_key(area->inode, area->name));
	return held ? try_path(area, hc_format("/proc/%d/fd/%d", tid, (int)*held)) : -1;
}

void hc_backings_deinit(struct hc_backings *backings)
{
	hc_map_deinit(&backings->descriptors);
}

struct hc_range hc_backing_extent(int fd, const struct hc_area *area)
{
	struct stat status;

	if (fstat(fd, &status))
		return area->range;
	uint64_t size = hc_align_up(status.st_size, sysconf(_SC_PAGESIZE));
	size = size > area->offset ? size - area->offset : 0;
	return (struct hc_range){area->range.start,
				 area->range.start + HC_MIN(size, hc_range_size(area->range))};
}

// hugetlbfs reports no holes, but it does count the pages of a file.
static bool has_only_mapped_huge_pages(int fd, const struct hc_area *area)
{
	struct stat status;

	return area->is_huge && !fstat(fd, &status) &&
	       (uint64_t)status.st_blocks * 512 <= area->huge_bytes;
}

void hc_backing_list_data(int fd, const struct hc_area *area, struct hc_range range, hc_ranges *out)
{
	uint64_t page = sysconf(_SC_PAGESIZE), shift = area->range.start - area->offset;

	if (has_only_mapped_huge_pages(fd, area))
		return;
	while (hc_range_size(range)) {
		off_t start = lseek(fd, (off_t)(range.start - shift), SEEK_DATA);
		if (start < 0 && errno == ENXIO)
			return;
		off_t end = start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);
		struct hc_range data = range; // where the file system cannot tell
		if (end > start)
			data = hc_range_common(range,
					       (struct hc_range){hc_align_down(start, page) + shift,
								 hc_align_up(end, page) + shift});
		if (!hc_range_size(data))
			return;
		HC_PUSH(out, data);
		range.start = data.end;
	}
}

bool hc_backing_is_on_disk(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) ||
	       (system.f_type != TMPFS_MAGIC && system.f_type != HUGETLBFS_MAGIC);
}

bool hc_backing_read(int fd, const struct hc_area *area, uint64_t address, void *out, size_t size)
{
	off_t offset = (off_t)(address - area->range.start + area->offset);

	for (struct iovec rest = {out, size}; rest.iov_len;) {
		ssize_t got = preadv2(fd, &rest, 1, offset, LEAVE_UNCACHED);
		if (got < 0)
			got = pread(fd, rest.iov_base, rest.iov_len, offset);
		if (got <= 0) { // a file's last page is filled up with zeros
			memset(rest.iov_base, 0, rest.iov_len);
			return !got;
		}
		rest = (struct iovec){(uint8_t *)rest.iov_base + got, rest.iov_len - got};
		offset += got;
	}
	return true;
}

const uint8_t *hc_backing_own_vdso(const struct hc_area *vdso)
{
	const Elf64_Ehdr *ours = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!ours || ours->e_ident[EI_CLASS] != ELFCLASS64 || vdso->range.start <= UINT32_MAX)
		return NULL;
	uint64_t size = ours->e_shoff + ours->e_shnum * sizeof(Elf64_Shdr);
	return hc_align_up(size, sysconf(_SC_PAGESIZE)) == hc_range_size(vdso->range)
		       ? (const uint8_t *)ours
		       : NULL;
}
