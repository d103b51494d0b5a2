// What types tell of a row beyond its name: where its tasks wait, how many messages its channels
// hold, whether its views pin large buffers, and whether the type is the program's own.
#pragma once

#include <heapcore/analysis/ownership.h>

// For rows that are added up.
void hc_add_remarks(struct hc_ownership *ownership, const struct hc_naming *naming);
