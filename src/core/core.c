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

uint64_t hc_core_auxv(const struct hc_core *core, uint64_t type)
{
	enum {
		LONGEST = 1024
	};
	size_t word = core->arch->word;

	for (size_t at = 0; at + 2 * word <= HC_MIN(core->auxv.size, LONGEST); at += 2 * word)
		if (hc_load(core->auxv.data + at, word) == type)
			return hc_load(core->auxv.data + at + word, word);
	return 0;
}

struct hc_bytes hc_core_note(const struct hc_core *core, const char *owner, uint32_t type)
{
	HC_EACH(note, &core->other_notes)
		if (note->type == type && !strcmp(note->owner, owner))
			return note->contents;
	return (struct hc_bytes){0};
}

const struct hc_module *hc_core_executable(const struct hc_core *core)
{
	HC_EACH(module, &core->modules)
		if (module->is_executable)
			return module;
	return NULL;
}

void hc_core_module_ranges(const struct hc_core *core, hc_ranges *out)
{
	HC_EACH(module, &core->modules)
		for (int part = 0; part < 2; part++)
			if (hc_range_size(hc_module_part(module, part)))
				HC_PUSH(out, hc_module_part(module, part));
}

void hc_core_written_ranges(const struct hc_core *core, hc_ranges *out)
{
	HC_EACH(segment, &core->mem.segments) {
		const struct hc_module *module = hc_core_module(core, segment->range.start);
		struct hc_range dumped = {segment->range.start,
					  segment->range.start + segment->present};
		// Memory that was written and then protected still counts, as RELRO does.
		if (module && !(segment->flags & HC_WRITE))
			dumped = hc_range_common(dumped, module->data);
		if (hc_range_size(dumped))
			HC_PUSH(out, dumped);
	}
}
