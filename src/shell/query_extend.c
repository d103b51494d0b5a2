// The rules of /extend:  [STATE or TYPE][@OFFSET]  ->, ~> or <-  [TYPE][@OFFSET]  [=>STATE]
#include <heapcore/shell/query.h>

#include <heapcore/analysis/set_types.h>

struct rules {
	HC_VEC(struct hc_extension) list;
	struct hc_names states; // the first, "", is that of the set's own members
};

struct hc_error *hc_query_type(struct hc_analysis *analysis, const struct hc_query *query,
			       const char *text, uint64_t **out)
{
	struct hc_type_request request = {text, !query->is_exact_type, query->allows_missing_types};

	return text && *text ? hc_set_of_type(analysis, request, out) : NULL;
}

static void rules_deinit(struct rules *rules)
{
	HC_EACH(rule, &rules->list) {
		free(rule->members);
		free(rule->others);
	}
	free(rules->list.items);
	hc_names_deinit(&rules->states);
}

// Cuts "@OFFSET" off the end of one side.
static struct hc_error *take_offset(char *side, uint64_t *offset)
{
	char *at = strrchr(side, '@');

	*offset = HC_ANY_OFFSET;
	if (!at)
		return NULL;
	*at = '\0';
	struct hc_error *error = hc_parse_hex(at + 1, "offset", offset);
	*offset = HC_MIN(*offset, HC_ANY_OFFSET - 1);
	return error;
}

static struct hc_error *parse_rule(struct hc_analysis *analysis, const struct hc_query *query,
				   const char *written, struct rules *rules,
				   struct hc_extension *rule)
{
	// "<-" comes last, since a template argument may be negative.
	static const char *const arrows[] = {
		[HC_EXTEND_OUT] = "->", [HC_EXTEND_TO_LEAKED] = "~>", [HC_EXTEND_IN] = "<-"};
	HC_FREE char *left = hc_strdup(written);
	char *state = strstr(left, "=>"), *arrow = NULL;

	if (state) {
		hc_names_find(&rules->states, state + 2, &rule->next_state);
		*state = '\0';
	}
	for (unsigned i = 0; i < HC_LENGTH(arrows) && !arrow; i++) {
		arrow = strstr(left, arrows[i]);
		rule->direction = i;
	}
	if (!arrow)
		return hc_error_new("it has no ->, ~> or <-; see 'help extend'");
	*arrow = '\0';

	char *right = arrow + 2;
	struct hc_error *error = take_offset(left, &rule->member_offset);
	if (!error)
		error = take_offset(right, &rule->other_offset);
	if (!error && !hc_names_find(&rules->states, left, &rule->state))
		error = hc_query_type(analysis, query, left, &rule->members);
	return error ? error : hc_query_type(analysis, query, right, &rule->others);
}

struct hc_error *hc_query_extend(struct hc_analysis *analysis, struct hc_query *query)
{
	__attribute__((cleanup(rules_deinit))) struct rules rules = {0};

	hc_names_add(&rules.states, "");
	HC_EACH(written, &query->extensions)
		if (strstr(*written, "=>"))
			hc_names_add(&rules.states, strstr(*written, "=>") + 2);
	HC_EACH(written, &query->extensions) {
		HC_PUSH(&rules.list, {0});
		struct hc_error *error =
			parse_rule(analysis, query, *written, &rules, &HC_LAST(&rules.list));
		if (error)
			return hc_error_wrap(error, "in the rule '%.200s'", *written);
	}
	hc_set_extend(analysis, &query->set, rules.list.items, rules.list.count,
		      query->request.skips, query->comments_extensions ? &query->steps : NULL);
	return NULL;
}
