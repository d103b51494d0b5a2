#include "commands/check_report.h"

#include <heapcore/output/junit.h>
#include <heapcore/output/table.h>

enum {
	MOST_CLEAN_LISTED = 10
};

static void add_total(struct hc_text *text, struct hc_total total)
{
	hc_text_printf(text, "%s in %s allocation%s", hc_human_size(total.bytes).text,
		       hc_grouped(total.count).text, hc_plural(total.count));
}

// "72 B in 3 allocations leaked (24 B suppressed, 24 B doubtful)"
static void describe_leaks(const struct hc_leak_totals *leaks, const struct hc_policy *policy,
			   struct hc_text *text)
{
	const struct {
		struct hc_total total;
		const char *name;
	} parts[] = {
		{leaks->suppressed, "suppressed"},
		{leaks->in_baseline, "as in the baseline"},
		{leaks->doubtful, "doubtful, which --strict counts"},
	};
	const char *separator = " (";

	add_total(text, leaks->all);
	hc_text_add(text, " leaked");
	for (size_t i = 0; i < HC_LENGTH(parts); i++) {
		if (!parts[i].total.count)
			continue;
		hc_text_printf(text, "%s%s %s", separator, hc_human_size(parts[i].total.bytes).text,
			       parts[i].name);
		separator = "; ";
	}
	if (leaks->counted.bytes && policy->max_leaked) {
		hc_text_printf(text, "%s%s bytes count, %s are allowed", separator,
			       hc_grouped(leaks->counted.bytes).text,
			       hc_grouped(policy->max_leaked).text);
		separator = "; ";
	} else if (leaks->counted.count && leaks->in_baseline.count) {
		hc_text_printf(text, "; %s new", hc_human_size(leaks->counted.bytes).text);
	}
	hc_text_add(text, *separator == ';' ? ")" : "");
}

static bool has_reason(const struct hc_verdict *verdict, enum hc_reason_kind kind)
{
	HC_EACH(reason, &verdict->reasons)
		if (reason->kind == kind)
			return true;
	return false;
}

static char *headline(const struct hc_verdict *verdict, const struct hc_policy *policy)
{
	bool is_unsure = has_reason(verdict, HC_REASON_GAP) && !has_reason(verdict, HC_REASON_LEAK);
	struct hc_text text = {0};

	if (verdict->error)
		return hc_strdup(verdict->error);
	if (has_reason(verdict, HC_REASON_PROGRAM))
		hc_text_add(&text, "the program failed; ");
	if (has_reason(verdict, HC_REASON_CORRUPTION))
		hc_text_add(&text, "the heap is corrupt; ");
	if (has_reason(verdict, HC_REASON_GROWTH))
		hc_text_add(&text, "memory grew; ");
	if (is_unsure)
		hc_text_add(&text, "leaks cannot be ruled out");
	else if (verdict->leaks.all.count)
		describe_leaks(&verdict->leaks, policy, &text);
	else
		hc_text_add(&text, has_reason(verdict, HC_REASON_LEAK)
					   ? "doubtful allocations count under --strict"
					   : "nothing leaked");
	if (!is_unsure && verdict->leaks.doubtful_anchored.count) {
		hc_text_add(&text, "; ");
		add_total(&text, verdict->leaks.doubtful_anchored);
		hc_text_add(&text, " held but doubtful, which --strict counts");
	}
	return hc_text_take(&text);
}

static const char *keep(struct hc_names *storage, char *text)
{
	const char *kept = hc_names_intern(storage, text);

	free(text);
	return kept;
}

// Logs and reports travel, so the process's data is left out unless it was asked for.
static void list_reasons(const struct hc_verdict *verdict, bool with_contents,
			 struct hc_names *storage, hc_strs *lines)
{
	HC_EACH(reason, &verdict->reasons) {
		HC_PUSH(lines,
			keep(storage, hc_format("  %s: %s", hc_reason_kind_name(reason->kind),
						reason->message)));
		if (with_contents && reason->contents)
			HC_PUSH(lines, keep(storage, hc_format("      %s", reason->contents)));
		if (reason->rule)
			HC_PUSH(lines,
				keep(storage, hc_format("      to accept it: %s", reason->rule)));
	}
}

static void write_outcome(struct hc_out *out, enum hc_outcome outcome)
{
	static const char *const words[] = {"clean", "CANNOT TELL", "FAILED"};
	static const enum hc_style styles[] = {HC_GREEN, HC_YELLOW, HC_RED};

	hc_out_style(out, styles[outcome]);
	hc_out_literal(out, words[outcome]);
	hc_out_style(out, HC_PLAIN);
	hc_out_literal(out, ": ");
}

static void write_verdict(struct hc_session *session, const struct hc_gate *gate,
			  const struct hc_verdict *verdict)
{
	HC_FREE char *summary = headline(verdict, &gate->policy);
	HC_FREE_VEC hc_strs lines = {0};
	struct hc_names storage = {0};

	write_outcome(session->out, verdict->outcome);
	if (gate->verdicts.count > 1 && !hc_starts_with(summary, verdict->name))
		hc_out_text(session->out, "%s: ", verdict->name);
	hc_out_line(session->out, "%s", summary);
	list_reasons(verdict, session->settings->with_contents, &storage, &lines);
	HC_EACH(line, &lines)
		hc_out_line(session->out, "%s", *line);
	hc_names_deinit(&storage);
}

static void write_rules(struct hc_out *out, const struct hc_gate *gate)
{
	struct hc_table table = {.alignments = "rrll", .indent = 2};
	bool some_unused = false;

	hc_table_heading(&table, "HITS\tBYTES\tSUPPRESSION\tFROM");
	for (size_t i = 0; i < gate->rules.count; i++) {
		const struct hc_rule_hits *hits = &gate->hits[i];
		hc_table_cell(&table, "%s", hits->leaks ? hc_grouped(hits->leaks).text : "unused");
		hc_table_cell(&table, "%s", hits->leaks ? hc_grouped(hits->total.bytes).text : "");
		hc_table_cell(&table, "%s", gate->rules.items[i].text);
		hc_table_cell(&table, "%s", gate->rules.items[i].place);
		some_unused |= !hits->leaks;
	}
	hc_out_newline(out);
	hc_table_write(&table, out);
	if (some_unused && !gate->saw_stacks && hc_gate_totals(gate).counted.count)
		hc_out_line(out, "  A rule that names a function needs call stacks; add --record.");
}

static void write_sum(struct hc_out *out, const struct hc_gate *gate, const size_t *outcomes)
{
	struct hc_leak_totals leaks = hc_gate_totals(gate);
	HC_AUTO_TEXT sum = {0};

	if (leaks.all.count) {
		hc_text_add(&sum, "; in all, ");
		describe_leaks(&leaks, &(struct hc_policy){0}, &sum);
	}
	hc_out_newline(out);
	write_outcome(out, hc_gate_outcome(gate));
	hc_out_line(out, "of %zu %s, %zu failed, %zu unknown, %zu clean%s", gate->verdicts.count,
		    gate->ran_program ? "processes" : "cores", outcomes[HC_OUTCOME_FAILED],
		    outcomes[HC_OUTCOME_UNKNOWN], outcomes[HC_OUTCOME_CLEAN], hc_text_get(&sum));
}

static void write_advice(struct hc_out *out, const struct hc_gate *gate)
{
	bool leaks = false, corrupt = false, grew = false;

	HC_EACH(verdict, &gate->verdicts) {
		leaks |= has_reason(verdict, HC_REASON_LEAK);
		corrupt |= has_reason(verdict, HC_REASON_CORRUPTION);
		grew |= has_reason(verdict, HC_REASON_GROWTH);
	}
	if (corrupt || leaks || grew)
		hc_out_styled_line(
			out, HC_DIM, "see: %s%s",
			corrupt ? "corruption"
			: leaks ? "leaks"
				: "top",
			leaks && gate->ran_program && !gate->saw_stacks
				? "; with --record, each leak has the line that allocated it"
				: "");
}

void hc_check_write_text(struct hc_session *session, const struct hc_gate *gate)
{
	size_t outcomes[HC_OUTCOME_FAILED + 1] = {0};

	HC_EACH(verdict, &gate->verdicts)
		outcomes[verdict->outcome]++;
	HC_EACH(verdict, &gate->verdicts)
		if (verdict->outcome || outcomes[HC_OUTCOME_CLEAN] <= MOST_CLEAN_LISTED)
			write_verdict(session, gate, verdict);
	if (gate->rules.count)
		write_rules(session->out, gate);
	if (outcomes[HC_OUTCOME_CLEAN] <= MOST_CLEAN_LISTED)
		hc_write_notes(session);
	write_advice(session->out, gate);
	if (gate->verdicts.count > 1)
		write_sum(session->out, gate, outcomes);
}

static void write_json_totals(struct hc_out *out, struct hc_leak_totals leaks)
{
	const struct {
		const char *key;
		struct hc_total total;
	} parts[] = {{"leaked", leaks.all},
		     {"doubtful", leaks.doubtful},
		     {"suppressed", leaks.suppressed},
		     {"in_baseline", leaks.in_baseline},
		     {"counted", leaks.counted},
		     {"doubtful_anchored", leaks.doubtful_anchored}};

	for (size_t i = 0; i < HC_LENGTH(parts); i++) {
		hc_json_object(out, parts[i].key);
		hc_json_total(out, parts[i].total);
		hc_json_object_end(out);
	}
}

static void write_json_reasons(const struct hc_session *session, const struct hc_verdict *verdict)
{
	struct hc_out *out = session->out;

	HC_EACH(reason, &verdict->reasons) {
		hc_json_object(out, NULL);
		hc_json_string(out, "kind", hc_reason_kind_name(reason->kind));
		hc_json_string(out, "message", reason->message);
		hc_json_string(out, "process", verdict->name);
		hc_json_string(out, "rule", reason->rule);
		hc_json_address_or_null(out, "example", reason->example);
		if (session->settings->with_contents)
			hc_json_string(out, "contents", reason->contents);
		hc_json_object_end(out);
	}
}

static void write_json_program(struct hc_out *out, const struct hc_gate *gate)
{
	hc_json_object(out, "program");
	if (gate->signal)
		hc_json_string(out, "exit", NULL);
	else
		hc_json_number(out, "exit", gate->exit_status);
	hc_json_number_or_null(out, "signal", gate->signal);
	hc_json_object_end(out);
}

void hc_check_write_json(struct hc_session *session, const struct hc_gate *gate)
{
	struct hc_out *out = session->out;

	hc_json_string(out, "verdict", hc_outcome_name(hc_gate_outcome(gate)));
	hc_json_array(out, "reasons");
	HC_EACH(verdict, &gate->verdicts)
		write_json_reasons(session, verdict);
	hc_json_array_end(out);
	if (gate->ran_program)
		write_json_program(out, gate);
	write_json_totals(out, hc_gate_totals(gate));

	hc_json_array(out, "processes");
	HC_EACH(verdict, &gate->verdicts) {
		hc_json_object(out, NULL);
		hc_json_string(out, "name", verdict->name);
		hc_json_string(out, "verdict", hc_outcome_name(verdict->outcome));
		hc_json_string(out, "error", verdict->error);
		write_json_totals(out, verdict->leaks);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);

	hc_json_array(out, "suppressions");
	for (size_t i = 0; i < gate->rules.count; i++) {
		hc_json_object(out, NULL);
		hc_json_string(out, "rule", gate->rules.items[i].text);
		hc_json_string(out, "place", gate->rules.items[i].place);
		hc_json_number(out, "hits", gate->hits[i].leaks);
		hc_json_total(out, gate->hits[i].total);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

// CI systems follow a test by its name, which must therefore be unique and hold no process id.
static const char *case_name(const struct hc_verdict *verdict, struct hc_map *uses,
			     struct hc_names *storage)
{
	const char *name = verdict->program ? verdict->program : verdict->name;
	uint64_t use = ++*hc_map_at(uses, hc_hash_text(name));

	return use > 1 ? keep(storage, hc_format("%s #%llu", name, (unsigned long long)use)) : name;
}

struct hc_error *hc_check_write_junit(const struct hc_settings *settings,
				      const struct hc_gate *gate)
{
	HC_FREE_VEC HC_VEC(struct hc_junit_case) cases = {0};
	struct hc_names storage = {0};
	HC_AUTO_MAP uses = {0};

	HC_EACH(verdict, &gate->verdicts) {
		struct hc_junit_case one = {
			.name = case_name(verdict, &uses, &storage),
			.result = verdict->outcome == HC_OUTCOME_FAILED ? HC_JUNIT_FAILED
				  : verdict->outcome			? HC_JUNIT_ERROR
									: HC_JUNIT_PASSED,
			.type = hc_reason_kind_name(verdict->reasons.count
							    ? verdict->reasons.items[0].kind
							    : HC_REASON_GAP)};
		HC_PUSH(&one.lines, keep(&storage, headline(verdict, &gate->policy)));
		list_reasons(verdict, settings->with_contents, &storage, &one.lines);
		HC_PUSH(&cases, one);
	}
	struct hc_error *error =
		hc_junit_write(settings->junit, "heapcore", cases.items, cases.count);
	HC_EACH(one, &cases)
		free(one->lines.items);
	hc_names_deinit(&storage);
	return error;
}
