#include "capture/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct path {
	char text[64];
};

static struct path path_of(pid_t tid, const char *file)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", tid, file);
	return path;
}

int hc_proc_open(pid_t tid, const char *file)
{
	return open(path_of(tid, file).text, O_RDONLY | O_CLOEXEC);
}

bool hc_proc_read(pid_t tid, const char *file, struct hc_text *out)
{
	int fd = hc_proc_open(tid, file);
	char buffer[16384];
	ssize_t got;

	if (fd < 0)
		return false;
	hc_text_truncate(out, 0);
	while ((got = read(fd, buffer, sizeof(buffer))) > 0)
		hc_text_append(out, buffer, got);
	close(fd);
	return !got;
}

char *hc_proc_link(pid_t tid, const char *file)
{
	char target[PATH_MAX];
	ssize_t length = readlink(path_of(tid, file).text, target, sizeof(target));

	return length > 0 ? hc_strndup(target, length) : NULL;
}

// What follows the label, or "" on a kernel without that line.
static const char *field(const char *status, const char *label)
{
	const char *found = strstr(status, label);

	return found ? found + strlen(label) : "";
}

// The line has one id for each nested namespace.
static pid_t innermost_id(const char *ids, pid_t otherwise)
{
	const char *last = memrchr(ids, '\t', strcspn(ids, "\n"));

	return last ? atoi(last) : otherwise;
}

bool hc_proc_status(pid_t tid, struct hc_task_status *out)
{
	HC_AUTO_TEXT contents = {0};

	if (!hc_proc_read(tid, "status", &contents))
		return false;
	const char *text = hc_text_get(&contents), *name = field(text, "Name:\t");
	*out = (struct hc_task_status){
		.state = *field(text, "\nState:\t"),
		.pid = atoi(field(text, "\nTgid:")),
		.parent = atoi(field(text, "\nPPid:")),
		.tracer = atoi(field(text, "\nTracerPid:")),
		.inner_tid = innermost_id(field(text, "\nNSpid:"), tid),
		.user = strtoul(field(text, "\nUid:"), NULL, 10),
		.group = strtoul(field(text, "\nGid:"), NULL, 10),
		.threads = atoi(field(text, "\nThreads:")),
		.has_memory = *field(text, "\nVmSize:"),
		.has_seccomp_filter = atoi(field(text, "\nSeccomp:")),
		.ignored = strtoull(field(text, "\nSigIgn:"), NULL, 16),
		.caught = strtoull(field(text, "\nSigCgt:"), NULL, 16),
		.capabilities = strtoull(field(text, "\nCapEff:"), NULL, 16),
	};
	out->own_bytes = 1024 * (strtoull(field(text, "\nRssAnon:"), NULL, 10) +
				 strtoull(field(text, "\nRssShmem:"), NULL, 10) +
				 strtoull(field(text, "\nVmSwap:"), NULL, 10));
	out->inner_pid = innermost_id(field(text, "\nNStgid:"), out->pid);
	snprintf(out->name, sizeof(out->name), "%.*s", (int)strcspn(name, "\n"), name);
	return out->pid > 0;
}

bool hc_proc_list(pid_t tid, const char *name, hc_numbers *out)
{
	DIR *folder = opendir(path_of(tid, name).text);

	out->count = 0;
	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			HC_PUSH(out, atoi(entry->d_name));
	closedir(folder);
	return true;
}

void hc_proc_threads(pid_t pid, hc_tids *out)
{
	hc_proc_list(pid, "task", out);
}

bool hc_proc_is_kernel_worker(pid_t tid)
{
	enum {
		PF_IO_WORKER = 0x10
	};
	HC_AUTO_TEXT contents = {0};
	// The process's own "stat" would add up all its threads.
	HC_FREE char *file = hc_format("task/%d/stat", tid);
	unsigned flags;

	if (!hc_proc_read(tid, file, &contents))
		return false;
	const char *after_name = strrchr(hc_text_get(&contents), ')');
	return after_name && sscanf(after_name, ") %*c %*d %*d %*d %*d %*d %u", &flags) == 1 &&
	       flags & PF_IO_WORKER;
}

static bool differs_from_ours(pid_t tid, const char *file)
{
	struct stat theirs, ours;

	return !stat(path_of(tid, file).text, &theirs) &&
	       !stat(path_of(getpid(), file).text, &ours) &&
	       (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

char *hc_proc_foreign_root(pid_t tid)
{
	if (!differs_from_ours(tid, "root") && !differs_from_ours(tid, "ns/mnt"))
		return NULL;
	return hc_strdup(path_of(tid, "root").text);
}

double hc_capture_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

struct hc_error *hc_capture_error_gone(void)
{
	return hc_error_new("it ended, or executed another program, before it could be copied");
}
