// The system call from which a stopped thread is returning, as its registers show it.
// Only x86 shows enough: aarch64 has overwritten the first argument by the time of the stop.
#pragma once

#include <heapcore/util/alloc.h>

#include <sys/types.h>

// The numbers are those of x86-64. An i386 call is translated.
enum hc_syscall_number {
	HC_SYS_OTHER = -1,
	HC_SYS_READ = 0,
	HC_SYS_WRITE = 1,
	HC_SYS_POLL = 7,
	HC_SYS_READV = 19,
	HC_SYS_WRITEV = 20,
	HC_SYS_SENDFILE = 40,
	HC_SYS_CONNECT = 42,
	HC_SYS_ACCEPT = 43,
	HC_SYS_SENDTO = 44,
	HC_SYS_RECVFROM = 45,
	HC_SYS_SENDMSG = 46,
	HC_SYS_RECVMSG = 47,
	HC_SYS_SEMOP = 65,
	HC_SYS_SIGTIMEDWAIT = 128,
	HC_SYS_IO_GETEVENTS = 208,
	HC_SYS_SEMTIMEDOP = 220,
	HC_SYS_EPOLL_WAIT = 232,
	HC_SYS_SPLICE = 275,
	HC_SYS_EPOLL_PWAIT = 281,
	HC_SYS_ACCEPT4 = 288,
	HC_SYS_RECVMMSG = 299,
	HC_SYS_SENDMMSG = 307,
	HC_SYS_GETRANDOM = 318,
	HC_SYS_IO_URING_ENTER = 426,
	HC_SYS_EPOLL_PWAIT2 = 441
};

// As a result, this has the kernel run the call again, or fail it with EINTR if a signal handler
// runs first. It is the kernel's ERESTARTNOHAND.
enum {
	HC_RESTART = -514
};

struct hc_syscall {
	int64_t number, result;
	uint64_t arguments[6];
	uint64_t pc, sp, flags; // `pc` follows the instruction that made the call
	bool is_32_bit;
};

// False where the thread is in no call.
bool hc_syscall_read(pid_t tid, struct hc_syscall *out);
// Sets all of a 64-bit call in one step.
bool hc_syscall_write(pid_t tid, const struct hc_syscall *call);
// The same in a copy of the general registers.
void hc_syscall_store(const struct hc_syscall *call, void *registers);
void hc_syscall_restart(pid_t tid);
// Makes the result of a finished call final: the thread no longer counts as being in the call.
void hc_syscall_settle(pid_t tid);
