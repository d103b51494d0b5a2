// Preloaded into heapcore, kills it just before its DIE_AT-th change to a traced thread. Beforehand
// it sends that thread the signal FIRST_SEND, if that is set. With SURVIVE, it only does that.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	POKEDATA = 5,
	CONT = 7,
	DETACH = 17,
	SYSCALL = 24,
	SETREGSET = 0x4205,
	SETSIGMASK = 0x420b,
	POKES_THAT_COUNT = 16, // one in so many
};

long ptrace(int request, pid_t tid, void *address, void *data)
{
	static int steps, pokes;
	long (*next)(int, pid_t, void *, void *) = dlsym(RTLD_NEXT, "ptrace");
	const char *last = getenv("DIE_AT"), *signal = getenv("FIRST_SEND");

	if ((request == CONT || request == DETACH || request == SYSCALL || request == SETREGSET ||
	     request == SETSIGMASK || (request == POKEDATA && ++pokes % POKES_THAT_COUNT == 0)) &&
	    ++steps == atoi(last)) {
		fputs("step reached\n", stderr);
		if (signal)
			syscall(SYS_tkill, tid, atoi(signal));
		if (!getenv("SURVIVE"))
			kill(getpid(), SIGKILL);
	}
	return next(request, tid, address, data);
}
