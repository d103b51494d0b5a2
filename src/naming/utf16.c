#include "naming/utf16.h"

#include <ctype.h>

enum {
	SHORTEST = 8,
	FIRST_ACCENTED = 0xc0,
	AFTER_LATIN = 0x180,
	FIRST_GREEK = 0x386,
	AFTER_CYRILLIC = 0x460
};

static unsigned unit_at(const uint8_t *bytes, size_t index)
{
	return bytes[2 * index] | bytes[2 * index + 1] << 8;
}

size_t hc_utf16_length(const uint8_t *bytes, size_t size)
{
	size_t length = 0, letters = 0, accented = 0, falls = 0;

	for (unsigned last = 0; length < size / 2; length++) {
		unsigned unit = unit_at(bytes, length);
		bool is_ascii = (unit >= ' ' && unit <= '~') || unit == '\t' || unit == '\n' ||
				unit == '\r';
		bool is_accented = unit >= FIRST_ACCENTED && unit < AFTER_LATIN;
		if (!is_ascii && !is_accented && (unit < FIRST_GREEK || unit >= AFTER_CYRILLIC))
			break;
		letters += !is_ascii || isalpha((int)unit);
		accented += is_accented;
		falls += unit < last;
		last = unit;
	}
	// Tables of numbers mostly rise, and text goes up and down until its end.
	bool is_ended = length == size / 2 || !unit_at(bytes, length) || length >= 2 * SHORTEST;
	return length >= SHORTEST && is_ended && 2 * letters >= length && 3 * accented <= length &&
			       SHORTEST * falls >= length
		       ? length
		       : 0;
}

void hc_utf16_write(const uint8_t *bytes, size_t length, struct hc_text *out)
{
	for (size_t i = 0; i < length; i++) {
		unsigned unit = unit_at(bytes, i);
		if (unit < 0x80)
			hc_text_printf(out, "%c", (int)unit);
		else
			hc_text_printf(out, "%c%c", (int)(0xc0 | unit >> 6),
				       (int)(0x80 | (unit & 0x3f)));
	}
}
