#include <heapcore/output/out.h>

#include <heapcore/output/status.h>
#include <heapcore/util/work.h>

#include <errno.h>
#include <string.h>

void hc_out_flush(struct hc_out *out)
{
	if (!out->used)
		return;
	hc_status_hide();
	if (out->divert && !out->diverted)
		out->diverted = out->divert(out->buffer, out->used);
	FILE *file = out->diverted ? out->diverted : out->file;
	if (!out->error && (fwrite(out->buffer, 1, out->used, file) != out->used || fflush(file)))
		out->error = errno ? errno : EIO;
	out->used = 0;
}

bool hc_out_is_open(const struct hc_out *out)
{
	return !out->error && !hc_cancelled();
}

void hc_out_raw(struct hc_out *out, const char *text, size_t length)
{
	for (size_t part; length; text += part, length -= part) {
		if (out->used == HC_OUT_BUFFER)
			hc_out_flush(out);
		part = HC_MIN(length, HC_OUT_BUFFER - out->used);
		memcpy(out->buffer + out->used, text, part);
		out->used += part;
	}
}

void hc_out_literal(struct hc_out *out, const char *text)
{
	hc_out_raw(out, text, strlen(text));
}

static inline void write_digits(struct hc_out *out, uint64_t value, unsigned base)
{
	char digits[20], *first = digits + sizeof(digits);

	do
		*--first = "0123456789abcdef"[value % base];
	while (value /= base);
	hc_out_raw(out, first, digits + sizeof(digits) - first);
}

void hc_out_hex(struct hc_out *out, uint64_t value)
{
	write_digits(out, value, 16);
}

void hc_out_decimal(struct hc_out *out, uint64_t value)
{
	write_digits(out, value, 10);
}

static HC_PRINTF(2, 0) void write_formatted(struct hc_out *out, const char *format, va_list args)
{
	HC_FREE char *text = hc_vformat(format, args);
	HC_AUTO_TEXT escaped = {0};

	hc_escape(text, &escaped);
	hc_out_raw(out, escaped.chars, escaped.length);
}

void hc_out_text(struct hc_out *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_formatted(out, format, args);
	va_end(args);
}

void hc_out_newline(struct hc_out *out)
{
	hc_out_raw(out, "\n", 1);
}

void hc_out_line(struct hc_out *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_formatted(out, format, args);
	va_end(args);
	hc_out_newline(out);
}

void hc_out_style(struct hc_out *out, enum hc_style style)
{
	static const char *const codes[] = {"\033[0m",	  "\033[1m",  "\033[2m",
					    "\033[1;31m", "\033[33m", "\033[32m"};

	if (out->has_color)
		hc_out_literal(out, codes[style]);
}

void hc_out_styled_line(struct hc_out *out, enum hc_style style, const char *format, ...)
{
	va_list args;

	hc_out_style(out, style);
	va_start(args, format);
	write_formatted(out, format, args);
	va_end(args);
	hc_out_style(out, HC_PLAIN);
	hc_out_newline(out);
}
