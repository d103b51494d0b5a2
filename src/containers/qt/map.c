// QHash and Qt 5's QMap. The header is one pointer, to a block with the rest:
//
//     QHash 5:  unused | buckets | sharers | size | node size | bits | count of buckets
//     QMap 5:   sharers | size | unused | root
//     QHash 6:  sharers | size | count of buckets | seed | spans
//
// Qt 5's chains of nodes end at that block. A span has 128 buckets of one byte, each an index into
// the span's own block of entries. Qt 6's QMap is a std::map behind a pointer.
#include "containers/qt/decoders.h"

#include "containers/binding.h"

#include <heapcore/util/work.h>

enum {
	COUNT = sizeof(uint32_t),
	DEEPEST = 80,
	SPAN_BUCKETS = 128,
	UNUSED_BUCKET = 0xff
};

// An entry has its links, if any, then the key and the value.
static bool bind_entry(struct hc_layout *type, struct hc_binding *binding, uint64_t link_bytes)
{
	struct hc_catalog *catalog = binding->catalog;
	struct hc_layout *key = binding->element, *value = hc_template_parameter(catalog, type, 1);

	binding->element =
		hc_entry_of(catalog, key, value, link_bytes, (const char *[]){"key", "value"});
	return binding->element;
}

static bool bind_hash5(struct hc_layout *type, struct hc_binding *binding)
{
	return hc_find_field(binding->catalog, type, "e").type &&
	       bind_entry(type, binding, binding->catalog->core->arch->word + COUNT);
}

static bool bind_map5(struct hc_layout *type, struct hc_binding *binding)
{
	return hc_find_field(binding->catalog, type, "d").type->form == HC_FORM_POINTER &&
	       bind_entry(type, binding, 3 * binding->catalog->core->arch->word);
}

static bool bind_hash6(struct hc_layout *type, struct hc_binding *binding)
{
	return !hc_find_field(binding->catalog, type, "e").type && bind_entry(type, binding, 0);
}

static enum hc_container_state read_sized(struct hc_container *map, uint64_t size_offset,
					  uint64_t bytes)
{
	if (!hc_heap_used_at(map->heap, map->fields[0], &map->block))
		return hc_qt5_outside_heap(map);
	map->capacity = map->length = hc_qt_count(map->heap, &map->block, size_offset);
	return hc_request_fits(map->heap, &map->block, bytes) ? HC_CONTAINER_HOLDS
							      : HC_CONTAINER_BROKEN;
}

static enum hc_container_state read_hash5(struct hc_container *hash)
{
	uint64_t word = hash->heap->mem->word;

	return read_sized(hash, 2 * word + COUNT, hc_align_up(2 * word + 7 * COUNT, word));
}

static enum hc_container_state read_map5(struct hc_container *map)
{
	return read_sized(map, COUNT, 2 * COUNT + 4 * map->heap->mem->word);
}

static enum hc_container_state read_hash6(struct hc_container *hash)
{
	uint64_t word = hash->heap->mem->word;

	return hash->fields[0] ? read_sized(hash, word, 5 * word) : HC_CONTAINER_EMPTY;
}

static bool visit_node(const struct hc_container *map, struct hc_container_visitor *visitor,
		       uint64_t address, struct hc_allocation *node)
{
	if (hc_cancelled() || !hc_heap_used_at(map->heap, address, node) ||
	    node->id == map->block.id || node->size < map->element_size ||
	    !visitor->block(visitor, map, node, HC_PART_NODE))
		return false;
	struct hc_object whole = hc_block_object(node, 0);
	if (visitor->elements)
		visitor->elements(visitor, map, &whole, map->element, 1);
	return true;
}

static void walk_hash5(const struct hc_container *hash, enum hc_container_state state,
		       struct hc_container_visitor *visitor)
{
	const struct hc_heap *heap = hash->heap;
	struct hc_allocation buckets, node;

	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, hash, &hash->block, HC_PART_TABLE))
		return;
	uint64_t count = hc_qt_count(heap, &hash->block, 2 * heap->mem->word + 4 * COUNT);
	if (!hc_heap_used_at(heap, hc_block_word(heap, &hash->block, 1), &buckets) ||
	    !hc_request_fits(heap, &buckets, count * heap->mem->word) ||
	    !visitor->block(visitor, hash, &buckets, HC_PART_TABLE))
		return;
	for (uint64_t i = 0; i < count; i++)
		for (uint64_t next = hc_block_word(heap, &buckets, i);
		     visit_node(hash, visitor, next, &node);)
			next = hc_block_word(heap, &node, 0);
}

static void walk_map5(const struct hc_container *map, enum hc_container_state state,
		      struct hc_container_visitor *visitor)
{
	const struct hc_heap *heap = map->heap;
	uint64_t waiting[DEEPEST];
	struct hc_allocation node;

	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, map, &map->block, HC_PART_TABLE))
		return;
	waiting[0] = hc_allocation_word(heap, &map->block, 2 * COUNT + heap->mem->word);
	for (unsigned count = 1; count;) {
		if (!visit_node(map, visitor, waiting[--count], &node) || count + 2 > DEEPEST)
			continue;
		waiting[count++] = hc_block_word(heap, &node, 1);
		waiting[count++] = hc_block_word(heap, &node, 2);
	}
}

static void walk_span(const struct hc_container *hash, struct hc_container_visitor *visitor,
		      const struct hc_object *span)
{
	const struct hc_mem *mem = hash->heap->mem;
	uint64_t address, room, index, size = hash->element_size;
	bool is_used[UINT8_MAX + 1] = {false};
	struct hc_allocation entries;

	if (!hc_object_word(mem, span, SPAN_BUCKETS, &address) ||
	    !hc_object_read(mem, span, SPAN_BUCKETS + mem->word, 1, &room) ||
	    !hc_heap_used_at(hash->heap, address, &entries) ||
	    !hc_request_fits(hash->heap, &entries, room * size) ||
	    !visitor->block(visitor, hash, &entries, HC_PART_NODE))
		return;
	for (unsigned bucket = 0; bucket < SPAN_BUCKETS; bucket++)
		if (hc_object_read(mem, span, bucket, 1, &index) && index != UNUSED_BUCKET)
			is_used[index] = true;
	for (index = 0; index < room; index++) {
		struct hc_object entry = hc_block_object(&entries, index * size);
		if (is_used[index] && visitor->elements)
			visitor->elements(visitor, hash, &entry, hash->element, 1);
		else if (!is_used[index] && visitor->spare)
			visitor->spare(visitor, hash, &entries,
				       (struct hc_range){entry.address, entry.address + size});
	}
}

// new[] puts the number of spans before them.
static void walk_hash6(const struct hc_container *hash, enum hc_container_state state,
		       struct hc_container_visitor *visitor)
{
	const struct hc_heap *heap = hash->heap;
	uint64_t word = heap->mem->word, span_bytes = SPAN_BUCKETS + 2 * word;
	struct hc_allocation spans;

	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, hash, &hash->block, HC_PART_TABLE) ||
	    !hc_heap_used_at(heap, hc_block_word(heap, &hash->block, 4) - word, &spans))
		return;
	uint64_t count = hc_block_word(heap, &spans, 0);
	if (count > spans.size || !hc_request_fits(heap, &spans, word + count * span_bytes) ||
	    !visitor->block(visitor, hash, &spans, HC_PART_TABLE))
		return;
	for (uint64_t i = 0; i < count && !hc_cancelled(); i++) {
		struct hc_object span = hc_block_object(&spans, word + i * span_bytes);
		walk_span(hash, visitor, &span);
	}
}

static void measure(const struct hc_container *map, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	if (part != HC_PART_NODE || map->decoder->has_arrays)
		return;
	out->capacity = map->element_size;
	out->used.end = block->address + out->capacity;
}

static const struct hc_recipe hashes[] = {{"QHash<", "Q", 0}, {0}};

const struct hc_container_decoder hc_qt5_hash = {
	.recipes = hashes,
	.fields = {"d"},
	.node_noun = "node",
	.table_noun = "table",
	.bind = bind_hash5,
	.read = read_hash5,
	.walk = walk_hash5,
	.measure = measure,
};

const struct hc_container_decoder hc_qt5_map = {
	.recipes = (const struct hc_recipe[]){{"QMap<", "Q", 0}, {0}},
	.fields = {"d"},
	.node_noun = "node",
	.table_noun = "header",
	.bind = bind_map5,
	.read = read_map5,
	.walk = walk_map5,
	.measure = measure,
};

const struct hc_container_decoder hc_qt6_hash = {
	.recipes = hashes,
	.fields = {"d"},
	.node_noun = "entries",
	.table_noun = "table",
	.has_arrays = true,
	.bind = bind_hash6,
	.read = read_hash6,
	.walk = walk_hash6,
	.measure = measure,
};
