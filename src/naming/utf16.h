// Little-endian UTF-16, as Qt, ICU, Java and ports from Windows keep their text.
#pragma once

#include <heapcore/util/text.h>

// The number of characters at the start, or 0 where they may as well be an array of numbers.
// Only alphabets are recognized: ideographs look like any data.
size_t hc_utf16_length(const uint8_t *bytes, size_t size);
// Appends as UTF-8 so many of the characters that were counted.
void hc_utf16_write(const uint8_t *bytes, size_t length, struct hc_text *out);
