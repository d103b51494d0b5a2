#include "capture/syscall.h"

#if defined(__x86_64__)

#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>

enum {
	I386_CODE_SEGMENT = 0x23,
	I386_SOCKETCALL = 102,
	SYSCALL_INSTRUCTION = 0x050f,
	INT_0X80_INSTRUCTION = 0x80cd,
	FIRST_RESTART_CODE = -516,
	LAST_RESTART_CODE = -512
};

struct translation {
	int from, to;
};

static const struct translation i386_calls[] = {{3, HC_SYS_READ},
						{4, HC_SYS_WRITE},
						{145, HC_SYS_READV},
						{146, HC_SYS_WRITEV},
						{177, HC_SYS_SIGTIMEDWAIT},
						{187, HC_SYS_SENDFILE},
						{239, HC_SYS_SENDFILE},
						{247, HC_SYS_IO_GETEVENTS},
						{256, HC_SYS_EPOLL_WAIT},
						{313, HC_SYS_SPLICE},
						{319, HC_SYS_EPOLL_PWAIT},
						{337, HC_SYS_RECVMMSG},
						{345, HC_SYS_SENDMMSG},
						{355, HC_SYS_GETRANDOM},
						{362, HC_SYS_CONNECT},
						{364, HC_SYS_ACCEPT4},
						{369, HC_SYS_SENDTO},
						{370, HC_SYS_SENDMSG},
						{371, HC_SYS_RECVFROM},
						{372, HC_SYS_RECVMSG},
						{420, HC_SYS_SEMTIMEDOP},
						{421, HC_SYS_SIGTIMEDWAIT},
						{426, HC_SYS_IO_URING_ENTER},
						{441, HC_SYS_EPOLL_PWAIT2}};

static const struct translation socket_calls[] = {
	{3, HC_SYS_CONNECT},  {5, HC_SYS_ACCEPT},    {9, HC_SYS_SENDTO},   {10, HC_SYS_RECVFROM},
	{11, HC_SYS_SENDTO},  {12, HC_SYS_RECVFROM}, {16, HC_SYS_SENDMSG}, {17, HC_SYS_RECVMSG},
	{18, HC_SYS_ACCEPT4}, {19, HC_SYS_RECVMMSG}, {20, HC_SYS_SENDMMSG}};

static int translate(const struct translation *table, size_t count, uint64_t number)
{
	for (size_t i = 0; i < count; i++)
		if (table[i].from == (int)number)
			return table[i].to;
	return HC_SYS_OTHER;
}

static long peek(pid_t tid, uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, tid, (uintptr_t)address, NULL);
}

static void read_i386_call(pid_t tid, const struct user_regs_struct *from, struct hc_syscall *out)
{
	const uint32_t arguments[] = {from->rbx, from->rcx, from->rdx,
				      from->rsi, from->rdi, from->rbp};
	bool is_packed = from->orig_rax == I386_SOCKETCALL; // its arguments are in memory

	out->number = is_packed ? translate(socket_calls, HC_LENGTH(socket_calls), from->rbx)
				: translate(i386_calls, HC_LENGTH(i386_calls), from->orig_rax);
	out->result = (int32_t)from->rax;
	out->is_32_bit = true;
	for (size_t i = 0; i < HC_LENGTH(arguments); i++)
		out->arguments[i] =
			is_packed ? (uint32_t)peek(tid, arguments[1] + 4 * i) : arguments[i];
}

bool hc_syscall_read(pid_t tid, struct hc_syscall *out)
{
	struct user_regs_struct from = {0};

	if (ptrace(PTRACE_GETREGS, tid, NULL, &from) || (int)from.orig_rax < 0)
		return false;
	*out = (struct hc_syscall){
		.number = (int)from.orig_rax,
		.result = (int64_t)from.rax,
		.arguments = {from.rdi, from.rsi, from.rdx, from.r10, from.r8, from.r9},
		.pc = from.rip,
		.sp = from.rsp,
		.flags = from.eflags};
	if (from.cs == I386_CODE_SEGMENT)
		read_i386_call(tid, &from, out);
	// A thread that the kernel has set back for a restart is in front of the instruction, and
	// its result register holds the call's number.
	return (uint16_t)peek(tid, from.rip - 2) ==
	       (out->is_32_bit ? INT_0X80_INSTRUCTION : SYSCALL_INSTRUCTION);
}

void hc_syscall_store(const struct hc_syscall *call, void *registers)
{
	struct user_regs_struct to;

	memcpy(&to, registers, sizeof(to));
	to.orig_rax = call->number;
	to.rax = call->result;
	to.rdi = call->arguments[0];
	to.rsi = call->arguments[1];
	to.rdx = call->arguments[2];
	to.r10 = call->arguments[3];
	to.r8 = call->arguments[4];
	to.r9 = call->arguments[5];
	to.rip = to.rcx = call->pc;
	to.rsp = call->sp;
	to.eflags = to.r11 = call->flags;
	memcpy(registers, &to, sizeof(to));
}

bool hc_syscall_write(pid_t tid, const struct hc_syscall *call)
{
	struct user_regs_struct registers = {0};

	if (ptrace(PTRACE_GETREGS, tid, NULL, &registers))
		return false;
	hc_syscall_store(call, &registers);
	return !ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

void hc_syscall_restart(pid_t tid)
{
	ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), (long)HC_RESTART);
}

void hc_syscall_settle(pid_t tid)
{
	struct hc_syscall call;

	if (hc_syscall_read(tid, &call) &&
	    (call.result < FIRST_RESTART_CODE || call.result > LAST_RESTART_CODE))
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.orig_rax), -1L);
}

#else // No call is ever found, so there is none to change.

bool hc_syscall_read(pid_t tid, struct hc_syscall *out)
{
	(void)tid, (void)out;
	return false;
}

void hc_syscall_store(const struct hc_syscall *call, void *registers)
{
	(void)call, (void)registers;
}

bool hc_syscall_write(pid_t tid, const struct hc_syscall *call)
{
	(void)tid, (void)call;
	return false;
}

void hc_syscall_restart(pid_t tid)
{
	(void)tid;
}

void hc_syscall_settle(pid_t tid)
{
	(void)tid;
}

#endif
