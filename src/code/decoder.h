// Turns machine code into operations.
#pragma once

#include "code/op.h"

struct hc_code_decoder;
// NULL for an unsupported machine.
struct hc_code_decoder *hc_code_decoder_create(unsigned machine, unsigned word);
void hc_code_decoder_destroy(struct hc_code_decoder *decoder);

// Sets `out` to the operations of the bytes, which lie at `address`. Where the bytes stop making
// sense, it ends with a jump to nowhere.
void hc_code_decode(struct hc_code_decoder *decoder, const uint8_t *bytes, size_t size,
		    uint32_t address, hc_ops *out);
