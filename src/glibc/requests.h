// How malloc rounds a request.
#pragma once

#include "glibc/malloc.h"

struct hc_range hc_glibc_requests_for(const void *state, const struct hc_allocation *allocation);
