// Lets one `check` answer for several processes: each is collected into the gate that their
// sessions share, and the command, run in a session without a core, then sums them up.
#pragma once

#include <heapcore/gate/gate.h>
#include <heapcore/shell/command.h>

extern const struct hc_command hc_command_check;

// Reads the policy's files, and makes sure that the JUnit report may be written.
struct hc_error *hc_check_open_gate(const struct hc_settings *settings, struct hc_gate **out);
// Adds the verdict on the session's process to the session's gate. Writes nothing.
void hc_check_collect(struct hc_session *session);
