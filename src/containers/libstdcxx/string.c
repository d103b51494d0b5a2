// std::basic_string since GCC 5:  characters | length | 16 bytes: the capacity, or a short string
//
// Before that it is one pointer, to the characters of a block that its copies share:
//
//     length | capacity | other sharers, or -1 | characters
#include "containers/libstdcxx/decoders.h"

#include "containers/array.h"
#include "containers/libstdcxx/header.h"

enum {
	CHARACTERS,
	LENGTH,
	CAPACITY,
	AFTER_CAPACITY
};
enum {
	COW_LENGTH,
	COW_CAPACITY,
	COW_SHARERS,
	COW_WORDS
};
enum {
	INLINE_BYTES = 16,
	WIDEST_CHARACTER = 4
};

// UINT32_MAX where it is absent.
static inline uint32_t character_at(const struct hc_container *string, uint64_t index)
{
	struct hc_object text = hc_block_object(&string->block, string->prefix);
	uint64_t character;

	if (string->element_size == 1 && text.bytes && index < text.size)
		return text.bytes[index];
	return hc_object_read(string->heap->mem, &text, index * string->element_size,
			      string->element_size, &character)
		       ? character
		       : UINT32_MAX;
}

static inline bool has_text(const struct hc_container *string)
{
	enum {
		LAST_CODE_POINT = 0x10ffff
	};

	if (character_at(string, string->length))
		return false;
	// An array of numbers has zeros here and there, so wide text must start and end as text.
	return string->element_size == 1 ||
	       (string->length && character_at(string, 0) - 1 < LAST_CODE_POINT &&
		character_at(string, string->length - 1) - 1 < LAST_CODE_POINT);
}

// Without a type, the characters are as wide as makes the block fit and the text end at its length.
static inline enum hc_container_state find_width(struct hc_container *string, uint64_t least_bytes,
						 unsigned step)
{
	if (string->length > string->capacity ||
	    !hc_block_at(string->heap, string->data - string->prefix, &string->block) ||
	    string->capacity >= string->block.size)
		return HC_CONTAINER_BROKEN;
	for (; string->element_size <= WIDEST_CHARACTER; string->element_size *= step)
		if (string->capacity * string->element_size >= least_bytes &&
		    hc_request_fits(string->heap, &string->block,
				    string->prefix +
					    (string->capacity + 1) * string->element_size) &&
		    has_text(string))
			return HC_CONTAINER_HOLDS;
	return HC_CONTAINER_BROKEN;
}

static enum hc_container_state read_string(struct hc_container *string)
{
	const struct hc_mem *mem = string->heap->mem;

	string->data = string->fields[CHARACTERS] & mem->address_mask;
	string->length = string->fields[LENGTH];
	string->capacity = string->fields[CAPACITY];
	if (string->data != string->header + CAPACITY * mem->word)
		return string->binding ? hc_array_find_block(string, 1)
				       : find_width(string, INLINE_BYTES, 2);
	string->capacity = INLINE_BYTES / HC_MAX(string->element_size, 1) - 1;
	return string->length <= string->capacity ? HC_CONTAINER_EMPTY : HC_CONTAINER_BROKEN;
}

static enum hc_container_state read_cow_string(struct hc_container *string)
{
	int32_t sharers = (int32_t)string->fields[COW_SHARERS];

	string->data = string->header + string->prefix;
	string->length = string->fields[COW_LENGTH];
	string->capacity = string->fields[COW_CAPACITY];
	return sharers < -1 || sharers > 1 << 28 ? HC_CONTAINER_BROKEN
						 : find_width(string, 1, WIDEST_CHARACTER);
}

static void measure(const struct hc_container *string, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	const struct hc_heap *heap = string->heap;
	unsigned word = heap->mem->word;

	(void)part;
	out->used.end =
		block->address + string->prefix + (string->length + 1) * string->element_size;
	out->capacity = string->prefix + (string->capacity + 1) * string->element_size;
	// The capacity leaves one word of the inline buffer unused, or three short ones.
	if (!string->binding && !string->prefix &&
	    (word < 8 ||
	     hc_heap_region(heap, string->fields[AFTER_CAPACITY] & heap->mem->address_mask)))
		out->spare_in_header =
			(struct hc_range){string->header + AFTER_CAPACITY * word,
					  string->header + CAPACITY * word + INLINE_BYTES};
}

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	binding->holds_text = binding->element->size == 1;
	return hc_std_bind(type, binding);
}

const struct hc_container_decoder hc_std_string = {
	.recipes = (const struct hc_recipe[]){{"std::__cxx11::basic_string<", "std::", 0}, {0}},
	.fields = {"_M_p", "_M_string_length", "_M_allocated_capacity"},
	.field_count = AFTER_CAPACITY + 1,
	.bind = bind,
	.read = read_string,
	.walk = hc_array_walk,
	.measure = measure,
};

const struct hc_container_decoder hc_std_cow_string = {
	.field_count = COW_WORDS,
	.link_words = COW_WORDS,
	.is_headless = true,
	.read = read_cow_string,
	.walk = hc_array_walk,
	.measure = measure,
};

// Four bytes of text can equal an address, but eight cannot.
static bool is_pointer(const struct hc_prober *prober, uint64_t word)
{
	return prober->heap->mem->word == 8 && !(word >> 48) &&
	       (hc_heap_region(prober->heap, word) ||
		hc_core_module(prober->roots->process->core, word));
}

static void match_long(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container string;

	if (site->after < CAPACITY * site->word + INLINE_BYTES ||
	    hc_site_read(prober, site, &hc_std_string, CHARACTERS, &string) != HC_CONTAINER_HOLDS)
		return;
	uint64_t first = hc_block_word(prober->heap, &string.block, 0);
	if (string.length * string.element_size >= 8 && is_pointer(prober, first))
		return;
	hc_prober_claim_all(prober, &string, site->address, HC_PATTERN_LONG_STRING, HC_NO_PATTERN);
	// A node's links can pass for a header, but a node does not start as text does.
	prober->new_abi_lead += (uint8_t)first >= ' ';
}

const struct hc_probe hc_probe_long_string = {{[HC_WORD_POINTER] = 1 << CHARACTERS,
					       [HC_WORD_NUMBER] = 1 << LENGTH | 1 << CAPACITY,
					       [HC_WORD_NONZERO] = 1 << CAPACITY,
					       [HC_WORD_RISING] = 1 << LENGTH},
					      .match = match_long};

// True where a short string's header is `back` words before the site.
static inline bool is_short(const struct hc_probe_site *site, unsigned back)
{
	const uint8_t *buffer = site->bytes + (CAPACITY - (int64_t)back) * site->word;
	uint64_t length = hc_site_word(site, LENGTH - (int)back);

	return length < INLINE_BYTES &&
	       site->after + back * site->word >= CAPACITY * site->word + INLINE_BYTES &&
	       !buffer[length];
}

bool hc_std_in_short_string(const struct hc_probe_site *site)
{
	for (unsigned into = 0, back = CAPACITY; into < INLINE_BYTES; into += site->word, back++)
		if (hc_site_word(site, -(int)back) == site->address - into)
			return is_short(site, back);
	return false;
}

// What looks like a pointer in the buffer is left over from the memory's earlier use.
static void match_short(struct hc_prober *prober, const struct hc_probe_site *site)
{
	if (site->value != site->address + CAPACITY * site->word || !is_short(site, 0))
		return;
	for (int index = CAPACITY; (index - CAPACITY) * site->word < INLINE_BYTES; index++)
		if (hc_heap_is_used(prober->heap,
				    hc_heap_find(prober->heap, hc_site_word(site, index))))
			HC_PUSH(&prober->spare_words, site->address + index * site->word);
}

const struct hc_probe hc_probe_short_string = {
	{[HC_WORD_SELF] = 1 << CHARACTERS, [HC_WORD_NUMBER] = 1 << LENGTH}, .match = match_short};

static void match_cow(struct hc_prober *prober, const struct hc_probe_site *site)
{
	uint64_t start = (site->value & prober->heap->mem->address_mask) - COW_WORDS * site->word;
	struct hc_container string;

	// The ends of an array of small numbers pass for such a pointer, as does a block's own.
	if (hc_site_word(site, -1) == start || hc_site_word(site, -2) == start ||
	    hc_heap_find_start(prober->heap, start) == HC_NO_ID ||
	    hc_container_read_at(prober->heap, &hc_std_cow_string, start, &string) !=
		    HC_CONTAINER_HOLDS ||
	    hc_range_has(hc_allocation_range(&string.block), site->address))
		return;
	hc_prober_claim_all(prober, &string, 0, HC_PATTERN_COW_STRING, HC_NO_PATTERN);
	prober->new_abi_lead--;
}

const struct hc_probe hc_probe_cow_string = {{[HC_WORD_POINTER] = 1, [HC_WORD_ODD] = 1},
					     .match = match_cow};
