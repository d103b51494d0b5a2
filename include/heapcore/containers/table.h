// For each allocation, its pattern and the header of the container that owns it, in four bytes.
// The table's memory is touched only where there are containers.
//
//     | pattern: 5 bits | is far: 1 bit | place: 26 bits |
//
// A header usually lies near its blocks, and its place is then a distance in words. The place of
// any other is an index into a list of addresses. Place 0 means that no header is known.
#pragma once

#include <heapcore/containers/pattern.h>
#include <heapcore/heap/heap.h>

enum {
	HC_PLACE_BITS = 26,
	HC_PLACE_MASK = (1 << HC_PLACE_BITS) - 1,
	HC_PLACE_IS_FAR = 1 << HC_PLACE_BITS,
	HC_PATTERN_SHIFT = HC_PLACE_BITS + 1,
	HC_FAR_LIST_IDS = 1 << 24, // that share one list, which has room for four headers of each
	HC_FAR_CHUNK = 1 << 12,
	HC_FAR_CHUNKS = (1 << HC_PLACE_BITS) / HC_FAR_CHUNK,
	HC_MOST_FAR_LISTS = HC_MAX_IDS / HC_FAR_LIST_IDS + 1
};

struct hc_container_table {
	uint32_t *entries; // by id
	uint64_t *origins; // for each HC_BLOCK_IDS ids: the address that place 0 would stand for
	unsigned word_shift;
	size_t far_count;
	struct hc_far_list {
		uint32_t chunk_count;
		uint64_t *chunks[HC_FAR_CHUNKS];
	} * far;
};

// One thread's room in the lists of far headers. It starts as all zeros.
struct hc_table_writer {
	struct hc_far_room {
		uint32_t last;	 // the place last taken
		uint64_t header; // that is there
	} rooms[HC_MOST_FAR_LISTS];
};

struct hc_container_table *hc_container_table_create(const struct hc_heap *heap);
// One with the entries of the ids in a bitmap.
struct hc_container_table *hc_container_table_copy(const struct hc_container_table *table,
						   const struct hc_heap *heap, const uint64_t *ids);
void hc_container_table_destroy(struct hc_container_table *table);

uint32_t hc_container_table_far_place(struct hc_container_table *table,
				      struct hc_table_writer *writer, hc_id id, uint64_t header);

// What to store for a block. `pattern` is a number, and it and `header` may be 0.
static inline uint32_t hc_container_table_encode(struct hc_container_table *table,
						 struct hc_table_writer *writer, hc_id id,
						 unsigned pattern, uint64_t header)
{
	uint64_t distance = header - table->origins[id / HC_BLOCK_IDS];
	uint64_t place = distance >> table->word_shift;

	if (!header)
		place = 0;
	else if (place - 1 >= HC_PLACE_MASK || place << table->word_shift != distance)
		place = hc_container_table_far_place(table, writer, id, header);
	return pattern << HC_PATTERN_SHIFT | place;
}

static inline uint64_t hc_container_table_decode(const struct hc_container_table *table, hc_id id,
						 uint32_t entry)
{
	uint64_t place = entry & HC_PLACE_MASK;

	if (entry & HC_PLACE_IS_FAR)
		return table->far[id / HC_FAR_LIST_IDS]
			.chunks[place / HC_FAR_CHUNK][place % HC_FAR_CHUNK];
	return place ? table->origins[id / HC_BLOCK_IDS] + (place << table->word_shift) : 0;
}

static inline uint64_t hc_container_table_header(const struct hc_container_table *table, hc_id id)
{
	return hc_container_table_decode(table, id, table->entries[id]);
}

// Its number, or 0.
static inline unsigned hc_container_table_pattern(const struct hc_container_table *table, hc_id id)
{
	return table->entries[id] >> HC_PATTERN_SHIFT;
}

static inline void hc_container_table_set(struct hc_container_table *table,
					  struct hc_table_writer *writer, hc_id id,
					  unsigned pattern, uint64_t header)
{
	table->entries[id] = hc_container_table_encode(table, writer, id, pattern, header);
}

// How much of a block is in use, by its pattern. False where it has none, or that does not tell.
bool hc_container_table_fill(const struct hc_container_table *table, const struct hc_heap *heap,
			     const struct hc_allocation *block, struct hc_fill *out);
