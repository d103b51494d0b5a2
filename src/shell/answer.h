// What every answer begins and ends with.
#pragma once

#include <heapcore/shell/command.h>
#include <heapcore/util/lines.h>

struct hc_script {
	struct hc_lines lines;
	char *name;
	unsigned line; // on which the command under way starts; 0 between commands
	unsigned depth;
	struct hc_script *outer;
};

// `name` is the command's, or NULL.
void hc_answer_begin(struct hc_session *session, const char *name);
// Consumes the failure, which may be NULL, and raises the session's status.
void hc_answer_end(struct hc_session *session, struct hc_error *failure);
