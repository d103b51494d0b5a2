// Names blocks by their first word: objects by their vtables, and streams.
#pragma once

#include <heapcore/naming/naming.h>

// An object whose class has debug information gets its role too, but is not yet scanned.
void hc_name_classes(struct hc_naming *naming);
