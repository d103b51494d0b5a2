// The command line.
#pragma once

#include <heapcore/shell/command.h>

// One -c, -f or command option.
struct hc_request {
	const struct hc_command *command; // NULL for -c and -f
	const char *text;		  // the line, the script's path, or the option's argument
	bool is_script;
};

struct hc_options {
	struct hc_settings settings;
	HC_VEC(struct hc_request) requests;
	hc_strs cores;
	char *guessed_core;
	const char *output, *color;
	uint64_t threads;
	bool wants_help, wants_version;

	// A live process in place of a core.
	uint64_t pid;
	bool wants_run, record, children, keeps_environment;
	double longest_pause, every, record_for; // in seconds
	uint64_t times;				 // 0 for no end
	char **program;				 // what follows "--"; NULL unless --run
	const char *save_core;
};

// Also rejects options that contradict each other.
struct hc_error *hc_options_parse(int argc, char **argv, struct hc_options *options);
// Whether a request compares with earlier cores. Those are then all that are named, but for the
// last where there is no live process.
bool hc_options_take_earlier(const struct hc_options *options);
void hc_options_deinit(struct hc_options *options);
void hc_options_write_help(struct hc_out *out);
