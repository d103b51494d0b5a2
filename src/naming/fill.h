// From a typed block back to its container.
#pragma once

#include "naming/roles.h"

// For a block with the role of a container's part. False where the header is not known or not
// sound; `out` then has at least the container's binding.
bool hc_read_container_of(const struct hc_naming *naming, const struct hc_allocation *block,
			  struct hc_container *out);
