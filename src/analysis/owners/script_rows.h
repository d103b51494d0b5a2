// What only a runtime can say of the rows of its objects.
#pragma once

#include <heapcore/analysis/ownership.h>

// Gives each such row an object for its example, its entries, and its remark.
void hc_describe_script_rows(struct hc_ownership *ownership, const struct hc_naming *naming);
