#include "capture/areas.h"

#include "capture/proc.h"

#include <heapcore/core/mem.h>

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

// Under chroot the kernel spells paths from our root, not from that of the process.
static const char *within_root(const char *path, const char *root)
{
	return root && hc_starts_with(path, root) && path[strlen(root)] == '/' ? path + strlen(root)
									       : path;
}

// start-end rwxp offset major:minor inode name
static void read_heading(const char *line, const char *root, hc_areas *out)
{
	struct hc_area area = {0};
	char mode[5] = "";
	int name_at = 0;

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
		   &area.range.start, &area.range.end, mode, &area.offset, &area.inode,
		   &name_at) < 5 ||
	    !name_at)
		return;
	area.name = hc_strdup(within_root(line + name_at, root));
	area.flags = (mode[0] == 'r' ? HC_READ : 0) | (mode[1] == 'w' ? HC_WRITE : 0) |
		     (mode[2] == 'x' ? HC_EXECUTE : 0);
	area.is_shared = mode[3] == 's';
	area.is_vdso = !strcmp(area.name, "[vdso]");
	area.has_file = area.name[0] && area.name[0] != '[';
	area.is_nameless = !area.has_file || hc_ends_with(area.name, " (deleted)");
	area.is_anonymous = !area.has_file || !strcmp(area.name, "/dev/zero") ||
			    !strcmp(area.name, "/dev/zero (deleted)") ||
			    !strcmp(area.name, "/anon_hugepage (deleted)");
	HC_PUSH(out, area);
}

// 0 unless the line has this label.
static uint64_t bytes_of(const char *line, const char *label)
{
	return hc_starts_with(line, label) ? 1024 * strtoull(line + strlen(label), NULL, 10) : 0;
}

static void read_flags(const char *line, struct hc_area *area)
{
	area->may_become_writable = strstr(line, " mw");
	area->is_reservation = strstr(line, " nr");
	area->is_device = strstr(line, " io") || strstr(line, " pf");
	area->is_huge = strstr(line, " ht");
	area->is_kernel_buffer = !area->is_huge && area->is_shared &&
				 (strstr(line, " de") || strstr(line, " mm") ||
				  (area->has_file && area->name[0] != '/'));
	area->has_fault_handler = strstr(line, " um") || strstr(line, " ui");
	// The counts of pages leave out huge ones, and those that a driver maps.
	area->has_pages |= area->is_huge || area->is_kernel_buffer;
	area->has_own_pages |= area->is_huge && !area->is_shared;
}

static void read_detail(const char *line, struct hc_area *area)
{
	area->has_own_pages |= bytes_of(line, "Anonymous:") || bytes_of(line, "Swap:");
	area->has_pages |= area->has_own_pages || bytes_of(line, "Rss:");
	area->has_common_pages |= bytes_of(line, "Shared_Clean:") ||
				  bytes_of(line, "Shared_Dirty:") ||
				  bytes_of(line, "Shared_Hugetlb:") || bytes_of(line, "KSM:");
	area->huge_bytes += bytes_of(line, "Shared_Hugetlb:") + bytes_of(line, "Private_Hugetlb:");
	if (hc_starts_with(line, "VmFlags:"))
		read_flags(line, area);
}

static struct hc_error *read_list(pid_t tid, const char *file, hc_areas *out)
{
	HC_AUTO_TEXT contents = {0};
	HC_FREE char *root = hc_proc_link(tid, "root");

	if (!hc_proc_read(tid, file, &contents))
		return hc_error_errno("cannot read its mappings");
	for (char *rest = contents.chars, *line; (line = strsep(&rest, "\n"));) {
		if (!isupper((unsigned char)line[0]))
			read_heading(line, root, out);
		else if (out->count)
			read_detail(line, &HC_LAST(out));
	}
	return out->count ? NULL : hc_capture_error_gone();
}

struct hc_error *hc_areas_read(pid_t tid, hc_areas *out)
{
	return read_list(tid, "smaps", out);
}

struct hc_error *hc_areas_outline(pid_t tid, hc_areas *out)
{
	return read_list(tid, "maps", out);
}

void hc_areas_deinit(hc_areas *areas)
{
	HC_EACH(area, areas) {
		free(area->name);
		free(area->backing_path);
	}
	free(areas->items);
}
