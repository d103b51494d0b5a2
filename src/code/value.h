// What is known of a register's value, in terms of the function's arguments.
#pragma once

#include <heapcore/util/alloc.h>

// `offset` is added to each.
enum hc_value_kind {
	HC_VALUE_UNKNOWN,
	HC_VALUE_NUMBER,
	HC_VALUE_ADDRESS,  // in the module
	HC_VALUE_IMPORT,   // the address of symbol number `detail`
	HC_VALUE_STACK,	   // the stack pointer on entry
	HC_VALUE_ARGUMENT, // argument `index`, times `detail`
	HC_VALUE_PRODUCT,  // of the arguments `index` and `detail`
	HC_VALUE_FIELD,	   // the `width` bytes at `detail` from where argument `index` points
	HC_VALUE_OPAQUE,   // the function's unknown number `index`, times `detail`
	HC_VALUE_FRESH,	   // the function's new block number `index`
	HC_VALUE_MADE,	   // a block from maker `detail`; `offset` is its size instead
};

struct hc_value {
	uint8_t kind, width;
	uint16_t index;
	int32_t detail;
	uint64_t offset;
};

#define HC_UNKNOWN_VALUE ((struct hc_value){0})

static inline struct hc_value hc_value_of(unsigned kind, uint64_t offset)
{
	return (struct hc_value){.kind = kind, .offset = offset};
}

static inline struct hc_value hc_value_argument(unsigned index)
{
	return (struct hc_value){.kind = HC_VALUE_ARGUMENT, .index = index, .detail = 1};
}

static inline bool hc_value_equals(struct hc_value a, struct hc_value b)
{
	return a.kind == b.kind && a.index == b.index && a.detail == b.detail &&
	       a.offset == b.offset;
}

static inline bool hc_value_is_pointer_argument(struct hc_value value)
{
	return value.kind == HC_VALUE_ARGUMENT && value.detail == 1;
}

// Whether it is `detail` times something, plus `offset`.
static inline bool hc_value_is_linear(struct hc_value value)
{
	return value.kind == HC_VALUE_ARGUMENT || value.kind == HC_VALUE_OPAQUE;
}

static inline bool hc_value_shares_term(struct hc_value a, struct hc_value b)
{
	return hc_value_is_linear(a) && a.kind == b.kind && a.index == b.index;
}

static inline bool hc_value_depends_on_arguments(struct hc_value value)
{
	return value.kind >= HC_VALUE_ARGUMENT && value.kind <= HC_VALUE_FIELD;
}

static inline struct hc_value hc_value_plus(struct hc_value value, uint64_t more)
{
	if (value.kind != HC_VALUE_UNKNOWN && value.kind != HC_VALUE_MADE)
		value.offset += more;
	return value;
}

// Keeps the low bytes. A size survives in four, since many are ints.
static inline struct hc_value hc_value_narrow(struct hc_value value, unsigned width, unsigned word)
{
	if (width >= 8)
		return value;
	if (value.kind == HC_VALUE_NUMBER || (value.kind == HC_VALUE_ADDRESS && width == word))
		return hc_value_of(value.kind, value.offset & ((1ULL << 8 * width) - 1));
	if (width == word ||
	    (width == 4 && value.kind >= HC_VALUE_ARGUMENT && value.kind <= HC_VALUE_OPAQUE)) {
		value.offset = (int32_t)value.offset;
		return value;
	}
	return HC_UNKNOWN_VALUE;
}

struct hc_value hc_value_add(struct hc_value a, struct hc_value b);
struct hc_value hc_value_multiply(struct hc_value a, struct hc_value b);
struct hc_value hc_value_mask(struct hc_value value, uint64_t mask, unsigned width);
