// With clang's -gsimple-template-names, a template's instance is named without its arguments.
#pragma once

#include <heapcore/debuginfo/layout.h>
#include <heapcore/util/text.h>

// How the names of other types are had.
struct hc_type_reader {
	struct hc_catalog *catalog;
	struct hc_index *index;
	struct hc_layout *(*read)(struct hc_catalog *catalog, struct hc_index *index,
				  Dwarf_Die *type);
};

// Appends the type's scope, with the arguments of the templates in it.
void hc_write_full_scope(const struct hc_type_reader *reader, Dwarf_Die *type, struct hc_text *out);
// Appends "<int, app::Job*>" where the type's own name lacks that.
void hc_write_missing_arguments(const struct hc_type_reader *reader, Dwarf_Die *type,
				struct hc_text *out);
