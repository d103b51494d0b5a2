// Tells a Rust program's own crates from its dependencies, by where their sources were.
#pragma once

#include <heapcore/debuginfo/catalog.h>

// Adds the names of the executable's crates that come from no registry, vendor folder or toolchain.
void hc_find_own_crates(struct hc_catalog *catalog, struct hc_names *out);
// True where the first path in a type's name starts with one of them: "Arc<app::State>".
bool hc_is_own_type(const struct hc_names *own_crates, const char *name);
