// Abseil's hash tables and B-trees, as in its release of June 2022. Only debug information tells
// them.
#pragma once

#include "containers/library.h"

extern const struct hc_library hc_abseil;
extern const struct hc_container_decoder hc_abseil_hash_table, hc_abseil_btree;
