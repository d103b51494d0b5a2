// Lays out all of a core but the memory.
#pragma once

#include "capture/plan.h"

#include <heapcore/core/arch.h>
#include <heapcore/util/text.h>

struct hc_elf_frame {
	struct hc_text header; // at the start of the file
	struct hc_text tables; // the program headers and the notes
	uint64_t tables_at;
};
void hc_elf_frame_deinit(struct hc_elf_frame *frame);

// Where the memory should begin in the file, so that the tables fit in front of it even if they
// grow a little.
uint64_t hc_elf_memory_offset(const struct hc_plan *plan, size_t notes_size);
// The memory begins at `base`. Tables that have outgrown the room before it go after it.
struct hc_elf_frame hc_elf_frame(const struct hc_arch *arch, const struct hc_plan *plan,
				 const struct hc_text *notes, uint64_t base);
