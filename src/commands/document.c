#include "commands/document.h"

#include <heapcore/util/files.h>
#include <heapcore/util/work.h>

struct hc_error *hc_write_document(struct hc_session *session, const char *path,
				   struct hc_error *(*write)(struct hc_session *session,
							     struct hc_args args,
							     struct hc_out *out),
				   struct hc_args args)
{
	struct hc_new_file file;
	struct hc_error *error = hc_check_output_path(session->settings, path);

	if (!error && hc_session_is_reading(session, path))
		error = hc_error_new("%s is a running script; name another file", path);
	if (error || (error = hc_new_file_begin(&file, path)))
		return error;
	HC_FREE struct hc_out *out = HC_NEW(struct hc_out);
	out->file = file.stream;
	error = write(session, args, out);
	if (!error && hc_cancelled())
		error = hc_error_cancelled();
	if (!error)
		hc_out_flush(out);
	if (!error && out->error)
		error = hc_error_new("cannot write %s: %s", path, strerror(out->error));
	if ((error = hc_new_file_end(&file, error)))
		return error;
	if (session->settings->json)
		hc_json_string(session->out, "file", path);
	// On standard output, the document must stand alone.
	else if (!session->settings->quiet && strcmp(path, "/dev/stdout") != 0)
		hc_out_line(session->out, "Wrote %s.", path);
	return NULL;
}
