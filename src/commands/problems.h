// The ranked problems, for the answers that lead with them.
#pragma once

#include <heapcore/analysis/problems.h>
#include <heapcore/output/out.h>

// The fields of the object that is open.
void hc_json_problem(struct hc_out *out, const struct hc_problem *problem);
