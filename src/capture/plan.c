// The choice follows the kernel's default coredump_filter, whatever the process has set: all
// that it wrote, and the first page of each ELF file, which names the build. MADV_DONTDUMP is not
// heeded, since such memory may hold roots.
#include "capture/plan.h"

#include "capture/pages.h"
#include "capture/proc.h"

#include <elf.h>
#include <unistd.h>

// Holes are free, but a file has a largest size, and sanitizers reserve terabytes.
#define LARGEST_HOLE (64ULL << 30)
// Reading a page of a file brings it into the process. Beyond this size, only those are copied
// that are there already.
#define LARGEST_WHOLE_FILE (64ULL << 20)

enum extent {
	NOTHING,
	FIRST_PAGE,
	EVERY_PAGE,
	TOUCHED_PAGES, // and the others are unknown
	TOUCHED_AMONG_ZEROS
};

static bool begins_elf_file(const struct hc_reader *reader, const struct hc_area *area)
{
	char magic[SELFMAG];

	return !area->offset && area->flags & HC_READ &&
	       hc_reader_read(reader, area->range.start, magic, SELFMAG) &&
	       !memcmp(magic, ELFMAG, SELFMAG);
}

static enum extent choose_extent(const struct hc_reader *reader, const struct hc_area *area)
{
	if (!strcmp(area->name, "[vdso]"))
		return EVERY_PAGE;
	if (area->is_device)
		return NOTHING;
	if (!area->is_shared && (!area->has_file || area->is_huge))
		return area->flags & HC_WRITE || area->has_pages || area->is_huge
			       ? TOUCHED_AMONG_ZEROS
			       : NOTHING;

	bool is_nameless = !area->has_file || hc_ends_with(area->name, " (deleted)");
	bool is_own = area->is_shared ? is_nameless && (area->flags || area->has_pages)
				      : area->has_own_pages;
	if (!is_own)
		return begins_elf_file(reader, area) ? FIRST_PAGE : NOTHING;
	return hc_range_size(area->range) > LARGEST_WHOLE_FILE ? TOUCHED_PAGES : EVERY_PAGE;
}

static void add_segment(struct hc_plan *plan, struct hc_range range, unsigned flags,
			uint64_t promised)
{
	if (!hc_range_size(range))
		return;
	HC_PUSH(&plan->segments,
		{.range = range, .offset = plan->size, .promised = promised, .flags = flags});
	plan->size += promised;
}

// The segment that will hold the piece starts at `segment_start`, and is the next to be added.
static void add_piece(struct hc_plan *plan, struct hc_range range, uint64_t segment_start)
{
	HC_PUSH(&plan->pieces, {range, plan->size + (range.start - segment_start)});
	plan->bytes += hc_range_size(range);
}

static void add_start(struct hc_plan *plan, const struct hc_area *area, uint64_t size)
{
	uint64_t start = area->range.start;

	if (size)
		add_piece(plan, (struct hc_range){start, start + size}, start);
	add_segment(plan, area->range, area->flags, size);
}

// A gap between touched pages that exceeds `largest_hole` becomes a segment with no contents.
static void add_touched(struct hc_plan *plan, const struct hc_area *area, const hc_ranges *touched,
			uint64_t largest_hole)
{
	struct hc_range open = {area->range.start, area->range.start};

	for (size_t i = 0; i <= touched->count; i++) {
		struct hc_range run = {area->range.end, area->range.end};
		if (i < touched->count)
			run = touched->items[i];
		if (run.start - open.end > largest_hole) {
			add_segment(plan, open, area->flags, hc_range_size(open));
			add_segment(plan, (struct hc_range){open.end, run.start}, area->flags, 0);
			open.start = run.start;
		}
		if (hc_range_size(run))
			add_piece(plan, run, open.start);
		open.end = run.end;
	}
	add_segment(plan, open, area->flags, hc_range_size(open));
}

static void add_area(struct hc_plan *plan, const struct hc_area *area, enum extent extent,
		     const hc_ranges *touched)
{
	switch (extent) {
	case NOTHING:
		add_start(plan, area, 0);
		break;
	case FIRST_PAGE:
		add_start(plan, area, sysconf(_SC_PAGESIZE));
		break;
	case EVERY_PAGE:
		add_start(plan, area, hc_range_size(area->range));
		break;
	case TOUCHED_PAGES:
		add_touched(plan, area, touched, 0);
		break;
	case TOUCHED_AMONG_ZEROS:
		add_touched(plan, area, touched, LARGEST_HOLE);
		break;
	}
}

struct hc_error *hc_plan_make(const struct hc_reader *reader, const hc_areas *areas,
			      struct hc_plan *out)
{
	int pagemap = hc_proc_open(reader->tid, "pagemap");
	struct hc_error *error = NULL;
	struct hc_pages pages = {0};

	if (pagemap < 0)
		return hc_error_errno("cannot read its page tables");
	HC_EACH(area, areas) {
		pages.touched.count = 0;
		if ((area->has_pages || area->is_huge) &&
		    !hc_pages_find(pagemap, area->range, &pages)) {
			error = hc_error_errno("cannot read its page tables");
			break;
		}
		add_area(out, area, choose_extent(reader, area), &pages.touched);
	}
	close(pagemap);
	free(pages.touched.items);
	out->resident = pages.resident;
	return error;
}

void hc_plan_deinit(struct hc_plan *plan)
{
	free(plan->segments.items);
	free(plan->pieces.items);
	free(plan->resident.items);
}
