// Allocates on stacks that a careless unwinder does not survive. The first argument names the case.
// For x86-64. Bound at once, since lazy binding alone would overflow the smallest stacks.
#include "ready.h"

#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
	PAGE = 4096,
	STACK_SIZE = 16 * PAGE,
	ROUNDS = 100, // enough for the recorder to learn the stack
	PAINT = 0xa5,
};

typedef void task(void);

// Each calls a task on another stack. The first has no unwind information. The others' says that
// their caller's frame lies just above the new stack, or two pages above it.
void switch_bare(char *top, task *run);
void switch_falsely(char *top, task *run);
void switch_far(char *top, task *run);
#define SWITCH \
	"push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; ret\n"
__asm__(".text\nswitch_bare:\n" SWITCH "switch_falsely:\n.cfi_startproc\n" SWITCH ".cfi_endproc\n"
	"switch_far:\n.cfi_startproc\n.cfi_def_cfa_offset 8200\n" SWITCH ".cfi_endproc\n");

static void *volatile last;

// Its lowest byte, with pages that cannot be read below and above.
static char *guarded_stack(size_t size)
{
	char *area = mmap(NULL, size + 5 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(area != MAP_FAILED && !mprotect(area + PAGE, size, PROT_READ | PROT_WRITE));
	return area + PAGE;
}

SITE void allocate(void)
{
	// NOLINTBEGIN(bugprone-signal-handler): signals are raised outside malloc
	free(last);
	last = malloc(100);
	// NOLINTEND(bugprone-signal-handler)
}

SITE void allocate_realigned(void)
{
	_Alignas(64) char aligned[64];

	KEEP(aligned);
	KEEP(alloca(last ? 16 : 32));
	allocate();
	KEEP(aligned);
}

SITE void in_handler(int signal)
{
	allocate();
	KEEP(signal);
}

SITE void allocate_by_signal(void)
{
	KEEP(raise(SIGUSR1));
}

SITE void allocate_under_pages(void)
{
	char pages[3 * PAGE];

	KEEP(pages);
	allocate();
	KEEP(pages);
}

SITE void in_coroutine(void)
{
	allocate_under_pages();
	KEEP(0);
}

static void switch_stacks(void (*enter)(char *, task *), size_t misalignment)
{
	task *const tasks[] = {allocate, allocate_realigned, allocate_by_signal, in_coroutine};
	char *top = guarded_stack(STACK_SIZE) + STACK_SIZE - misalignment;

	for (size_t i = 0; i < (misalignment ? 1 : sizeof(tasks) / sizeof(*tasks)); i++)
		for (int round = 0; round < ROUNDS; round++)
			enter(top, tasks[i]);
}

// The memory above a stack can be read at first, and later cannot.
static void *lose_neighbour(void *unused)
{
	char *top = guarded_stack(2 * STACK_SIZE) + STACK_SIZE;

	for (int round = 0; round < 2 * ROUNDS; round++) {
		if (round == ROUNDS)
			CHECK(!mprotect(top, STACK_SIZE, PROT_NONE));
		switch_far(top, allocate);
	}
	return unused;
}

static void run_in_context(size_t size)
{
	static ucontext_t coroutine, home;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = guarded_stack(size), .ss_size = size};
	coroutine.uc_link = &home;
	makecontext(&coroutine, allocate, 0);
	swapcontext(&home, &coroutine);
}

static size_t bytes_used(const char *painted, size_t size)
{
	size_t untouched = 0;

	while (untouched < size && painted[untouched] == (char)PAINT)
		untouched++;
	return size - untouched;
}

static void do_nothing(int signal)
{
	(void)signal;
}

// A signal frame's size depends on the processor, so it is measured, and `spare` is added to it.
static void run_on_signal_stack(size_t spare)
{
	struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_ONSTACK};
	stack_t stack = {.ss_sp = guarded_stack(STACK_SIZE), .ss_size = STACK_SIZE};

	memset(stack.ss_sp, PAINT, STACK_SIZE);
	CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR1, &action, NULL) && !raise(SIGUSR1));
	stack.ss_size = bytes_used(stack.ss_sp, STACK_SIZE) + spare;
	action.sa_handler = in_handler;
	CHECK(!sigaltstack(&stack, NULL) && !sigaction(SIGUSR1, &action, NULL));
	for (int round = 0; round < ROUNDS; round++)
		allocate_by_signal();
}

SITE void allocate_much(void)
{
	static void *blocks[50000];

	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		blocks[i] = realloc(calloc(1, 24), 40);
	for (size_t i = 0; i < sizeof(blocks) / sizeof(*blocks); i++)
		free(blocks[i]);
}

// Of new and known stacks, unusual frames, and tables that grow and shrink.
static void print_stack_use(void)
{
	char *stack = memset(guarded_stack(STACK_SIZE), PAINT, STACK_SIZE);

	switch_falsely(stack + STACK_SIZE, allocate_much);
	switch_falsely(stack + STACK_SIZE, allocate_realigned);
	printf("%zu\n", bytes_used(stack, STACK_SIZE));
}

int main(int argc, char **argv)
{
	pthread_t thread;

	CHECK(argc > 1);
	allocate();
	signal(SIGUSR1, in_handler);
	if (strcmp(argv[1], "bare") == 0)
		switch_stacks(switch_bare, 0);
	else if (strcmp(argv[1], "false") == 0)
		switch_stacks(switch_falsely, 0);
	else if (strcmp(argv[1], "far") == 0)
		switch_stacks(switch_far, 0);
	else if (strcmp(argv[1], "misaligned") == 0)
		switch_stacks(switch_bare, 8);
	else if (strcmp(argv[1], "neighbour") == 0)
		CHECK(!lose_neighbour(NULL) &&
		      !pthread_create(&thread, NULL, lose_neighbour, NULL) &&
		      !pthread_join(thread, NULL));
	else if (strcmp(argv[1], "context") == 0)
		run_in_context(2048);
	else if (strcmp(argv[1], "signal_stack") == 0)
		run_on_signal_stack(1200);
	else
		print_stack_use();
	ready();
}
