// Counts the calls after which the dead stack still holds the block's address, or a value from
// one of the caller's registers. Either could hide a leak. Built with -O2 for x86-64.
#include "ready.h"

#include <stdint.h>

enum {
	BLOCKS = 30000,
	DEAD_WORDS = 1024
};
#define MARK 0x5a5a5a5a5a50

static uintptr_t dead[DEAD_WORDS], inverted[BLOCKS];

// Clears the dead stack, calls with marks in the preserved registers, and copies it to `dead`.
uintptr_t probe(uintptr_t first, uintptr_t second, void *function, uintptr_t *copy);
__asm__(".text\nprobe:\n.cfi_startproc\n.cfi_undefined rip\n"
	"push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15; push %rcx\n"
	"mov %rdi, %r8; lea -8192(%rsp), %rdi; mov $1024, %ecx; xor %eax, %eax; rep stosq\n"
	"movabs $0x5a5a5a5a5a50, %rbx; mov %rbx, %rbp; mov %rbx, %r12; mov %rbx, %r13\n"
	"mov %rbx, %r14; mov %rbx, %r15; mov %r8, %rdi; call *%rdx\n"
	"mov (%rsp), %rdi; lea -8192(%rsp), %rsi; mov $1024, %ecx; rep movsq\n"
	"pop %rcx; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n.cfi_endproc");

static int is_left(uintptr_t block)
{
	for (size_t i = 0; i < DEAD_WORDS; i++)
		if (dead[i] == MARK || dead[i] == block)
			return 1;
	return 0;
}

int main(void)
{
	int left = 0;

	for (size_t i = 0; i < BLOCKS; i++) {
		uintptr_t block = i % 2 ? probe(24, 0, malloc, dead) : probe(3, 8, calloc, dead);
		left += is_left(block);
		if (i % 3 == 0) {
			block = probe(block, 40, realloc, dead);
			left += is_left(block);
		}
		inverted[i] = ~block;
	}
	for (size_t i = 0; i < BLOCKS; i++) {
		probe(~inverted[i], 0, free, dead);
		left += is_left(~inverted[i]);
	}
	printf("%d\n", left);
}
