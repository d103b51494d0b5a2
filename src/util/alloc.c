#include <heapcore/util/alloc.h>

#include <stdio.h>
#include <string.h>

static void (*on_failure)(void) = abort;

void hc_alloc_on_failure(void (*handler)(void))
{
	on_failure = handler;
}

void hc_alloc_fail(void)
{
	on_failure();
	abort();
}

static void *checked(void *block)
{
	if (!block)
		hc_alloc_fail();
	return block;
}

void *hc_alloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *hc_realloc(void *block, size_t count, size_t size)
{
	return checked(reallocarray(block, count ? count : 1, size ? size : 1));
}

char *hc_strdup(const char *text)
{
	return checked(strdup(text));
}

char *hc_strndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *hc_vformat(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *hc_format(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = hc_vformat(format, args);
	va_end(args);
	return text;
}
