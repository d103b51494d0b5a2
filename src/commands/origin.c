#include "commands/origin.h"

#include <heapcore/output/json.h>

#include <inttypes.h>
#include <string.h>

static void write_call(struct hc_out *out, const struct hc_origin *origin)
{
	hc_json_string(out, "function", origin->function);
	hc_json_string(out, "module", origin->module);
	hc_json_address_or_null(out, "offset", origin->offset);
	hc_json_string(out, "file", origin->file);
	hc_json_number_or_null(out, "line", origin->line);
}

void hc_json_origin(struct hc_out *out, const struct hc_origin *origin)
{
	if (!origin) {
		hc_json_string(out, "origin", NULL);
		return;
	}
	hc_json_object(out, "origin");
	write_call(out, origin);
	hc_json_bool(out, "sure", origin->is_sure);
	hc_json_array(out, "rivals");
	for (size_t i = 0; i < origin->rival_count; i++) {
		hc_json_object(out, NULL);
		write_call(out, &origin->rivals[i]);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_object_end(out);
}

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
