// SPDX-License-Identifier: MIT
// Reads that cannot fault, for addresses that are not yet known to be an interpreter's.
#include "bounds.h"
#include "script.h"

bool hcr_script_can_read(struct hcr_script_walk *walk, uintptr_t address, size_t size)
{
	if (walk->mode == HCR_READ_DIRECTLY)
		return true;
	walk->has_failed |= address < HCR_LEAST_PAGE || address + size < address;
	for (uintptr_t page = address & -(uintptr_t)HCR_LEAST_PAGE;
	     !walk->has_failed && page < address + size; page += HCR_LEAST_PAGE) {
		if (page != walk->readable_page && !hcr_system_can_read(page))
			walk->has_failed = true;
		else
			walk->readable_page = page;
	}
	return !walk->has_failed;
}

__attribute__((noinline)) uint64_t hcr_script_load_carefully(struct hcr_script_walk *walk,
							     uintptr_t address)
{
	uint64_t word = 0;

	if (walk->mode == HCR_READ_BY_KERNEL)
		walk->has_failed =
			walk->has_failed || !hcr_system_copy(&word, address, sizeof(word));
	else if (hcr_script_can_read(walk, address, sizeof(word)))
		memcpy(&word, HCR_AT(const void, address), sizeof(word));
	return walk->has_failed ? 0 : word;
}
