// A mapped chunk whose header was overwritten.
#pragma once

#include "glibc/mapped.h"

// Where malloc counts one mapped chunk more than the sorted `found`, and just one likely place
// has room for it, adds it to them and makes a finding. Otherwise false.
bool hc_mapped_recover(struct hc_glibc *glibc, hc_mapped_chunks *found);
