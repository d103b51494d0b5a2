#include <heapcore/output/out.h>

void hc_escape(const char *text, struct hc_text *out)
{
	while (*text) {
		const char *start = text;
		for (size_t length; (length = hc_printable_length(text));)
			text += length;
		hc_text_append(out, start, text - start);
		if (*text == '\n' || *text == '\t' || *text == '\r')
			hc_text_add(out, *text == '\n' ? "\\n" : *text == '\t' ? "\\t" : "\\r");
		else if (*text)
			hc_text_printf(out, "\\x%02x", (unsigned char)*text);
		text += *text != '\0';
	}
}
