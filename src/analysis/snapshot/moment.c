#include <heapcore/analysis/moment.h>

#include <heapcore/capture/notes.h>

#include <sys/stat.h>

struct hc_moment hc_moment_of(const struct hc_core *core)
{
	const struct hc_module *executable = hc_core_executable(core);
	struct hc_moment moment = {.source = core->path,
				   .program = executable ? executable->name : core->command,
				   .pid = core->pid};
	struct stat file;

	if (hc_capture_date(core, &moment.taken_at) || stat(core->path, &file) ||
	    !S_ISREG(file.st_mode) || file.st_mtim.tv_sec <= 0)
		return moment;
	moment.taken_at = (uint64_t)file.st_mtim.tv_sec * 1000 + file.st_mtim.tv_nsec / 1000000;
	moment.is_file_date = true;
	return moment;
}
