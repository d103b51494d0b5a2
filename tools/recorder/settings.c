// SPDX-License-Identifier: MIT
#include "attached.h"
#include "system.h"

#include <string.h>
#include <unistd.h>

enum {
	DEFAULT_INTERVAL = 256 << 10,
	LEAST_INTERVAL = 64,
	MOST_INTERVAL = 1 << 30,
	DEFAULT_DEPTH = 64,
	DEFAULT_STACK_MEMORY = 32 << 20,
	LEAST_STACK_MEMORY = 64 << 10,
	MOST_STACK_MEMORY = 1 << 30,
};

extern void *__libc_stack_end;

// The first malloc can come before the C library has set `environ`.
static char **environment(void)
{
	char **start = __libc_stack_end;

	return environ ? environ : start + 1 + (uintptr_t)start[0] + 1;
}

// Not getenv(): a program may define its own, as bash does.
const char *hcr_setting(const char *prefix)
{
	for (char **variable = environment(); *variable; variable++)
		if (strncmp(*variable, prefix, strlen(prefix)) == 0)
			return *variable + strlen(prefix);
	return "";
}

// In a process that was already running, they are heapcore's.
static const char *own_setting(const char *prefix)
{
	if (!hcr_attachment.is_loaded_late)
		return hcr_setting(prefix);
	for (const char *at = hcr_attachment.settings; *at; at += strlen(at) + 1)
		if (strncmp(at, prefix, strlen(prefix)) == 0)
			return at + strlen(prefix);
	return "";
}

static void complain(const char *message)
{
	if (hcr_attachment.is_loaded_late)
		hcr_attachment.complaint = (uintptr_t)message;
	else
		hcr_system_complain(message);
}

// 0 for anything but a number with an optional K or M.
static uint64_t parse_size(const char *text)
{
	uint64_t value = 0;

	for (; *text >= '0' && *text <= '9' && value <= UINT32_MAX; text++)
		value = value * 10 + (*text - '0');
	if (*text == 'K' || *text == 'k')
		value <<= 10, text++;
	else if (*text == 'M' || *text == 'm')
		value <<= 20, text++;
	return *text ? 0 : value;
}

static uint64_t read_interval(const char *text)
{
	uint64_t interval = parse_size(text);

	if (!*text || strcmp(text, "0") == 0 || strcmp(text, "off") == 0)
		return 0;
	if (interval >= LEAST_INTERVAL && interval <= MOST_INTERVAL)
		return interval;
	if (interval != 1 && strcmp(text, "on") != 0)
		complain("heapcore: HEAPCORE_RECORD_SAMPLE is not on, off or a size from 64 to "
			 "1024M; taking it as on\n");
	return DEFAULT_INTERVAL;
}

static unsigned read_depth(const char *text)
{
	uint64_t depth = parse_size(text);

	if (depth && depth <= HCR_MOST_FRAMES)
		return depth;
	if (*text)
		complain("heapcore: HEAPCORE_RECORD_DEPTH is not a number from 1 to 128; taking it "
			 "as 64\n");
	return DEFAULT_DEPTH;
}

static uint64_t read_stack_memory(const char *text)
{
	uint64_t size = parse_size(text);

	if (size >= LEAST_STACK_MEMORY && size <= MOST_STACK_MEMORY)
		return size;
	if (*text)
		complain("heapcore: HEAPCORE_RECORD_STACK_MEMORY is not a size from 64K "
			 "to 1024M; taking it as 32M\n");
	return DEFAULT_STACK_MEMORY;
}

static bool read_frees(const char *text)
{
	if (*text && strcmp(text, "caller") != 0 && strcmp(text, "stacks") != 0)
		complain("heapcore: HEAPCORE_RECORD_FREES is not caller or stacks; taking it as "
			 "caller\n");
	return strcmp(text, "stacks") == 0;
}

struct hcr_settings hcr_settings_read(void)
{
	return (struct hcr_settings){
		.sample_interval = read_interval(own_setting("HEAPCORE_RECORD_SAMPLE=")),
		.stack_memory = read_stack_memory(own_setting("HEAPCORE_RECORD_STACK_MEMORY=")),
		.depth = read_depth(own_setting("HEAPCORE_RECORD_DEPTH=")),
		.frees_have_stacks = read_frees(own_setting("HEAPCORE_RECORD_FREES=")),
	};
}
