// What an allocator found wrong with its heap.
#pragma once

#include <heapcore/util/range.h>

enum hc_damage_kind {
	HC_DAMAGE_OVERFLOW,
	HC_DAMAGE_OFF_BY_ONE,
	HC_DAMAGE_UNDERFLOW,
	HC_DAMAGE_DOUBLE_FREE,
	HC_DAMAGE_WRITE_AFTER_FREE,
	HC_DAMAGE_INVALID_FREE,
	HC_DAMAGE_WILD_WRITE,
	HC_DAMAGE_USE_AFTER_FREE, // only a crash shows it
};

// One bug.
struct hc_damage {
	struct hc_range bytes;
	enum hc_damage_kind kind;
	uint64_t culprit; // the allocation whose owner misbehaved; 0 where unknown
	char *message;
};
