// blocking CALL [seccomp]: prints "child PID" of a child that waits to be killed, then "ready", and
// makes one call of blocking_calls.h. A second thread obeys its input: at 's' it takes some of
// what is being sent, and at 'r' it releases the call. The last line is the call's result.
// SIGUSR1 has a handler. With "seccomp", a call of poll kills the process.
#include "blocking_calls.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>

static const struct blocking_call *chosen = blocking_calls;
static struct exchange exchange;

static void *obey(void *unused)
{
	for (int key; (key = getchar()) != EOF && key != 'r';) {
		drain_some(&exchange, LARGE / 4);
		dprintf(STDOUT_FILENO, "taken\n");
	}
	chosen->release(&exchange);
	return unused;
}

static void handle(int number)
{
	(void)number;
}

static void forbid_poll(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_poll, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
	struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		abort();
}

int main(int count, char **arguments)
{
	pid_t child = fork();
	pthread_t peer;

	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	while (strcmp(chosen->name, arguments[1]) != 0)
		chosen++;
	exchange = open_exchange(chosen);
	exchange.caller = pthread_self();
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL);
	pthread_create(&peer, NULL, obey, NULL);
	if (count > 2)
		forbid_poll();
	dprintf(STDOUT_FILENO, "child %d\nready %d\n", child, getpid());
	long result = chosen->call(&exchange);
	int failure = errno;
	bool is_whole = result == chosen->expected;

	dprintf(STDOUT_FILENO, "returned\n");
	if (!is_whole)
		close(exchange.ours);
	pthread_join(peer, NULL);
	if (is_whole)
		puts("whole");
	else if (result < 0)
		printf("failed: %s\n", strerror(failure));
	else
		printf("short: %ld, and the peer took %zu\n", result, exchange.moved);
	return 0;
}
