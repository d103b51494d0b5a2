// Walks an object of any type.
#pragma once

#include "runtime/ruby/walk.h"

void hc_ruby_walk_object(struct hc_ruby_walk *walk, const struct hc_ruby_object *object);

// The object in a used slot.
static inline struct hc_ruby_object hc_ruby_object_in(const struct hc_ruby *ruby,
						      const struct hc_allocation *slot)
{
	return slot->bytes ? hc_ruby_slot(slot->address, slot->bytes, slot->size)
			   : hc_ruby_object(ruby, slot->address);
}
