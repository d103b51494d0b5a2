// Where the header lies in one of libstdc++'s types.
#pragma once

#include <heapcore/containers/decoder.h>

// A decoder's `bind`, for a header whose first or second word has a name.
bool hc_std_bind(struct hc_layout *type, struct hc_binding *binding);
