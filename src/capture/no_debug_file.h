// For libdwfl's `find_debuginfo`, whose standard callback could go to the network.
#pragma once

#include <elfutils/libdwfl.h>

static inline int hc_find_no_debug_file(Dwfl_Module *module, void **user, const char *name,
					Dwarf_Addr base, const char *path, const char *link,
					GElf_Word checksum, char **found)
{
	(void)module, (void)user, (void)name, (void)base;
	(void)path, (void)link, (void)checksum, (void)found;
	return -1;
}
