// An origin in JSON.
#pragma once

#include <heapcore/analysis/origins.h>
#include <heapcore/output/out.h>

// The field "origin" of the object that is open. Accepts NULL.
void hc_json_origin(struct hc_out *out, const struct hc_origin *origin);
