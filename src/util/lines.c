#include <heapcore/util/lines.h>

#include <string.h>
#include <sys/stat.h>

// Turns no-break spaces into plain ones and drops byte order marks and zero-width spaces.
static void replace_invisible(struct hc_text *line)
{
	size_t kept = 0;

	for (size_t i = 0; i < line->length; i++) {
		const char *rest = line->chars + i;
		if (hc_starts_with(rest, "\xef\xbb\xbf") || hc_starts_with(rest, "\xe2\x80\x8b")) {
			i += 2;
		} else if (hc_starts_with(rest, "\xc2\xa0")) {
			line->chars[kept++] = ' ';
			i++;
		} else {
			line->chars[kept++] = *rest;
		}
	}
	// Ctrl-Z ends files that old DOS tools wrote.
	while (kept && strchr(" \t\f\v\x1a", line->chars[kept - 1]))
		kept--;
	hc_text_truncate(line, kept);
}

struct hc_error *hc_lines_next(struct hc_lines *lines, const char **line)
{
	int c = getc(lines->file);

	*line = NULL;
	if (c == '\n' && lines->after_cr)
		c = getc(lines->file);
	if (c == EOF)
		return ferror(lines->file) ? hc_error_errno("cannot read") : NULL;
	lines->number++;
	hc_text_truncate(&lines->line, 0);
	for (; c != EOF && c != '\n' && c != '\r'; c = getc(lines->file)) {
		if (!c)
			return hc_error_new("line %u holds a zero byte, so this is UTF-16 or no "
					    "text at all; save it as UTF-8",
					    lines->number);
		if (lines->line.length == HC_MAX_LINE)
			return hc_error_new("line %u is longer than the limit of %d bytes",
					    lines->number, HC_MAX_LINE);
		hc_text_append(&lines->line, &(char){(char)c}, 1);
	}
	lines->after_cr = c == '\r';
	replace_invisible(&lines->line);
	*line = hc_text_get(&lines->line);
	*line += strspn(*line, " \t\f\v");
	return NULL;
}

void hc_lines_deinit(struct hc_lines *lines)
{
	free(lines->line.chars);
}

struct hc_error *hc_lines_open(const char *path, FILE **file)
{
	struct stat status;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return hc_error_new("%s: is a directory; name a text file", path);
	*file = fopen(path, "re");
	return *file ? NULL : hc_error_errno("%s", path);
}
