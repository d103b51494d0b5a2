// Rules for the leaks that a project has decided to live with. One a line:
//
//   leak:PATTERN [size=N | size=LOW-HIGH] [max=COUNT]   # comment
//
// PATTERN is LeakSanitizer's: found anywhere in a name, with * for any text, ^ and $ for its ends.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/range.h>

struct hc_rule {
	char *text;  // as written, without its comment
	char *place; // FILE:LINE
	char *pattern;
	uint64_t smallest, largest; // the size that was asked of malloc
	uint64_t most;		    // leaks that it covers in one process
};
typedef HC_VEC(struct hc_rule) hc_rules;

// Appends the rules of a file. A bad line is an error that gives its number.
struct hc_error *hc_rules_read(const char *path, hc_rules *rules);
// Appends the rule on one line, if it has one.
struct hc_error *hc_rules_add(const char *line, const char *place, hc_rules *rules);
void hc_rules_deinit(hc_rules *rules);

// "" stands for a leak without any name, which only a bare * matches.
bool hc_rule_matches_name(const struct hc_rule *rule, const char *name);
// Whether the rule allows any of these sizes: those that malloc would round up to the block's.
bool hc_rule_matches_size(const struct hc_rule *rule, struct hc_range sizes);
// A pattern that matches this whole name, and that reads back as it was written.
char *hc_rule_pattern_for(const char *name);
