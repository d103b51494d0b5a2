#include "support.h"

#include <heapcore/commands/table.h>
#include <heapcore/util/work.h>

#include <sys/mman.h>
#include <unistd.h>

int fuzz_file(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	return fd;
}

// Refuses to take more after a while, as a closed pipe would.
static ssize_t check_answer(void *written, const char *text, size_t length)
{
	enum {
		ENOUGH = 1 << 20
	};

	for (size_t i = 0; i < length; i++)
		if (((unsigned char)text[i] < ' ' && text[i] != '\n') || text[i] == 0x7f)
			abort();
	*(size_t *)written += length;
	return *(size_t *)written > ENOUGH ? 0 : (ssize_t)length;
}

struct hc_session fuzz_session(bool json)
{
	static struct hc_settings settings;
	static struct hc_out out;
	static FILE *checker;
	static size_t written;

	if (!checker)
		checker =
			fopencookie(&written, "w", (cookie_io_functions_t){.write = check_answer});
	clearerr(checker);
	written = 0;
	hc_commands_install();
	hc_set_threads(1);
	settings = (struct hc_settings){.json = json, .with_contents = true, .binaries.none = true};
	out = (struct hc_out){.file = checker};
	return (struct hc_session){.settings = &settings, .out = &out};
}
