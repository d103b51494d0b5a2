#include <heapcore/output/table.h>

#include <string.h>

// A longer cell pushes its own row aside, not the whole column.
enum {
	MOST_COLUMNS = 12,
	WIDEST = 48
};

void hc_table_heading(struct hc_table *table, const char *titles)
{
	table->has_heading = true;
	for (size_t column = 0; table->alignments[column]; column++) {
		int length = (int)strcspn(titles, "\t");
		hc_table_cell(table, "%.*s", length, titles);
		titles += length + (titles[length] != '\0');
	}
}

void hc_table_cell(struct hc_table *table, const char *format, ...)
{
	struct hc_text escaped = {0};
	va_list args;

	va_start(args, format);
	HC_FREE char *text = hc_vformat(format, args);
	va_end(args);
	hc_escape(text, &escaped);
	HC_PUSH(&table->cells, hc_text_take(&escaped));
}

static bool starts_character(char c)
{
	return (c & 0xc0) != 0x80;
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	while (*text)
		width += starts_character(*text++);
	return width;
}

static void write_row(struct hc_text *row, bool is_heading, struct hc_out *out)
{
	while (row->length && row->chars[row->length - 1] == ' ')
		hc_text_truncate(row, row->length - 1);
	if (out->columns > WIDEST && width_of(row->chars) > out->columns) {
		size_t length = 0;
		for (size_t width = 0;
		     (width += starts_character(row->chars[length])) + 3 <= out->columns;)
			length++;
		hc_text_truncate(row, length);
		hc_text_add(row, "...");
	}
	if (is_heading)
		hc_out_style(out, HC_DIM);
	hc_out_raw(out, row->chars, row->length);
	if (is_heading)
		hc_out_style(out, HC_PLAIN);
	hc_out_newline(out);
}

void hc_table_write(struct hc_table *table, struct hc_out *out)
{
	size_t columns = strlen(table->alignments), widths[MOST_COLUMNS] = {0};
	HC_AUTO_TEXT row = {0};

	for (size_t i = 0; i < table->cells.count; i++) {
		size_t width = width_of(table->cells.items[i]);
		if (width <= WIDEST)
			widths[i % columns] = HC_MAX(widths[i % columns], width);
	}
	for (size_t i = 0; i < table->cells.count; i++) {
		size_t column = i % columns, width = width_of(table->cells.items[i]);
		int padding = (int)(widths[column] - HC_MIN(width, widths[column]));
		bool is_right = table->alignments[column] == 'r';
		hc_text_printf(&row, "%*s%s%*s",
			       (int)(column ? 2 : table->indent) + (is_right ? padding : 0), "",
			       table->cells.items[i], is_right ? 0 : padding, "");
		free(table->cells.items[i]);
		if (column + 1 < columns)
			continue;
		write_row(&row, table->has_heading && i < columns, out);
		hc_text_truncate(&row, 0);
	}
	free(table->cells.items);
	*table = (struct hc_table){0};
}
