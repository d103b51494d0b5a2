// A report is "Key: value" text. The lines after "CoreDump: base64" start with a space, and each
// is base64 on its own.
#include "core/apport.h"

static const char key[] = "CoreDump: base64";

bool hc_apport_is_report(struct hc_bytes start)
{
	static const char first_key[] = "ProblemType:";
	enum {
		BYTE_ORDER_MARK = 3
	};

	return memmem(start.data, HC_MIN(start.size, strlen(first_key) + BYTE_ORDER_MARK),
		      first_key, strlen(first_key));
}

static int base64_value(uint8_t c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	return c == '+' ? 62 : c == '/' ? 63 : -1;
}

static void seek_key(struct hc_apport *apport, uint8_t c)
{
	if (c == '\n')
		apport->matched = 0;
	else if (apport->matched < sizeof(key) - 1 && c == (uint8_t)key[apport->matched])
		apport->matched++;
	else
		apport->matched = sizeof(key);
	if (apport->matched == strlen(key))
		apport->stage = HC_APPORT_KEY_LINE;
}

size_t hc_apport_filter(struct hc_apport *apport, uint8_t *bytes, size_t size)
{
	size_t kept = 0;

	for (size_t i = 0; i < size && apport->stage != HC_APPORT_DONE; i++) {
		int value = base64_value(bytes[i]);
		bool ends_line = bytes[i] == '\n';
		if (apport->stage == HC_APPORT_SEEKING) {
			seek_key(apport, bytes[i]);
		} else if (ends_line) {
			apport->stage = HC_APPORT_DATA;
			apport->bit_count = 0;
		} else if (apport->stage == HC_APPORT_DATA && value >= 0) {
			if (apport->at_line_start) {
				apport->stage = HC_APPORT_DONE;
				break;
			}
			apport->bits = apport->bits << 6 | value;
			apport->bit_count += 6;
			if (apport->bit_count >= 8)
				bytes[kept++] = apport->bits >> (apport->bit_count -= 8);
		}
		apport->at_line_start = ends_line;
	}
	return kept;
}
