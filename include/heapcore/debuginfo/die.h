// Attributes of DWARF's entries, through abstract origins and specifications.
#pragma once

#include <heapcore/symbols/debug.h>

bool hc_die_number(Dwarf_Die *die, unsigned name, uint64_t *out);
bool hc_die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out);
bool hc_die_is_struct(Dwarf_Die *die);
// It may have to go through much of the unit.
bool hc_die_parent(Dwarf_Die *entry, Dwarf_Die *out);

// NOLINTBEGIN(bugprone-macro-parentheses): `child` is a declarator
#define HC_EACH_CHILD(child, parent)                                                       \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
	     more_ = dwarf_siblingof(&child, &child) ? NULL : &child)
// NOLINTEND(bugprone-macro-parentheses)
