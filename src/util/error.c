#include <heapcore/util/error.h>

#include <errno.h>
#include <string.h>

static HC_PRINTF(2, 0) struct hc_error *create(const char *cause, const char *format, va_list args)
{
	struct hc_error *error = HC_NEW(struct hc_error);
	char *own = hc_vformat(format, args);

	error->message = cause ? hc_format("%s: %s", own, cause) : hc_strdup(own);
	free(own);
	return error;
}

struct hc_error *hc_error_new(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct hc_error *error = create(NULL, format, args);
	va_end(args);
	return error;
}

struct hc_error *hc_error_errno(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct hc_error *error = create(strerror(errno), format, args);
	va_end(args);
	return error;
}

struct hc_error *hc_error_wrap(struct hc_error *inner, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	struct hc_error *error = create(inner->message, format, args);
	va_end(args);
	hc_error_destroy(inner);
	return error;
}

struct hc_error *hc_error_cancelled(void)
{
	return hc_error_new("interrupted");
}

void hc_error_destroy(struct hc_error *error)
{
	if (error)
		free(error->message);
	free(error);
}
