#include "analysis/origins/holders.h"

enum {
	MOST_IDS_FOR_TABLE = 1 << 18,
	MOST_BYTES_FOR_TABLE = 32 << 20,
	// Code names the fields of a struct, and a struct is seldom larger.
	FARTHEST_FIELD = 16 << 10,
	LONGEST_HEADER = 64,
	// A block's holder was often made just before or after it.
	NEIGHBOURS = 64,
};

static uint64_t searched_size(const struct hc_allocation *holder)
{
	return HC_MIN(holder->size, FARTHEST_FIELD);
}

static void fill_table(struct hc_holder_finder *finder, const struct hc_heap *heap)
{
	uint64_t bytes = 0;

	if (heap->count > MOST_IDS_FOR_TABLE)
		return;
	HC_EACH_ALLOCATION(holder, heap, heap->used, 0, heap->count)
		bytes += searched_size(&holder);
	if (bytes > MOST_BYTES_FOR_TABLE)
		return;
	finder->table = hc_alloc_table(heap->count + 1, sizeof(*finder->table));
	HC_EACH_ALLOCATION(holder, heap, heap->used, 0, heap->count)
		for (uint64_t at = 0; at < searched_size(&holder); at += heap->mem->word) {
			hc_id id = hc_heap_find(heap, hc_allocation_word(heap, &holder, at));
			for (unsigned i = 0;
			     id != HC_NO_ID && id != holder.id && i < HC_MOST_HOLDERS; i++)
				if (!finder->table[id][i] ||
				    finder->table[id][i] == holder.id + 1) {
					finder->table[id][i] = holder.id + 1;
					break;
				}
		}
}

static void search(const struct hc_heap *heap, const struct hc_allocation *block, uint64_t id,
		   struct hc_holding *out)
{
	uint64_t reach = HC_MIN(block->size / 2, LONGEST_HEADER);

	if (id >= heap->count || id == block->id || out->count == HC_MOST_HOLDERS ||
	    !hc_heap_is_used(heap, id))
		return;
	struct hc_allocation holder = hc_heap_get(heap, id);
	for (uint32_t at = 0; at < searched_size(&holder) && out->count < HC_MOST_HOLDERS;
	     at += heap->mem->word) {
		uint64_t pointer = hc_allocation_word(heap, &holder, at);
		if (pointer - block->address <= reach && !hc_heap_is_header(heap, pointer))
			out->words[out->count++] = (struct hc_holding_word){id, at};
	}
}

struct hc_holding hc_holding_find(struct hc_holder_finder *finder, const struct hc_heap *heap,
				  const struct hc_allocation *block, hc_id holder)
{
	struct hc_holding found = {0};

	if (holder != HC_NO_ID) {
		search(heap, block, holder, &found);
		return found;
	}
	if (!finder->is_prepared)
		fill_table(finder, heap);
	finder->is_prepared = true;
	for (unsigned i = 0; finder->table && i < HC_MOST_HOLDERS; i++)
		search(heap, block, (uint64_t)finder->table[block->id][i] - 1, &found);
	for (uint64_t away = 1; !finder->table && away <= NEIGHBOURS; away++) {
		search(heap, block, block->id - away, &found);
		search(heap, block, block->id + away, &found);
	}
	return found;
}

void hc_holder_finder_deinit(struct hc_holder_finder *finder)
{
	hc_free_table(finder->table);
}
