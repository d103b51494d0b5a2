#include <heapcore/util/text.h>

#include <string.h>

void hc_text_append(struct hc_text *text, const char *chars, size_t length)
{
	if (text->length + length >= text->capacity)
		text->chars =
			hc_vec_grow(text->chars, &text->capacity, text->length + length + 1, 1);
	memcpy(text->chars + text->length, chars, length);
	text->length += length;
	text->chars[text->length] = '\0';
}

void hc_text_add(struct hc_text *text, const char *chars)
{
	hc_text_append(text, chars, strlen(chars));
}

void hc_text_printf(struct hc_text *text, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	HC_FREE char *added = hc_vformat(format, args);
	va_end(args);
	hc_text_add(text, added);
}

void hc_text_truncate(struct hc_text *text, size_t length)
{
	if (length < text->length)
		text->chars[text->length = length] = '\0';
}

const char *hc_text_get(const struct hc_text *text)
{
	return text->chars ? text->chars : "";
}

char *hc_text_take(struct hc_text *text)
{
	char *chars = text->chars ? text->chars : hc_strdup("");

	*text = (struct hc_text){0};
	return chars;
}

bool hc_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool hc_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), wanted = strlen(suffix);

	return length >= wanted && !strcmp(text + length - wanted, suffix);
}

const char *hc_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

size_t hc_printable_length(const char *text)
{
	static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
	const unsigned char *bytes = (const unsigned char *)text;

	if (bytes[0] < 0x80)
		return bytes[0] >= ' ' && bytes[0] != 0x7f;
	size_t length = bytes[0] >= 0xf8   ? 0
			: bytes[0] >= 0xf0 ? 4
			: bytes[0] >= 0xe0 ? 3
			: bytes[0] >= 0xc0 ? 2
					   : 0;
	uint32_t code = bytes[0] & 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069) ||
			code == 0x200e || code == 0x200f || code == 0x61c;
	bool is_no_character =
		(code >= 0xd800 && code <= 0xdfff) || code > 0x10ffff || (code | 1) == 0xffff;
	return code < smallest[length] || reorders || is_no_character ? 0 : length;
}
