#include <heapcore/containers/table.h>

#include <heapcore/containers/decoder.h>

struct hc_container_table *hc_container_table_create(const struct hc_heap *heap)
{
	struct hc_container_table *table = HC_NEW(struct hc_container_table);

	table->entries = hc_alloc_table(heap->count, sizeof(*table->entries));
	table->origins = hc_alloc(heap->count / HC_BLOCK_IDS + 1, sizeof(*table->origins));
	table->word_shift = __builtin_ctz(heap->mem->word);
	table->far_count = heap->count / HC_FAR_LIST_IDS + 1;
	table->far = hc_alloc(table->far_count, sizeof(*table->far));
	for (size_t id = 0; id < heap->count; id += HC_BLOCK_IDS)
		table->origins[id / HC_BLOCK_IDS] =
			hc_align_down(hc_heap_get(heap, id).address, heap->mem->word) -
			((uint64_t)heap->mem->word << HC_PLACE_BITS) / 2;
	return table;
}

struct hc_container_table *hc_container_table_copy(const struct hc_container_table *table,
						   const struct hc_heap *heap, const uint64_t *ids)
{
	struct hc_container_table *copy = hc_container_table_create(heap);
	struct hc_table_writer writer = {0};

	HC_EACH_BIT(id, ids, heap->count)
		if (table->entries[id])
			hc_container_table_set(copy, &writer, id,
					       hc_container_table_pattern(table, id),
					       hc_container_table_header(table, id));
	return copy;
}

void hc_container_table_destroy(struct hc_container_table *table)
{
	if (!table)
		return;
	for (struct hc_far_list *list = table->far; list < table->far + table->far_count; list++)
		for (size_t i = 0; i < HC_MIN(list->chunk_count, HC_FAR_CHUNKS); i++)
			free(list->chunks[i]);
	free(table->far);
	free(table->origins);
	hc_free_table(table->entries);
	free(table);
}

uint32_t hc_container_table_far_place(struct hc_container_table *table,
				      struct hc_table_writer *writer, hc_id id, uint64_t header)
{
	struct hc_far_list *list = &table->far[id / HC_FAR_LIST_IDS];
	struct hc_far_room *room = &writer->rooms[id / HC_FAR_LIST_IDS];

	if (room->header == header)
		return HC_PLACE_IS_FAR | room->last;
	if (room->header && (room->last + 1) % HC_FAR_CHUNK) {
		room->last++;
	} else {
		uint32_t chunk = __atomic_fetch_add(&list->chunk_count, 1, __ATOMIC_RELAXED);
		if (chunk >= HC_FAR_CHUNKS) // so many rivals that no header can be trusted
			return 0;
		list->chunks[chunk] = hc_alloc(HC_FAR_CHUNK, sizeof(uint64_t));
		room->last = chunk * HC_FAR_CHUNK;
	}
	room->header = list->chunks[room->last / HC_FAR_CHUNK][room->last % HC_FAR_CHUNK] = header;
	return HC_PLACE_IS_FAR | room->last;
}

bool hc_container_table_fill(const struct hc_container_table *table, const struct hc_heap *heap,
			     const struct hc_allocation *block, struct hc_fill *out)
{
	const struct hc_pattern *pattern =
		&hc_patterns[hc_container_table_pattern(table, block->id)];
	struct hc_container container;

	if (!hc_pattern_read(heap, pattern, hc_container_table_header(table, block->id), block,
			     &container))
		return false;
	*out = hc_container_fill(&container, block, pattern->part);
	// Without a type, the length of these is one in bytes.
	if (pattern->decoder->is_sequence || pattern->decoder->has_arrays)
		out->elements = 0;
	return true;
}
