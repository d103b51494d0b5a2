// Classes, values and stacks in Python's own words. See runtime.h for what each must do.
#pragma once

#include "runtime/python/state.h"

// `binaries` may be NULL, at the cost of the names of most types written in C.
void hc_python_write_type(const struct hc_python *python, struct hc_binaries *binaries,
			  const struct hc_python_type *type, struct hc_text *out);

uint64_t hc_python_class_of(const void *state, const struct hc_allocation *block);
enum hc_script_class_kind hc_python_write_class(const void *state, struct hc_binaries *binaries,
						uint64_t number, struct hc_text *out);
bool hc_python_count_entries(const void *state, const struct hc_allocation *block, uint64_t *out);
void hc_python_write_remark(const void *state, struct hc_binaries *binaries,
			    const struct hc_allocation *block, struct hc_text *out);
void hc_python_list_stacks(const void *state, struct hc_binaries *binaries, hc_script_stacks *out);

// False for an object that is no collection.
bool hc_python_length(const struct hc_python *python, const struct hc_python_object *object,
		      uint64_t *out);
// The code that a function, a generator or a frame runs, or that the object is; else 0.
uint64_t hc_python_code_of(const struct hc_python *python, const struct hc_python_object *object);
