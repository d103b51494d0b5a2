#pragma once

#include <heapcore/naming/naming.h>

// Names blocks without a type after the class, function, table or constant string they point to.
void hc_name_tagged_blocks(struct hc_naming *naming);
