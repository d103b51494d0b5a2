// A run of commands against one core.
#pragma once

#include <heapcore/analysis/snapshot.h>
#include <heapcore/output/out.h>

enum hc_status {
	HC_ANSWERED = 0,
	HC_CHECK_FAILED = 1,
	HC_ERROR = 2,
	HC_CANNOT_TELL = 3
};
// The one that outranks the other.
enum hc_status hc_status_worse(enum hc_status a, enum hc_status b);

// The options that commands heed.
struct hc_settings {
	bool json, quiet, with_contents;
	struct hc_binary_options binaries;
	hc_strs inputs; // files that are read, and so must never be written

	// The gate's policy and report.
	hc_strs suppressions;
	const char *baseline, *junit;
	uint64_t max_leaked, max_growth;
	bool has_max_growth, strict;
};

// Lets a command that stays on the screen look at the process again.
struct hc_renewal {
	double every; // seconds
	// Replaces the session's analysis, unless it fails or sets `*is_over`.
	struct hc_error *(*renew)(void *context, bool *is_over);
	void *context;
};

// Set the first three, and leave the rest zero.
struct hc_session {
	const struct hc_settings *settings;
	struct hc_out *out;
	const char
		*core_path; // opened by the first command that needs it, unless `analysis` is set

	struct hc_analysis *analysis; // owned
	bool is_interactive;
	bool names_core;		// one of several, so each answer says which
	struct hc_gate *gate;		// shared by the sessions of one `check`; may be NULL
	const struct hc_ending *ending; // how the process ended, under --run; otherwise NULL
	const hc_snapshots
		*watched; // under --every, the series that ends with this core; otherwise NULL
	const struct hc_renewal *renewal; // under --every with --browse; otherwise NULL
	enum hc_status status;
	bool has_quit;
	struct hc_script *script;  // the innermost one that is running
	struct hc_script *sourced; // to run once the command under way has answered
	bool redirects;		   // each answer goes to a file of its own

	// Of the command under way.
	bool reports_damage;
	struct hc_caveats
		own_caveats; // beyond the analysis's, such as those of another core it read
	size_t gaps_told, own_gaps_told, cautions_told;
	bool damage_told;
};

void hc_session_deinit(struct hc_session *session);
// Opens the core and walks its heap, unless that is done, and warns of what is wrong with it.
struct hc_error *hc_session_prepare(struct hc_session *session);

// Runs one line: writes the answer or the error, and raises the session's status.
void hc_session_run(struct hc_session *session, const char *line);
// The same for a line that is split into words already.
void hc_session_run_words(struct hc_session *session, const char *const *words, size_t count);
// Reports and consumes an error that belongs to no command.
void hc_session_fail(struct hc_session *session, struct hc_error *error);
// Runs the lines of a script until it ends, a command quits, or the output closes.
void hc_session_run_script(struct hc_session *session, FILE *file, const char *name);

// Has a script run once the command under way has answered: each of its commands has its own
// answer.
struct hc_error *hc_session_source(struct hc_session *session, const char *path);
// True where the file is a script that is running.
bool hc_session_is_reading(const struct hc_session *session, const char *path);

// Refuses a path that is an input, or an existing ELF or compressed file other than a profile of
// ours.
struct hc_error *hc_check_output_path(const struct hc_settings *settings, const char *path);
// The same, but an earlier core may be replaced: a pipeline names the same file each time.
struct hc_error *hc_check_core_path(const struct hc_settings *settings, const char *path);
