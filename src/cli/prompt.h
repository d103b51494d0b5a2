// The interactive prompt.
#pragma once

#include <heapcore/shell/session.h>

void hc_prompt_run(struct hc_session *session);
