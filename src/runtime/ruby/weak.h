// The interpreter's tables that list objects without keeping them alive.
#pragma once

#include "runtime/ruby/state.h"

// Gives their blocks roles that hide the objects from the scan, and sets `outside_variables`.
// Appends to `kept` the values that such tables do keep alive: finalizers, and large object ids.
void hc_ruby_find_weak_tables(struct hc_ruby *ruby, hc_u64s *kept);
// The same for a class's list of its subclasses.
void hc_ruby_hide_subclasses(const struct hc_ruby *ruby, const struct hc_ruby_object *class);
