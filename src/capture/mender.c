#include "capture/mender.h"

#include "capture/descriptor.h"
#include "capture/proc.h"
#include "capture/reader.h"
#include "capture/transfer.h"

#include <heapcore/core/mem.h>

#include <errno.h>
#include <limits.h>

enum kind {
	RECEIVE, // on the descriptor in the first argument, as are the next two
	SEND,
	CONNECT,
	GENERATE,
	WAIT, // with no timeout
	WAIT_MILLISECONDS,
	WAIT_TIMESPEC,
	WAIT_FOR_RING,
	UNMENDABLE
};

static const struct rule {
	enum hc_syscall_number number;
	const char *name;
	enum kind kind;
	int argument; // the index of a wait's timeout or a socket call's flags; 0 where it has none
} rules[] = {
	{HC_SYS_READ, "read", RECEIVE, 0},
	{HC_SYS_READV, "readv", RECEIVE, 0},
	{HC_SYS_RECVFROM, "recv", RECEIVE, 3},
	{HC_SYS_RECVMSG, "recvmsg", RECEIVE, 2},
	{HC_SYS_RECVMMSG, "recvmmsg", RECEIVE, 3},
	{HC_SYS_ACCEPT, "accept", RECEIVE, 0},
	{HC_SYS_ACCEPT4, "accept4", RECEIVE, 0},
	{HC_SYS_WRITE, "write", SEND, 0},
	{HC_SYS_WRITEV, "writev", SEND, 0},
	{HC_SYS_SENDTO, "send", SEND, 3},
	{HC_SYS_SENDMSG, "sendmsg", SEND, 2},
	{HC_SYS_SENDMMSG, "sendmmsg", SEND, 3},
	{HC_SYS_SENDFILE, "sendfile", SEND, 0},
	{HC_SYS_CONNECT, "connect", CONNECT, 0},
	{HC_SYS_GETRANDOM, "getrandom", GENERATE, 0},
	{HC_SYS_SEMOP, "semop", WAIT, 0},
	{HC_SYS_EPOLL_WAIT, "epoll_wait", WAIT_MILLISECONDS, 3},
	{HC_SYS_EPOLL_PWAIT, "epoll_pwait", WAIT_MILLISECONDS, 3},
	{HC_SYS_EPOLL_PWAIT2, "epoll_pwait2", WAIT_TIMESPEC, 3},
	{HC_SYS_SEMTIMEDOP, "semtimedop", WAIT_TIMESPEC, 3},
	{HC_SYS_SIGTIMEDWAIT, "sigtimedwait", WAIT_TIMESPEC, 2},
	{HC_SYS_IO_GETEVENTS, "io_getevents", WAIT_TIMESPEC, 4},
	{HC_SYS_IO_URING_ENTER, "io_uring_enter", WAIT_FOR_RING, 3},
	{HC_SYS_SPLICE, "splice", UNMENDABLE, 0},
};

// With any other flag, two calls do not add up to one.
enum {
	DIVISIBLE_FLAGS =
		MSG_WAITALL | MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_CMSG_CLOEXEC | MSG_DONTROUTE
};

// One interrupted call.
struct repair {
	struct hc_mender *mender;
	pid_t tid;
	const struct rule *rule;
	struct hc_continuation next; // `original` is the call as the program made it
	bool is_continued;	     // the thread is in a continuation of it already
	bool is_prolonged;
};

static const hc_areas *areas_of(const struct repair *repair)
{
	hc_areas *areas = &repair->mender->areas;

	if (!areas->count)
		hc_error_destroy(hc_areas_outline(repair->tid, areas));
	return areas;
}

static bool is_made_by_libc(const struct repair *repair)
{
	const hc_areas *areas = areas_of(repair);
	const struct hc_area *code = HC_RANGE_FIND(areas, repair->next.original.pc);

	return code && hc_starts_with(hc_base_name(code->name), "libc.so");
}

static void report_cut(const struct repair *repair)
{
	hc_names_add(&repair->mender->disturbed->cut_short, repair->rule->name);
}

static void report_prolonged(const struct repair *repair)
{
	hc_names_add(&repair->mender->disturbed->prolonged, repair->rule->name);
}

static void start_continuation(struct repair *repair)
{
	// The thread leaves the old continuation before that is overwritten.
	if (repair->is_continued && !hc_syscall_write(repair->tid, &repair->next.original))
		return;
	if (!hc_continuation_start(repair->tid, areas_of(repair), &repair->next))
		report_cut(repair);
	else if (repair->is_prolonged)
		report_prolonged(repair);
}

// The seconds that remain of a timeout. The deadline is kept, so that it does not move away with
// each interruption.
static double time_left(struct repair *repair, double timeout)
{
	double now = hc_clock(), start;

	if (!repair->next.deadline) {
		repair->is_prolonged =
			!hc_sleeps_start(&repair->mender->sleeps, repair->tid, &start);
		repair->next.deadline = (repair->is_prolonged ? now : start) + timeout;
	}
	return HC_MAX(0, HC_MIN(repair->next.deadline - now, timeout));
}

static int to_milliseconds(double seconds)
{
	return seconds > 0 ? (int)HC_MIN(seconds * 1000 + 1, INT_MAX) : 0;
}

static uint64_t *repeat_call(struct repair *repair)
{
	struct hc_step *step = &repair->next.steps[0];

	step->number = repair->next.original.number;
	memcpy(step->arguments, repair->next.original.arguments, sizeof(step->arguments));
	return step->arguments;
}

static void mend_wait_in_milliseconds(struct repair *repair)
{
	struct hc_syscall call = repair->next.original;
	int argument = repair->rule->argument, timeout = (int)call.arguments[argument];

	if (timeout < 0) {
		hc_syscall_restart(repair->tid);
		return;
	}
	int left = HC_MIN(timeout, to_milliseconds(time_left(repair, timeout / 1000.0)));
	// The C library has no further use for the register, so it need not be put back.
	if (!repair->is_continued && !repair->is_prolonged && !call.is_32_bit &&
	    is_made_by_libc(repair)) {
		call.arguments[argument] = left;
		call.result = HC_RESTART;
		hc_syscall_write(repair->tid, &call);
		return;
	}
	repeat_call(repair)[argument] = left;
	start_continuation(repair);
}

static bool read_argument(const struct repair *repair, uint64_t address, void *out, size_t size)
{
	return hc_reader_force(&(struct hc_reader){repair->tid, -1}, address, out, size);
}

static void mend_wait_with_timespec(struct repair *repair)
{
	const struct hc_syscall *call = &repair->next.original;
	uint64_t address = call->arguments[repair->rule->argument];
	struct timespec timeout;

	if (!address) {
		hc_syscall_restart(repair->tid);
		return;
	}
	if (!read_argument(repair, address, &timeout, sizeof(timeout))) {
		report_cut(repair);
		return;
	}
	double whole = (double)timeout.tv_sec + (double)timeout.tv_nsec / 1e9;
	double left = time_left(repair, HC_MIN(whole, UINT32_MAX));
	repair->next.timeout =
		(struct timespec){(time_t)left, (long)((left - (double)(time_t)left) * 1e9)};
	repeat_call(repair)[repair->rule->argument] =
		hc_continuation_address(call) + offsetof(struct hc_continuation, timeout);
	start_continuation(repair);
}

// EINTR means that nothing was submitted, so the call can be repeated unless its timeout is
// relative.
static void mend_wait_for_ring(const struct repair *repair)
{
	enum {
		HAS_EXTRA_ARGUMENT = 1 << 3,
		HAS_DEADLINE = 1 << 5,
		HAS_REGISTERED_ARGUMENT = 1 << 6,
		TIMEOUT_AT = 16
	};
	const uint64_t *arguments = repair->next.original.arguments;
	uint64_t flags = arguments[repair->rule->argument], timeout;

	if (!(flags & HAS_EXTRA_ARGUMENT) || flags & HAS_DEADLINE ||
	    (!(flags & HAS_REGISTERED_ARGUMENT) &&
	     read_argument(repair, arguments[4] + TIMEOUT_AT, &timeout, sizeof(timeout)) &&
	     !timeout))
		hc_syscall_restart(repair->tid);
	else
		report_cut(repair);
}

static bool may_poll(pid_t tid)
{
	struct hc_task_status status;

	// A seccomp filter might kill the process for a call that the program never makes.
	return hc_proc_status(tid, &status) && !status.has_seccomp_filter;
}

// Starts the planned steps behind a wait for the descriptor.
static void continue_on(struct repair *repair, const struct hc_descriptor *descriptor)
{
	struct hc_continuation *next = &repair->next;
	bool receives = repair->rule->kind == RECEIVE;
	double timeout = receives ? descriptor->receive_timeout : descriptor->send_timeout;

	next->gate_milliseconds = timeout ? to_milliseconds(time_left(repair, timeout)) : -1;
	next->timeout_result = repair->rule->kind == CONNECT ? -EINPROGRESS : -EAGAIN;
	if (may_poll(repair->tid)) {
		next->gate = (struct pollfd){.fd = (int)next->original.arguments[0],
					     .events = receives ? POLLIN : POLLOUT};
		// A socket keeps its error for the program's next call.
		if (next->total && descriptor->kind == HC_DESCRIPTOR_SOCKET)
			next->gate_failures = receives ? POLLERR : POLLERR | POLLHUP;
	} else if (!next->gate_milliseconds && !next->original.is_32_bit) {
		next->original.result = next->total ? (int64_t)next->total : next->timeout_result;
		if (hc_syscall_write(repair->tid, &next->original))
			hc_syscall_settle(repair->tid);
		return;
	} else {
		repair->is_prolonged = timeout;
	}
	start_continuation(repair);
}

// A socket fails with EINTR, and is not restarted by the kernel, when it has a timeout.
static void mend_socket_wait(struct repair *repair)
{
	struct hc_descriptor socket =
		hc_descriptor_of(repair->tid, (int)repair->next.original.arguments[0]);

	if (!socket.has_options) {
		report_cut(repair);
	} else if (repair->rule->kind == CONNECT && socket.is_local) {
		// poll() cannot wait for room in a listener's queue.
		hc_syscall_restart(repair->tid);
		report_prolonged(repair);
	} else {
		repeat_call(repair);
		continue_on(repair, &socket);
	}
}

static void mend_wait(struct repair *repair)
{
	switch (repair->rule->kind) {
	case RECEIVE:
	case SEND:
	case CONNECT:
		mend_socket_wait(repair);
		break;
	case GENERATE:
	case WAIT:
		hc_syscall_restart(repair->tid);
		break;
	case WAIT_MILLISECONDS:
		mend_wait_in_milliseconds(repair);
		break;
	case WAIT_TIMESPEC:
		mend_wait_with_timespec(repair);
		break;
	case WAIT_FOR_RING:
		mend_wait_for_ring(repair);
		break;
	case UNMENDABLE:
		report_cut(repair);
		break;
	}
}

// The thread may have been stopped as it left a call that came up short by itself, such as a read
// of what a pipe had. That result must stand.
static bool waits_for_all(const struct repair *repair, const struct hc_descriptor *descriptor,
			  unsigned flags)
{
	enum hc_syscall_number number = repair->rule->number;

	if (descriptor->kind == HC_DESCRIPTOR_OTHER || !descriptor->blocks || flags & MSG_DONTWAIT)
		return false;
	if (number == HC_SYS_SENDFILE)
		return descriptor->kind == HC_DESCRIPTOR_SOCKET;
	if (repair->rule->kind == SEND || descriptor->kind == HC_DESCRIPTOR_GENERATOR)
		return true;
	if (number == HC_SYS_RECVMMSG)
		return !(flags & MSG_WAITFORONE);
	return flags & MSG_WAITALL && (descriptor->is_stream || !descriptor->has_options);
}

static void mend_transfer(struct repair *repair)
{
	const struct hc_syscall *call = &repair->next.original;
	enum hc_rest rest = hc_transfer_plan_rest(repair->tid, &repair->next);

	if (rest == HC_REST_NONE)
		return;
	if (repair->rule->kind == GENERATE) {
		start_continuation(repair);
		return;
	}
	struct hc_descriptor descriptor = hc_descriptor_of(repair->tid, (int)call->arguments[0]);
	unsigned flags = repair->rule->argument ? call->arguments[repair->rule->argument] : 0;
	if (!waits_for_all(repair, &descriptor, flags))
		return;
	if (rest == HC_REST_IMPOSSIBLE || flags & ~DIVISIBLE_FLAGS ||
	    (descriptor.kind == HC_DESCRIPTOR_SOCKET && !descriptor.has_options))
		report_cut(repair);
	else
		continue_on(repair, &descriptor);
}

static const struct rule *find_rule(int64_t number)
{
	for (const struct rule *rule = rules; rule < rules + HC_LENGTH(rules); rule++)
		if (rule->number == number)
			return rule;
	return NULL;
}

void hc_mend(struct hc_mender *mender, pid_t tid)
{
	struct repair repair = {.mender = mender, .tid = tid, .next.gate.fd = -1};
	struct hc_syscall *call = &repair.next.original;
	struct hc_continuation running;

	if (!hc_syscall_read(tid, call) || (call->result <= 0 && call->result != -EINTR) ||
	    !find_rule(call->number))
		return;
	repair.is_continued = hc_continuation_find(tid, call, &running);
	if (repair.is_continued) {
		*call = running.original;
		// A socket's timeout may begin anew whenever bytes move.
		if (call->result < 0 || (uint64_t)call->result == running.total)
			repair.next.deadline = running.deadline;
	}
	repair.rule = find_rule(call->number);
	if (repair.rule && call->result > 0)
		mend_transfer(&repair);
	else if (repair.rule)
		mend_wait(&repair);
}

void hc_mender_deinit(struct hc_mender *mender)
{
	hc_sleeps_deinit(&mender->sleeps);
	hc_areas_deinit(&mender->areas);
}
