#pragma once

#include "naming/sightings.h"

#include <heapcore/naming/naming.h>

// Names what Rust's pointers to trait objects lead to, by symbols alone.
void hc_name_trait_objects(struct hc_naming *naming, const hc_sightings *sightings);
