// SPDX-License-Identifier: MIT
// No lock is taken before a fork, since the order of other libraries' fork handlers would make
// that a deadlock. The tables are sound at every instruction, so a child need only open the locks.
#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LOCKS_SIZE ((HCR_LOCK_REGIONS + HCR_REGION_LOCKS) * sizeof(struct hcr_lock))

enum {
	SPINS = 256,
	YIELDS = 16,
	NAP_NANOSECONDS = 50000
};

struct hcr_lock *hcr_locks;

static void open_all(void)
{
	if (hcr_locks)
		memset(hcr_locks, 0, LOCKS_SIZE);
}

bool hcr_locks_start(void)
{
	void *locks =
		mmap(NULL, LOCKS_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (locks == MAP_FAILED)
		return false;
	// This works before any fork handler runs, and without them.
	madvise(locks, LOCKS_SIZE, MADV_WIPEONFORK);
	hcr_locks = locks;
	open_all(); // a mapping that was never touched would be absent from a core
	return true;
}

// For kernels and emulators that wipe nothing. Not at the first malloc, whose caller may hold the
// lock that this takes.
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, open_all);
}

HCR_RARE void hcr_lock_wait(struct hcr_lock *lock)
{
	int saved = errno;

	for (unsigned tries = 0;
	     HCR_LOAD(lock->is_held) || __atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE);
	     tries++) {
		if (tries >= SPINS + YIELDS) // the holder may have a lower priority
			syscall(SYS_nanosleep, &(struct timespec){0, NAP_NANOSECONDS}, NULL);
		else if (tries >= SPINS)
			syscall(SYS_sched_yield);
	}
	errno = saved;
}
