#include "commands/problems.h"

#include <heapcore/output/json.h>

void hc_json_problem(struct hc_out *out, const struct hc_problem *problem)
{
	hc_json_string(out, "kind", hc_problem_kind_name(problem->kind));
	hc_json_bool(out, "sure", problem->is_sure);
	hc_json_number(out, "bytes", problem->bytes);
	hc_json_string(out, "subject", problem->subject.length ? problem->subject.chars : NULL);
	hc_json_string(out, "headline", problem->headline.chars);
	hc_json_string(out, "detail", problem->detail.chars);
	hc_json_string(out, "advice", problem->advice.chars);
	hc_json_string(out, "next", problem->command);
}
