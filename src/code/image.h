// A module's file as the loader would leave it, before any of its code has run.
#pragma once

#include "code/value.h"

#include <heapcore/code/code.h>
#include <heapcore/util/range.h>

#include <gelf.h>

struct hc_image_symbol {
	const char *name;
	uint64_t address; // 0 for an import
	bool is_function, is_dynamic;
	bool is_chosen_at_load; // the address is that of code which picks the function
};

struct hc_image_segment {
	struct hc_range range; // the part that the file has
	const uint8_t *bytes;
	bool is_writable, is_code;
};

struct hc_image {
	Elf *elf;
	unsigned machine, word;
	bool is_fixed; // not position-independent, so a plain number may be an address
	struct hc_range extent, relro;
	uint64_t got;
	HC_VEC(struct hc_image_segment) segments;
	hc_ranges stubs;			// the sections of the PLT
	hc_ranges own_slots;			// and those of the GOT
	HC_VEC(struct hc_image_symbol) symbols; // the dynamic ones first, by their numbers
	// Empty until hc_image_relocate().
	struct hc_map by_slot; // to an index below
	HC_VEC(struct hc_value) pointers;
};

// False for what is no little-endian program or library within the first 4 GiB.
bool hc_image_init(struct hc_image *image, Elf *elf);
void hc_image_relocate(struct hc_image *image);
void hc_image_deinit(struct hc_image *image);

// The bytes from an address to the end of its segment's part of the file; NULL where there are
// none.
const uint8_t *hc_image_bytes(const struct hc_image *image, uint64_t address, size_t *size);
bool hc_image_is_code(const struct hc_image *image, uint64_t address);
// A constant, or the first value of a pointer that the program may change.
struct hc_value hc_image_load(const struct hc_image *image, uint64_t address, unsigned width);

static inline struct hc_value hc_image_as_address(const struct hc_image *image,
						  struct hc_value value)
{
	if (image->is_fixed && value.kind == HC_VALUE_NUMBER &&
	    hc_range_has(image->extent, value.offset))
		value.kind = HC_VALUE_ADDRESS;
	return value;
}

// Steps through the sections that have contents; `*section` starts as NULL.
bool hc_image_next_section(Elf *elf, Elf_Scn **section, GElf_Shdr *header, const char **name);
