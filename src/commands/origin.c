#include "commands/origin.h"

#include <heapcore/output/json.h>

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
