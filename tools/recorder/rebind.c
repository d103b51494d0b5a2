// SPDX-License-Identifier: MIT
// A library that is opened with RTLD_DEEPBIND, and dlsym() on a library's handle, find malloc and
// free in the C library without passing the recorder. A block that is freed and allocated again
// that way leaves no trace in the heap, and would keep its old stack. So the C library's symbol
// table, in this process's private copy, is made to lead to the wrappers too. No code is changed.
#include "symbols.h"
#include "system.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static bool find_libc(struct hcr_library *out)
{
	for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
		const char *slash = strrchr(map->l_name, '/');
		if (strncmp(slash ? slash + 1 : map->l_name, "libc.so.", strlen("libc.so.")) != 0)
			continue;
		*out = hcr_library_read(map);
		return true;
	}
	return false;
}

// Only symbols for the very function that the wrapper calls: nothing else may come between them.
static ElfW(Sym) * find_wrapped(const struct hcr_library *libc, const struct hcr_binding *binding,
				ElfW(Sym) * symbol)
{
	do
		symbol = hcr_library_symbol(libc, binding->name, symbol);
	while (symbol && libc->base + symbol->st_value != binding->wrapped);
	return symbol;
}

bool hcr_rebind(const struct hcr_binding *bindings, size_t count)
{
	uintptr_t page = getauxval(AT_PAGESZ), start = UINTPTR_MAX, end = 0;
	struct hcr_library libc;

	if (!find_libc(&libc))
		return false;
	for (const struct hcr_binding *binding = bindings; binding < bindings + count; binding++) {
		ElfW(Sym) *symbol = find_wrapped(&libc, binding, NULL);
		if (!symbol && binding->is_required)
			return false;
		for (; symbol; symbol = find_wrapped(&libc, binding, symbol)) {
			start = (uintptr_t)symbol < start ? (uintptr_t)symbol : start;
			end = (uintptr_t)(symbol + 1) > end ? (uintptr_t)(symbol + 1) : end;
		}
	}
	start = start / page * page;
	end = (end + page - 1) / page * page;
	// These pages cannot be made executable again under every security policy.
	if (start >= end || end > libc.relocations ||
	    !hcr_system_protect(start, end - start, PROT_READ | PROT_WRITE))
		return false;
	for (const struct hcr_binding *binding = bindings; binding < bindings + count; binding++)
		for (ElfW(Sym) *symbol = NULL; (symbol = find_wrapped(&libc, binding, symbol));)
			symbol->st_value = binding->wrapper - libc.base;
	hcr_system_protect(start, end - start, PROT_READ);
	return true;
}
