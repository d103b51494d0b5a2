#include <heapcore/analysis/block_name.h>

void hc_block_name(const char *type, bool is_guess, uint64_t size, struct hc_text *out)
{
	if (type && *type)
		hc_text_printf(out, "%s%s", type, is_guess ? " (a guess)" : "");
	else if (size)
		hc_text_printf(out, "%s-byte block", hc_grouped(size).text);
	else
		hc_text_add(out, "blocks of several sizes");
}
