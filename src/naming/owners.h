// Names the blocks without a type after the place that points at them.
#pragma once

#include <heapcore/naming/naming.h>

void hc_name_after_owners(struct hc_naming *naming);
