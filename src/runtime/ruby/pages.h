// Ruby's pages and their slots.
#pragma once

#include "runtime/ruby/state.h"

// Replaces `pages` by those that have the format of `layout`.
void hc_ruby_find_pages(struct hc_ruby *ruby);
// Fills its own index: a region for each page, and an arena for each size of slot.
void hc_ruby_add_regions(struct hc_ruby *ruby);
// Tells the free slots from the used, and sets `data_objects`.
void hc_ruby_classify_slots(struct hc_ruby *ruby);
// Sets `condemned`.
void hc_ruby_find_condemned(struct hc_ruby *ruby);
