// The words for an origin.
#include <heapcore/analysis/origins.h>

#include <inttypes.h>
#include <string.h>

static void add_call(struct hc_text *text, const struct hc_origin *origin)
{
	if (!origin->function)
		hc_text_printf(text, "%s+0x%" PRIx64, origin->module, origin->offset);
	else if (origin->file && origin->line)
		hc_text_printf(text, "%s (%s:%u)", origin->function, hc_base_name(origin->file),
			       origin->line);
	else
		hc_text_printf(text, "%s (%s)", origin->function, origin->module);
}

static bool reads_alike(const struct hc_origin *a, const struct hc_origin *b)
{
	return a->function && b->function && a->module == b->module && a->line == b->line &&
	       !strcmp(a->function, b->function);
}

void hc_text_add_origin(struct hc_text *text, const char *separator, const struct hc_origin *origin)
{
	const struct hc_origin *others[HC_MOST_RIVALS];
	size_t count = 0;

	if (!origin)
		return;
	for (size_t i = 0; i < HC_MIN(origin->rival_count, HC_MOST_RIVALS); i++) {
		bool is_new = !reads_alike(origin, &origin->rivals[i]);
		for (size_t j = 0; j < count; j++)
			is_new &= !reads_alike(others[j], &origin->rivals[i]);
		if (is_new)
			others[count++] = &origin->rivals[i];
	}
	hc_text_printf(text, "%sprobably from ", separator);
	add_call(text, origin);
	if (count == 1) {
		hc_text_add(text, " or ");
		add_call(text, others[0]);
	} else if (count) {
		hc_text_printf(text, " or %zu others", count);
	}
}
