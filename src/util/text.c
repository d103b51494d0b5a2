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
