#include "capture/proc.h"

#include <dirent.h>
#include <errno.h>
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

static bool read_file(const char *path, struct hc_text *out)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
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

bool hc_proc_read(pid_t tid, const char *file, struct hc_text *out)
{
	return read_file(path_of(tid, file).text, out);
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
		.blocked = strtoull(field(text, "\nSigBlk:"), NULL, 16),
		.pending = strtoull(field(text, "\nShdPnd:"), NULL, 16),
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

// Our ids are listed from the namespace of /proc inwards, so there must be just one.
struct hc_error *hc_proc_check(void)
{
	HC_AUTO_TEXT contents = {0};

	if (read_file("/proc/self/status", &contents)) {
		const char *ids = field(hc_text_get(&contents), "\nNSpid:\t");
		if (ids[strcspn(ids, "\t\n")] != '\t')
			return NULL;
	} else if (access("/proc/version", F_OK)) {
		return hc_error_new("/proc is not mounted, and a capture needs it; mount it");
	}
	return hc_error_new(
		"/proc belongs to another PID namespace, so its process ids are not "
		"heapcore's; mount this namespace's own, as 'unshare --mount-proc' does");
}

void hc_proc_threads(pid_t pid, hc_tids *out)
{
	hc_proc_list(pid, "task", out);
}

// A numeric field of the thread's "stat", numbered as in proc(5), or -1.
static long stat_field(pid_t tid, int number)
{
	HC_AUTO_TEXT contents = {0};
	// The process's own "stat" would add up all its threads.
	HC_FREE char *file = hc_format("task/%d/stat", tid);

	if (!hc_proc_read(tid, file, &contents))
		return -1;
	const char *before = strrchr(hc_text_get(&contents), ')'); // the end of field 2
	for (int passed = 2; before && passed < number; passed++)
		before = strchr(before + 1, ' ');
	return before ? atol(before) : -1;
}

bool hc_proc_is_kernel_worker(pid_t tid)
{
	enum {
		FLAGS_FIELD = 9,
		PF_IO_WORKER = 0x10
	};
	long flags = stat_field(tid, FLAGS_FIELD);

	return flags > 0 && flags & PF_IO_WORKER;
}

int hc_proc_processor(pid_t tid)
{
	enum {
		PROCESSOR_FIELD = 39
	};

	return (int)stat_field(tid, PROCESSOR_FIELD);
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

bool hc_capture_join_briefly(pthread_t thread)
{
	const long tick = 10 * 1000 * 1000, second = 100 * tick;
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += (until.tv_nsec + tick) / second;
	until.tv_nsec = (until.tv_nsec + tick) % second;
	return pthread_timedjoin_np(thread, NULL, &until) != ETIMEDOUT;
}

struct hc_error *hc_capture_error_gone(void)
{
	return hc_error_new("it ended, or executed another program, before it could be copied");
}
