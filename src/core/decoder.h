// Streaming decompression, the same for each format.
#pragma once

#include <heapcore/core/core.h>

struct hc_decoder {
	const char *name;
	struct hc_bytes magic;
	void *(*create)(void);
	// Takes from `input` and fills `output`, whose size it lowers to what it wrote. Sets
	// `at_boundary` where a frame has ended and its checksum held. Returns NULL, or what is
	// wrong.
	const char *(*step)(void *state, struct hc_bytes *input, uint8_t *output, size_t *size,
			    bool *at_boundary);
	void (*destroy)(void *state);
};

// The decoder for a stream that starts with these bytes, or NULL.
const struct hc_decoder *hc_decoder_for(struct hc_bytes start);
