// The gate's verdicts, in each form.
#pragma once

#include <heapcore/gate/gate.h>
#include <heapcore/shell/command.h>

void hc_check_write_text(struct hc_session *session, const struct hc_gate *gate);
void hc_check_write_json(struct hc_session *session, const struct hc_gate *gate);
struct hc_error *hc_check_write_junit(const struct hc_settings *settings,
				      const struct hc_gate *gate);
