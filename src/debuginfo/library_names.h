// The types whose insides are a library's business, and which may have a decoder.
#pragma once

#include <heapcore/symbols/demangle.h>

#include <stdbool.h>

bool hc_is_library_name(const char *key, enum hc_language language);
