// Ruby's tables and arrays of values, all read as rows.
#pragma once

#include "runtime/ruby/state.h"

enum hc_ruby_rows_kind {
	HC_RUBY_NO_ROWS, // what was asked for does not check out
	HC_RUBY_VALUES,	 // value
	HC_RUBY_PAIRS,	 // key | value
	HC_RUBY_HASHED,	 // hash | key | value: an st_table
	HC_RUBY_BY_NAME, // serial of a name | value: an ID table
};

struct hc_ruby_rows {
	enum hc_ruby_rows_kind kind;
	uint32_t stride;
	uint64_t address;
	const uint8_t *bytes;
	uint64_t count, filled; // with and without the vacant ones
	// The table's header, its rows and its index; 0 for those that lie within something else.
	uint64_t blocks[3];
};

struct hc_ruby_row {
	uint64_t address, key, value_slot, value; // among plain values, the key is the index
};

struct hc_ruby_rows hc_ruby_values(const struct hc_ruby *ruby, uint64_t address, uint64_t count);
struct hc_ruby_rows hc_ruby_pairs(const struct hc_ruby *ruby, uint64_t address, uint64_t count);
struct hc_ruby_rows hc_ruby_st_table(const struct hc_ruby *ruby, uint64_t address);
struct hc_ruby_rows hc_ruby_id_table(const struct hc_ruby *ruby, uint64_t address);

// False for a vacant row, and past the last.
static inline bool hc_ruby_row(const struct hc_ruby *ruby, const struct hc_ruby_rows *rows,
			       uint64_t index, struct hc_ruby_row *out)
{
	if (index >= rows->count)
		return false;
	const uint8_t *bytes = rows->bytes + index * rows->stride;
	uint64_t address = rows->address + index * rows->stride, first = hc_load(bytes, 8);

	*out = (struct hc_ruby_row){address, first, address + rows->stride - 8,
				    hc_load(bytes + rows->stride - 8, 8)};
	switch (rows->kind) {
	case HC_RUBY_PAIRS:
		return first != ruby->layout->undefined;
	case HC_RUBY_HASHED:
		out->key = hc_load(bytes + 8, 8);
		return first != UINT64_MAX;
	case HC_RUBY_BY_NAME:
		out->key = (uint32_t)first;
		return out->key;
	default:
		out->key = index;
		return true;
	}
}

// Steps `index` to the first row from there on that is not vacant.
static inline bool hc_ruby_next_row(const struct hc_ruby *ruby, const struct hc_ruby_rows *rows,
				    uint64_t *index, struct hc_ruby_row *out)
{
	for (; *index < rows->count; ++*index)
		if (hc_ruby_row(ruby, rows, *index, out))
			return true;
	return false;
}

// `row` is a struct hc_ruby_row of the caller's.
#define HC_RUBY_EACH_ROW(row, ruby, rows) \
	for (uint64_t index_ = 0; hc_ruby_next_row(ruby, rows, &index_, &(row)); index_++)

// The value in a row, or 0.
static inline uint64_t hc_ruby_value_at(const struct hc_ruby *ruby, const struct hc_ruby_rows *rows,
					uint64_t index)
{
	struct hc_ruby_row row;

	return hc_ruby_row(ruby, rows, index, &row) ? row.value : 0;
}
