// The HTML report: a fixed page, built from src/output/page, that draws one JSON object.
#pragma once

#include <heapcore/output/json.h>

// The object's fields go between these two.
void hc_page_begin(struct hc_out *out);
void hc_page_end(struct hc_out *out);
// As hc_json_string(), but cut short, so that the number of rows bounds the page's size.
void hc_page_name(struct hc_out *out, const char *key, const char *name);
