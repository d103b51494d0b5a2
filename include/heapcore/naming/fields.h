// The fields of a typed allocation, with their values as source code would show them.
#pragma once

#include <heapcore/naming/naming.h>

typedef void hc_field_visitor(void *context, uint64_t offset, const char *name, const char *type,
			      const char *value);

// Visits the first few dozen. For one thread at a time.
void hc_naming_fields(const struct hc_naming *naming, const struct hc_allocation *allocation,
		      hc_field_visitor *visit, void *context);
