#include "capture/continuation_code.h"

#include "capture/continuation.h"

#if defined(__x86_64__)

#define FIELD(name, field, offset)                                                   \
	_Static_assert(offsetof(struct hc_continuation, field) == (offset), #field); \
	__asm__(".set .L" #name ", " #offset)

FIELD(arguments, original.arguments, 16);
FIELD(pc, original.pc, 64);
FIELD(sp, original.sp, 72);
FIELD(flags, original.flags, 80);
FIELD(total, total, 96);
FIELD(gate, gate, 104);
FIELD(gate_events, gate.revents, 110);
FIELD(gate_milliseconds, gate_milliseconds, 112);
FIELD(gate_failures, gate_failures, 116);
FIELD(timeout_result, timeout_result, 120);
FIELD(step_at, step_at, 128);
FIELD(step_number, steps[0].number, 136);
FIELD(step_arguments, steps[0].arguments, 144);
FIELD(step_whole, steps[0].whole, 192);
FIELD(second_step, steps[1], 200);

// It changes only registers that it restores or that any system call changes. It leaves with a
// jump, since a return would not match a shadow stack.
__asm__(".pushsection .rodata\n"
	".macro load_arguments at, base\n"
	"	mov \\at(\\base), %rdi\n"
	"	mov \\at+8(\\base), %rsi\n"
	"	mov \\at+16(\\base), %rdx\n"
	"	mov \\at+24(\\base), %r10\n"
	"	mov \\at+32(\\base), %r8\n"
	"	mov \\at+40(\\base), %r9\n"
	".endm\n"
	".balign 16\n"
	".globl hc_routine, hc_routine_after_gate, hc_routine_after_step, hc_routine_end\n"
	"hc_routine:\n"
	".Lwait_at_gate:\n"
	"	cmpl $0, .Lgate(%rsp)\n"
	"	js .Lrun_step\n"
	"	lea .Lgate(%rsp), %rdi\n"
	"	mov $1, %esi\n"
	"	mov .Lgate_milliseconds(%rsp), %edx\n"
	"	mov $7, %eax\n" // poll
	"	syscall\n"
	"hc_routine_after_gate:\n"
	"	test %rax, %rax\n"
	"	cmovz .Ltimeout_result(%rsp), %rax\n"
	"	jle .Lfail\n"
	"	movzwl .Lgate_events(%rsp), %eax\n"
	"	test %eax, .Lgate_failures(%rsp)\n"
	"	jnz .Lreturn_total\n"
	".Lrun_step:\n"
	"	mov .Lstep_at(%rsp), %rcx\n"
	"	add %rsp, %rcx\n"
	"	load_arguments .Lstep_arguments, %rcx\n"
	"	mov .Lstep_number(%rcx), %rax\n"
	"	syscall\n"
	"hc_routine_after_step:\n"
	"	test %rax, %rax\n"
	"	jle .Lfail\n"
	"	add %rax, .Ltotal(%rsp)\n"
	"	mov .Lstep_at(%rsp), %rcx\n"
	"	cmp .Lstep_whole(%rsp, %rcx), %rax\n"
	"	jne .Lreturn_total\n"
	"	addq $(.Lsecond_step - .Lstep_number), .Lstep_at(%rsp)\n"
	"	jmp .Lwait_at_gate\n"
	".Lfail:\n" // a transfer that has begun reports its count and not the error
	"	cmpq $0, .Ltotal(%rsp)\n"
	"	je .Lreturn\n"
	".Lreturn_total:\n"
	"	mov .Ltotal(%rsp), %rax\n"
	".Lreturn:\n"
	"	load_arguments .Larguments, %rsp\n"
	"	mov .Lpc(%rsp), %rcx\n"
	"	mov .Lflags(%rsp), %r11\n"
	"	push %r11\n"
	"	popfq\n"
	"	mov .Lsp(%rsp), %rsp\n"
	"	notrack jmp *%rcx\n"
	".balign 16, 0xcc\n"
	"hc_routine_end:\n"
	".purgem load_arguments\n"
	".popsection");

extern const uint8_t hc_routine[], hc_routine_after_gate[], hc_routine_after_step[],
	hc_routine_end[];

static size_t offset_of(const uint8_t *label)
{
	return (uintptr_t)label - (uintptr_t)hc_routine;
}

struct hc_continuation_code hc_continuation_code(void)
{
	return (struct hc_continuation_code){hc_routine, offset_of(hc_routine_end),
					     offset_of(hc_routine_after_gate),
					     offset_of(hc_routine_after_step)};
}

#else

struct hc_continuation_code hc_continuation_code(void)
{
	return (struct hc_continuation_code){0};
}

#endif
