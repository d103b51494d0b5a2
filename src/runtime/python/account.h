// What CPython's own allocator holds free, and why it cannot give that back.
#pragma once

#include "runtime/python/state.h"

void hc_python_account(const void *state, struct hc_account *account,
		       struct hc_arena_memory *arenas);
