#include "runtime/ruby/tables.h"

// A damaged length must not make each object as costly as the whole core.
static bool overruns_its_block(const struct hc_heap *heap, uint64_t address, uint64_t size)
{
	enum {
		WORTH_CHECKING = 1024
	};
	hc_id id = size < WORTH_CHECKING ? HC_NO_ID : hc_heap_find(heap, address);

	return id != HC_NO_ID && hc_heap_find(heap, address + size - 1) != id;
}

static struct hc_ruby_rows read_rows(const struct hc_ruby *ruby, enum hc_ruby_rows_kind kind,
				     uint32_t stride, uint64_t address, uint64_t count)
{
	struct hc_ruby_rows rows = {kind, stride, address, .count = count, .filled = count};

	if (!count)
		return rows;
	if (count > UINT32_MAX || address % 8 ||
	    overruns_its_block(ruby->heap, address, count * stride))
		return (struct hc_ruby_rows){0};
	rows.bytes = hc_mem_view(ruby->mem, address, count * stride);
	return rows.bytes ? rows : (struct hc_ruby_rows){0};
}

struct hc_ruby_rows hc_ruby_values(const struct hc_ruby *ruby, uint64_t address, uint64_t count)
{
	return read_rows(ruby, HC_RUBY_VALUES, 8, address, count);
}

struct hc_ruby_rows hc_ruby_pairs(const struct hc_ruby *ruby, uint64_t address, uint64_t count)
{
	return read_rows(ruby, HC_RUBY_PAIRS, 16, address, count);
}

// log2 of the capacity | functions | filled rows | index | first row | end of rows | rows
struct hc_ruby_rows hc_ruby_st_table(const struct hc_ruby *ruby, uint64_t address)
{
	uint64_t header[7];

	if (address % 8 || !hc_mem_read(ruby->mem, address, header, sizeof(header)))
		return (struct hc_ruby_rows){0};
	uint64_t power = header[0] & 0xff, filled = header[2], first = header[4], end = header[5];
	if (power < 2 || power > 32 || first > end || end > 1ULL << power || filled > end - first ||
	    !header[6] || !hc_core_module(ruby->process->core, header[1]))
		return (struct hc_ruby_rows){0};
	struct hc_ruby_rows rows =
		read_rows(ruby, HC_RUBY_HASHED, 24, header[6] + 24 * first, end - first);
	if (rows.kind) {
		rows.filled = filled;
		rows.blocks[0] = address;
		rows.blocks[1] = header[6];
		rows.blocks[2] = header[3];
	}
	return rows;
}

// capacity (32 bits) | filled rows (32 bits) | rows ever used | rows
struct hc_ruby_rows hc_ruby_id_table(const struct hc_ruby *ruby, uint64_t address)
{
	uint64_t header[3];

	if (address % 8 || !hc_mem_read(ruby->mem, address, header, sizeof(header)))
		return (struct hc_ruby_rows){0};
	uint32_t capacity = header[0], filled = header[0] >> 32, used = header[1];
	if (capacity & (capacity - 1) || filled > used || used > capacity)
		return (struct hc_ruby_rows){0};
	struct hc_ruby_rows rows = read_rows(ruby, HC_RUBY_BY_NAME, 16, header[2], capacity);
	if (rows.kind) {
		rows.filled = filled;
		rows.blocks[0] = address;
		rows.blocks[1] = capacity ? header[2] : 0;
	}
	return rows;
}
