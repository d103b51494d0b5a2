#include "browse/terminal.h"

#include <heapcore/browse/browse.h>
#include <heapcore/output/status.h>

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <term.h>
#include <unistd.h>

enum {
	TICK_MILLISECONDS = 200,
	ESCAPE_MILLISECONDS = 50
};

// With these caught, ncurses installs no handlers of its own. Those would outlive the view, and
// could run on another thread than the one that draws.
static const int caught[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};

static struct {
	SCREEN *screen;
	FILE *input;
	char *locale;
	struct sigaction earlier[HC_LENGTH(caught)];
	bool is_gone;
} terminal;

static atomic_int ending_signal;
static atomic_bool wants_suspension;

static void on_signal(int number)
{
	if (number == SIGTSTP)
		wants_suspension = true;
	else if (number != SIGWINCH)
		ending_signal = number;
}

struct hc_error *hc_browse_check_terminal(void)
{
	const char *name = getenv("TERM");

	if (!isatty(STDOUT_FILENO))
		return hc_error_new("browse needs a terminal; 'top' gives the same tree as text");
	if (!name || !*name || !strcmp(name, "dumb"))
		return hc_error_new("browse needs a terminal that can move its cursor; set TERM, "
				    "as in TERM=xterm");
	return NULL;
}

static void catch_signals(void)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	ending_signal = 0;
	wants_suspension = false;
	for (size_t i = 0; i < HC_LENGTH(caught); i++)
		if (!sigaction(caught[i], NULL, &terminal.earlier[i]) &&
		    terminal.earlier[i].sa_handler != SIG_IGN)
			sigaction(caught[i], &action, NULL);
}

// A server often lacks the description of the user's terminal, and nearly all act as an xterm.
static SCREEN *open_screen(void)
{
	const char *names[] = {getenv("TERM"), "xterm", "vt100"};
	int problem;

	// newterm() loses memory where it fails, so each name is tried first.
	for (size_t i = 0; i < HC_LENGTH(names); i++) {
		if (setupterm(names[i], STDOUT_FILENO, &problem) != OK)
			continue;
		del_curterm(cur_term);
		return newterm(names[i], stdout, terminal.input);
	}
	return NULL;
}

struct hc_error *hc_terminal_open(void)
{
	terminal.input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!terminal.input)
		return hc_error_errno("cannot read keys from the terminal");
	terminal.is_gone = false;
	terminal.locale = hc_strdup(setlocale(LC_CTYPE, NULL));
	setlocale(LC_CTYPE, "");
	hc_status_hold();
	catch_signals();
	terminal.screen = open_screen();
	if (!terminal.screen) {
		hc_terminal_close();
		return hc_error_new("this machine has no description of the terminal '%s'; install "
				    "terminfo (ncurses-base), or set TERMINFO to a folder with it",
				    getenv("TERM"));
	}
	raw();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_MILLISECONDS);
	curs_set(0);
	return NULL;
}

void hc_terminal_close(void)
{
	if (terminal.screen) {
		endwin();
		delscreen(HC_TAKE(terminal.screen));
	}
	fflush(stdout);
	if (terminal.input != stdin)
		fclose(terminal.input);
	setlocale(LC_CTYPE, terminal.locale);
	free(terminal.locale);
	for (size_t i = 0; i < HC_LENGTH(caught); i++)
		sigaction(caught[i], &terminal.earlier[i], NULL);
	hc_status_release();
	if (ending_signal)
		raise(ending_signal);
}

static void follow_size(void)
{
	struct winsize size;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row && size.ws_col &&
	    is_term_resized(size.ws_row, size.ws_col)) {
		resizeterm(size.ws_row, size.ws_col);
		clearok(stdscr, true);
	}
}

void hc_terminal_wait(int other)
{
	struct pollfd files[] = {{.fd = fileno(terminal.input), .events = POLLIN},
				 {.fd = other, .events = POLLIN}};

	poll(files, HC_LENGTH(files), TICK_MILLISECONDS);
	terminal.is_gone |= (files[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
	follow_size();
}

bool hc_terminal_must_close(void)
{
	return ending_signal || terminal.is_gone;
}

void hc_terminal_request_suspension(void)
{
	wants_suspension = true;
}

void hc_terminal_suspend_if_requested(void)
{
	struct sigaction ours;

	if (!atomic_exchange(&wants_suspension, false))
		return;
	endwin();
	sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
	clearok(stdscr, true);
}
