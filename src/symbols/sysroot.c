// A copy of another machine's files has links such as /lib64/ld.so -> /lib/ld.so, which mean the
// copy's /lib and not ours.
#include "symbols/module.h"

#include <heapcore/util/text.h>

#include <limits.h>
#include <unistd.h>

enum {
	MOST_LINKS = 40
};

static void drop_last_part(struct hc_text *path, size_t root_length)
{
	const char *slash = strrchr(hc_text_get(path) + root_length, '/');

	if (slash)
		hc_text_truncate(path, slash - path->chars);
}

char *hc_sysroot_resolve(const char *root, const char *path)
{
	HC_AUTO_TEXT done = {0};
	HC_FREE char *pending = hc_strdup(path);
	size_t root_length = strlen(root);
	char target[PATH_MAX];
	unsigned links = 0;

	hc_text_add(&done, root);
	for (const char *rest = pending; *(rest += strspn(rest, "/"));) {
		const char *part = rest;
		size_t length = strcspn(part, "/");
		rest += length;
		if (length <= 2 && !strncmp(part, "..", length)) {
			if (length == 2)
				drop_last_part(&done, root_length);
			continue;
		}
		hc_text_printf(&done, "/%.*s", (int)length, part);
		ssize_t size = readlink(done.chars, target, sizeof(target));
		if (size <= 0)
			continue;
		if (++links > MOST_LINKS)
			return NULL;
		drop_last_part(&done, root_length);
		if (target[0] == '/')
			hc_text_truncate(&done, root_length);
		char *longer = hc_format("%.*s/%s", (int)size, target, rest);
		free(pending);
		rest = pending = longer;
	}
	return hc_text_take(&done);
}
