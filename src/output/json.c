#include <heapcore/output/json.h>

static void begin_value(struct hc_out *out, const char *key)
{
	if (out->needs_comma)
		hc_out_raw(out, ",", 1);
	out->needs_comma = true;
	if (!key)
		return;
	hc_out_raw(out, "\"", 1);
	hc_out_literal(out, key);
	hc_out_raw(out, "\":", 2);
}

static void write_bracket(struct hc_out *out, const char *bracket, bool closes)
{
	hc_out_raw(out, bracket, 1);
	out->needs_comma = closes;
}

void hc_json_object(struct hc_out *out, const char *key)
{
	begin_value(out, key);
	write_bracket(out, "{", false);
}

void hc_json_object_end(struct hc_out *out)
{
	write_bracket(out, "}", true);
}

void hc_json_array(struct hc_out *out, const char *key)
{
	begin_value(out, key);
	write_bracket(out, "[", false);
}

void hc_json_array_end(struct hc_out *out)
{
	write_bracket(out, "]", true);
}

void hc_json_line_end(struct hc_out *out)
{
	write_bracket(out, "\n", false);
}

void hc_json_string_begin(struct hc_out *out, const char *key)
{
	begin_value(out, key);
	hc_out_raw(out, "\"", 1);
}

void hc_json_string(struct hc_out *out, const char *key, const char *text)
{
	if (!text) {
		begin_value(out, key);
		hc_out_literal(out, "null");
		return;
	}
	hc_json_string_begin(out, key);
	for (size_t length; *text; text += HC_MAX(length, 1)) {
		unsigned char c = *text;
		length = hc_printable_length(text);
		if (c == '"' || c == '\\')
			hc_out_raw(out, "\\", 1);
		if (length && !(c == '<' && (text[1] == '/' || text[1] == '!')))
			hc_out_raw(out, text, length);
		else
			hc_out_text(out, "\\u%04x", c < 0x80 ? c : 0xfffd);
	}
	hc_out_raw(out, "\"", 1);
}

void hc_json_number(struct hc_out *out, const char *key, uint64_t number)
{
	begin_value(out, key);
	hc_out_decimal(out, number);
}

void hc_json_signed(struct hc_out *out, const char *key, int64_t number)
{
	begin_value(out, key);
	hc_out_raw(out, "-", number < 0);
	hc_out_decimal(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void hc_json_address(struct hc_out *out, const char *key, uint64_t address)
{
	begin_value(out, key);
	hc_out_raw(out, "\"0x", 3);
	hc_out_hex(out, address);
	hc_out_raw(out, "\"", 1);
}

void hc_json_number_or_null(struct hc_out *out, const char *key, uint64_t number)
{
	if (number)
		hc_json_number(out, key, number);
	else
		hc_json_string(out, key, NULL);
}

void hc_json_address_or_null(struct hc_out *out, const char *key, uint64_t address)
{
	if (address)
		hc_json_address(out, key, address);
	else
		hc_json_string(out, key, NULL);
}

void hc_json_bool(struct hc_out *out, const char *key, bool value)
{
	begin_value(out, key);
	hc_out_literal(out, value ? "true" : "false");
}
