#include "browse/keys.h"

#include "browse/terminal.h"

#include <curses.h>

#define CONTROL(letter) ((letter)&0x1f)

enum {
	ESCAPE = 0x1b,
	DELETE = 0x7f,
	LONGEST_SEARCH = 200
};

const char hc_key_help[] =
	"Up, Down, j, k        move; also PgUp, PgDn, Home and End\n"
	"Right, l; Left, h     open a row; close it, or go to its parent\n"
	"Enter, Space          open or close\n"
	"Tab, Shift-Tab, 1-9   change the tab\n"
	"/, n, N               search this tab, also its closed rows; next and previous match\n"
	"J, K, e               scroll this pane; enlarge it\n"
	"s                     with --every: sort by change, or by size\n"
	"q, Ctrl-C             leave\n"
	"\n"
	"SIZE is a row with all below it, and SHARE is of the whole tab. CHANGE is since the first "
	"snapshot; \"new\" marks a row that was not there then, or had another name. \"probably\" "
	"marks an owner whose memory others reach too, and a function that was inferred from the "
	"machine code.\n";

static void search(struct hc_controls *controls, bool goes_back)
{
	if (!controls->search.length)
		return;
	struct hc_view_match match =
		hc_view_search(controls->screen.view, controls->search.chars, goes_back);

	if (match.count)
		hc_text_printf(&controls->message, " match %s of %s for '%s'; n for the next",
			       hc_grouped(match.place).text, hc_grouped(match.count).text,
			       controls->search.chars);
	else
		hc_text_printf(&controls->message, " no row of this tab has '%s'",
			       controls->search.chars);
}

static void erase_character(struct hc_text *text)
{
	size_t length = text->length;

	while (length && (text->chars[--length] & 0xc0) == 0x80) {
	}
	hc_text_truncate(text, length);
}

static void type(struct hc_controls *controls, int key)
{
	bool is_entered = key == '\r' || key == '\n' || key == KEY_ENTER,
	     is_dropped = key == ESCAPE || key == CONTROL('c');

	controls->screen.is_typing = !is_entered && !is_dropped;
	if (is_entered)
		search(controls, false);
	else if (is_dropped || key == CONTROL('u'))
		hc_text_truncate(&controls->search, 0);
	else if (key == KEY_BACKSPACE || key == DELETE || key == '\b')
		erase_character(&controls->search);
	else if (key >= ' ' && key <= UINT8_MAX && controls->search.length < LONGEST_SEARCH)
		hc_text_append(&controls->search, &(char){(char)key}, 1);
}

// False for any other key.
static bool navigate(struct hc_view *view, int key, long page)
{
	if (key == KEY_UP || key == 'k')
		hc_view_move(view, -1);
	else if (key == KEY_DOWN || key == 'j')
		hc_view_move(view, 1);
	else if (key == KEY_PPAGE || key == KEY_NPAGE)
		hc_view_move(view, key == KEY_PPAGE ? -page : page);
	else if (key == KEY_HOME || key == 'g')
		hc_view_move(view, -(long)view->lines.count);
	else if (key == KEY_END || key == 'G')
		hc_view_move(view, (long)view->lines.count);
	else if (key == KEY_RIGHT || key == 'l')
		hc_view_go_in(view);
	else if (key == KEY_LEFT || key == 'h')
		hc_view_go_out(view);
	else if (key == '\r' || key == '\n' || key == KEY_ENTER || key == ' ')
		hc_view_toggle(view);
	else
		return false;
	return true;
}

static bool change_tab(struct hc_controls *controls, int key)
{
	size_t count = controls->screen.model->tabs.count,
	       current = controls->screen.view - controls->views;

	if (key == '\t' || key == KEY_BTAB)
		current = (current + (key == '\t' ? 1 : count - 1)) % count;
	else if (key >= '1' && key < '1' + (int)count)
		current = key - '1';
	else
		return false;
	controls->screen.view = &controls->views[current];
	return true;
}

static void command(struct hc_controls *controls, int key)
{
	struct hc_screen *screen = &controls->screen;

	switch (key) {
	case '/':
		screen->is_typing = true;
		hc_text_truncate(&controls->search, 0);
		break;
	case 'n':
	case 'N':
		search(controls, key == 'N');
		break;
	case 'J':
	case 'K':
		screen->pane_top +=
			(key == 'J' ? 1L : -1L) * (hc_screen_pane_lines(screen) / 2 + 1);
		break;
	case 'e':
	case '?':
	case ESCAPE:
		screen->is_pane_large = key != ESCAPE && !screen->is_pane_large;
		controls->shows_help = key == '?' && screen->is_pane_large;
		break;
	case 's':
		hc_view_toggle_order(screen->view);
		hc_text_add(&controls->message, screen->view->sorts_by_growth ? " sorted by change"
									      : " sorted by size");
		break;
	case CONTROL('l'):
		clearok(stdscr, true);
		break;
	case CONTROL('z'):
		hc_terminal_request_suspension();
		break;
	default:
		controls->has_quit = key == 'q' || key == CONTROL('c') || key == CONTROL('d');
	}
}

void hc_controls_press(struct hc_controls *controls, int key)
{
	struct hc_screen *screen = &controls->screen;
	const struct hc_browse_row *before = hc_view_selection(screen->view);

	if (key == KEY_RESIZE)
		return;
	hc_text_truncate(&controls->message, 0);
	if (screen->is_typing)
		type(controls, key);
	else if (!navigate(screen->view, key, hc_screen_row_lines(screen)) &&
		 !change_tab(controls, key))
		command(controls, key);
	if (hc_view_selection(screen->view) == before)
		return;
	screen->pane_top = 0;
	screen->is_pane_large &= !controls->shows_help;
	controls->shows_help = false;
}

char *hc_controls_last_line(const struct hc_controls *controls)
{
	if (controls->screen.is_typing)
		return hc_format("/%s", hc_text_get(&controls->search));
	if (controls->message.length)
		return hc_strdup(controls->message.chars);
	return hc_format(" q leave  ? help  arrows move and open  / search  Tab next tab%s",
			 controls->screen.view->first ? "  s sort" : "");
}
