#include <heapcore/shell/query.h>

#include <heapcore/analysis/sites.h>

#include <strings.h>

#define SWITCH(name)                                                            \
	static struct hc_error *name(struct hc_query *query,                    \
				     const char *value __attribute__((unused)), \
				     unsigned choice __attribute__((unused)))

static struct hc_error *bound_size(struct hc_query *query, const char *value, bool is_least,
				   bool is_most)
{
	uint64_t size;
	struct hc_error *error = query->sizes_are_decimal && hc_parse_number(value, 10, &size)
					 ? NULL
					 : hc_parse_hex(value, "size", &size);

	if (!error && is_least)
		query->smallest = HC_MAX(query->smallest, size);
	if (!error && is_most)
		query->largest = HC_MIN(query->largest, size);
	return error;
}

static struct hc_error *parse_count(const char *text, uint64_t *count)
{
	return hc_parse_number(text, 10, count)
		       ? NULL
		       : hc_error_new("'%.80s' is no count; give a decimal one, such as 20", text);
}

static struct hc_error *bound_links(struct hc_query *query, const char *value, int direction,
				    bool is_least)
{
	const char *equals = strrchr(value, '=');
	struct hc_link_bound bound = {.direction = direction, .most = UINT64_MAX};
	struct hc_error *error =
		parse_count(equals ? equals + 1 : value, is_least ? &bound.least : &bound.most);

	if (!error)
		HC_PUSH(&query->bounds, {bound, equals ? hc_strndup(value, equals - value) : NULL});
	return error;
}

static struct hc_error *bound_age(struct hc_query *query, const char *value, uint64_t *age)
{
	query->has_ages = true;
	return hc_parse_age(value, age)
		       ? NULL
		       : hc_error_new("'%.80s' is no age; write it as 250ms, 1.5s, 10m or 2h",
				      value);
}

#define CALLING(name, call)  \
	SWITCH(name)         \
	{                    \
		return call; \
	}
#define SETTING(name, statement) \
	SWITCH(name)             \
	{                        \
		statement;       \
		return NULL;     \
	}

CALLING(apply_size, bound_size(query, value, true, true))
CALLING(apply_minsize, bound_size(query, value, true, false))
CALLING(apply_maxsize, bound_size(query, value, false, true))
CALLING(apply_limit, parse_count(value, &query->limit))
CALLING(apply_minincoming, bound_links(query, value, HC_LINKS_IN, true))
CALLING(apply_maxincoming, bound_links(query, value, HC_LINKS_IN, false))
CALLING(apply_minoutgoing, bound_links(query, value, HC_LINKS_OUT, true))
CALLING(apply_maxoutgoing, bound_links(query, value, HC_LINKS_OUT, false))
CALLING(apply_minfreeoutgoing, bound_links(query, value, HC_LINKS_TO_FREE, true))
CALLING(apply_minage, bound_age(query, value, &query->youngest))
CALLING(apply_maxage, bound_age(query, value, &query->oldest))
CALLING(apply_show_up_to, hc_parse_hex(value, "size", &query->show_up_to))
SETTING(apply_function, HC_PUSH(&query->functions, value))
SETTING(apply_extend, HC_PUSH(&query->extensions, value))
SETTING(apply_comments, query->comments_extensions = !choice)
SETTING(apply_skip_tainted, query->request.skips.tainted = !choice)
SETTING(apply_skip_unfavored, query->request.skips.unfavored = !choice)
SETTING(apply_exact_type, query->is_exact_type = !choice)
SETTING(apply_allow_missing, query->allows_missing_types = !choice)
SETTING(apply_show_ascii, query->shows_ascii = !choice)
SETTING(apply_sortby, query->sorting = HC_SORT_BYTES + choice)
SETTING(apply_operation, query->operation = HC_DERIVED_ASSIGN + choice)

SWITCH(apply_sample)
{
	if (hc_parse_number(value, 10, &query->sample_base) && query->sample_base >= 2)
		return NULL;
	return hc_error_new("'%.80s' is no base; give a decimal one of 2 or more", value);
}

SWITCH(apply_allocator)
{
	static const char *const names[] = {"glibc",	"jemalloc", "tcmalloc",
					    "mimalloc", "python",   "ruby"};

	query->allocator = value;
	for (size_t i = 0; i < HC_LENGTH(names); i++)
		if (!strcasecmp(value, names[i]))
			return NULL;
	return hc_error_new(
		"'%.80s' is no allocator; give glibc, jemalloc, tcmalloc, mimalloc, python or ruby",
		value);
}

#define FLAG "true|false"
#define BOUND "[TYPE=]N"

static const struct hc_switch switches[] = {
	{"/size", "SIZE", "of exactly this size", apply_size, true},
	{"/minsize", "SIZE", "at least this large", apply_minsize, true},
	{"/maxsize", "SIZE", "at most this large", apply_maxsize, true},
	{"/allocator", "NAME", "made by glibc, jemalloc, python...", apply_allocator, false},
	{"/minincoming", BOUND, "at least N allocations point into it", apply_minincoming, false},
	{"/maxincoming", BOUND, "at most N do", apply_maxincoming, false},
	{"/minoutgoing", BOUND, "it points into at least N used ones", apply_minoutgoing, false},
	{"/maxoutgoing", BOUND, "into at most N", apply_maxoutgoing, false},
	{"/minfreeoutgoing", BOUND, "into at least N free ones", apply_minfreeoutgoing, false},
	{"/function", "TEXT", "recorded under a function whose name has TEXT", apply_function,
	 false},
	{"/minage", "AGE", "recorded at least this long ago: 250ms, 10m", apply_minage, false},
	{"/maxage", "AGE", "at most this long ago", apply_maxage, false},
	{"/exactType", FLAG, "a class does not stand for its subclasses", apply_exact_type, false},
	{"/allowMissingSignatures", FLAG, "an unknown type matches nothing", apply_allow_missing,
	 false},
	{"/geometricSample", "B", "only members number 1, B, B*B...", apply_sample, false},
	{"/extend", "RULE", "add neighbours; see 'help extend'", apply_extend, false},
	{"/commentExtensions", FLAG, "say how each was reached", apply_comments, false},
	{"/skipTaintedReferences", FLAG, "ignore words that look stale", apply_skip_tainted, false},
	{"/skipUnfavoredReferences", FLAG, "ignore back links and iterators", apply_skip_unfavored,
	 false},
	{"/setOperation", "assign|add|subtract", "change the set 'derived'", apply_operation,
	 false},
	{"/sortby", "bytes|count|resident", "largest first; by count only in summarize",
	 apply_sortby, true},
	{"/limit", "N", "show only the first N; the total counts all", apply_limit, true},
	{"/showAscii", FLAG, "in show, add the bytes as text", apply_show_ascii, true},
	{"/showUpTo", "SIZE", "in show, only so many bytes of each", apply_show_up_to, true},
};

const struct hc_switch *hc_switch_at(size_t index)
{
	return index < HC_LENGTH(switches) ? &switches[index] : NULL;
}

static struct hc_error *find_switch(const char *name, const struct hc_switch **out)
{
	struct hc_suggester suggester = {.typed = name};
	HC_AUTO_TEXT advice = {0};

	for (size_t i = 0; (*out = hc_switch_at(i)); i++) {
		if (!strcasecmp((*out)->name, name))
			return NULL;
		hc_suggester_offer(&suggester, (*out)->name);
	}
	if (*name != '/')
		return hc_error_new("'%.80s' is no switch; a type comes right after the set, and a "
				    "value with blanks takes quotes",
				    name);
	hc_suggester_write(&suggester, "; 'help switches' lists them", &advice);
	return hc_error_new("unknown switch '%.80s'%s", name, advice.chars);
}

static struct hc_error *apply(const struct hc_switch *known, const char *value,
			      struct hc_query *query)
{
	if (query->kind->range_noun && !known->suits_ranges)
		return hc_error_new("%s is for allocations, and '%s' is a set of ranges",
				    known->name, query->kind->name);
	if (!value || !*value)
		return hc_error_new("%s needs a value; write '%s %s'", known->name, known->name,
				    known->value);
	if (!strchr(known->value, '|'))
		return known->apply(query, value, 0);

	unsigned choice = 0;
	for (const char *rest = known->value; *rest; choice++) {
		size_t length = strcspn(rest, "|");
		if (length == strlen(value) && !strncasecmp(rest, value, length))
			return known->apply(query, value, choice);
		rest += length + (rest[length] == '|');
	}
	return hc_error_new("%s does not take '%.80s'; write '%s %s'", known->name, value,
			    known->name, known->value);
}

struct hc_error *hc_query_parse_switches(struct hc_args args, struct hc_query *query)
{
	struct hc_error *error = NULL;

	for (size_t i = 0; i < args.count && !error; i++) {
		const char *word = args.items[i], *equals = strchr(word, '=');
		HC_FREE char *name = hc_strndup(word, strcspn(word, "="));
		const struct hc_switch *known;
		error = find_switch(name, &known);
		if (!error)
			error = apply(known,
				      equals		 ? equals + 1
				      : ++i < args.count ? args.items[i]
							 : NULL,
				      query);
	}
	return error;
}
