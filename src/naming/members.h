// Finds the paths to the members of typed blocks and variables.
#pragma once

#include <heapcore/debuginfo/object.h>
#include <heapcore/naming/member_path.h>

struct hc_layout;

// Appends the way to a byte of an object, whose type is planned. For an object without bytes it
// ends at any union or enum.
void hc_extend_member_path(const struct hc_naming *naming, const struct hc_object *whole,
			   struct hc_layout *type, uint64_t offset, struct hc_member_path *out);
