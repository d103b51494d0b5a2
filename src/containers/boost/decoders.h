// Boost's multi_index_container, on which its bimap and property_tree are built too. Only debug
// information tells it.
#pragma once

#include "containers/library.h"

extern const struct hc_library hc_boost;
extern const struct hc_container_decoder hc_boost_multi_index;
