// Names the blocks that have no other name after the class of their contents.
#pragma once

#include <heapcore/naming/naming.h>

void hc_name_by_looks(struct hc_naming *naming);
