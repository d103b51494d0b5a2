// What commands share in reading their arguments.
#include <heapcore/shell/command.h>

#include <heapcore/core/container.h>
#include <heapcore/output/pprof.h>

#include <sys/stat.h>

struct hc_error *hc_split_words(const char *line, struct hc_names *storage, hc_strs *words)
{
	static const char blanks[] = " \t\r\n\f\v";
	HC_AUTO_TEXT word = {0};

	while (*(line += strspn(line, blanks)) && *line != '#') {
		hc_text_truncate(&word, 0);
		// A quote counts only at the start, so that "Ruby's" needs none.
		if (*line == '"' || *line == '\'') {
			const char *end = strchr(line + 1, *line);
			if (!end)
				return hc_error_new("a quote is not closed; add the second %c",
						    *line);
			hc_text_append(&word, line + 1, end - line - 1);
			line = end + 1;
		}
		size_t length = strcspn(line, blanks);
		hc_text_append(&word, line, length);
		line += length;
		HC_PUSH(words, hc_names_intern(storage, word.chars));
	}
	return NULL;
}

struct hc_error *hc_parse_hex(const char *text, const char *what, uint64_t *value)
{
	if (hc_parse_number(text, 16, value))
		return NULL;
	return hc_error_new("'%.80s' is no %s; write it in hexadecimal, as 4f0 or 0x4f0, or in "
			    "decimal, as 0n1264 or 4K",
			    text, what);
}

struct hc_error *hc_take_limit(struct hc_args *args, uint64_t *limit)
{
	if (args->count && !strcmp(HC_LAST(args), "/limit"))
		return hc_error_new("/limit needs a number, as in '/limit 20'");
	if (args->count < 2 || strcmp(args->items[args->count - 2], "/limit") != 0)
		return NULL;
	if (!hc_parse_number(HC_LAST(args), 10, limit))
		return hc_error_new("'%.80s' is no count; give a decimal one, as in '/limit 20'",
				    HC_LAST(args));
	args->count -= 2;
	return NULL;
}

struct hc_error *hc_usage_error(const struct hc_command *command, const char *problem)
{
	return hc_error_new("%s; usage: %s%s%s", problem, command->name, *command->usage ? " " : "",
			    command->usage);
}

static struct hc_error *check_path(const struct hc_settings *settings, const char *path,
				   bool replaces_core)
{
	struct stat target, input;

	if (stat(path, &target) || !S_ISREG(target.st_mode))
		return NULL;
	HC_EACH(name, &settings->inputs)
		if (!stat(*name, &input) && input.st_dev == target.st_dev &&
		    input.st_ino == target.st_ino)
			return hc_error_new(
				"%s is an input, so it will not be overwritten; name another file",
				path);
	enum hc_file_kind kind = hc_sniff_file(path);
	if (kind != HC_FILE_OTHER && !(replaces_core && kind == HC_FILE_CORE) &&
	    !hc_pprof_is_own_file(path))
		return hc_error_new("%s is an ELF or compressed file, so it will not be "
				    "overwritten; name another file",
				    path);
	return NULL;
}

struct hc_error *hc_check_output_path(const struct hc_settings *settings, const char *path)
{
	return check_path(settings, path, false);
}

struct hc_error *hc_check_core_path(const struct hc_settings *settings, const char *path)
{
	return check_path(settings, path, true);
}
