#include <heapcore/util/text.h>

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct hc_number hc_grouped(uint64_t value)
{
	struct hc_number number = {0};
	char digits[24], *out = number.text;
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, value);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return number;
}

struct hc_number hc_human_size(uint64_t bytes)
{
	struct hc_number number;
	const char *unit = "kMGTPE";
	double scaled = (double)bytes / 1000;

	for (; scaled >= 999.95; unit++)
		scaled /= 1000;
	if (bytes < 1000)
		snprintf(number.text, sizeof(number.text), "%" PRIu64 " B", bytes);
	else
		snprintf(number.text, sizeof(number.text), "%.1f %cB", scaled, *unit);
	return number;
}

struct hc_number hc_signed_size(int64_t bytes)
{
	struct hc_number number = {"0"};

	if (bytes)
		snprintf(number.text, sizeof(number.text), "%c%.24s", bytes > 0 ? '+' : '-',
			 hc_human_size(bytes > 0 ? (uint64_t)bytes : -(uint64_t)bytes).text);
	return number;
}

bool hc_parse_size(const char *text, uint64_t *bytes)
{
	static const char *const units[] = {"B", "kB", "MB", "GB"};
	const char *unit = text + strspn(text, "0123456789.");
	char *end;
	double value = strtod(text, &end);

	for (size_t i = 0; i < HC_LENGTH(units) && end == unit && end > text; i++, value *= 1000)
		if (!strcasecmp(unit + (*unit == ' '), units[i]) && value < 0x1p63) {
			*bytes = (uint64_t)llround(value);
			return true;
		}
	return hc_parse_number(text, 10, bytes);
}

bool hc_parse_number(const char *text, unsigned base, uint64_t *value)
{
	static const char suffixes[] = "KMG";
	size_t length = strlen(text);
	const char *suffix =
		length ? strchr(suffixes, toupper((unsigned char)text[length - 1])) : NULL;
	uint64_t scale = 1;

	if (!strncasecmp(text, "0x", 2) || !strncasecmp(text, "0n", 2)) {
		base = tolower((unsigned char)text[1]) == 'x' ? 16 : 10;
		text += 2;
		length -= 2;
	} else if (suffix) {
		base = 10;
		scale <<= 10 * (suffix - suffixes + 1);
		length--;
	}
	*value = 0;
	for (size_t i = 0; i < length; i++) {
		int c = tolower((unsigned char)text[i]);
		unsigned digit = isdigit(c) ? c - '0' : c - 'a' + 10;
		if (!isxdigit(c) || digit >= base || __builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return length && !__builtin_mul_overflow(*value, scale, value);
}
