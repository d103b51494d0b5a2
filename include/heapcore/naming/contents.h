// What a block's bytes look like.
#pragma once

#include <heapcore/heap/heap.h>
#include <heapcore/util/text.h>

// A coarse class of contents, which gives away none of them.
enum hc_contents {
	HC_CONTENTS_MIXED,
	HC_CONTENTS_ZEROS,
	HC_CONTENTS_TEXT,
	HC_CONTENTS_UTF16,
	HC_CONTENTS_POINTERS
};
enum hc_contents hc_contents_of(const struct hc_heap *heap, const struct hc_allocation *allocation);
const char *hc_contents_name(enum hc_contents contents);
// Appends a short sample: in quotes, its first std::string or other text; else its first words.
// True for text.
bool hc_contents_sample(const struct hc_heap *heap, const struct hc_allocation *allocation,
			struct hc_text *out);
