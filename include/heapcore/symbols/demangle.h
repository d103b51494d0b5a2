// Names as people write them. Each function returns a string to free(), never NULL.
#pragma once

#include <heapcore/util/alloc.h>

enum hc_language {
	HC_LANGUAGE_C,
	HC_LANGUAGE_CXX,
	HC_LANGUAGE_RUST
};

// A C, C++ or Rust symbol, simplified, and without parameters, version or ".isra.0".
char *hc_demangle(const char *symbol);
// A C++ symbol with its return type, parameters and all else, as the sanitizers show it.
char *hc_demangle_in_full(const char *symbol);
// The name in a C++ typeinfo object, such as "N4shop4PageE", in full. A copy where it is none.
char *hc_demangle_type(const char *mangled);
// Drops default template arguments and the standard library's inner names, which leaves
// "std::map<long, std::string>" or "Vec<String>". Compilers and the demangler then spell alike.
char *hc_simplify_name(const char *name, enum hc_language language);
