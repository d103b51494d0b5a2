#include <heapcore/containers/decoder.h>

enum hc_container_state hc_container_read(const struct hc_heap *heap,
					  const struct hc_binding *binding,
					  const struct hc_object *object, struct hc_container *out)
{
	hc_container_begin(out, heap, binding->decoder,
			   object->address ? object->address + binding->start : 0);
	out->binding = binding;
	out->element = binding->element;
	out->element_size = binding->element->size;
	out->prefix = hc_binding_prefix(binding);
	unsigned dropped = 0;
	for (unsigned i = 0; i < binding->field_count; i++) {
		if (hc_object_word(heap->mem, object, binding->fields[i], &out->fields[i]))
			continue;
		out->unknown |= 1U << i;
		dropped |= (binding->fields[i] != HC_NO_OFFSET) << i;
	}
	return dropped & ~binding->decoder->dispensable ? HC_CONTAINER_UNKNOWN
							: binding->decoder->read(out);
}

enum hc_container_state hc_container_read_at(const struct hc_heap *heap,
					     const struct hc_container_decoder *decoder,
					     uint64_t header, struct hc_container *out)
{
	unsigned word = heap->mem->word;
	struct hc_object words = hc_heap_object(heap, header, decoder->field_count * word);

	hc_container_begin(out, heap, decoder, header);
	for (unsigned i = 0; i < decoder->field_count; i++)
		hc_object_word(heap->mem, &words, i * word, &out->fields[i]);
	return decoder->read(out);
}

bool hc_pattern_read(const struct hc_heap *heap, const struct hc_pattern *pattern, uint64_t header,
		     const struct hc_allocation *block, struct hc_container *out)
{
	if (pattern->decoder && pattern->decoder->is_headless)
		header = block->address;
	if (!pattern->decoder || !header)
		return false;
	// Links have verified the others, even if the header is in the middle of an update.
	return hc_container_read_at(heap, pattern->decoder, header, out) == HC_CONTAINER_HOLDS ||
	       pattern->part != HC_PART_ELEMENTS;
}
