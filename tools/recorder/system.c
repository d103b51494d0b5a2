// SPDX-License-Identifier: MIT
// A filter that the program installs is copied, and each call is tried on the copy first. One that
// the process inherited cannot be read, so under it the recorder keeps to calls that the loader or
// malloc itself makes: mmap, mprotect and futex.
#include "system.h"

#include "attached.h"
#include "symbols.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#if defined(__x86_64__) && defined(__LP64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else // filters are not run, and forbid everything
#define ARCHITECTURE 0
#endif

#ifdef __aarch64__
#define VDSO_CLOCK "__kernel_clock_gettime"
#else
#define VDSO_CLOCK "__vdso_clock_gettime"
#endif

#ifdef SYS_mmap
#define MAP_CALL SYS_mmap
#else
#define MAP_CALL SYS_mmap2
#endif

#define CALL(number, ...) \
	(&(struct seccomp_data){.nr = (number), .arch = ARCHITECTURE, .args = {__VA_ARGS__}})

enum {
	NAP_NANOSECONDS = 20000,
	// A thread may never end its call: it was left behind by a fork, or jumped out of a
	// handler.
	MOST_NAPS_FOR_THREADS = 10000,
	UNLIKELY_WORD = 0x6b1d93a7,
};

bool hcr_has_coarse_clock;
int (*hcr_read_clock)(clockid_t, struct timespec *);

static long (*system_call)(long, ...);
static const struct hcr_seccomp_filter *newest_filter;
static bool has_inherited_filter, are_calls_forbidden, is_precise_clock_forbidden, has_vdso;
static unsigned suspensions, calls_under_way;
static const struct timespec nap_length = {0, NAP_NANOSECONDS};
static uint32_t never_changed;

static bool is_allowed(const struct seccomp_data *call)
{
	if (HCR_LOAD(are_calls_forbidden))
		return false;
	for (const struct hcr_seccomp_filter *filter = HCR_LOAD(newest_filter); filter;
	     filter = filter->previous)
		if (!call->arch || !hcr_seccomp_allows(filter->code, call))
			return false;
	return true;
}

static void end_call(void)
{
	__atomic_sub_fetch(&calls_under_way, 1, __ATOMIC_RELEASE);
}

// After true, the caller makes the call and then calls end_call().
static bool begin_call(const struct seccomp_data *call)
{
	hcr_scrub_deeper();
	__atomic_add_fetch(&calls_under_way, 1, __ATOMIC_SEQ_CST);
	if (!__atomic_load_n(&suspensions, __ATOMIC_SEQ_CST) && is_allowed(call))
		return true;
	end_call();
	return false;
}

// Asking prctl() could itself be fatal, but the loader has just opened and read files. True also
// where there is no /proc.
static bool may_have_filter(void)
{
	static const char unconfined[] = "\nSeccomp:\t0";
	long file =
		system_call(SYS_openat, (long)AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
	size_t matched = 0;
	char text[512];
	long size;

	if (file < 0)
		return true;
	while (unconfined[matched] && (size = system_call(SYS_read, file, text, sizeof(text))) > 0)
		for (long i = 0; i < size && unconfined[matched]; i++)
			matched = text[i] == unconfined[matched] ? matched + 1 : text[i] == '\n';
	system_call(SYS_close, file);
	return unconfined[matched];
}

static int ask_kernel_for_time(clockid_t clock, struct timespec *out)
{
	int saved = errno;
	int result = (int)system_call(SYS_clock_gettime, (long)clock, out);

	errno = saved;
	return result;
}

// Not libc's function: before glibc 2.31, it crashes until libc has been initialized.
static void find_clock(void)
{
	void *in_vdso = hcr_symbol_first(VDSO_CLOCK);

	has_vdso = in_vdso;
	hcr_read_clock = in_vdso ? (__typeof__(hcr_read_clock))in_vdso : ask_kernel_for_time;
	hcr_has_coarse_clock = true;
}

void hcr_system_start(long (*make_call)(long, ...))
{
	system_call = make_call;
	has_inherited_filter =
		hcr_attachment.is_loaded_late ? hcr_attachment.has_filter : may_have_filter();
	find_clock();
}

void *hcr_system_map(size_t size)
{
	const int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_ANONYMOUS;

	if (!begin_call(CALL(MAP_CALL, 0, size, protection, flags, UINT32_MAX)))
		return NULL;
	int saved = errno;
	void *start = mmap(NULL, size, protection, flags, -1, 0);
	errno = saved;
	end_call();
	return start == MAP_FAILED ? NULL : start;
}

void hcr_system_unmap(uintptr_t start, size_t size)
{
	if (!begin_call(CALL(SYS_munmap, start, size)))
		return;
	int saved = errno;
	munmap(HCR_AT(void, start), size);
	errno = saved;
	end_call();
}

void hcr_system_advise(uintptr_t start, size_t size, int advice)
{
	if (has_inherited_filter || !begin_call(CALL(SYS_madvise, start, size, advice)))
		return;
	int saved = errno;
	madvise(HCR_AT(void, start), size, advice);
	errno = saved;
	end_call();
}

bool hcr_system_protect(uintptr_t start, size_t size, int protection)
{
	if (!begin_call(CALL(SYS_mprotect, start, size, protection)))
		return false;
	int saved = errno;
	bool is_done = mprotect(HCR_AT(void, start), size, protection) == 0;
	errno = saved;
	end_call();
	return is_done;
}

// Sleeps if the word has the value. Gives the error, or ENOSYS where the call is not allowed.
static int wait_on_word(uintptr_t address, long value, const struct timespec *limit)
{
	if (!begin_call(CALL(SYS_futex, address, FUTEX_WAIT_PRIVATE, value, (uintptr_t)limit)))
		return ENOSYS;
	int saved = errno;
	int error = system_call(SYS_futex, address, (long)FUTEX_WAIT_PRIVATE, value, limit, 0L, 0L)
			    ? errno
			    : 0;
	errno = saved;
	end_call();
	return error;
}

// The kernel has to read the word to compare it.
bool hcr_system_can_read(uintptr_t address)
{
	static const struct timespec at_once;
	int error = wait_on_word(address & -sizeof(uint32_t), UNLIKELY_WORD, &at_once);

	return error == EAGAIN || error == ETIMEDOUT;
}

bool hcr_system_copy(void *to, uintptr_t from, size_t size)
{
	struct iovec local = {to, size}, remote = {HCR_AT(void, from), size};

	// The thread's id and not the process's, whose first thread may have ended.
	if (has_inherited_filter || !begin_call(CALL(SYS_gettid, 0)))
		return false;
	long self = system_call(SYS_gettid);
	int saved = errno;
	bool is_done =
		is_allowed(CALL(SYS_process_vm_readv, self, (uintptr_t)&local, 1,
				(uintptr_t)&remote, 1)) &&
		system_call(SYS_process_vm_readv, self, &local, 1L, &remote, 1L, 0L) == (long)size;
	errno = saved;
	end_call();
	return is_done;
}

long hcr_system_process_id(void)
{
	if (!begin_call(CALL(SYS_getpid, 0)))
		return 0;
	long id = system_call(SYS_getpid);
	end_call();
	return id;
}

void hcr_system_nap(void)
{
	wait_on_word((uintptr_t)&never_changed, 0, &nap_length);
}

void hcr_system_complain(const char *message)
{
	if (!begin_call(CALL(SYS_write, STDERR_FILENO, (uintptr_t)message, strlen(message))))
		return;
	int saved = errno;
	system_call(SYS_write, (long)STDERR_FILENO, message, strlen(message));
	errno = saved;
	end_call();
}

// With some clock sources this is a system call. The coarse clock never is, given a vDSO.
uint64_t hcr_system_time(void)
{
	struct timespec now = {0};

	if (HCR_LOAD(is_precise_clock_forbidden) ||
	    !begin_call(CALL(SYS_clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&now)))
		return hcr_system_coarse_time();
	hcr_read_clock(CLOCK_MONOTONIC, &now);
	end_call();
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void hcr_system_suspend(bool awaits_threads)
{
	int saved = errno;

	if (!has_vdso)
		HCR_PUBLISH(hcr_has_coarse_clock, false);
	__atomic_add_fetch(&suspensions, 1, __ATOMIC_SEQ_CST);
	for (unsigned naps = 0; awaits_threads && naps < MOST_NAPS_FOR_THREADS &&
				__atomic_load_n(&calls_under_way, __ATOMIC_SEQ_CST);
	     naps++)
		// hcr_system_nap() is suspended too.
		if (is_allowed(CALL(SYS_futex, (uintptr_t)&never_changed, FUTEX_WAIT_PRIVATE, 0,
				    (uintptr_t)&nap_length)))
			system_call(SYS_futex, &never_changed, (long)FUTEX_WAIT_PRIVATE, 0L,
				    &nap_length, 0L, 0L);
	errno = saved;
}

void hcr_system_resume(void)
{
	__atomic_sub_fetch(&suspensions, 1, __ATOMIC_SEQ_CST);
}

void hcr_system_obey(struct hcr_seccomp_filter *filter)
{
	filter->previous = HCR_LOAD(newest_filter);
	while (!__atomic_compare_exchange_n(&newest_filter, &filter->previous, filter, false,
					    __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
		continue;
}

void hcr_system_forbid_calls(void)
{
	HCR_PUBLISH(are_calls_forbidden, true);
}

void hcr_system_forbid_precise_clock(void)
{
	HCR_PUBLISH(is_precise_clock_forbidden, true);
}
