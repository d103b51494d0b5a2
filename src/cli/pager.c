#include "cli/pager.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	USUAL_ROWS = 24
};

static struct winsize terminal_size(FILE *file)
{
	struct winsize size = {0};

	ioctl(fileno(file), TIOCGWINSZ, &size);
	return size;
}

unsigned hc_terminal_columns(FILE *file)
{
	return terminal_size(file).ws_col;
}

static FILE *start_pager(const char *text, size_t length)
{
	const char *pager = getenv("PAGER");
	unsigned rows = terminal_size(stdout).ws_row, lines = 0;

	for (size_t i = 0; i < length; i++)
		lines += text[i] == '\n';
	if (lines < (rows ? rows : USUAL_ROWS) || (pager && !*pager))
		return NULL;
	// Keep colours, and leave the text on the screen afterwards.
	setenv("LESS", "FRX", false);
	return popen(pager ? pager : "if command -v less >/dev/null; then less; else cat; fi",
		     "we");
}

void hc_pager_begin(struct hc_out *out)
{
	out->columns = hc_terminal_columns(out->file);
	out->divert = out->file == stdout && isatty(STDOUT_FILENO) ? start_pager : NULL;
}

void hc_pager_end(struct hc_out *out)
{
	if (out->diverted)
		pclose(out->diverted);
	// Leaving the pager early, or an interrupted write, is no failure.
	if (out->diverted || out->error == EINTR)
		out->error = 0;
	clearerr(out->file);
	out->diverted = NULL;
	out->divert = NULL;
}
