#include "capture/recording/borrow_code.h"

#if defined(__x86_64__)

#define FIELD(name, offset)                                                        \
	_Static_assert(offsetof(struct hc_borrow_frame, name) == (offset), #name); \
	__asm__(".set .Lborrow_" #name ", " #offset)

FIELD(function, 0);
FIELD(arguments, 8);
FIELD(result, 56);
FIELD(has_run, 64);
FIELD(is_over, 68);
FIELD(errno_location, 72);
FIELD(dlerror_offset, 80);
FIELD(dlerror_state, 88);
FIELD(is_interruptible, 96);
FIELD(restart_flag, 104);
FIELD(signals, 112);
FIELD(mask, 120);
FIELD(action, 128);
FIELD(resume_pc, 208);
FIELD(interrupted_pc, 216);
_Static_assert(sizeof(struct hc_borrow_frame) == 224, "the return addresses end the frame");

// The function runs with all signals blocked, on a stack of its own. The top of that holds the
// vector and floating-point state, whose header starts as the zeros that XRSTOR needs.
//
// heapcore takes the thread back once the work is done, so that the kernel decides what a
// signal does to the program's own call. The search for pending handlers does the same for a thread
// that heapcore has left.
__asm__(".pushsection .rodata\n"
	".set .Lstack_size, 1 << 20\n"
	".set .Lvector_room, 64 << 10\n"
	".set .Lsaved_size, 14 * 8\n"
	".macro system_call number\n"
	"	mov $\\number, %eax\n"
	"	syscall\n"
	".endm\n"
	".macro exchange_dlerror\n"
	"	mov .Lborrow_dlerror_offset(%rbx), %rcx\n"
	"	jrcxz 1f\n"
	"	mov .Lborrow_dlerror_state(%rbx), %rax\n"
	"	xchg %rax, (%r12, %rcx)\n"
	"	mov %rax, .Lborrow_dlerror_state(%rbx)\n"
	"1:\n"
	".endm\n"
	".balign 8\n"
	".globl hc_borrow_start, hc_borrow_after_work\n"
	".globl hc_borrow_end\n"
	"hc_borrow_start:\n"
	"	jmp .Lborrow\n"
	"	lea .Lborrow_interrupted_pc(%rsp), %rsp\n"
	"	ret $128\n"
	".Lborrow:\n"
	"	push %rax\n"
	"	pushfq\n"
	".irp register, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx, rbp, r12, r13\n"
	"	push %\\register\n"
	".endr\n"
	"	cld\n"
	"	lea .Lsaved_size(%rsp), %rbx\n"
	"	cmpl $0, .Lborrow_is_over(%rbx)\n"
	"	jne .Lfind_handlers\n"
	"	mov $2, %edi\n" // SIG_SETMASK
	"	lea .Lborrow_signals(%rbx), %rsi\n"
	"	lea .Lborrow_mask(%rbx), %rdx\n"
	"	mov $8, %r10d\n"
	"	system_call 14\n" // rt_sigprocmask
	"	xor %edi, %edi\n"
	"	mov $.Lstack_size, %esi\n"
	"	mov $3, %edx\n"	    // PROT_READ | PROT_WRITE
	"	mov $0x22, %r10d\n" // MAP_PRIVATE | MAP_ANONYMOUS
	"	or $-1, %r8\n"
	"	xor %r9d, %r9d\n"
	"	system_call 9\n" // mmap
	"	mov %rax, %rbp\n"
	"	test %rax, %rax\n"
	"	js .Lunmap\n"
	"	lea .Lstack_size - .Lvector_room(%rax), %rsp\n"
	"	or $-1, %eax\n"
	"	or $-1, %edx\n"
	"	xsave64 (%rsp)\n"
	"	call *.Lborrow_errno_location(%rbx)\n"
	"	mov %rax, %r12\n"
	"	mov (%rax), %r13d\n"
	"	exchange_dlerror\n"
	"	mov .Lborrow_arguments(%rbx), %rdi\n"
	"	mov .Lborrow_arguments + 8(%rbx), %rsi\n"
	"	mov .Lborrow_arguments + 16(%rbx), %rdx\n"
	"	mov .Lborrow_arguments + 24(%rbx), %rcx\n"
	"	mov .Lborrow_arguments + 32(%rbx), %r8\n"
	"	mov .Lborrow_arguments + 40(%rbx), %r9\n"
	"	call *.Lborrow_function(%rbx)\n"
	"	mov %rax, .Lborrow_result(%rbx)\n"
	"	incl .Lborrow_has_run(%rbx)\n"
	"	exchange_dlerror\n"
	"	mov %r13d, (%r12)\n"
	"	or $-1, %eax\n"
	"	or $-1, %edx\n"
	"	xrstor64 (%rsp)\n"
	"	lea -.Lsaved_size(%rbx), %rsp\n"
	".Lunmap:\n"
	"	incl .Lborrow_is_over(%rbx)\n"
	"	mov %rbp, %rdi\n"
	"	mov $.Lstack_size, %esi\n"
	"	system_call 11\n" // munmap
	"hc_borrow_after_work:\n"
	".Lfind_handlers:\n"
	"	mov $8, %r10d\n"
	"	cmpl $0, .Lborrow_is_interruptible(%rbx)\n"
	"	je .Lunblock\n"
	"	lea .Lborrow_signals(%rbx), %rdi\n"
	"	mov %r10d, %esi\n"
	"	system_call 127\n" // rt_sigpending
	"	mov .Lborrow_mask(%rbx), %rbp\n"
	"	not %rbp\n"
	"	and .Lborrow_signals(%rbx), %rbp\n"
	".Lnext_signal:\n"
	"	bsf %rbp, %rdi\n"
	"	jz .Lunblock\n"
	"	btr %rdi, %rbp\n"
	"	inc %edi\n"
	"	xor %esi, %esi\n"
	"	lea .Lborrow_action(%rbx), %rdx\n"
	"	system_call 13\n"  // rt_sigaction
	"	cmpq $1, (%rdx)\n" // SIG_IGN
	"	jbe .Lnext_signal\n"
	"	mov .Lborrow_restart_flag(%rbx), %eax\n"
	"	test %eax, 8(%rdx)\n"
	"	jnz .Lnext_signal\n"
	"	movq $-4, -8(%rbx)\n" // EINTR, in the saved rax
	"	mov .Lborrow_interrupted_pc(%rbx), %rax\n"
	"	mov %rax, .Lborrow_resume_pc(%rbx)\n"
	".Lunblock:\n"
	"	mov $2, %edi\n"
	"	lea .Lborrow_mask(%rbx), %rsi\n"
	"	xor %edx, %edx\n"
	"	system_call 14\n"
	".irp register, r13, r12, rbp, rbx, r11, r10, r9, r8, rdi, rsi, rdx, rcx\n"
	"	pop %\\register\n"
	".endr\n"
	"	popfq\n"
	"	pop %rax\n"
	"	lea .Lborrow_resume_pc(%rsp), %rsp\n"
	"	ret $128 + 8\n"
	".balign 8, 0xcc\n"
	"hc_borrow_end:\n"
	".purgem system_call\n"
	".purgem exchange_dlerror\n"
	".popsection");

extern const uint8_t hc_borrow_start[], hc_borrow_after_work[], hc_borrow_end[];

static size_t offset_of(const uint8_t *label)
{
	return (uintptr_t)label - (uintptr_t)hc_borrow_start;
}

struct hc_borrow_code hc_borrow_code(void)
{
	return (struct hc_borrow_code){hc_borrow_start, offset_of(hc_borrow_end),
				       offset_of(hc_borrow_after_work)};
}

#else

struct hc_borrow_code hc_borrow_code(void)
{
	return (struct hc_borrow_code){0};
}

#endif
