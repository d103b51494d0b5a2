// Keeps what was read from a module in a file named after its build-id. Nothing here fails: a file
// that is missing, damaged, stale or unwritable only means that the module is read again.
#pragma once

#include "code/summary.h"

// `context` is a hash of all else that the result depends on. Fills all but `imports`.
bool hc_code_cache_load(const char *folder, Elf *elf, uint64_t context,
			struct hc_module_code *code);
void hc_code_cache_save(const char *folder, Elf *elf, uint64_t context,
			const struct hc_module_code *code);
// Whether every index and kind in it is within bounds.
bool hc_module_code_is_sound(const struct hc_module_code *code);
