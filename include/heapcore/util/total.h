// So many things, of so many bytes in all.
#pragma once

#include <stdint.h>

struct hc_total {
	uint64_t count, bytes;
};

static inline void hc_total_add(struct hc_total *total, struct hc_total more)
{
	total->count += more.count;
	total->bytes += more.bytes;
}
