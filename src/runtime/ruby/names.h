// The program's words for objects and references; none of them is the process's data. See
// runtime/runtime.h for those that take `state`.
#pragma once

#include "runtime/ruby/state.h"

uint64_t hc_ruby_class_of(const void *state, const struct hc_allocation *allocation);
enum hc_script_class_kind hc_ruby_write_class(const void *state, struct hc_binaries *binaries,
					      uint64_t class_number, struct hc_text *out);
void hc_ruby_write_name(const void *state, struct hc_binaries *binaries, uint64_t number,
			struct hc_text *out);
void hc_ruby_write_remark(const void *state, struct hc_binaries *binaries,
			  const struct hc_allocation *allocation, struct hc_text *out);

// What hc_ruby_class_of() says of an object.
uint64_t hc_ruby_class_number(const struct hc_ruby *ruby, const struct hc_ruby_object *object);
// The name of a class or module itself. `binaries` may be NULL.
void hc_ruby_write_module(const struct hc_ruby *ruby, struct hc_binaries *binaries,
			  const struct hc_ruby_object *module, struct hc_text *out);
