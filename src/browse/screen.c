#include "browse/screen.h"

#include <heapcore/output/out.h>

#include <curses.h>
#include <string.h>
#include <wchar.h>

enum {
	BAR = 12,
	COLUMNS_FOR_BARS = 70,
	COLUMNS_FOR_COUNTS = 100,
	LINES_FOR_PANE = 14,
	FIXED_LINES = 4, // the title, the tabs, the heading and the last line
	MOST_INDENT = 3	 // as a divisor of the width
};

enum color {
	COLOR_OF_LEAKS = 1,
	COLOR_OF_WARNINGS,
	COLOR_OF_BARS
};

void hc_screen_choose_colors(void)
{
	const char *no_color = getenv("NO_COLOR");

	if ((no_color && *no_color) || !has_colors() || start_color() != OK ||
	    use_default_colors() != OK)
		return;
	init_pair(COLOR_OF_LEAKS, COLOR_RED, -1);
	init_pair(COLOR_OF_WARNINGS, COLOR_YELLOW, -1);
	init_pair(COLOR_OF_BARS, COLOR_CYAN, -1);
}

// The character at `text`: its bytes, and its columns. 0 columns where this locale cannot show it.
struct glyph {
	size_t length;
	int width;
};

static struct glyph glyph_at(const char *text)
{
	size_t length = HC_MAX(hc_printable_length(text), 1);
	wchar_t wide;

	if (mbrtowc(&wide, text, length, &(mbstate_t){0}) != length)
		return (struct glyph){length, 0};
	int width = wcwidth(wide);
	return (struct glyph){length, HC_MAX(width, 0)};
}

// How many bytes of a line fit these columns.
static size_t fitting(const char *text, int columns)
{
	size_t length = 0;

	while (text[length] && text[length] != '\n') {
		struct glyph glyph = glyph_at(text + length);
		if ((columns -= HC_MAX(glyph.width, 1)) < 0)
			break;
		length += glyph.length;
	}
	return length;
}

static void put_bytes(const char *text, size_t length)
{
	for (const char *end = text + length; text < end;) {
		struct glyph glyph = glyph_at(text);
		addnstr(glyph.width ? text : "?", glyph.width ? (int)glyph.length : 1);
		text += glyph.length;
	}
}

// At the cursor. The last column stays empty, so that nothing wraps.
static HC_PRINTF(2, 3) void put(attr_t style, const char *format, ...)
{
	static const char dots[] = "...";
	int room = COLS - 1 - getcurx(stdscr), room_before_dots = room - (int)strlen(dots);
	HC_AUTO_TEXT escaped = {0};
	va_list args;

	va_start(args, format);
	HC_FREE char *formatted = hc_vformat(format, args);
	va_end(args);
	hc_escape(formatted, &escaped);
	const char *text = hc_text_get(&escaped);
	bool has_dots = text[fitting(text, room)] && room_before_dots > 0;
	attrset((int)style);
	put_bytes(text, fitting(text, has_dots ? room_before_dots : room));
	addstr(has_dots ? dots : "");
}

static void fill_line(attr_t style, chtype filler)
{
	hline(filler | style, COLS - getcurx(stdscr));
}

static bool has_warning(const struct hc_screen *screen)
{
	return screen->model->warning;
}

// Without its rule.
int hc_screen_pane_lines(const struct hc_screen *screen)
{
	int room = LINES - FIXED_LINES - has_warning(screen) - 1;

	if (screen->is_pane_large)
		return HC_MAX(room - 1, 0);
	return LINES < LINES_FOR_PANE ? 0 : room * 2 / 5;
}

int hc_screen_row_lines(const struct hc_screen *screen)
{
	int pane = hc_screen_pane_lines(screen);

	return HC_MAX(LINES - FIXED_LINES - has_warning(screen) - (pane ? pane + 1 : 0), 1);
}

static void draw_top(const struct hc_screen *screen, const char *activity)
{
	move(0, 0);
	put(A_REVERSE | A_BOLD, " %s", screen->model->title);
	put(A_REVERSE, "%s%s", *activity ? "  " : "", activity);
	fill_line(A_REVERSE, ' ');
	move(1, 0);
	HC_EACH(tab, &screen->model->tabs)
		put(tab == screen->view->tab ? A_BOLD : A_NORMAL,
		    tab == screen->view->tab ? "[%td %s]" : " %td %s ",
		    tab - screen->model->tabs.items + 1, tab->title);
	if (has_warning(screen) && move(2, 0) == OK)
		put(COLOR_PAIR(COLOR_OF_WARNINGS) | A_BOLD, " %s", screen->model->warning);
}

static void draw_figures(attr_t style, attr_t bar_style, const char *const figures[5])
{
	put(style, "%9s", figures[0]);
	if (figures[1])
		put(style | A_BOLD, " %9s", figures[1]);
	put(style, " %5s", figures[2]);
	if (COLS >= COLUMNS_FOR_BARS)
		put(bar_style, " %-*s", BAR, figures[3]);
	if (COLS >= COLUMNS_FOR_COUNTS)
		put(style, " %11s", figures[4]);
}

static void draw_row(const struct hc_view *view, size_t index)
{
	const struct hc_view_line *line = &view->lines.items[index];
	const struct hc_browse_row *row = line->row;
	attr_t style = index == view->selected ? A_REVERSE : A_NORMAL;
	uint64_t whole = HC_MAX(view->tab->rows.items->total.bytes, 1);
	double share = (double)HC_MIN(row->total.bytes, whole) / (double)whole;
	HC_FREE char *percent = hc_format("%.0f%%", 100 * share);
	char bar[BAR + 1] = {0};
	int64_t growth;
	bool was_there = hc_view_growth(view, row, &growth);
	struct hc_number change = hc_signed_size(growth);
	const char *change_text = !was_there ? "new" : growth ? change.text : "";

	memset(bar, '#', (size_t)(2 * BAR * share + 1) / 2);
	draw_figures(style, style ? style : COLOR_PAIR(COLOR_OF_BARS),
		     (const char *[]){hc_human_size(row->total.bytes).text,
				      view->first ? change_text : NULL, percent, bar,
				      row->total.count ? hc_grouped(row->total.count).text : ""});
	put(style, " %*s%s ", (int)HC_MIN(2 * line->depth, (unsigned)COLS / MOST_INDENT), "",
	    hc_view_is_open(view, row) ? "v"
	    : row->children.count      ? ">"
				       : " ");
	put(style ? style : COLOR_PAIR(row->is_leaked ? COLOR_OF_LEAKS : 0), "%s", row->label);
	fill_line(style, ' ');
}

static void draw_rows(const struct hc_screen *screen, int y)
{
	struct hc_view *view = screen->view;
	size_t height = hc_screen_row_lines(screen);

	view->top = HC_MIN(view->top, view->lines.count - HC_MIN(view->lines.count, height));
	view->top = HC_MIN(view->top, view->selected);
	if (view->selected >= view->top + height)
		view->top = view->selected + 1 - height;
	if (move(y++, 0) != OK)
		return;
	draw_figures(A_DIM, A_DIM,
		     (const char *[]){"SIZE", view->first ? "CHANGE" : NULL, "SHARE", "",
				      "ALLOCATIONS"});
	if (view->lines.count > height)
		put(A_DIM, "   row %s of %s", hc_grouped(view->selected + 1).text,
		    hc_grouped(view->lines.count).text);
	if (!view->lines.count && move(y, 0) == OK)
		put(A_NORMAL, " %s", view->tab->if_empty);
	for (size_t i = view->top; i < HC_MIN(view->lines.count, view->top + height); i++)
		if (move(y++, 0) == OK)
			draw_row(view, i);
}

struct piece {
	const char *start;
	size_t length;
	bool continues; // the line above
};
typedef HC_VEC(struct piece) pieces;

// Breaks long lines at blanks where it can.
static void wrap(const char *text, pieces *out)
{
	for (bool continues = false; *text;) {
		size_t length = fitting(text, HC_MAX(COLS - (continues ? 6 : 2), 2));
		bool is_broken = text[length] && text[length] != '\n';
		const char *blank = is_broken ? memrchr(text, ' ', length + 1) : NULL;
		if (blank && blank > text + length / 2)
			length = blank - text;
		HC_PUSH(out, {text, length, continues});
		text += length + (text[length] == '\n' || text[length] == ' ');
		continues = is_broken;
	}
}

static void draw_pane(struct hc_screen *screen, const char *text)
{
	HC_FREE_VEC pieces lines = {0};
	int height = hc_screen_pane_lines(screen), y = LINES - 1 - height;

	if (!height)
		return;
	wrap(text, &lines);
	screen->pane_top = HC_MAX(HC_MIN(screen->pane_top, (long)lines.count - height), 0);
	move(y - 1, 0);
	put(A_DIM, "--");
	if ((long)lines.count > height)
		put(A_DIM, " lines %ld to %ld of %zu; J and K scroll, e %s ", screen->pane_top + 1,
		    screen->pane_top + height, lines.count,
		    screen->is_pane_large ? "goes back" : "enlarges");
	fill_line(A_DIM, '-');
	attrset(A_NORMAL);
	for (long i = screen->pane_top; i < HC_MIN((long)lines.count, screen->pane_top + height);
	     i++)
		if (move(y++, lines.items[i].continues ? 5 : 1) == OK)
			put_bytes(lines.items[i].start, lines.items[i].length);
}

void hc_screen_draw(struct hc_screen *screen, struct hc_screen_texts texts)
{
	erase();
	draw_top(screen, texts.activity);
	draw_rows(screen, 2 + has_warning(screen));
	draw_pane(screen, texts.pane);
	move(LINES - 1, 0);
	clrtoeol();
	put(screen->is_typing ? A_NORMAL : A_REVERSE, "%s", texts.last_line);
	if (!screen->is_typing)
		fill_line(A_REVERSE, ' ');
	curs_set(screen->is_typing);
	refresh();
}
