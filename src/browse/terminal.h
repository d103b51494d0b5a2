// Takes the terminal over for ncurses, and gives it back as it was, whatever ends the view.
#pragma once

#include <heapcore/util/error.h>

// One at a time.
struct hc_error *hc_terminal_open(void);
// Afterwards, a signal that asked for the end takes its usual course.
void hc_terminal_close(void);

// Waits until a key may be there, `other` can be read, or a moment has passed.
void hc_terminal_wait(int other);
// A signal asked for the end, or the terminal is gone.
bool hc_terminal_must_close(void);

// Ctrl-Z and SIGTSTP only leave a request, since heapcore must not stop while it has paused a
// process. The second function honours it, and returns once heapcore is continued.
void hc_terminal_request_suspension(void);
void hc_terminal_suspend_if_requested(void);
