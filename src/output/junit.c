#include <heapcore/output/junit.h>

#include <heapcore/output/out.h>
#include <heapcore/util/files.h>

#include <string.h>

// hc_escape() leaves no character that XML forbids, and no line break.
static void write_text(FILE *file, const char *text)
{
	HC_AUTO_TEXT printable = {0};

	hc_escape(text, &printable);
	for (const char *c = hc_text_get(&printable); *c; c++) {
		const char *entity = *c == '<'	 ? "&lt;"
				     : *c == '>' ? "&gt;"
				     : *c == '&' ? "&amp;"
				     : *c == '"' ? "&quot;"
						 : NULL;
		if (entity)
			fputs(entity, file);
		else
			fputc(*c, file);
	}
}

static void write_attribute(FILE *file, const char *name, const char *value)
{
	fprintf(file, " %s=\"", name);
	write_text(file, value);
	fputc('"', file);
}

static void write_case(FILE *file, const char *suite, const struct hc_junit_case *one)
{
	static const char *const elements[] = {"system-out", "failure", "error"};

	fputs("    <testcase", file);
	write_attribute(file, "classname", suite);
	write_attribute(file, "name", one->name);
	fprintf(file, " time=\"0\">\n      <%s", elements[one->result]);
	if (one->result != HC_JUNIT_PASSED) {
		write_attribute(file, "type", one->type);
		write_attribute(file, "message", one->lines.count ? one->lines.items[0] : "");
	}
	fputc('>', file);
	HC_EACH(line, &one->lines) {
		write_text(file, *line);
		fputc('\n', file);
	}
	fprintf(file, "</%s>\n    </testcase>\n", elements[one->result]);
}

struct hc_error *hc_junit_write(const char *path, const char *suite,
				const struct hc_junit_case *cases, size_t count)
{
	struct hc_new_file file;
	struct hc_error *error = hc_new_file_begin(&file, path);
	size_t results[HC_JUNIT_ERROR + 1] = {0};

	if (error)
		return error;
	for (size_t i = 0; i < count; i++)
		results[cases[i].result]++;
	HC_FREE char *counts = hc_format("tests=\"%zu\" failures=\"%zu\" errors=\"%zu\"", count,
					 results[HC_JUNIT_FAILED], results[HC_JUNIT_ERROR]);
	fprintf(file.stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n  <testsuite",
		counts);
	write_attribute(file.stream, "name", suite);
	fprintf(file.stream, " %s>\n", counts);
	for (size_t i = 0; i < count; i++)
		write_case(file.stream, suite, &cases[i]);
	fputs("  </testsuite>\n</testsuites>\n", file.stream);
	return hc_new_file_end(&file, NULL);
}
