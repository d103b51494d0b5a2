#include <heapcore/output/graphs.h>

#include <string.h>

enum {
	LONGEST_DOT_LINE = 80
};

void hc_folded_frame(struct hc_out *out, const char *name)
{
	HC_AUTO_TEXT text = {0};

	hc_escape(*name ? name : "?", &text);
	for (char *at = text.chars; (at = strchr(at, ';'));)
		*at = ',';
	// flamegraph.pl would take a number at the end for a second count.
	char *blank = strrchr(text.chars, ' ');
	if (blank && !blank[1 + strspn(blank + 1, "0123456789.")])
		*blank = '_';
	hc_out_raw(out, text.chars, text.length);
}

static void write_dot_line(struct hc_out *out, const char *line)
{
	HC_AUTO_TEXT text = {0};

	hc_escape(line, &text);
	for (size_t i = 0; i < text.length; i++) {
		char c = text.chars[i];
		if (i >= LONGEST_DOT_LINE && (c & 0xc0) != 0x80) {
			hc_out_literal(out, "...");
			return;
		}
		hc_out_raw(out, "\\", c == '"' || c == '\\');
		if (c == '&')
			hc_out_literal(out, "&amp;");
		else
			hc_out_raw(out, &c, 1);
	}
}

void hc_dot_label(struct hc_out *out, const char *const *lines, size_t count)
{
	const char *separator = "";

	hc_out_literal(out, "label=\"");
	for (size_t i = 0; i < count; i++) {
		if (!lines[i] || !*lines[i])
			continue;
		hc_out_literal(out, separator);
		write_dot_line(out, lines[i]);
		separator = "\\n";
	}
	hc_out_literal(out, "\"");
}
