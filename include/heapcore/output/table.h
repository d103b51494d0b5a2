// Columns as wide as their cells.
#pragma once

#include <heapcore/output/out.h>

// Set `alignments`, one 'l' or 'r' for each column, and leave the rest zero.
struct hc_table {
	const char *alignments;
	bool has_heading;
	unsigned indent;
	HC_VEC(char *) cells;
};

// Fills the first row from tab-separated titles.
void hc_table_heading(struct hc_table *table, const char *titles);
// Fills the next cell, row by row. The text is escaped.
HC_PRINTF(2, 3) void hc_table_cell(struct hc_table *table, const char *format, ...);
// Writes the table and releases it.
void hc_table_write(struct hc_table *table, struct hc_out *out);
