// The part of the walk that concerns the program itself.
#pragma once

#include "runtime/ruby/walk.h"

// A class, a module, or an included module.
void hc_ruby_walk_class(struct hc_ruby_walk *walk, const struct hc_ruby_object *class);
void hc_ruby_walk_method(struct hc_ruby_walk *walk, const struct hc_ruby_object *method);
void hc_ruby_walk_iseq(struct hc_ruby_walk *walk, const struct hc_ruby_object *iseq);
void hc_ruby_walk_environment(struct hc_ruby_walk *walk, const struct hc_ruby_object *environment);
// A fiber's frames.
void hc_ruby_walk_context(struct hc_ruby_walk *walk, uint64_t context);

// The table of the methods that a class has of its own.
struct hc_ruby_rows hc_ruby_methods(const struct hc_ruby *ruby, const struct hc_ruby_object *class);
// The instruction sequence of a method written in Ruby, or 0.
uint64_t hc_ruby_method_iseq(const struct hc_ruby *ruby, uint64_t method);
