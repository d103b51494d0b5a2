// The dynamic symbols of a running x86-64 process. They are read from its memory, since the files
// may have been replaced, or lie in a container.
#pragma once

#include "capture/areas.h"
#include "capture/reader.h"

#include <elf.h>

struct hc_loaded_library {
	const char *file; // the name of its areas
	uint64_t base;
	HC_VEC(Elf64_Sym) symbols;
	char *names;
	size_t names_size;
};
typedef HC_VEC(struct hc_loaded_library) hc_loaded_libraries;

// The one whose ELF header is at `header`. False where it has no dynamic symbols.
bool hc_loaded_library_at(const struct hc_reader *reader, const hc_areas *areas, uint64_t header,
			  struct hc_loaded_library *out);
void hc_loaded_library_deinit(struct hc_loaded_library *library);
// All that the loader lists in the `struct r_debug` at `list`, in its order. False where that is
// changing.
bool hc_loaded_libraries_read(const struct hc_reader *reader, const hc_areas *areas, uint64_t list,
			      hc_loaded_libraries *out);
void hc_loaded_libraries_deinit(hc_loaded_libraries *libraries);
// False while a library is being added or removed.
bool hc_loaded_libraries_are_settled(const struct hc_reader *reader, uint64_t list);

const char *hc_loaded_symbol_name(const struct hc_loaded_library *library, const Elf64_Sym *symbol);
// NULL unless the library defines it. Accepts NULL for the library.
const Elf64_Sym *hc_loaded_symbol(const struct hc_loaded_library *library, const char *name);
// Where the definition lies; all zeros for none.
struct hc_range hc_loaded_range(const struct hc_loaded_library *library, const char *name);
// The first that defines the name, or NULL.
const struct hc_loaded_library *hc_loaded_definer(const hc_loaded_libraries *libraries,
						  const char *name);
