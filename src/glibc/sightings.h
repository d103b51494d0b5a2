// Which addresses in the runs some word of the core points at. Where headers cannot be trusted,
// that tells a real chunk from bytes that look like one. It takes a pass over the whole core, so it
// is worked out at the first question, which a sound heap never asks.
#pragma once

#include "glibc/malloc.h"

struct hc_sightings;

// The runs must be final.
struct hc_sightings *hc_sightings_create(const struct hc_glibc *glibc);
void hc_sightings_destroy(struct hc_sightings *sightings);
HC_DEFINE_AUTO(hc_sightings)

// Threads may ask at once. Links in the encoding of 2.32 count too.
bool hc_sightings_has(struct hc_sightings *sightings, uint64_t address);
