// A file that a command writes for people or for other tools.
#pragma once

#include <heapcore/shell/command.h>

// Refuses a path that must not be overwritten, lets `write` fill the file, and answers with its
// name. After an error or a cancellation, whatever was there before stays.
struct hc_error *hc_write_document(struct hc_session *session, const char *path,
				   struct hc_error *(*write)(struct hc_session *session,
							     struct hc_args args,
							     struct hc_out *out),
				   struct hc_args args);
