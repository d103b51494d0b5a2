// Stacks of every kind, and which words on them still count.
#include "plant.h"

#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

enum {
	STACK_SIZE = 256 << 10,
	SMALL_STACK_SIZE = 100 << 10 // below the size that gets a mapping of its own
};

static root global;
static __thread root thread_local;

static void *finish(void *unused)
{
	lose_deep_in_stack(UNREFERENCED);
	wipe_stack();
	return unused;
}

static void *sleep_on(void *unused)
{
	root on_stack = NULL;

	hang(&on_stack, plant_chain(3, ANCHORED));
	hang(&thread_local, plant_chain(3, ANCHORED));
	lose_deep_in_stack(UNREFERENCED);
	park();
	return unused;
}

// Pointers that anchor nothing: in freed blocks, below a stack pointer, on a finished thread's
// stack.
SCENARIO(stale)
{
	spawn(sleep_on, 0);
	await_workers(1);
	pthread_join(spawn(finish, 0), NULL);
	lose_deep_in_stack(UNREFERENCED);
	for (int i = 0; i < 100; i++) {
		int holder = plant(64 + below(2000), FREED);
		hang(&at(holder)[6], plant(any_size(), UNREFERENCED));
		plant_mix(&global, 1);
	}
	release(0, 1);
}

static void stay_in_handler(int number)
{
	root on_stack = NULL;

	(void)number;
	hang(&on_stack, plant_chain(3, ANCHORED));
	park();
}

static TIDY void use_signal_stack(void *memory)
{
	require(!sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SMALL_STACK_SIZE}, NULL));
}

static void *be_interrupted(void *place)
{
	static char in_data[SMALL_STACK_SIZE];
	root on_stack = NULL;

	hang(&on_stack, plant_chain(3, ANCHORED));
	lose_deep_in_stack(UNREFERENCED);
	if ((intptr_t)place == 0)
		use_signal_stack(at(plant(SMALL_STACK_SIZE, ANCHORED)));
	else
		use_signal_stack((intptr_t)place == 1 ? in_data : map(SMALL_STACK_SIZE));
	plant_chain(3, LEAKED); // right behind a stack in the heap
	wipe_stack();
	raise(SIGUSR1);
	return NULL;
}

static TIDY void hold_while_interrupted(void)
{
	root on_stack = NULL;

	hang(&on_stack, plant_chain(3, ANCHORED));
	wipe_stack();
	raise(SIGUSR1);
}

static void *be_interrupted_on_own_stack(void *unused)
{
	char in_frame[SMALL_STACK_SIZE];

	use_signal_stack(in_frame);
	hold_while_interrupted();
	return unused;
}

// Handlers run on alternate stacks: in the heap, in .bss, in a mapping, and in an outer frame.
SCENARIO(signal_stacks)
{
	// On i386 the kernel pushes another kind of frame without SA_SIGINFO.
	int flags = SA_ONSTACK | (seed % 2 ? 0 : SA_SIGINFO);

	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_in_handler, .sa_flags = flags},
		  NULL);
	for (int place = 0; place < 3; place++)
		spawn(be_interrupted, place);
	spawn(be_interrupted_on_own_stack, 0);
	await_workers(4);
}

static TIDY void spawn_in_allocation(void *(*body)(void *), size_t size)
{
	spawn_on(body, at(plant(size, ANCHORED)), size);
}

static void *keep_and_sleep(void *unused)
{
	root on_stack = NULL;

	plant_mix(&on_stack, 20);
	plant_mix(&thread_local, 20);
	lose_deep_in_stack(EITHER);
	free(malloc(300)); // is lost, unless this thread's cache is found
	park();
	return unused;
}

// Threads whose stack, TLS and control block lie in an arena's chunk and in a mapped one.
SCENARIO(allocated_stacks)
{
	mallopt(M_MMAP_THRESHOLD, 2 * STACK_SIZE);
	spawn_in_allocation(keep_and_sleep, STACK_SIZE);
	plant_mix(&global, 50);
	spawn_in_allocation(keep_and_sleep, 4 * STACK_SIZE);
	await_workers(2);
	release(0, 1);
}

static ucontext_t caller, suspended, running;

static void suspend(void)
{
	root on_stack = NULL;

	hang(&on_stack, plant_chain(3, ANCHORED));
	wipe_stack();
	swapcontext(&suspended, &caller);
}

static void run_on(void)
{
	root on_stack = NULL;

	plant_mix(&on_stack, 50);
	release(0, 1);
	wipe_stack();
	await_core();
}

static TIDY void prepare(ucontext_t *context, void (*body)(void))
{
	getcontext(context);
	context->uc_stack = (stack_t){.ss_sp = at(plant(SMALL_STACK_SIZE, ANCHORED)),
				      .ss_size = SMALL_STACK_SIZE};
	makecontext(context, body, 0);
}

// The only thread runs on a stack in the heap; its own stack and another coroutine's hold blocks.
SCENARIO(coroutines)
{
	root on_stack = NULL;

	hang(&on_stack, plant_chain(3, ANCHORED));
	prepare(&suspended, suspend);
	swapcontext(&caller, &suspended);
	prepare(&running, run_on);
	swapcontext(&caller, &running);
}

static void *fill_cache(void *unused)
{
	root on_stack = NULL;

	plant_mix(&on_stack, 100);
	release(0, 1);
	park();
	return unused;
}

static void go_on_in_child(void)
{
	pid_t child = fork();

	if (child)
		_exit(waitpid(child, NULL, 0) != child);
}

// A child, in which the stack and the cache of its parent's other thread are left behind.
SCENARIO(forked)
{
	for (int i = 0; i < 20; i++)
		plant_chain(2, LEAKED);
	spawn(fill_cache, 0);
	await_workers(1);
	go_on_in_child();
	plant_chain(3, LEAKED);
}

static void *fork_here(void *unused)
{
	root on_stack = NULL;

	plant_mix(&on_stack, 100);
	release(0, 1);
	go_on_in_child();
	wipe_stack();
	await_core();
	return unused;
}

// The same, but it is the main thread that is left behind.
SCENARIO(forked_by_thread)
{
	root on_stack = NULL;

	hang(&on_stack, plant_chain(3, ANCHORED));
	free(malloc(300));
	wipe_stack();
	pthread_join(spawn(fork_here, 0), NULL);
}

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	usleep(20000);
	plant_mix(&global, 100);
	release(0, 1);
	wipe_stack();
	await_core();
	return NULL;
}

SCENARIO(main_exited)
{
	lose_deep_in_stack(UNREFERENCED);
	free(malloc(300));
	spawn(outlive, (intptr_t)pthread_self());
	wipe_stack();
	pthread_exit(NULL);
}
