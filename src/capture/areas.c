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

	if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &area.range.start,
		   &area.range.end, mode, &area.offset, &name_at) < 4 ||
	    !name_at)
		return;
	area.name = hc_strdup(within_root(line + name_at, root));
	area.flags = (mode[0] == 'r' ? HC_READ : 0) | (mode[1] == 'w' ? HC_WRITE : 0) |
		     (mode[2] == 'x' ? HC_EXECUTE : 0);
	area.is_shared = mode[3] == 's';
	area.has_file = area.name[0] && area.name[0] != '[';
	HC_PUSH(out, area);
}

static bool is_above_zero(const char *line, const char *label)
{
	return hc_starts_with(line, label) && strtoull(line + strlen(label), NULL, 10);
}

static void read_detail(const char *line, struct hc_area *area)
{
	area->has_own_pages |= is_above_zero(line, "Anonymous:") || is_above_zero(line, "Swap:");
	area->has_pages |= area->has_own_pages || is_above_zero(line, "Rss:");
	if (!hc_starts_with(line, "VmFlags:"))
		return;
	area->is_device = strstr(line, " io") || strstr(line, " pf");
	area->is_huge = strstr(line, " ht");
}

struct hc_error *hc_areas_read(pid_t tid, hc_areas *out)
{
	HC_AUTO_TEXT contents = {0};
	HC_FREE char *root = hc_proc_link(tid, "root");

	if (!hc_proc_read(tid, "smaps", &contents))
		return hc_error_errno("cannot read its mappings");
	for (char *rest = contents.chars, *line; (line = strsep(&rest, "\n"));) {
		if (!isupper((unsigned char)line[0]))
			read_heading(line, root, out);
		else if (out->count)
			read_detail(line, &HC_LAST(out));
	}
	return out->count ? NULL : hc_capture_error_gone();
}

void hc_areas_deinit(hc_areas *areas)
{
	HC_EACH(area, areas)
		free(area->name);
	free(areas->items);
}
