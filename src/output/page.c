#include <heapcore/output/page.h>

enum {
	LONGEST_NAME = 240, // as written
	ESCAPE_LENGTH = 6
};

static const unsigned char before_data[] = {
#include "page_before.inc"
};
static const unsigned char after_data[] = {
#include "page_after.inc"
};

void hc_page_begin(struct hc_out *out)
{
	hc_out_raw(out, (const char *)before_data, sizeof(before_data));
	hc_json_object(out, NULL);
}

void hc_page_end(struct hc_out *out)
{
	hc_json_object_end(out);
	hc_out_raw(out, (const char *)after_data, sizeof(after_data));
}

void hc_page_name(struct hc_out *out, const char *key, const char *name)
{
	size_t kept = 0;

	for (size_t written = 0; name && name[kept] && written < LONGEST_NAME;) {
		size_t length = hc_printable_length(name + kept);
		written += length ? length : ESCAPE_LENGTH;
		kept += HC_MAX(length, 1);
	}
	HC_FREE char *cut = name && name[kept] ? hc_format("%.*s...", (int)kept, name) : NULL;
	hc_json_string(out, key, cut ? cut : name);
}
