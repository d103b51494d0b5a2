// SPDX-License-Identifier: MIT
// Finds symbols in the loaded libraries' own tables, in place of dlsym(). That is in libdl before
// glibc 2.34, which a program need not have, and it allocates when it fails. Whatever is newer than
// glibc 2.17 has to be found this way, or the recorder would not load there.
#pragma once

#include "recorder.h"

#include <link.h>

#pragma GCC visibility push(hidden)

// The tables of a program or library. Those that it lacks are NULL.
struct hcr_library {
	uintptr_t base;
	ElfW(Sym) * symbols;
	const char *names;
	const uint32_t *hash_table, *old_hash_table;
	const uint16_t *versions;
	uintptr_t relocations; // linkers put these behind the symbols, and before any code
};

struct hcr_library hcr_library_read(const struct link_map *map);
// The next symbol with this name after `previous`, or the first; a name has one for each version.
ElfW(Sym) * hcr_library_symbol(const struct hcr_library *library, const char *name,
			       const ElfW(Sym) * previous);

// The first definition of a function or variable in the order of loading, as with RTLD_DEFAULT.
// NULL for none, and for a thread-local variable. No library may be unloaded meanwhile.
void *hcr_symbol_first(const char *name);
// The first behind the recorder, as with RTLD_NEXT; or else the first before it, which is where
// libc lies unless the recorder was preloaded.
void *hcr_symbol_next(const char *name);

#pragma GCC visibility pop
