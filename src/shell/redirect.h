// Sends one command's answer to a file of its own, in the current folder.
#pragma once

#include <heapcore/shell/command.h>
#include <heapcore/util/files.h>

struct hc_redirection {
	char *path; // first, so that HC_FREE releases it
	struct hc_new_file file;
	struct hc_out *usual;
};

// Points the session's output at a file that is named after the core, and after `suffix` or else
// the command.
struct hc_error *hc_redirection_begin(struct hc_redirection *redirection,
				      struct hc_session *session, const struct hc_command *command,
				      struct hc_args args, const char *suffix);
// Restores the output. Where `failure` is set, drops the file and returns that.
struct hc_error *hc_redirection_end(struct hc_redirection *redirection, struct hc_session *session,
				    struct hc_error *failure);
