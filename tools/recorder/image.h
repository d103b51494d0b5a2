// SPDX-License-Identifier: MIT
// What the headers of a loaded program or library say.
#pragma once

#include "symbols.h"

#pragma GCC visibility push(hidden)

struct hcr_image {
	uintptr_t bias;
	ElfW(Dyn) * dynamic;
	const uint8_t *build_id;
	size_t build_id_size; // 0 where it has none that a module can hold
	size_t tls_size;
};

// Takes the start of a library's first mapping, or 0 for the program. Gives all zeros where the
// headers are not mapped there.
void hcr_image_read(uintptr_t start, struct hcr_image *out);
// The address of an exported function or variable, or 0.
uintptr_t hcr_image_symbol(const struct hcr_image *image, const char *name);
// The same for a library's variable, of which the program may have the copy that is in use.
uintptr_t hcr_image_variable(const struct hcr_image *image, const char *name);

#pragma GCC visibility pop
