// A function that can fail returns an error, or NULL on success. The receiver owns it.
// A message is one line: what was seen, then what to do about it.
#pragma once

#include <heapcore/util/alloc.h>

struct hc_error {
	char *message;
};

__attribute__((returns_nonnull))
HC_PRINTF(1, 2) struct hc_error *hc_error_new(const char *format, ...);
// "<format>: <strerror(errno)>".
__attribute__((returns_nonnull))
HC_PRINTF(1, 2) struct hc_error *hc_error_errno(const char *format, ...);
// "<format>: <the inner message>"; consumes `inner`.
__attribute__((returns_nonnull))
HC_PRINTF(2, 3) struct hc_error *hc_error_wrap(struct hc_error *inner, const char *format, ...);
// What work returns when hc_cancelled() cut it short.
__attribute__((returns_nonnull)) struct hc_error *hc_error_cancelled(void);

void hc_error_destroy(struct hc_error *error);
HC_DEFINE_AUTO(hc_error)
