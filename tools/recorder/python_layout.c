// SPDX-License-Identifier: MIT
// Each row is what offsetof() gives with that release's own headers.
#include "python_layout.h"

// clang-format off
const struct hc_python_layout hc_python_layouts[] = {
	{8, 0, 880, 848, 24, 48, 72, 16, 48, 2, 32,
	 .interpreter = {0, 8, 56, 80, 368, 2720}, .thread = {24, 176, 0},
	 .frame = {24, 32, 104, 72, 360, 0, 0, 0}, .code = {72, 40, 32, 120, 104, 112, 0}},
	{9, 0, 880, 840, 24, 48, 72, 16, 48, 2, 32,
	 .interpreter = {0, 8, 856, 880, 640, 5656}, .thread = {24, 176, 0},
	 .frame = {24, 32, 104, 72, 360, 0, 0, 0}, .code = {72, 40, 32, 120, 104, 112, 0}},
	{10, 0, 888, 848, 24, 48, 72, 48, 72, 2, 32,
	 .interpreter = {0, 8, 856, 880, 640, 113528}, .thread = {24, 176, 0},
	 .frame = {24, 32, 96, 80, 352, 0, 0, 0}, .code = {72, 40, 32, 120, 104, 112, 0},
	 .dead = {{10040, 10680}, {10688, 11328}, {11336, 11976}}},
	{11, 0, 904, 848, 24, 48, 72, 48, 72, 2, 40,
	 .interpreter = {0, 16, 888, 912, 672, 107752}, .thread = {56, 152, 296},
	 .frame = {48, 32, 56, 64, 72, 69, 80, 48}, .code = {96, 72, 68, 136, 112, 128, 184},
	 .dead = {{3872, 4512}, {4520, 5160}, {5168, 5808}}},
	{12, 0, 920, 856, 24, 40, 56, 48, 72, 2, 40,
	 .interpreter = {0, 72, 944, 360, 136, 383552}, .thread = {56, 136, 232},
	 .frame = {8, 0, 56, 64, 72, 70, 72, 48}, .code = {96, 68, 64, 136, 112, 128, 192},
	 .dead = {{270072, 270712}, {270736, 272016}, {271376, 272020}}},
	{13, 0, 928, 856, 24, 40, 56, 48, 72, 2, 632,
	 .interpreter = {7264, 7344, 7656, 7648, 7424, 194984}, .thread = {72, 152, 232},
	 .frame = {8, 0, 56, 64, 72, 70, 72, 64}, .code = {96, 68, 64, 136, 112, 128, 200},
	 .dead = {{11208, 11848}, {11856, 12496}, {12504, 13144}}},
	{13, 16, 944, 856, 24, 40, 56, 48, 72, 2, 632,
	 .interpreter = {7264, 7344, 7664, 7656, 7424, 215616}, .thread = {72, 152, 232},
	 .frame = {8, 0, 56, 64, 72, 70, 72, 64}, .code = {96, 68, 64, 136, 112, 128, 200}},
	{14, 0, 936, 856, 32, 40, 56, 48, 72, 2, 808,
	 .interpreter = {7272, 7344, 7688, 7680, 7432, 225864}, .thread = {72, 152, 232},
	 .frame = {8, 0, 56, 64, 80, 74, 72, 72}, .code = {96, 68, 64, 136, 112, 128, 208}},
	{14, 16, 960, 856, 32, 40, 56, 48, 72, 8, 808,
	 .interpreter = {7272, 7344, 7712, 7704, 7432, 246720}, .thread = {72, 152, 232},
	 .frame = {8, 0, 56, 64, 80, 78, 72, 72}, .code = {96, 68, 64, 136, 112, 128, 216}},
	{0},
};
// clang-format on

struct line_table {
	const uint8_t *at, *end;
};

// Pairs of  bytes of code | change of the line.  In 3.10 the change comes before those bytes.
static int64_t search_pairs(struct line_table table, uint64_t offset, bool changes_first)
{
	int64_t line = 0;

	for (uint64_t covered = 0; table.end - table.at >= 2; table.at += 2) {
		int change = table.at[1] - (table.at[1] & 0x80 ? 256 : 0);
		covered += table.at[0];
		if (changes_first ? change != INT8_MIN : covered <= offset)
			line += change;
		if (covered > offset)
			break;
	}
	return line;
}

// Six bits to a byte, lowest first, and the sign in the lowest bit of all.
static int64_t read_signed(struct line_table table)
{
	uint64_t value = 0;

	for (unsigned shift = 0; table.at < table.end && shift < 32; shift += 6) {
		value |= (uint64_t)(*table.at & 63) << shift;
		if (!(*table.at++ & 64))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// From 3.11 an entry starts with the only byte whose top bit is set:  1 | form | instructions - 1.
static int64_t search_locations(struct line_table table, uint64_t offset)
{
	enum {
		SAME_LINE = 10, // the next two forms add 1 and 2
		NO_COLUMNS = 13,
		LONG_FORM = 14
	};
	int64_t line = 0;

	for (uint64_t covered = 0; table.at < table.end && covered <= offset;) {
		uint8_t first = *table.at++, form = first >> 3 & 15;
		if (!(first & 0x80))
			continue;
		covered += 2 * ((first & 7) + 1ULL);
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += read_signed(table);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
	}
	return line;
}

int64_t hc_python_lines_down(const struct hc_python_layout *layout, const uint8_t *table,
			     size_t size, uint64_t offset)
{
	struct line_table whole = {table, table + size};

	return layout->minor <= 10 ? search_pairs(whole, offset, layout->minor == 10)
				   : search_locations(whole, offset);
}
