// The terminal signals the whole process group, so its signals are not passed on. kill() may have
// been aimed at heapcore alone or at the group, and nothing tells which. So those are always
// passed on, and where the program gets both the original and the copy, the later one is dropped.
#include "capture/relay.h"

#include "capture/proc.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <unistd.h>

#define TWINS_WITHIN 0.25 // seconds

static const int relayed[] = {SIGHUP,  SIGINT,	SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM,
			      SIGTERM, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};

static struct sigaction earlier[HC_LENGTH(relayed)];
static atomic_int program, senders[NSIG];
static atomic_bool asked_to_stop;
static atomic_int stopped_by;

// For the tracer alone.
static struct delivery {
	pid_t sender;
	bool is_copy;
	double time;
} latest[NSIG];

static bool stops_job(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static void forget_stop(void)
{
	asked_to_stop = false;
	stopped_by = 0;
}

// heapcore stops only after the program, whose handler may first have a terminal to put right.
// It does not stop with a program that was stopped on its own: nobody would continue it.
static void follow_program(void)
{
	struct sigaction ours;
	sigset_t only;
	int number = stopped_by;

	if (!number || !atomic_exchange(&asked_to_stop, false))
		return;
	number = stops_job(number) ? number : SIGTSTP;
	sigemptyset(&only);
	sigaddset(&only, number);
	sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	sigaction(number, &ours, NULL);
}

static void pass_on(int number, siginfo_t *signal, void *context)
{
	int saved = errno;
	// A hang-up is sent to the session's leader alone.
	bool is_ours_alone = (number == SIGHUP || number == SIGCONT) && getsid(0) == getpid();

	(void)context;
	if (number == SIGCONT)
		forget_stop();
	if (signal->si_code <= 0 ? signal->si_pid != program : is_ours_alone || number == SIGALRM) {
		senders[number] = signal->si_pid;
		kill(program, number);
	}
	if (stops_job(number)) {
		asked_to_stop = true;
		follow_program();
	}
	errno = saved;
}

void hc_relay_begin(pid_t pid)
{
	struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};

	program = pid;
	forget_stop();
	for (size_t i = 0; i < HC_LENGTH(relayed); i++)
		sigaction(relayed[i], &action, &earlier[i]);
}

void hc_relay_end(void)
{
	for (size_t i = 0; i < HC_LENGTH(relayed); i++) {
		// Drops one that was meant for the program, and that no thread here has taken yet.
		signal(relayed[i], SIG_IGN);
		sigaction(relayed[i], &earlier[i], NULL);
	}
}

bool hc_relay_admit(pid_t tid, siginfo_t *signal)
{
	if (signal->si_code != SI_USER)
		return true;
	struct delivery now = {signal->si_pid, signal->si_pid == getpid(), hc_clock()};
	struct delivery *before = &latest[signal->si_signo];

	if (now.is_copy) {
		now.sender = signal->si_pid = senders[signal->si_signo];
		ptrace(PTRACE_SETSIGINFO, tid, NULL, signal);
	}
	bool is_twin = before->sender == now.sender && before->is_copy != now.is_copy &&
		       now.time - before->time < TWINS_WITHIN;
	*before = is_twin ? (struct delivery){0} : now;
	return !is_twin;
}

void hc_relay_program_stopped(int number)
{
	stopped_by = number;
	follow_program();
}
