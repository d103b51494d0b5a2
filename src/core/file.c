// The core as a file: mapping it, surviving its shrinking, and finding its holes.
#include "core/loader.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	SMALLEST_HOLE = 64 << 10,
	SKIP_AFTER_SMALL_HOLE = 1 << 20
};

static atomic_bool shrank;
static uintptr_t host_page;

// A read past the new end of a file raises SIGBUS. Zeros in its place let the work wind down.
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % host_page;

	(void)context;
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, host_page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		    MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
	shrank = true;
}

bool hc_core_file_shrank(void)
{
	return shrank;
}

struct hc_error *hc_core_map_file(struct hc_core *core)
{
	struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
	struct stat status;

	if (fstat(core->fd, &status))
		return hc_error_errno("cannot read it");
	if (!status.st_size)
		return hc_error_new(
			"the file is empty; raise the limit with 'ulimit -c unlimited', "
			"check the free disk space, and take the core again");
	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, core->fd, 0);
	if (data == MAP_FAILED)
		return errno == ENOMEM ? hc_error_new("no address space is left to map it; raise "
						      "the limit with 'ulimit -v unlimited'")
				       : hc_error_errno("cannot map it");
	core->file = (struct hc_bytes){data, status.st_size};
	core->is_sparse = status.st_blocks * 512 < status.st_size;
	host_page = sysconf(_SC_PAGESIZE);
	sigaction(SIGBUS, &action, NULL);
	return NULL;
}

static void list_file_holes(const struct hc_core *core, hc_ranges *holes)
{
	off_t size = (off_t)core->file.size;

	for (off_t at = 0; at < size;) {
		off_t start = lseek(core->fd, at, SEEK_HOLE);
		if (start < 0 || start >= size)
			break;
		at = lseek(core->fd, start, SEEK_DATA);
		if (at < 0 && errno != ENXIO)
			break;
		at = at < 0 ? size : at;
		if (at - start >= SMALLEST_HOLE)
			HC_PUSH(holes, {start, at});
		else // a file full of small holes would cost more in calls than in reading
			at += SKIP_AFTER_SMALL_HOLE;
	}
}

void hc_core_find_holes(struct hc_core *core)
{
	HC_FREE_VEC hc_ranges in_file = {0};

	if (core->is_sparse)
		list_file_holes(core, &in_file);
	HC_EACH(span, &core->mem.spans) {
		uint64_t offset = span->bytes - core->file.data, shift = span->range.start - offset;
		struct hc_range stored = {offset, offset + hc_range_size(span->range)};
		for (size_t i = HC_RANGE_INDEX(&in_file, offset);
		     i < in_file.count && in_file.items[i].start < stored.end; i++) {
			struct hc_range hole = hc_range_common(stored, in_file.items[i]);
			HC_PUSH(&core->mem.holes, {hc_align_up(hole.start + shift, HC_PAGE),
						   hc_align_down(hole.end + shift, HC_PAGE)});
		}
	}
	hc_ranges_normalize(&core->mem.holes);
}
