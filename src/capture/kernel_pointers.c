#include "capture/kernel_pointers.h"

#include <string.h>
#include <sys/ptrace.h>

enum {
	SMALLEST_ADDRESS = 4096 // smaller values are descriptors, indexes and flags
};

static void add(hc_held_values *out, uint64_t value, enum hc_value_holder holder, uint64_t number)
{
	if (value >= SMALLEST_ADDRESS)
		HC_PUSH(out, {value, holder, number});
}

// Adds the number that follows each occurrence of `label`.
static void add_labelled(const char *text, const char *label, int base, enum hc_value_holder holder,
			 uint64_t number, hc_held_values *out)
{
	for (const char *at = text; (at = strstr(at, label));) {
		at += strlen(label);
		add(out, strtoull(at, NULL, base), holder, number);
	}
}

static void read_descriptor(pid_t tid, int fd, hc_held_values *out)
{
	HC_FREE char *link = hc_format("fd/%d", fd), *target = hc_proc_link(tid, link);
	bool is_epoll = target && !strcmp(target, "anon_inode:[eventpoll]");
	bool is_ring = target && !strcmp(target, "anon_inode:[io_uring]");
	HC_AUTO_TEXT contents = {0};

	if (!is_epoll && !is_ring)
		return;
	HC_FREE char *details = hc_format("fdinfo/%d", fd);
	if (!hc_proc_read(tid, details, &contents))
		return;
	const char *text = hc_text_get(&contents);
	if (is_epoll) {
		add_labelled(text, " data:", 16, HC_HOLDER_EPOLL, fd, out);
		return;
	}
	add_labelled(text, "user_data:", 10, HC_HOLDER_IO_URING, fd, out); // queued entries
	add_labelled(text, "user_data=", 10, HC_HOLDER_IO_URING, fd, out); // overflowed completions
	add_labelled(text, ": 0x", 16, HC_HOLDER_IO_URING, fd, out);	   // registered buffers
}

// ID: 3
// signal: 34/000055d0c0ffee00
static void read_timers(pid_t tid, hc_held_values *out)
{
	HC_AUTO_TEXT contents = {0};
	uint64_t id = 0;

	if (!hc_proc_read(tid, "timers", &contents))
		return;
	for (char *rest = contents.chars, *line; (line = strsep(&rest, "\n"));) {
		if (hc_starts_with(line, "ID:"))
			id = strtoull(line + strlen("ID:"), NULL, 10);
		else if (hc_starts_with(line, "signal:"))
			add_labelled(line, "/", 16, HC_HOLDER_TIMER, id, out);
	}
}

static void read_queued_signals(pid_t tid, unsigned queue, hc_held_values *out)
{
	siginfo_t signals[32] = {0};
	struct __ptrace_peeksiginfo_args request = {.flags = queue, .nr = HC_LENGTH(signals)};

	for (long count; (count = ptrace(PTRACE_PEEKSIGINFO, tid, &request, signals)) > 0;
	     request.off += count) {
		for (const siginfo_t *signal = signals; signal < signals + count; signal++)
			if (signal->si_code == SI_QUEUE || signal->si_code == SI_TIMER ||
			    signal->si_code == SI_MESGQ || signal->si_code == SI_ASYNCIO)
				add(out, (uintptr_t)signal->si_value.sival_ptr, HC_HOLDER_SIGNAL,
				    signal->si_signo);
	}
}

bool hc_kernel_pointers_find(const struct hc_subject *subject, hc_held_values *out)
{
	HC_FREE_VEC hc_numbers descriptors = {0};
	pid_t first = subject->threads.items[0];
	bool is_complete = hc_proc_list(first, "fd", &descriptors);

	HC_EACH(fd, &descriptors)
		if (!hc_limit_is_reached(hc_pause_limit(subject->pause)))
			read_descriptor(first, *fd, out);
	read_timers(first, out);
	read_queued_signals(first, PTRACE_PEEKSIGINFO_SHARED, out);
	HC_EACH(tid, &subject->threads)
		read_queued_signals(*tid, 0, out);
	return is_complete;
}
