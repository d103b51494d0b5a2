// `export pprof`: all used memory as a heap profile.
#pragma once

#include <heapcore/shell/command.h>

struct hc_error *hc_export_pprof_owners(struct hc_session *session, struct hc_out *out);
// Only for a core that has sites.
struct hc_error *hc_export_pprof_sites(struct hc_session *session, struct hc_out *out);
