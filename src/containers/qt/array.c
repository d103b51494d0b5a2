// QString, QByteArray, QVector and QList. Their blocks start with a count of sharers:
//
//     Qt 5:        sharers | size | 31 bits of room | offset of the elements | elements
//     its QList:   sharers | room | begin | end | a word for each element, or for a pointer to it
//     Qt 6:        sharers | flags | room | elements; the header is  block | first element | size
#include "containers/qt/decoders.h"

#include "containers/array.h"
#include "containers/binding.h"

#include <heapcore/util/text.h>

enum {
	BLOCK,
	FIRST,
	SIZE
};
enum {
	COUNT = sizeof(uint32_t)
};

// Text is freely shared, so it belongs to none of its headers.
static bool bind_elements(struct hc_layout *type, struct hc_binding *binding,
			  struct hc_layout *element, uint64_t header_bytes)
{
	binding->element = element;
	binding->link_bytes = header_bytes;
	binding->holds_text = binding->is_shared = !strchr(type->key, '<');
	return element && element->size;
}

static bool bind_qt5(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	uint64_t word = catalog->core->arch->word;
	struct hc_layout *element = !strcmp(type->key, "QString") ? hc_catalog_char16(catalog)
				    : !strcmp(type->key, "QByteArray")
					    ? hc_catalog_char(catalog)
					    : hc_template_parameter(catalog, type, 0);

	return type->size == word &&
	       bind_elements(type, binding, element, hc_align_up(3 * COUNT, word) + word);
}

// Whether a small element lies in its word depends on a trait that the compiler does not record.
// It does for pointers and for Qt's own types.
static bool bind_qt5_list(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	uint64_t word = catalog->core->arch->word;
	struct hc_layout *element = binding->element;

	if (element->size > word)
		element = hc_catalog_pointer_to(catalog, element);
	else if (element->size < word ||
		 (element->form == HC_FORM_STRUCT && element->key[0] != 'Q'))
		element = hc_catalog_pointer_to(catalog, hc_catalog_void(catalog));
	return type->size == word && bind_elements(type, binding, element, 4 * COUNT);
}

static bool bind_qt6(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	struct hc_layout *first = hc_find_field(catalog, type, "ptr").type;

	return first->form == HC_FORM_POINTER &&
	       bind_elements(type, binding, hc_layout_complete(catalog, first->target),
			     2 * COUNT + catalog->core->arch->word);
}

// `room` counts from the usual prefix; the elements in use start at `offset` in the block.
static enum hc_container_state check(struct hc_container *array, uint64_t room, uint64_t offset)
{
	uint64_t size = array->element_size, gap = offset - array->prefix;

	if (room > array->block.size / size || offset < array->prefix || gap > room * size)
		return HC_CONTAINER_BROKEN;
	// Text has room for its terminator, which Qt 6 does not count.
	uint64_t bytes = array->prefix + room * size;
	if (!hc_request_fits(array->heap, &array->block, bytes) &&
	    !hc_request_fits(array->heap, &array->block, bytes + size))
		return HC_CONTAINER_BROKEN;
	array->prefix = offset;
	array->data = array->block.address + offset;
	array->capacity = room - gap / size;
	return array->length <= array->capacity ? HC_CONTAINER_HOLDS : HC_CONTAINER_BROKEN;
}

// An empty one or a literal. The core may lack it.
static enum hc_container_state read_qt5_constant(struct hc_container *array, uint64_t offset_field)
{
	const struct hc_mem *mem = array->heap->mem;
	uint64_t header = array->fields[BLOCK];
	uint32_t length;

	if (hc_qt5_outside_heap(array) == HC_CONTAINER_BROKEN)
		return HC_CONTAINER_BROKEN;
	if (!hc_mem_read(mem, header + COUNT, &length, sizeof(length)))
		return HC_CONTAINER_UNKNOWN;
	array->length = length;
	array->data = header + hc_mem_peek(mem, header + offset_field);
	return HC_CONTAINER_EMPTY;
}

static enum hc_container_state read_qt5(struct hc_container *array)
{
	const struct hc_heap *heap = array->heap;
	uint64_t offset_field = array->binding->link_bytes - heap->mem->word;

	if (!hc_heap_used_at(heap, array->fields[BLOCK], &array->block))
		return read_qt5_constant(array, offset_field);
	uint64_t room = hc_qt_count(heap, &array->block, 2 * COUNT) & INT32_MAX;
	array->length = hc_qt_count(heap, &array->block, COUNT);
	if (!room) // from raw data
		return HC_CONTAINER_UNKNOWN;
	return check(array, room, hc_allocation_word(heap, &array->block, offset_field));
}

static enum hc_container_state read_qt5_list(struct hc_container *list)
{
	if (!hc_heap_used_at(list->heap, list->fields[BLOCK], &list->block))
		return hc_qt5_outside_heap(list);
	uint64_t begin = hc_qt_count(list->heap, &list->block, 2 * COUNT);
	list->length = hc_qt_count(list->heap, &list->block, 3 * COUNT) - begin;
	return check(list, hc_qt_count(list->heap, &list->block, COUNT),
		     list->prefix + begin * list->element_size);
}

static enum hc_container_state read_qt6(struct hc_container *array)
{
	array->length = array->fields[SIZE];
	array->data = array->fields[FIRST] & array->heap->mem->address_mask;
	if (!array->fields[BLOCK]) // empty, a literal, or from raw data
		return array->length ? hc_array_outside_block(array) : HC_CONTAINER_EMPTY;
	if (!hc_heap_used_at(array->heap, array->fields[BLOCK], &array->block))
		return HC_CONTAINER_BROKEN;
	return check(array, hc_allocation_word(array->heap, &array->block, 2 * COUNT),
		     array->data - array->block.address);
}

// Elements that were removed from the front leave a gap.
static void walk(const struct hc_container *array, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	hc_array_walk(array, state, visitor);
	if (state == HC_CONTAINER_HOLDS && visitor->spare)
		visitor->spare(visitor, array, &array->block,
			       (struct hc_range){array->block.address + array->binding->link_bytes,
						 array->data});
}

const struct hc_container_decoder hc_qt5_array = {
	.recipes =
		(const struct hc_recipe[]){
			{"QString", NULL, 0}, {"QByteArray", NULL, 0}, {"QVector<", NULL, 0}, {0}},
	.fields = {"d"},
	.bind = bind_qt5,
	.read = read_qt5,
	.walk = walk,
	.measure = hc_array_measure,
};

const struct hc_container_decoder hc_qt5_list = {
	.recipes = (const struct hc_recipe[]){{"QList<", "Q", 0}, {0}},
	.fields = {"d"},
	.bind = bind_qt5_list,
	.read = read_qt5_list,
	.walk = walk,
	.measure = hc_array_measure,
};

const struct hc_container_decoder hc_qt6_array = {
	.recipes =
		(const struct hc_recipe[]){
			{"QString", NULL, 0}, {"QByteArray", NULL, 0}, {"QList<", NULL, 0}, {0}},
	.fields = {"d", "ptr", "size"},
	.bind = bind_qt6,
	.read = read_qt6,
	.walk = walk,
	.measure = hc_array_measure,
};
