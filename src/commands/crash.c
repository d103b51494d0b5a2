#include "commands/crash.h"

void hc_json_crash(struct hc_session *session, const char *key)
{
	const struct hc_crash *crash = hc_analysis_crash(session->analysis);
	struct hc_out *out = session->out;
	HC_AUTO_TEXT sentence = {0};

	if (!crash || crash->kind == HC_CRASH_NONE) {
		hc_json_string(out, key, NULL);
		return;
	}
	hc_crash_sentence(session->analysis, crash, &sentence);
	hc_json_object(out, key);
	hc_json_string(out, "kind", hc_crash_kind_name(crash));
	hc_json_string(out, "sentence", hc_text_get(&sentence));
	hc_json_bool(out, "heap_bug", crash->is_heap_bug);
	hc_json_bool(out, "proven", crash->is_proven);
	hc_json_address_or_null(out, "block", crash->block);
	hc_json_object_end(out);
}
