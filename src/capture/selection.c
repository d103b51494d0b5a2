// A core gets all that the process may have written, and the first page of each ELF file, which
// names the build. Neither coredump_filter nor MADV_DONTDUMP is heeded: such memory may hold roots.
//
// Only a page that the process's page tables have is read through the process. Reading any other
// would fault it in for good, or wait for a userfaultfd handler that is stopped. In a shared
// mapping such a page may still hold data, as after a fork, so the backing object is asked.
#include "capture/selection.h"

#include <heapcore/core/mem.h>

#include <elf.h>
#include <unistd.h>

// The unwritten pages of a private file mapping hold no address of the heap. They are worth
// having in a module's data, but not in anything larger than this.
#define LARGEST_WHOLE_FILE (64ULL << 20)
// More of a shared file than this is not fetched from a disk while the process waits.
#define MOST_FROM_DISK (1ULL << 30)

static void add_all(hc_ranges *to, const hc_ranges *ranges)
{
	HC_EACH(range, ranges)
		HC_PUSH(to, *range);
}

static void take_only(const struct hc_area *area, const hc_ranges *wanted, struct hc_selection *out)
{
	add_all(&out->from_process, wanted);
	hc_ranges_subtract(area->range, wanted, &out->absent);
}

static void take_whole(const struct hc_area *area, struct hc_selection *out)
{
	HC_PUSH(&out->from_process, area->range);
}

static void mark_incomplete(struct hc_selection *selection, enum hc_unread_cause cause)
{
	selection->is_incomplete = selection->absent.count;
	selection->cause = cause;
}

static bool is_elf_header(const char magic[SELFMAG])
{
	return !memcmp(magic, ELFMAG, SELFMAG);
}

static void select_elf_header(struct hc_selector *selector, struct hc_area *area,
			      const struct hc_pages *pages, struct hc_selection *out)
{
	struct hc_range first = {area->range.start, area->range.start + sysconf(_SC_PAGESIZE)};
	bool may_have_header = !area->offset && area->flags & HC_READ;
	char magic[SELFMAG];

	if (may_have_header && HC_RANGE_FIND(&pages->resident, first.start)) {
		if (hc_reader_read(selector->reader, first.start, magic, SELFMAG) &&
		    is_elf_header(magic))
			HC_PUSH(&out->from_process, first);
	} else if (may_have_header) {
		int fd = hc_backing_find(&selector->backings, area);
		if (fd >= 0 && hc_backing_read(fd, area, first.start, magic, SELFMAG) &&
		    is_elf_header(magic))
			HC_PUSH(&out->from_backing, first);
		if (fd >= 0)
			close(fd);
	}
	bool has_header = out->from_process.count || out->from_backing.count;
	HC_PUSH(&out->absent, {has_header ? first.end : first.start, area->range.end});
}

static void select_vdso(const struct hc_area *area, const struct hc_pages *pages,
			struct hc_selection *out)
{
	if (!hc_backing_own_vdso(area)) {
		take_whole(area, out);
		return;
	}
	add_all(&out->from_process, &pages->touched);
	hc_ranges_subtract(area->range, &pages->touched, &out->from_backing);
}

static void select_anonymous(const struct hc_area *area, const struct hc_pages *pages,
			     struct hc_selection *out)
{
	if (!(area->flags & HC_WRITE) && !area->has_pages) {
		HC_PUSH(&out->absent, area->range);
	} else if (area->has_fault_handler) {
		take_only(area, &pages->touched, out);
		mark_incomplete(out, HC_UNREAD_USERFAULT);
	} else {
		add_all(&out->from_process, &pages->touched);
	}
}

// Turns the absent pages into the object's data and zeros, as far as the object goes.
static void fill_from_backing(int fd, const struct hc_area *area, struct hc_selection *out)
{
	struct hc_range extent = hc_backing_extent(fd, area);
	HC_FREE_VEC hc_ranges data = {0};

	hc_backing_list_data(fd, area, extent, &data);
	HC_EACH(range, &data)
		hc_ranges_subtract(*range, &out->from_process, &out->from_backing);
	out->absent.count = 0;
	hc_ranges_subtract((struct hc_range){extent.end, area->range.end}, &out->from_process,
			   &out->absent);
}

static void select_private_file(struct hc_selector *selector, struct hc_area *area,
				const struct hc_pages *pages, struct hc_selection *out)
{
	take_only(area, &pages->touched, out);
	if (!out->absent.count || hc_range_size(area->range) > LARGEST_WHOLE_FILE)
		return;
	int fd = hc_backing_find(&selector->backings, area);
	if (fd < 0)
		return;
	fill_from_backing(fd, area, out);
	close(fd);
}

static void select_without_backing(struct hc_selector *selector, const struct hc_area *area,
				   struct hc_selection *out)
{
	uint64_t unmapped = hc_ranges_size(&out->absent);

	if (!area->is_anonymous || area->has_fault_handler || unmapped > selector->may_fault_in) {
		mark_incomplete(out, HC_UNREAD_CLOSED_OBJECT);
		return;
	}
	selector->may_fault_in -= unmapped;
	out->from_process.count = out->absent.count = 0;
	take_whole(area, out);
}

static void select_shared(struct hc_selector *selector, struct hc_area *area,
			  const struct hc_pages *pages, struct hc_selection *out)
{
	take_only(area, &pages->resident, out);
	if (!out->absent.count)
		return;
	int fd = hc_backing_find(&selector->backings, area);
	if (fd < 0) {
		select_without_backing(selector, area, out);
		return;
	}
	fill_from_backing(fd, area, out);
	if (hc_ranges_size(&out->from_backing) > MOST_FROM_DISK && hc_backing_is_on_disk(fd)) {
		add_all(&out->absent, &out->from_backing);
		hc_ranges_normalize(&out->absent);
		out->from_backing.count = 0;
		mark_incomplete(out, HC_UNREAD_ON_DISK);
	} else if (area->has_fault_handler) { // it is the handler that fills the object's holes
		HC_FREE_VEC hc_ranges known = {0};
		add_all(&known, &out->from_process);
		add_all(&known, &out->from_backing);
		hc_ranges_normalize(&known);
		out->absent.count = 0;
		hc_ranges_subtract(area->range, &known, &out->absent);
		mark_incomplete(out, HC_UNREAD_USERFAULT);
	}
	close(fd);
}

// A file with a name that is mapped for reading is someone else's data. Shared memory may have
// been written and then protected.
static bool may_hold_shared_roots(const struct hc_area *area)
{
	return area->flags & HC_WRITE || (area->is_nameless && area->may_become_writable);
}

struct hc_selection hc_select(struct hc_selector *selector, struct hc_area *area,
			      const struct hc_pages *pages)
{
	struct hc_selection selection = {0};

	if (area->is_vdso)
		select_vdso(area, pages, &selection);
	else if (area->is_device)
		HC_PUSH(&selection.absent, area->range);
	else if (!area->is_shared && area->is_anonymous)
		select_anonymous(area, pages, &selection);
	else if (area->is_shared ? !may_hold_shared_roots(area) : !area->has_own_pages)
		select_elf_header(selector, area, pages, &selection);
	else if (area->is_kernel_buffer)
		take_only(area, &pages->resident, &selection);
	else if (area->is_shared)
		select_shared(selector, area, pages, &selection);
	else
		select_private_file(selector, area, pages, &selection);
	return selection;
}

void hc_selection_deinit(struct hc_selection *selection)
{
	free(selection->from_process.items);
	free(selection->from_backing.items);
	free(selection->absent.items);
}
