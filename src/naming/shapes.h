// Names the blocks of containers after their patterns.
#pragma once

#include <heapcore/naming/naming.h>

void hc_name_shapes(struct hc_naming *naming);
