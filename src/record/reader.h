// What finding the recorder hands to reading its tables.
#pragma once

#include "../../tools/recorder/format.h"

#include <heapcore/record/record.h>

struct hc_record {
	const struct hc_core *core;
	const struct hc_module *module;
	struct hc_range variables;
	hc_ranges chunks; // normalized; only those whose mark is intact
	bool lost_chunks;
	bool has_header;
	struct hcr_header header;
};

struct hc_record_note {
	uint32_t stack; // one more than the index; 0 where there is no note
	uint32_t slack; // bytes beyond the request
	uint32_t stamp;
};

// In units of HC_RECORD_ONE, for a block that an allocator's profiler sampled.
uint64_t hc_record_sample_weight(uint64_t interval, uint64_t requested);

// One reading of the tables.
struct hc_record_reader {
	const struct hc_record *record;
	const struct hc_heap *heap;
	struct hc_record_tables *tables;
	// Sound tables never overlap, so no more is read than the recorder has. That bounds the
	// work wherever damaged links lead.
	uint64_t budget;
	uint32_t newest_stack;
	struct hc_map overruled; // the addresses of recent blocks
};

// Always false.
static inline bool hc_record_damaged(struct hc_record_reader *reader)
{
	reader->tables->is_damaged = true;
	return false;
}

// Copies from the recorder's memory, or notes damage.
static inline bool hc_record_take(struct hc_record_reader *reader, uint64_t address, void *out,
				  uint64_t size)
{
	const struct hc_range *chunk = HC_RANGE_FIND(&reader->record->chunks, address);

	if (!chunk || size > chunk->end - address || size > reader->budget)
		return hc_record_damaged(reader);
	reader->budget -= size;
	return hc_mem_read(&reader->record->core->mem, address, out, size) ||
	       hc_record_damaged(reader);
}

// Also the modules, places and interpreters that they name.
void hc_record_read_stacks(struct hc_record_reader *reader);
