// A command is data: parsing, help, completion and the options all read one table. To add one,
// define `const struct hc_command hc_command_NAME` in a file of src/commands; the build lists it.
#pragma once

#include <heapcore/output/json.h>
#include <heapcore/shell/session.h>

// The words after the command's name.
struct hc_args {
	const char *const *items;
	size_t count;
};

enum hc_command_group {
	HC_GROUP_REPORTS,
	HC_GROUP_SETS,
	HC_GROUP_FILES,
	HC_GROUP_SESSION
};

struct hc_command {
	const char *name;
	const char *usage;    // what follows the name
	const char *summary;  // one short line
	const char *details;  // whole lines, or NULL
	const char *examples; // whole lines, or NULL
	enum hc_command_group group;
	// As an option, --NAME: not at all, bare, or with one argument.
	enum {
		HC_NO_OPTION,
		HC_BARE_OPTION,
		HC_QUERY_OPTION,
		HC_FILE_OPTION
	} option;
	bool needs_no_core;  // otherwise session->analysis is indexed before `run`
	bool takes_earlier;  // as an option, it gets all cores but the last as further arguments
	bool uses_series;    // it has a use for the snapshots of --every
	bool reports_damage; // a damaged heap is its answer, not a reason for doubt
	// Writes text, or with --json the fields of an object that is open already. Whatever it has
	// opened it closes, also on an error.
	struct hc_error *(*run)(struct hc_session *session, struct hc_args args);
	// Further words that completion offers after the name, NULL past the last; may be NULL.
	const char *(*topic_at)(size_t index);
};

// Gives the shell its commands, sorted by name. The table is not copied.
void hc_commands_set(const struct hc_command *const *table, size_t count);
// NULL past the last.
const struct hc_command *hc_command_at(size_t index);
// An error names the nearest commands.
struct hc_error *hc_command_find(const char *name, const struct hc_command **out);

// Splits at blanks. Quotes keep blanks in a word, and '#' at a word's start begins a comment.
struct hc_error *hc_split_words(const char *line, struct hc_names *storage, hc_strs *words);

// Hexadecimal, unless the text says otherwise; `what` names it in the error.
struct hc_error *hc_parse_hex(const char *text, const char *what, uint64_t *value);
// Takes "/limit N" off the end of a report's arguments. `*limit` keeps its value without one.
struct hc_error *hc_take_limit(struct hc_args *args, uint64_t *limit);
// An error that shows the command's usage.
struct hc_error *hc_usage_error(const struct hc_command *command, const char *problem);

// Offers what may follow the words before the cursor. `typed` only spares it needless work.
void hc_complete(struct hc_session *session, struct hc_args before, const char *typed,
		 void (*offer)(void *context, const char *word), void *context);

// "count" and "bytes".
void hc_json_total(struct hc_out *out, struct hc_total total);
// Ends a report in text with the notes that the analysis has gathered.
void hc_write_notes(struct hc_session *session);
