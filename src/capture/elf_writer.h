// Lays out what precedes the memory in a core.
#pragma once

#include "capture/plan.h"

#include <heapcore/core/arch.h>
#include <heapcore/util/text.h>

// Appends the headers and the notes. Returns the offset in the file at which the memory begins.
uint64_t hc_elf_write_front(const struct hc_arch *arch, const struct hc_plan *plan,
			    const struct hc_text *notes, struct hc_text *out);
