// The types whose insides are a library's business, and which may have a decoder.
#pragma once

#include <heapcore/symbols/demangle.h>

#include <stdbool.h>
#include <stddef.h>

bool hc_is_library_name(const char *key, enum hc_language language);
// Without the namespace that only names a library's ABI, as in "std::__1::", a scope is its first
// `kept` characters and then the result.
const char *hc_without_abi_namespace(const char *scope, size_t *kept);
