#pragma once

#include <heapcore/naming/naming.h>

// Names GObject's instances by their class, from the library's own registry of types.
void hc_name_gobjects(struct hc_naming *naming);
