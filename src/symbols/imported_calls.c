// Follows a call instruction through the procedure linkage table to the address that the loader
// left in the global offset table.
#include "symbols/module.h"

#include <heapcore/symbols/calls.h>

static uint64_t sign_extended(uint64_t value, unsigned bits)
{
	uint64_t sign = 1ULL << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

// call stub  or  call *slot(%rip).  A stub is  [endbr64] [bnd] jmp *slot(%rip).
static uint64_t slot_on_x86_64(struct hc_binaries *binaries, uint64_t after)
{
	uint8_t call[6], stub[11];

	if (!hc_binaries_read(binaries, after - sizeof(call), call, sizeof(call)))
		return 0;
	uint64_t target = after + sign_extended(hc_load(call + 2, 4), 32);
	if (call[0] == 0xff && call[1] == 0x15)
		return target;
	if (call[1] != 0xe8 || !hc_binaries_read(binaries, target, stub, sizeof(stub)))
		return 0;
	size_t at = hc_load(stub, 4) == 0xfa1e0ff3 ? 4 : 0;
	at += stub[at] == 0xf2;
	if (stub[at] != 0xff || stub[at + 1] != 0x25)
		return 0;
	return target + at + 6 + sign_extended(hc_load(stub + at + 2, 4), 32);
}

// bl stub.  A stub is  [bti c]  adrp x16, page;  ldr x17, [x16, offset].
static uint64_t slot_on_aarch64(struct hc_binaries *binaries, uint64_t after)
{
	uint32_t call, stub[3];

	if (!hc_binaries_read(binaries, after - 4, &call, sizeof(call)) || call >> 26 != 0x25)
		return 0;
	uint64_t target = after - 4 + 4 * sign_extended(call, 26);
	if (!hc_binaries_read(binaries, target, stub, sizeof(stub)))
		return 0;
	uint64_t at = stub[0] == 0xd503245f;
	uint32_t page = stub[at], load = stub[at + 1];
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	uint64_t pages = sign_extended((page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3), 21);
	return (((target + 4 * at) >> 12) + pages) * 4096 + 8ULL * (load >> 10 & 0xfff);
}

const char *hc_binaries_import_called(struct hc_binaries *binaries, uint64_t return_address,
				      const struct hc_module **home)
{
	const struct hc_core *core = binaries->core;
	const struct hc_module *caller = hc_core_module(core, return_address - 1);
	uint64_t slot =
		!caller				    ? 0
		: core->arch->machine == EM_X86_64  ? slot_on_x86_64(binaries, return_address)
		: core->arch->machine == EM_AARCH64 ? slot_on_aarch64(binaries, return_address)
						    : 0;
	uint64_t target = slot ? hc_mem_peek(&core->mem, slot) : 0;
	struct hc_symbol symbol;

	*home = hc_core_module(core, target);
	if (!*home || *home == caller || !hc_binaries_symbol(binaries, target, &symbol))
		return NULL;
	return symbol.range.start == target ? symbol.name : NULL;
}
