#include "shell/redirect.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

// Appends the text as part of a file's name that needs no quotes. False where that loses some.
static bool add_plain(struct hc_text *name, const char *text)
{
	bool is_whole = true;

	for (; *text; text++) {
		bool is_plain = isalnum((unsigned char)*text) || strchr("._-+%:@", *text);
		hc_text_append(name, is_plain ? text : "_", 1);
		is_whole &= is_plain;
	}
	return is_whole;
}

// A hash keeps apart the commands whose names would otherwise be the same.
static char *name_file(const char *core, const struct hc_command *command, struct hc_args args,
		       const char *suffix)
{
	enum {
		LONGEST = 200
	};
	struct hc_text name = {0};
	uint64_t hash = 0;
	bool is_whole = true;

	add_plain(&name, hc_base_name(core));
	hc_text_add(&name, ".");
	add_plain(&name, suffix ? suffix : command->name);
	for (size_t i = 0; i < args.count && !suffix; i++) {
		bool is_switch = args.items[i][0] == '/';
		hc_text_add(&name, is_switch ? "::" : i && args.items[i - 1][0] == '/' ? ":" : "_");
		is_whole &= add_plain(&name, args.items[i] + is_switch);
		hash = hc_hash_mix(hash, hc_hash_text(args.items[i]));
	}
	if (!is_whole || name.length > LONGEST) {
		hc_text_truncate(&name, HC_MIN(name.length, LONGEST));
		hc_text_printf(&name, "-%08" PRIx32, (uint32_t)hash);
	}
	return hc_text_take(&name);
}

struct hc_error *hc_redirection_begin(struct hc_redirection *redirection,
				      struct hc_session *session, const struct hc_command *command,
				      struct hc_args args, const char *suffix)
{
	const char *core = session->core_path;

	redirection->path =
		name_file(core && strcmp(core, "-") != 0 ? core : "core", command, args, suffix);
	if (hc_session_is_reading(session, redirection->path))
		return hc_error_new("%s is a running script, so it will not be overwritten",
				    redirection->path);
	struct hc_error *error = hc_check_output_path(session->settings, redirection->path);
	if (error || (error = hc_new_file_begin(&redirection->file, redirection->path)))
		return error;
	redirection->usual = session->out;
	session->out = HC_NEW(struct hc_out);
	session->out->file = redirection->file.stream;
	return NULL;
}

struct hc_error *hc_redirection_end(struct hc_redirection *redirection, struct hc_session *session,
				    struct hc_error *failure)
{
	HC_FREE struct hc_out *aside = session->out;

	session->out = redirection->usual;
	errno = aside->error;
	if (!failure && aside->error)
		failure = hc_error_errno("%s", redirection->path);
	return hc_new_file_end(&redirection->file, failure);
}
