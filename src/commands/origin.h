// How answers show an origin. Both accept NULL.
#pragma once

#include <heapcore/analysis/origins.h>
#include <heapcore/output/out.h>

// The field "origin" of the object that is open.
void hc_json_origin(struct hc_out *out, const struct hc_origin *origin);
// Appends `separator` and "probably from SSL_new (libssl.so.3)"; nothing for NULL.
void hc_text_add_origin(struct hc_text *text, const char *separator,
			const struct hc_origin *origin);
