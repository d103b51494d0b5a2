// Where answers go. Text from a core passes through here, and is escaped here and nowhere else:
// control codes, invalid UTF-8 and marks that reorder text never reach the file.
#pragma once

#include <heapcore/util/text.h>

#include <stdio.h>

enum {
	HC_OUT_BUFFER = 64 << 10
};

// Set `file` and whatever else applies, and leave the rest zero.
struct hc_out {
	FILE *file;
	bool has_color;
	unsigned columns; // of a terminal, where long lines of tables are cut; otherwise 0
	// Sees the first text of an answer, and may return a pager's input in place of `file`.
	FILE *(*divert)(const char *text, size_t length);
	FILE *diverted;
	int error; // errno of the first write that failed; later ones are dropped
	bool needs_comma;
	size_t used;
	char buffer[HC_OUT_BUFFER];
};

void hc_out_flush(struct hc_out *out);
// False once there is no point in writing more: the reader is gone, or the work is cancelled.
bool hc_out_is_open(const struct hc_out *out);

// For heapcore's own text, which needs no escaping.
void hc_out_raw(struct hc_out *out, const char *text, size_t length);
void hc_out_literal(struct hc_out *out, const char *text);
void hc_out_hex(struct hc_out *out, uint64_t value);
void hc_out_decimal(struct hc_out *out, uint64_t value);

// Everything formatted is escaped, newlines too; only hc_out_line() ends a line.
HC_PRINTF(2, 3) void hc_out_text(struct hc_out *out, const char *format, ...);
HC_PRINTF(2, 3) void hc_out_line(struct hc_out *out, const char *format, ...);
void hc_out_newline(struct hc_out *out);

enum hc_style {
	HC_PLAIN,
	HC_BOLD,
	HC_DIM,
	HC_RED,
	HC_YELLOW,
	HC_GREEN
};
void hc_out_style(struct hc_out *out, enum hc_style style);
HC_PRINTF(3, 4)
void hc_out_styled_line(struct hc_out *out, enum hc_style style, const char *format, ...);

// Appends text with all that is unsafe written out, as \n or \x1b.
void hc_escape(const char *text, struct hc_text *out);
