// Walks over the units of DWARF, and over their trees.
#include <heapcore/symbols/debug.h>

#include <dwarf.h>

bool hc_units_next(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *root)
{
	uint8_t type;
	Dwarf_Die split;

	if (dwarf_get_units(dwarf, *unit, unit, NULL, &type, root, &split))
		return false;
	if (type == DW_UT_skeleton && split.addr)
		*root = split;
	return true;
}

bool hc_die_walk_next(struct hc_die_walk *walk, bool descend)
{
	Dwarf_Die *die = &walk->path[walk->depth];
	uintptr_t reached = (uintptr_t)die->addr;

	if (descend && walk->depth + 1 < HC_DEEPEST_DIE && !dwarf_child(die, die + 1)) {
		walk->depth++;
		return true;
	}
	for (; walk->depth; walk->depth--, die--)
		if (!dwarf_siblingof(die, die) && (uintptr_t)die->addr > reached)
			return true;
	return false;
}
