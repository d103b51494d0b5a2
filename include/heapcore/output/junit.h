// The JUnit XML that CI systems show. Text is escaped here.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/vec.h>

struct hc_junit_case {
	const char *name;
	enum {
		HC_JUNIT_PASSED,
		HC_JUNIT_FAILED,
		HC_JUNIT_ERROR
	} result;
	const char *type;
	hc_strs lines; // the first is the headline
};

// Replaces the file in one step.
struct hc_error *hc_junit_write(const char *path, const char *suite,
				const struct hc_junit_case *cases, size_t count);
