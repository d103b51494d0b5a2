// A streaming JSON writer. `key` is a literal, or NULL inside an array and at the top.
#pragma once

#include <heapcore/output/out.h>

void hc_json_object(struct hc_out *out, const char *key);
void hc_json_object_end(struct hc_out *out);
void hc_json_array(struct hc_out *out, const char *key);
void hc_json_array_end(struct hc_out *out);
// Ends the line after a value at the top.
void hc_json_line_end(struct hc_out *out);

// NULL is null. Invalid UTF-8 becomes U+FFFD, and "</" is escaped, so that a page can embed it.
void hc_json_string(struct hc_out *out, const char *key, const char *text);
// Opens a string whose text, and closing quote, the caller writes raw.
void hc_json_string_begin(struct hc_out *out, const char *key);
void hc_json_number(struct hc_out *out, const char *key, uint64_t number);
void hc_json_signed(struct hc_out *out, const char *key, int64_t number);
// A string such as "0x55d90dacc2a0".
void hc_json_address(struct hc_out *out, const char *key, uint64_t address);
// The same two, but null for 0.
void hc_json_number_or_null(struct hc_out *out, const char *key, uint64_t number);
void hc_json_address_or_null(struct hc_out *out, const char *key, uint64_t address);
void hc_json_bool(struct hc_out *out, const char *key, bool value);
