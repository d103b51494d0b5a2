#pragma once

#include <heapcore/shell/command.h>

// Draws the set that `args` names, in Graphviz's language.
struct hc_error *hc_export_dot(struct hc_session *session, struct hc_args args, struct hc_out *out);
