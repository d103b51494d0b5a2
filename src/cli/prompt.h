// The interactive prompt.
#pragma once

#include <heapcore/commands/session.h>

void hc_prompt_run(struct hc_session *session);
