// A heap profile in pprof's format: a gzipped protocol buffer, as its profile.proto defines.
#pragma once

#include <heapcore/output/out.h>
#include <heapcore/util/map.h>
#include <heapcore/util/total.h>

// All zeros is an empty profile.
struct hc_pprof {
	struct hc_text fields; // encoded so far
	struct hc_names strings;
	struct hc_map functions, locations;
};

// The id of a frame. `file` may be NULL, and `line` 0.
uint32_t hc_pprof_frame(struct hc_pprof *profile, const char *name, const char *file,
			unsigned line);

struct hc_pprof_sample {
	const hc_u32s *frames; // innermost first
	struct hc_total total;
	const char *state, *origin; // its tags; each may be NULL
};
void hc_pprof_add(struct hc_pprof *profile, struct hc_pprof_sample sample);
void hc_pprof_comment(struct hc_pprof *profile, const char *text);

// Writes the profile and releases it. `taken_at` is as hc_date_now() gives it, or 0.
void hc_pprof_write(struct hc_pprof *profile, const char *program, uint64_t taken_at,
		    struct hc_out *out);
// True for a file that the function above wrote.
bool hc_pprof_is_own_file(const char *path);
