// From roles to the names that users see.
#pragma once

#include "naming/role.h"

#include <heapcore/naming/naming.h>

// The label of a block with this role, which without a role would have the label numbered `basis`.
struct hc_label hc_role_name(const struct hc_naming *naming, const struct hc_role *role,
			     uint32_t basis);
