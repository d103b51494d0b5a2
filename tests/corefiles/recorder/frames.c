// Allocates 100 blocks under each kind of frame, so that both a first unwinding and the
// recognition of a known stack are at work. With an argument, a child process does it.
#include "ready.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

enum {
	ROUNDS = 100
};

static void *volatile last;

SITE void leaf(void)
{
	last = malloc(48); // NOLINT(bugprone-signal-handler): the signal is raised outside malloc
}

#define CALLER(name, call)   \
	SITE void name(void) \
	{                    \
		call;        \
		KEEP(last);  \
	}

// The same frame size, so that only a return address tells their stacks apart.
CALLER(twin_one, leaf())
CALLER(twin_two, (KEEP(2), leaf()))

SITE void under_alloca(size_t size)
{
	KEEP(alloca(size));
	leaf();
	KEEP(last);
}

// With these, the stack pointer in `leaf` is the same for different callers.
CALLER(small_outer, (KEEP(alloca(64)), under_alloca(128)))
CALLER(large_outer, (KEEP(alloca(128)), under_alloca(64)))

SITE void under_alignment(size_t size)
{
	_Alignas(128) char aligned[128];

	KEEP(aligned);
	KEEP(alloca(size));
	leaf();
	KEEP(last);
}

SITE void under_huge_frame(void)
{
	char huge[3 << 20];

	KEEP(huge);
	leaf();
	KEEP(huge);
}

SITE void in_handler(int signal)
{
	leaf();
	KEEP(signal);
}
CALLER(under_signal, raise(SIGUSR1))

SITE void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		leaf();
	KEEP(depth);
}

SITE void *in_thread(void *unused)
{
	for (int i = 0; i < ROUNDS; i++)
		leaf();
	return unused;
}
CALLER(in_coroutine, in_thread(NULL))

static inline __attribute__((always_inline)) void inlined(void)
{
	leaf();
}
CALLER(under_inlined, inlined())

#ifdef __x86_64__
// Its unwind information places the return address far past the end of the stack.
void under_false_information(void);
__asm__(".text\n.type under_false_information, @function\nunder_false_information:\n"
	".cfi_startproc\nsub $8, %rsp\n.cfi_def_cfa_offset 2000000\ncall leaf\nadd $8, %rsp\nret\n"
	".cfi_endproc\n.size under_false_information, .-under_false_information");
#else
CALLER(under_false_information, (KEEP(3), leaf()))
#endif

int main(int argc, char **argv)
{
	static char stack[16 << 10];
	static ucontext_t coroutine, home;
	pthread_t thread;

	KEEP(malloc(1));
	if (argc > 1 && argv[1] && fork())
		return wait(NULL) < 0;
	signal(SIGUSR1, in_handler);
	for (int i = 0; i < ROUNDS; i++) {
		if (i % 4 < 2)
			twin_one(), twin_two(), small_outer(), large_outer();
		else
			twin_two(), twin_one(), large_outer(), small_outer();
		under_alignment(16 + i % 3 * 128);
		under_huge_frame();
		under_signal();
		under_inlined();
		under_false_information();
		recurse(200);
	}
	CHECK(!pthread_create(&thread, NULL, in_thread, NULL) && !pthread_join(thread, NULL));
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	coroutine.uc_link = &home;
	makecontext(&coroutine, in_coroutine, 0);
	swapcontext(&home, &coroutine);
	ready();
}
