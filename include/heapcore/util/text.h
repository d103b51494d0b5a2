// Building strings, and writing and reading numbers as people do.
#pragma once

#include <heapcore/util/vec.h>

// All zeros is an empty text.
struct hc_text {
	char *chars; // NULL, or terminated
	size_t length, capacity;
};
#define HC_AUTO_TEXT HC_FREE struct hc_text

void hc_text_append(struct hc_text *text, const char *chars, size_t length);
void hc_text_add(struct hc_text *text, const char *chars);
HC_PRINTF(2, 3) void hc_text_printf(struct hc_text *text, const char *format, ...);
void hc_text_truncate(struct hc_text *text, size_t length);
// Never NULL; lasts until the text changes.
const char *hc_text_get(const struct hc_text *text);
// Hands the string over, and leaves the text empty.
char *hc_text_take(struct hc_text *text);

bool hc_starts_with(const char *text, const char *prefix);
bool hc_ends_with(const char *text, const char *suffix);
const char *hc_base_name(const char *path);
// The bytes of the character at `text`, or 0 where they are invalid UTF-8 or unsafe to show.
size_t hc_printable_length(const char *text);

// A short string by value, so that it can be an argument: printf("%s", hc_grouped(n).text).
struct hc_number {
	char text[32];
};
struct hc_number hc_grouped(uint64_t value);	// 1,056
struct hc_number hc_human_size(uint64_t bytes); // 312 B, 2.7 kB, 39.4 MB: powers of 1000
struct hc_number hc_signed_size(int64_t bytes); // +2.7 kB, -312 B, 0

// "" for 1, otherwise "s".
static inline const char *hc_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

// Digits in `base` (10 or 16) unless a 0x or 0n prefix or a K, M or G suffix (decimal, powers of
// 1024) says otherwise. False for anything else, and on overflow.
bool hc_parse_number(const char *text, unsigned base, uint64_t *value);
// A decimal number as above, or a size as hc_human_size() writes it, up to GB.
bool hc_parse_size(const char *text, uint64_t *bytes);

// Collects the candidates that come closest to a mistyped word.
struct hc_suggester {
	const char *typed;
	const char *best[3];
	unsigned distance[3];
	unsigned count;
};
void hc_suggester_offer(struct hc_suggester *suggester, const char *candidate);
// Appends "; did you mean 'a' or 'b'?", or `otherwise` where nothing came close.
void hc_suggester_write(const struct hc_suggester *suggester, const char *otherwise,
			struct hc_text *out);
