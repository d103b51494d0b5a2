// Where a module's functions are. Stripping leaves .eh_frame, which has an entry for each.
#pragma once

#include "code/image.h"

// Fills `code->functions` with their bounds, which lie within the image's code.
void hc_functions_find(const struct hc_image *image, struct hc_module_code *code);
// The index of the one that begins at the address, or HC_NO_INDEX.
uint32_t hc_functions_at(const struct hc_module_code *code, uint64_t address);
