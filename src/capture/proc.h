// What /proc says of a task. Any thread's id will do, which matters once the main one has exited.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/text.h>
#include <heapcore/util/times.h>

#include <pthread.h>
#include <sys/types.h>

typedef HC_VEC(int) hc_numbers;
typedef hc_numbers hc_tids;

struct hc_task_status {
	char name[64];
	char state; // the letter that ps shows
	pid_t pid, parent, tracer;
	pid_t inner_tid, inner_pid; // as the task itself knows them, in a container
	uid_t user;
	gid_t group;
	unsigned threads;
	bool has_memory, has_seccomp_filter;
	uint64_t ignored, caught;  // bit N-1 for signal N
	uint64_t blocked, pending; // likewise; the second are those that any thread may take
	uint64_t capabilities;
	uint64_t own_bytes; // of memory that no file backs
};

// Fails where /proc is absent, or numbers processes differently from this one's PID namespace.
struct hc_error *hc_proc_check(void);

// Each is -1 or false, with errno set, where the task is gone or closed to us.
int hc_proc_open(pid_t tid, const char *file);
bool hc_proc_read(pid_t tid, const char *file, struct hc_text *out);
bool hc_proc_status(pid_t tid, struct hc_task_status *out);

// The link's target, or NULL.
char *hc_proc_link(pid_t tid, const char *file);
// Replaces the contents of `out` with the entries of a folder of numbers, such as "fd".
bool hc_proc_list(pid_t tid, const char *name, hc_numbers *out);
// Replaces the contents of `out` with the threads of the process, oldest first.
void hc_proc_threads(pid_t pid, hc_tids *out);
// A thread that the kernel runs for io_uring: it has no stack or registers in the program.
bool hc_proc_is_kernel_worker(pid_t tid);
// The one on which the thread last ran, or -1.
int hc_proc_processor(pid_t tid);
// The path to the task's root folder; NULL where it sees the same files as this process.
char *hc_proc_foreign_root(pid_t tid);

// For a process that is gone in the middle of a capture.
struct hc_error *hc_capture_error_gone(void);

// Waits a few milliseconds at most for the thread to end. True once it is joined.
bool hc_capture_join_briefly(pthread_t thread);

static inline bool hc_task_is_dead(const struct hc_task_status *status)
{
	return status->state == 'Z' || status->state == 'X';
}
