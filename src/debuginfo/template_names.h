// With clang's -gsimple-template-names, a template's instance is named without its arguments.
#pragma once

#include <heapcore/debuginfo/catalog.h>

// The type's scope, with the arguments of the templates in it.
const char *hc_full_scope(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *type);
// "<int, app::Job*>" where the type's own name lacks that; else "".
const char *hc_missing_arguments(struct hc_catalog *catalog, struct hc_index *index,
				 Dwarf_Die *type);
