#include "code/value.h"

enum {
	LARGEST_FACTOR = 1 << 20,
	LARGEST_ALIGNMENT = 64,
	// A stack that has been aligned is some way down; where exactly does not matter.
	REALIGNED_STACK = 4096,
};

struct hc_value hc_value_add(struct hc_value a, struct hc_value b)
{
	if (b.kind == HC_VALUE_NUMBER)
		return hc_value_plus(a, b.offset);
	if (a.kind == HC_VALUE_NUMBER)
		return hc_value_plus(b, a.offset);
	if (!hc_value_shares_term(a, b))
		return HC_UNKNOWN_VALUE;
	int64_t factor = (int64_t)a.detail + b.detail;
	a.detail = (int32_t)factor;
	return factor > 0 && factor <= LARGEST_FACTOR ? hc_value_plus(a, b.offset)
						      : HC_UNKNOWN_VALUE;
}

static struct hc_value scaled(struct hc_value value, uint64_t factor)
{
	if (factor == 1)
		return value;
	value.offset *= factor;
	if (value.kind == HC_VALUE_NUMBER)
		return value;
	if (!hc_value_is_linear(value) || !factor || factor > LARGEST_FACTOR ||
	    factor * value.detail > LARGEST_FACTOR)
		return HC_UNKNOWN_VALUE;
	value.detail *= (int32_t)factor;
	return value;
}

struct hc_value hc_value_multiply(struct hc_value a, struct hc_value b)
{
	if (b.kind == HC_VALUE_NUMBER)
		return scaled(a, b.offset);
	if (a.kind == HC_VALUE_NUMBER)
		return scaled(b, a.offset);
	if (!hc_value_is_pointer_argument(a) || !hc_value_is_pointer_argument(b) || a.offset ||
	    b.offset)
		return HC_UNKNOWN_VALUE;
	return (struct hc_value){.kind = HC_VALUE_PRODUCT, .index = a.index, .detail = b.index};
}

struct hc_value hc_value_mask(struct hc_value value, uint64_t mask, unsigned width)
{
	uint64_t alignment = width == 8 ? -mask : (uint32_t)-mask;

	if (value.kind == HC_VALUE_NUMBER)
		return hc_value_of(HC_VALUE_NUMBER, value.offset & mask);
	if (!alignment || alignment > LARGEST_ALIGNMENT || alignment & (alignment - 1))
		return HC_UNKNOWN_VALUE;
	if (value.kind == HC_VALUE_STACK)
		return hc_value_plus(value, -(uint64_t)REALIGNED_STACK);
	// Blocks are aligned already, and so are the sizes of most structs.
	if (alignment > 16 ||
	    (value.kind != HC_VALUE_FRESH && !hc_value_depends_on_arguments(value)))
		return HC_UNKNOWN_VALUE;
	value.offset &= -alignment;
	return value;
}
