// std::basic_string. Its lowest bit tells the two forms apart:
//
//     Long:   characters allocated, plus 1 | length | characters
//     Short:  one byte with twice the length | the characters themselves
#include "containers/libcxx/decoders.h"

#include "containers/array.h"
#include "containers/binding.h"

enum {
	ALLOCATED,
	LENGTH,
	CHARACTERS,
	WORDS
};

static bool ends_at_length(const struct hc_container *string)
{
	struct hc_object text = hc_block_object(&string->block, 0);
	uint64_t end;

	return hc_object_read(string->heap->mem, &text, string->length, 1, &end) && !end;
}

static enum hc_container_state read_string(struct hc_container *string)
{
	const struct hc_mem *mem = string->heap->mem;
	uint64_t size = HC_MAX(string->element_size, 1),
		 short_room = (WORDS * mem->word - 1) / size;

	if (!(string->fields[ALLOCATED] & 1)) {
		string->data = string->header + size;
		string->length = (uint8_t)string->fields[ALLOCATED] / 2;
		string->capacity = short_room - 1;
		return string->length < short_room ? HC_CONTAINER_EMPTY : HC_CONTAINER_BROKEN;
	}
	string->data = string->fields[CHARACTERS] & mem->address_mask;
	string->length = string->fields[LENGTH];
	string->capacity = string->fields[ALLOCATED] - 2;
	if (string->fields[ALLOCATED] <= short_room)
		return HC_CONTAINER_BROKEN;
	enum hc_container_state state = hc_array_find_block(string, 1);
	return string->binding || (state == HC_CONTAINER_HOLDS && ends_at_length(string))
		       ? state
		       : HC_CONTAINER_BROKEN;
}

static void measure(const struct hc_container *string, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	(void)part;
	out->used.end = block->address + (string->length + 1) * string->element_size;
	out->capacity = (string->capacity + 1) * string->element_size;
}

// The alternate layout, which starts with the pointer, stays a plain struct.
static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_layout *form = hc_find_field(binding->catalog, type, "__l").type;

	binding->holds_text = binding->element->size == 1;
	return !binding->fields[ALLOCATED] &&
	       hc_find_field(binding->catalog, form, "__data_").offset ==
		       binding->fields[CHARACTERS];
}

const struct hc_container_decoder hc_libcxx_string = {
	.recipes = (const struct hc_recipe[]){{"std::basic_string<", "std::", 0}, {0}},
	.fields = {"__r_|__rep_", "+", "+"},
	.field_count = WORDS,
	.bind = bind,
	.read = read_string,
	.walk = hc_array_walk,
	.measure = measure,
};

static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	enum {
		GRANULE = 8, // of its allocations, but for the smallest
		SMALLEST = 26
	};
	struct hc_container string;

	if ((site->value % GRANULE != 1 && site->value != SMALLEST + 1) ||
	    hc_site_read(prober, site, &hc_libcxx_string, ALLOCATED, &string) != HC_CONTAINER_HOLDS)
		return;
	uint64_t first = hc_block_word(prober->heap, &string.block, 0);
	if (string.length >= site->word && site->word == 8 && hc_heap_region(prober->heap, first))
		return;
	hc_prober_claim_all(prober, &string, site->address, HC_PATTERN_LIBCXX_STRING,
			    HC_NO_PATTERN);
	prober->new_abi_lead++;
}

const struct hc_probe hc_probe_libcxx_string = {{[HC_WORD_NUMBER] = 1 << ALLOCATED | 1 << LENGTH,
						 [HC_WORD_NONZERO] = 1 << ALLOCATED,
						 [HC_WORD_POINTER] = 1 << CHARACTERS},
						.match = match};
