// SPDX-License-Identifier: MIT
// No lock is taken before a fork, since the order of other libraries' fork handlers would make
// that a deadlock. The tables are sound at every instruction, so a child need only open the locks.
#include "symbols.h"
#include "system.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
	// A place after the locks, which is set only in the process that started the recorder.
	FIRST_PROCESS = HCR_LOCK_REGIONS + HCR_REGION_LOCKS,
	LOCKS_SIZE = (FIRST_PROCESS + 1) * sizeof(struct hcr_lock),
	SPINS = 8192,
};

struct hcr_lock *hcr_locks;

static void open_all(void)
{
	if (hcr_locks)
		memset(hcr_locks, 0, LOCKS_SIZE);
}

bool hcr_locks_start(void)
{
	const char *is_alone = hcr_symbol_first("__libc_single_threaded");

	if (is_alone)
		hcr_is_alone = is_alone;
	hcr_locks = hcr_system_map(LOCKS_SIZE);
	if (!hcr_locks)
		return false;
	// This works before any fork handler runs, and without them.
	hcr_system_advise((uintptr_t)hcr_locks, LOCKS_SIZE, MADV_WIPEONFORK);
	open_all(); // a mapping that was never touched would be absent from a core
	hcr_locks[FIRST_PROCESS].is_held = true;
	return true;
}

void hcr_locks_stop(void)
{
	uintptr_t start = (uintptr_t)hcr_locks;

	HCR_PUBLISH(hcr_locks, NULL); // first, for a child that is forked here
	if (start)
		hcr_system_unmap(start, LOCKS_SIZE);
}

bool hcr_is_forked_child(void)
{
	return !hcr_locks[FIRST_PROCESS].is_held;
}

// For kernels, emulators and sandboxes that wipe nothing. Not at the first malloc, whose caller may
// hold the lock that this takes.
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, open_all);
}

HCR_RARE void hcr_lock_wait(struct hcr_lock *lock)
{
	for (unsigned tries = 0;
	     HCR_LOAD(lock->is_held) || __atomic_exchange_n(&lock->is_held, 1, __ATOMIC_ACQUIRE);
	     tries++)
		if (tries >= SPINS) // the holder may not be running
			hcr_system_nap();
}
