// A quick check of very long bins.
#pragma once

#include "glibc/malloc.h"

// True where the bins are many chunks long and all their links close. False says nothing.
bool hc_long_bins_close(const struct hc_glibc *glibc);
