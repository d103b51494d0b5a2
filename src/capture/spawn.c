#include "capture/spawn.h"

#include "capture/refusal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// PTRACE_O_EXITKILL is left out: the program carries on if heapcore dies.
enum {
	TRACE_OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT
};

// Waits to be traced, then becomes the program. If that fails, it sends back errno.
static _Noreturn void become_program(const struct hc_run_options *options, int channel,
				     const sigset_t *mask)
{
	struct sigaction action;
	char go;

	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN)
			signal(number, SIG_DFL);
	if (read(channel, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, mask, NULL);
		execvpe(options->command[0], options->command,
			options->environment ? options->environment : environ);
		int number = errno;
		send(channel, &number, sizeof(number), MSG_NOSIGNAL);
	}
	_exit(127);
}

// A signal that arrives before the exec stops the child, and would leave both sides waiting.
static void pass_early_signal(pid_t pid)
{
	siginfo_t stop = {0};

	if (!waitid(P_PID, pid, &stop, WSTOPPED | WNOHANG | WNOWAIT) && stop.si_pid &&
	    stop.si_status >> 8 != PTRACE_EVENT_EXEC)
		ptrace(PTRACE_CONT, pid, NULL,
		       (uintptr_t)(stop.si_status >> 8 ? 0 : stop.si_status));
}

static struct hc_error *release(const char *program, pid_t pid, int channel)
{
	int number;

	if (ptrace(PTRACE_SEIZE, pid, NULL, (uintptr_t)TRACE_OPTIONS))
		return hc_error_wrap(hc_refusal_error(pid, errno), "%s", program);
	send(channel, "", 1, MSG_NOSIGNAL);
	while (poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, 50) < 1)
		pass_early_signal(pid);
	if (read(channel, &number, sizeof(number)) != sizeof(number))
		return NULL; // the exec closed the channel
	bool is_bare_name = !strchr(program, '/');
	return hc_error_new(
		"cannot run %s: %s%s", program, strerror(number),
		number == ENOENT && is_bare_name
			? "; it is looked for in PATH, so put ./ before a file that is here"
			: "");
}

struct hc_error *hc_spawn_traced(const struct hc_run_options *options, pid_t *pid)
{
	sigset_t all, mask;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return hc_error_errno("cannot run %s", options->command[0]);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask); // our handlers must not run in the child
	*pid = fork();
	if (!*pid) {
		close(ends[0]);
		become_program(options, ends[1], &mask);
	}
	struct hc_error *error =
		*pid < 0 ? hc_error_errno("cannot run %s", options->command[0]) : NULL;
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	close(ends[1]);
	if (!error)
		error = release(options->command[0], *pid, ends[0]);
	close(ends[0]);
	for (int status; error && *pid > 0 && waitpid(*pid, &status, 0) > 0 && WIFSTOPPED(status);)
		ptrace(PTRACE_CONT, *pid, NULL, NULL);
	return error;
}
