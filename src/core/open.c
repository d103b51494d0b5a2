// Opening a core, step by step, and closing it.
#include "core/loader.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct hc_error *load(struct hc_core *core, struct hc_caveats *caveats)
{
	HC_FREE_VEC hc_note_blocks notes = {0};
	struct hc_error *error = hc_core_unpack(&core->fd, caveats);

	if (!error)
		error = hc_core_map_file(core);
	if (!error)
		error = hc_core_read_headers(core, &notes, caveats);
	if (error)
		return error;
	hc_core_find_holes(core);
	hc_core_read_notes(core, &notes, caveats);
	hc_core_find_modules(core);
	return NULL;
}

struct hc_error *hc_core_open_fd(int fd, const char *name, struct hc_caveats *caveats,
				 struct hc_core **out)
{
	HC_AUTO(hc_core) *core = HC_NEW(struct hc_core);

	core->fd = fd;
	core->path = hc_strdup(name);
	struct hc_error *error = load(core, caveats);
	if (error)
		return hc_error_wrap(error, "%s", name);
	*out = HC_TAKE(core);
	return NULL;
}

struct hc_error *hc_core_open(const char *path, struct hc_caveats *caveats, struct hc_core **out)
{
	bool is_stdin = !strcmp(path, "-");
	struct stat status;

	if (is_stdin && isatty(STDIN_FILENO))
		return hc_error_new(
			"'-' reads a core from standard input, which is a terminal; pipe "
			"one in, as in 'coredumpctl dump | heapcore -c leaks -'");
	if (!is_stdin && !stat(path, &status) && S_ISDIR(status.st_mode))
		return hc_error_new("%s: is a directory; name the core file itself", path);
	int fd = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return hc_error_new("%s: %s; %s", path, strerror(errno),
				    errno == EACCES
					    ? "a core belongs to the user whose process it was"
					    : "name an existing core file");
	return hc_core_open_fd(fd, is_stdin ? "standard input" : path, caveats, out);
}

void hc_core_destroy(struct hc_core *core)
{
	if (!core)
		return;
	if (core->file.data)
		munmap((void *)core->file.data, core->file.size);
	close(core->fd);
	free(core->path);
	free(core->mem.segments.items);
	free(core->mem.spans.items);
	free(core->mem.holes.items);
	free(core->threads.items);
	free(core->mappings.items);
	free(core->modules.items);
	free(core->other_notes.items);
	hc_names_deinit(&core->strings);
	free(core);
}
