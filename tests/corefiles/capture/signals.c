// Reports each signal that it gets, and each wait that fails. It ends at the end of its input.
// On SIGTSTP it says so and then stops, as an editor does.
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static volatile sig_atomic_t handled;

static void report(int number, siginfo_t *signal, void *context)
{
	(void)context;
	dprintf(STDOUT_FILENO, "signal %d from %d\n", number, signal->si_pid);
	handled = 1;
	if (number == SIGTSTP)
		raise(SIGSTOP);
}

int main(void)
{
	struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO};
	struct epoll_event event = {.events = EPOLLIN};
	int poller = epoll_create1(0);
	char key;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGTSTP, &action, NULL);
	epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	for (;;) {
		if (epoll_wait(poller, &event, 1, -1) < 0) {
			if (!handled)
				dprintf(STDOUT_FILENO, "interrupted\n");
			handled = 0;
		} else if (read(STDIN_FILENO, &key, 1) == 1) {
			dprintf(STDOUT_FILENO, "key %d\n", key);
		} else {
			return 0;
		}
	}
}
