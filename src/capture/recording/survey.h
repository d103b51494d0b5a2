// What a running process is made of, as far as loading the recorder goes. It runs on meanwhile.
#pragma once

#include "capture/recording/entry_points.h"

struct hc_survey {
	pid_t pid;
	struct hc_reader
		reader; // can write too; fails once the process has executed another program
	hc_areas areas;
	struct hc_loaded_library loader;
	hc_loaded_libraries libraries;
	// The rest is set only if `is_complete`: not while the loader is at work.
	bool is_complete;
	bool has_preloaded_recorder; // then nothing below is set
	const struct hc_loaded_library *libc, *allocator;
	const struct hc_loaded_library *recorder; // NULL until it has been attached once
	hc_entry_points entry_points;		  // those that free blocks come first
};

// Fails for a process that can never take the recorder. Even then, `out` must be freed.
struct hc_error *hc_survey_take(pid_t pid, struct hc_survey *out);
void hc_survey_deinit(struct hc_survey *survey);

// A function of the C library, also from the parts that were libraries of their own before 2.34.
struct hc_range hc_survey_libc_function(const struct hc_survey *survey, const char *name);
// True for the code of the C library, the loader, the allocator, the recorder and the vDSO.
bool hc_survey_is_system_file(const struct hc_survey *survey, const char *file);
// For a stopped process: false where a thread is changing or walking the list of libraries.
bool hc_survey_loader_is_idle(const struct hc_survey *survey);
bool hc_survey_write(const struct hc_survey *survey, uint64_t address, const void *bytes,
		     size_t size);
