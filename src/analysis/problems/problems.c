#include "analysis/problems/finder.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/crash.h>

#include <ctype.h>

const char *hc_problem_kind_name(enum hc_problem_kind kind)
{
	return (const char *[]){
		"crash",	 "corruption", "unknown",  "growth",   "leak",
		"fragmentation", "threads",    "doubtful", "mappings", "owner"}[kind];
}

static struct hc_problem *add_foremost(struct hc_problem_finder *finder, enum hc_problem_kind kind,
				       const char *command)
{
	struct hc_problem *problem = hc_problem_add(finder, kind, 0, command);

	problem->weight = UINT64_MAX;
	return problem;
}

// The sentence for an abort quotes the C library's message. That of an assertion may hold the
// process's data, while an allocator's does not.
static void describe_crash(struct hc_analysis *analysis, const struct hc_crash *crash,
			   struct hc_text *out)
{
	struct hc_abort_message message = hc_heap_abort_message(analysis->heap);
	char account[] =
		"the C library ended the program with a message, as for a failed assertion";
	struct hc_crash told = *crash;

	if (crash->kind == HC_CRASH_ABORT && message.text && !message.meaning)
		told.account = account;
	hc_crash_sentence(analysis, &told, out);
}

static void find_crash(struct hc_problem_finder *finder)
{
	const struct hc_crash *crash = hc_analysis_crash(finder->analysis);

	if (!crash || crash->kind == HC_CRASH_NONE)
		return;
	struct hc_problem *problem = add_foremost(finder, HC_PROBLEM_CRASH, "crash");
	problem->is_sure = crash->is_proven;
	hc_text_add(&problem->headline, "The program crashed");
	if (crash->kind != HC_CRASH_OTHER)
		hc_text_printf(&problem->headline, ": %s%s", problem->is_sure ? "" : "probably ",
			       hc_crash_kind_name(crash));
	describe_crash(finder->analysis, crash, &problem->detail);
	if (crash->is_heap_bug && crash->block)
		hc_text_add(&problem->advice,
			    "Look at the code that allocates, writes and frees this block. It may "
			    "be far from where the program crashed.");
	else
		hc_text_add(&problem->advice,
			    "Start from the innermost of the program's own calls on the stack.");
}

static void find_corruption(struct hc_problem_finder *finder)
{
	const hc_findings *findings = hc_analysis_findings(finder->analysis);

	// Without damage, the only finding is the crash, which has its own line.
	if (!findings || !findings->count || !finder->analysis->heap->damage.count)
		return;
	struct hc_problem *problem = add_foremost(finder, HC_PROBLEM_CORRUPTION, "corruption");
	hc_text_printf(&problem->headline, "The heap is corrupt: %s",
		       hc_damage_kind_name(findings->items[0].kind));
	if (findings->count > 1)
		hc_text_printf(&problem->headline, ", and %s more finding%s",
			       hc_grouped(findings->count - 1).text,
			       hc_plural(findings->count - 1));
	hc_text_add(&problem->detail, "Any count may be off.");
	hc_text_add(&problem->advice, "Start from the allocation that the first finding blames.");
}

// A caveat gives its cause, and after a semicolon its remedy.
static void add_gap(struct hc_problem_finder *finder, const char *gap)
{
	struct hc_problem *problem = add_foremost(finder, HC_PROBLEM_UNKNOWN, "memory");
	size_t length = strcspn(gap, ";");

	problem->is_sure = false;
	hc_text_printf(&problem->headline, "Cannot tell: %.*s", (int)length, gap);
	hc_text_add(&problem->detail, "Any count may be off.");
	const char *remedy = gap + length + strspn(gap + length, "; ");
	if (*remedy)
		hc_text_printf(&problem->advice, "%c%s.", toupper((unsigned char)*remedy),
			       remedy + 1);
}

static int worse_first(const void *left, const void *right)
{
	const struct hc_problem *a = left, *b = right;

	return HC_COMPARE(b->weight, a->weight)
		       ?: HC_COMPARE(a->kind, b->kind)
			  ?: strcmp(hc_text_get(&a->headline), hc_text_get(&b->headline));
}

hc_problems hc_problems_find(struct hc_analysis *analysis, struct hc_problem_request request)
{
	struct hc_problem_finder finder = {
		.analysis = analysis,
		.request = request,
		.memory = hc_analysis_memory(analysis),
		.ownership = request.is_brief ? NULL : hc_analysis_ownership(analysis)};

	if (!finder.memory || (!request.is_brief && !finder.ownership))
		return finder.found;
	find_crash(&finder);
	find_corruption(&finder);
	if (request.diff)
		hc_find_growth_problems(&finder);
	hc_find_standing_problems(&finder);
	// Last, since any stage may find one.
	if (analysis->caveats.gaps.list.count)
		add_gap(&finder, analysis->caveats.gaps.list.items[0]);
	HC_SORT(&finder.found, worse_first);
	return finder.found;
}

void hc_problems_deinit(hc_problems *problems)
{
	HC_EACH(problem, problems) {
		free(problem->subject.chars);
		free(problem->headline.chars);
		free(problem->detail.chars);
		free(problem->advice.chars);
	}
	free(problems->items);
}
