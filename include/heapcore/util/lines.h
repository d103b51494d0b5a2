// Reads text files as people save them: a byte order mark, CRLF or bare CR, and blanks around a
// line (no-break spaces too) make no difference.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/text.h>
#include <stdio.h>

enum {
	HC_MAX_LINE = 1 << 16
};

// Set `file`, which stays the caller's, and leave the rest zero.
struct hc_lines {
	FILE *file;
	unsigned number; // of the line last read, from 1
	struct hc_text line;
	bool after_cr;
};

// Sets `*line`, which lasts until the next call, or NULL at the end of the file.
// UTF-16, binary data and overlong lines are errors.
struct hc_error *hc_lines_next(struct hc_lines *lines, const char **line);
void hc_lines_deinit(struct hc_lines *lines);

// Opens a file that the user named; the error names it too.
struct hc_error *hc_lines_open(const char *path, FILE **file);
