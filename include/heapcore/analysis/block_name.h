// The one name that a block has wherever an answer needs no more.
#pragma once

#include <heapcore/util/text.h>

// Appends "shop::Page", "Session (a guess)", "1,032-byte block" or, where `size` is 0, "blocks of
// several sizes". `type` is NULL or "" where unknown.
void hc_block_name(const char *type, bool is_guess, uint64_t size, struct hc_text *out);
