#include <heapcore/debuginfo/die.h>

#include <dwarf.h>

bool hc_die_number(Dwarf_Die *die, unsigned name, uint64_t *out)
{
	Dwarf_Attribute attribute;

	return !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), out);
}

bool hc_die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), out);
}

bool hc_die_is_struct(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// libdw has no link to a parent, so this goes down from the unit to the entry.
bool hc_die_parent(Dwarf_Die *entry, Dwarf_Die *out)
{
	if (!dwarf_diecu(entry, out, NULL, NULL))
		return false;
	for (unsigned depth = 0; depth < HC_DEEPEST_DIE; depth++) {
		Dwarf_Die around = {0};
		HC_EACH_CHILD(child, out) {
			if (child.addr == entry->addr)
				return true;
			if ((uintptr_t)child.addr > (uintptr_t)entry->addr ||
			    (uintptr_t)child.addr <= (uintptr_t)around.addr)
				break;
			around = child;
		}
		if (!around.addr)
			return false;
		*out = around;
	}
	return false;
}
