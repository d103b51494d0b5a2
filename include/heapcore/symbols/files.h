// A module's own file, for readers of its code.
#pragma once

#include <heapcore/symbols/binaries.h>

#include <libelf.h>

// NULL where none is found that matches the core. It lasts as long as the binaries.
Elf *hc_binaries_elf(struct hc_binaries *binaries, const struct hc_module *module);
