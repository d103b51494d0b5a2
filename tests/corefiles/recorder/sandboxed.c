// Confines itself as the first argument says, and then allocates. Any call that is not allowed
// kills it. With "exec" or "exec-without-copying", the rest of the arguments are a program to run
// under a filter.
#include "ready.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#define LENGTH(array) (sizeof(array) / sizeof(*(array)))
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)
#define ON(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), action
#define LIKE_STRICT_MODE LOAD(nr), ON(read, ALLOW), ON(write, ALLOW), ON(exit, ALLOW)

enum {
	THREADS = 3,
	BLOCKS = 5000,
	HEAP_BYTES = 100 << 20,
};

static struct sock_filter no_memory[] = {LIKE_STRICT_MODE, KILL};
// mmap() is allowed, but only for anonymous memory that cannot be executed.
static struct sock_filter some_memory[] = {
	LIKE_STRICT_MODE,
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 6),
	LOAD(args[2]),
	BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 4, 0),
	LOAD(args[3]),
	BPF_STMT(BPF_ALU | BPF_AND | BPF_K, MAP_ANONYMOUS),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
	ALLOW,
	KILL,
};
static struct sock_filter no_copying[] = {LOAD(nr), ON(process_vm_readv, KILL), ALLOW};
// What an unwinder or a lock might call, and a small program does not.
static struct sock_filter no_extras[] = {LOAD(nr),
					 ON(madvise, KILL),
					 ON(rt_sigprocmask, KILL),
					 ON(sched_yield, KILL),
					 ON(nanosleep, KILL),
					 ON(prctl, KILL),
					 ON(process_vm_readv, KILL),
					 ALLOW};

static void *volatile newest;
static int threads_ready, threads_done, is_confined;
static long blocks, strict_from = -1;

SITE void keep_block(void)
{
	void **block = malloc(24);

	CHECK(block);
	*block = __atomic_exchange_n(&newest, block, __ATOMIC_RELAXED);
}

SITE void under_pages(long count)
{
	char pages[20000];

	KEEP(pages);
	for (long i = 0; i < count; i++) {
		if (i == strict_from)
			CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		keep_block();
	}
	KEEP(pages);
}

// Blocks come from the thread's cache, so that malloc itself never waits for a lock.
SITE void churn(void)
{
	char pages[20000];

	KEEP(pages);
	void *block = malloc(56);
	KEEP(block);
	free(block);
}

SITE void *in_thread(void *unused)
{
	free(malloc(56));
	__atomic_add_fetch(&threads_ready, 1, __ATOMIC_SEQ_CST);
	while (!__atomic_load_n(&is_confined, __ATOMIC_SEQ_CST))
		free(malloc(56));
	for (int i = 0; i < BLOCKS; i++)
		churn();
	__atomic_add_fetch(&threads_done, 1, __ATOMIC_SEQ_CST);
	syscall(SYS_exit, 0);
	return unused;
}

static void install(struct sock_filter *code, size_t length, bool is_for_all_threads)
{
	struct sock_fprog filter = {length, code};

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(is_for_all_threads ? !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
					    SECCOMP_FILTER_FLAG_TSYNC, &filter)
				 : !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
}

static void confine_threads(void)
{
	pthread_t thread;

	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&thread, NULL, in_thread, NULL));
	while (__atomic_load_n(&threads_ready, __ATOMIC_SEQ_CST) < THREADS)
		usleep(1000);
	install(no_memory, LENGTH(no_memory), true);
	__atomic_store_n(&is_confined, 1, __ATOMIC_SEQ_CST);
	while (__atomic_load_n(&threads_done, __ATOMIC_SEQ_CST) < THREADS)
		continue;
}

// As libseccomp does, to learn what the kernel supports.
static void fail_to_confine(void)
{
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, 8) < 0);
}

static const char *how;
static char ready_line[32];

SITE void confine(void)
{
	if (strcmp(how, "strict") == 0)
		CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
	else if (strcmp(how, "strict_later") == 0)
		strict_from = blocks / 2;
	else if (strcmp(how, "no_memory") == 0)
		install(no_memory, LENGTH(no_memory), false);
	else if (strcmp(how, "some_memory") == 0)
		install(some_memory, LENGTH(some_memory), false);
	else if (strcmp(how, "threads") == 0)
		confine_threads();
	else if (strcmp(how, "no_counter") == 0)
		CHECK(!prctl(PR_SET_TSC, PR_TSC_SIGSEGV));
	else
		fail_to_confine();
}

SITE void work_and_end(void)
{
	char byte;

	confine();
	under_pages(blocks);
	KEEP(write(STDOUT_FILENO, ready_line, strlen(ready_line)));
	KEEP(read(STDIN_FILENO, &byte, 1));
	syscall(SYS_exit, 0);
}

// Arguments: how to confine itself, the number of blocks, and "coroutine" to work on one.
int main(int argc, char **argv)
{
	static char stack[64 << 10];
	ucontext_t coroutine;

	CHECK(argc > 2);
	if (strcmp(argv[1], "exec") == 0) {
		install(no_extras, LENGTH(no_extras), false);
		return execv(argv[2], argv + 2);
	}
	if (strcmp(argv[1], "exec-without-copying") == 0) {
		install(no_copying, LENGTH(no_copying), false);
		return execv(argv[2], argv + 2);
	}
	how = argv[1];
	blocks = atol(argv[2]);
	snprintf(ready_line, sizeof(ready_line), "ready %d\n", getpid());
	// After this, malloc needs no system call.
	CHECK(mallopt(M_TOP_PAD, HEAP_BYTES) && mallopt(M_TRIM_THRESHOLD, 2 * HEAP_BYTES));
	keep_block();
	if (argc == 3)
		work_and_end();
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	makecontext(&coroutine, work_and_end, 0);
	return setcontext(&coroutine);
}
