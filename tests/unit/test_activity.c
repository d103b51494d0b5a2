#include "support/unit.h"

#include <heapcore/core/arch.h>

#include <elf.h>
#include <errno.h>

#define BUFFER 0xffff80001000ULL
enum {
	PC = 0x10000,
	READV = 65,
	WRITE = 64,
	CONNECT = 203,
	RESTART = 128,
	MMAP = 222
};

static enum hc_activity on_aarch64(const uint32_t *code, uint64_t call, uint64_t x0, uint64_t x1)
{
	struct hc_span span = {{PC - 4, PC + 4}, (const uint8_t *)code};
	struct hc_mem mem = {.word = 8, .spans = {&span, code != NULL, 1}};
	uint64_t registers[HC_MAX_REGISTERS] = {x0, x1, [8] = call, [32] = PC};

	return hc_arch_find(EM_AARCH64, 8)->activity(&mem, registers);
}

static enum hc_activity on_x86_64(int64_t call, int64_t result)
{
	uint64_t registers[HC_MAX_REGISTERS] = {[10] = result, [15] = call};

	return hc_arch_find(EM_X86_64, 8)->activity(NULL, registers);
}

TEST(the_instruction_decides_where_the_core_has_it)
{
	const uint32_t svc = 0xd4000001, nop = 0xd503201f;

	assert_int_equal(on_aarch64((uint32_t[]){nop, svc}, READV, 3, BUFFER), HC_WAITS);
	assert_int_equal(on_aarch64((uint32_t[]){svc, nop}, READV, 1, BUFFER), HC_WAITS);
	assert_int_equal(on_aarch64((uint32_t[]){nop, nop}, WRITE, 3, BUFFER), HC_RUNS);
	assert_int_equal(on_aarch64((uint32_t[]){svc, nop}, MMAP, BUFFER, 4096), HC_RUNS);
}

TEST(a_number_in_x8_is_never_proof)
{
	assert_int_equal(on_aarch64(NULL, READV, -EINTR, BUFFER), HC_WAITS);
	assert_int_equal(on_aarch64(NULL, READV, 3, BUFFER), HC_MAY_WAIT);
	assert_int_equal(on_aarch64(NULL, CONNECT, 3, BUFFER), HC_MAY_WAIT);
	assert_int_equal(on_aarch64(NULL, RESTART, BUFFER, 0), HC_MAY_WAIT);
	assert_int_equal(on_aarch64(NULL, WRITE, BUFFER, BUFFER), HC_RUNS);
	assert_int_equal(on_aarch64(NULL, WRITE, 40, 3), HC_RUNS);
}

TEST(a_copy_of_the_result_is_no_number_of_a_call)
{
	assert_int_equal(on_x86_64(0, -512), HC_WAITS);
	assert_int_equal(on_x86_64(-1, 7), HC_RUNS);
	assert_int_equal(on_x86_64(12, BUFFER), HC_RUNS);
	assert_int_equal(on_x86_64(BUFFER, BUFFER), HC_RUNS);
	assert_int_equal(on_x86_64(7, 7), HC_MAY_WAIT);
	assert_int_equal(on_x86_64(-EINTR, -EINTR), HC_WAITS);
}

TEST(the_trap_of_an_earlier_fault_does_not_count)
{
	enum {
		SP = 16,
		FLAGS = 18,
		TRAP = 21,
		PAGE_FAULT = 14
	};
	uint64_t frame[24] = {[SP + 1] = PC, [FLAGS] = 0x202, [TRAP] = PAGE_FAULT};
	struct hc_span span = {{BUFFER, BUFFER + sizeof(frame)}, (const uint8_t *)frame};
	struct hc_mem mem = {.word = 8, .spans = {&span, 1, 1}};
	const struct hc_arch *arch = hc_arch_find(EM_X86_64, 8);

	assert_true(arch->signal_context.was_working(&mem, BUFFER + 8 * SP));
	frame[FLAGS] |= 1 << 16;
	assert_false(arch->signal_context.was_working(&mem, BUFFER + 8 * SP));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_instruction_decides_where_the_core_has_it),
		cmocka_unit_test(a_number_in_x8_is_never_proof),
		cmocka_unit_test(a_copy_of_the_result_is_no_number_of_a_call),
		cmocka_unit_test(the_trap_of_an_earlier_fault_does_not_count)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
