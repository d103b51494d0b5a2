// The functions of a process whose calls are to pass through the recorder.
#pragma once

#include "../../../tools/recorder/attachment.h"
#include "capture/recording/libraries.h"

struct hc_entry_point {
	const char *name;
	struct hc_range code;
	enum hcr_shape shape;
	uint8_t function; // an hcr_function
};
typedef HC_VEC(struct hc_entry_point) hc_entry_points;

// Those that free blocks come first. Fails unless every way to free a block is among them, since a
// block that is freed unseen could lend its stack to another.
struct hc_error *hc_entry_points_find(const hc_loaded_libraries *libraries,
				      const struct hc_loaded_library *libc,
				      const struct hc_loaded_library *allocator,
				      hc_entry_points *out);

// True for libpthread and libdl, which glibc had apart before 2.34.
bool hc_is_part_of_libc(const char *file);
