#include <heapcore/gate/suppressions.h>

#include <heapcore/util/lines.h>

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SYNTAX "write leak:PATTERN, then size=N, size=LOW-HIGH or max=COUNT if need be"

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

// Pasted text brings no-break spaces, and aligned columns bring tabs.
static char *with_plain_spaces(const char *line)
{
	struct hc_text plain = {0};

	for (; *line; line++) {
		bool is_no_break = hc_starts_with(line, "\xc2\xa0");
		line += is_no_break;
		if (!is_no_break && !is_blank(*line))
			hc_text_append(&plain, line, 1);
		else if (plain.length && plain.chars[plain.length - 1] != ' ')
			hc_text_add(&plain, " ");
	}
	hc_text_add(&plain, "");
	return hc_text_take(&plain);
}

static char *trim(char *text)
{
	for (size_t length = strlen(text); length && is_blank(text[length - 1]);)
		text[--length] = '\0';
	return text + strspn(text, " ");
}

static bool read_sizes(char *value, struct hc_rule *rule)
{
	char *high = strchr(value, '-');

	if (high)
		*high++ = '\0';
	return hc_parse_number(trim(value), 10, &rule->smallest) &&
	       hc_parse_number(trim(high ? high : value), 10, &rule->largest) &&
	       rule->smallest <= rule->largest;
}

// Takes the last "NAME = VALUE" off the text. A C++ name has = only after the word "operator".
static bool take_setting(char *text, char **name, char **value)
{
	char *equals = strrchr(text, '='), *end = equals;

	if (!equals)
		return false;
	while (end > text && strchr(" <>", end[-1]))
		end--;
	char *start = end;
	while (start > text && (isalpha((unsigned char)start[-1]) || strchr("_-", start[-1])))
		start--;
	if (start == end || start == text || start[-1] != ' ' ||
	    hc_starts_with(start, "operator") || strpbrk(equals, ">]"))
		return false;
	start[-1] = *equals = '\0';
	*name = trim(start);
	*value = trim(equals + 1);
	return true;
}

static struct hc_error *read_settings(char *text, struct hc_rule *rule)
{
	bool has_size = false, has_most = false;

	for (char *name, *value; take_setting(text, &name, &value);) {
		bool is_size = !strcasecmp(name, "size");
		bool *seen = is_size ? &has_size : &has_most;
		if (!is_size && strcasecmp(name, "max") != 0)
			return hc_error_new("there is no setting '%s='; " SYNTAX, name);
		if (*seen)
			return hc_error_new("%s= is given twice; keep one", name);
		*seen = true;
		HC_FREE char *spare = hc_strdup(value);
		if (is_size ? !read_sizes(spare, rule) : !hc_parse_number(value, 10, &rule->most))
			return hc_error_new("cannot read '%s=%s'; write %s", name, value,
					    is_size ? "size=24, size=4K or size=100-200" : "max=3");
	}
	return NULL;
}

struct hc_error *hc_rules_add(const char *line, const char *place, hc_rules *rules)
{
	HC_FREE char *text = with_plain_spaces(line);
	char *comment = text[0] == '#' ? text : strstr(text, " #"); // a lambda's name has # too
	struct hc_rule rule = {.largest = UINT64_MAX, .most = UINT64_MAX};

	if (comment)
		*comment = '\0';
	if (!*trim(text))
		return NULL;
	HC_FREE char *written = hc_strdup(text);
	char *colon = strchr(text, ':');
	if (colon)
		*colon = '\0';
	if (!colon || strcasecmp(trim(text), "leak") != 0)
		return hc_error_new("%s: '%.80s' is no rule; " SYNTAX, place, written);
	struct hc_error *error = read_settings(colon + 1, &rule);
	if (error)
		return hc_error_wrap(error, "%s", place);
	const char *pattern = trim(colon + 1);
	if (!*pattern || hc_starts_with(pattern, "size=") || hc_starts_with(pattern, "max="))
		return hc_error_new("%s: the pattern is missing; leak:* matches every leak", place);
	rule.text = HC_TAKE(written);
	rule.place = hc_strdup(place);
	rule.pattern = hc_strdup(pattern);
	HC_PUSH(rules, rule);
	return NULL;
}

struct hc_error *hc_rules_read(const char *path, hc_rules *rules)
{
	struct hc_lines lines = {0};
	struct hc_error *error = hc_lines_open(path, &lines.file);

	if (error)
		return error;
	for (const char *line = ""; !error && line;) {
		error = hc_lines_next(&lines, &line);
		if (error) {
			error = hc_error_wrap(error, "%s", path);
		} else if (line) {
			HC_FREE char *place = hc_format("%s: line %u", path, lines.number);
			error = hc_rules_add(line, place, rules);
		}
	}
	fclose(lines.file);
	hc_lines_deinit(&lines);
	return error;
}

void hc_rules_deinit(hc_rules *rules)
{
	HC_EACH(rule, rules) {
		free(rule->text);
		free(rule->place);
		free(rule->pattern);
	}
	free(rules->items);
	*rules = (hc_rules){0};
}

// Each run of plain characters is taken at its first occurrence, which never rules a match out.
bool hc_rule_matches_name(const struct hc_rule *rule, const char *name)
{
	const char *pattern = rule->pattern;
	bool at_start = *pattern == '^';

	for (pattern += at_start;; at_start = false) {
		size_t length = strcspn(pattern, "*"), rest = strlen(name);
		bool is_last = !pattern[length];
		if (is_last && length && pattern[length - 1] == '$')
			return --length <= rest && (!at_start || length == rest) &&
			       !memcmp(name + rest - length, pattern, length);
		const char *found =
			memmem(name, at_start ? HC_MIN(length, rest) : rest, pattern, length);
		if (!found || is_last)
			return found;
		name = found + length;
		pattern += length + 1;
	}
}

bool hc_rule_matches_size(const struct hc_rule *rule, struct hc_range sizes)
{
	return rule->smallest < sizes.end && sizes.start <= rule->largest;
}

char *hc_rule_pattern_for(const char *name)
{
	struct hc_text pattern = {0};

	hc_text_add(&pattern, "^");
	for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
		bool is_plain =
			*c >= ' ' && *c < 0x7f && !strchr("#=", *c) && (*c != ' ' || c[1] != ' ');
		hc_text_append(&pattern, is_plain ? (const char *)c : "*", 1);
	}
	hc_text_add(&pattern, "$");
	return hc_text_take(&pattern);
}
