// The lambdas and other objects behind type-erased calls.
#pragma once

#include <heapcore/debuginfo/catalog.h>

// The template argument, at this position, of the class whose member function is at `code`; or
// NULL. A lambda is named after its place in the source.
struct hc_layout *hc_callable_behind(struct hc_catalog *catalog, uint64_t code, unsigned position);
