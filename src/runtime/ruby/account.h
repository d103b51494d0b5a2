// Ruby's share of `memory`: its free slots, and what keeps their pages from being given back.
#pragma once

#include "runtime/ruby/state.h"

void hc_ruby_account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas);
