// A program goes on to change what it first stored, so a store that is not borne out counts only a
// little against a maker, and one that is counts for as much as its value is rare. The figures are
// in bits, and were tuned against the recorder on programs of the distribution.
#include "analysis/origins/evidence.h"

#include <ctype.h>
#include <math.h>

enum word_kind {
	ZERO,
	POINTER,
	OTHER,
};

enum {
	SHORTEST_TEXT = 2,
	MOST_TEXT_READ = 256,
	LONGEST_HEADER = 64,
	// With headers, sizes go in steps of this much, and a step more is the exception.
	SIZE_STEP = 16,
	SMALLEST_WITH_HEADER = 24,
};

// What a match gives, and what a mismatch takes.
struct stake {
	double gain, loss;
};
static const struct stake for_address = {12, 4}, for_vtable = {12, 9}, for_import = {3, 3};
static const struct stake for_self = {7, 1}, for_rare_number = {14, 5}, for_zero = {0.6, 1};
static const struct stake for_length = {9.5, 4}, for_child = {3, 3}, for_text = {3, 6},
			  for_zeroed_word = {0.3, 0.15};
static const struct stake for_one = {2.5, 1.5}, for_small_number = {4, 2}, for_number = {6, 2};
static const struct stake for_pointer = {0.7, 0.7};
static const double for_narrow_field = 0.7, against_roomy = 3.5;
// Fields narrower than a pointer, in a word that holds one.
static const double split_pointer = 5;
static const double hopeless = 20;
// The many weak signs of one block are far from independent, so their sum is bounded.
static const double most_from_zeros = 5, most_lost_on_zeros = 2;

// fmax() is a call, and these are the hot loops.
static double larger(double a, double b)
{
	return a > b ? a : b;
}

uint64_t hc_specimen_read(const struct hc_specimen *specimen, uint64_t offset, unsigned width)
{
	const struct hc_allocation *block = &specimen->block;
	uint64_t value = 0;

	if (offset + width > block->size)
		return 0;
	if (block->bytes && offset + sizeof(value) <= block->size)
		return hc_load(block->bytes + offset, 8) & UINT64_MAX >> (64 - 8 * width);
	return hc_mem_read(specimen->heap->mem, block->address + offset, &value, width) ? value : 0;
}

static enum word_kind classify(const struct hc_specimen *specimen, uint64_t offset)
{
	uint64_t value = hc_allocation_word(specimen->heap, &specimen->block, offset);

	if (!value)
		return ZERO;
	return hc_mem_segment(specimen->heap->mem, value) || hc_core_module(specimen->core, value)
		       ? POINTER
		       : OTHER;
}

static enum word_kind kind_at(const struct hc_specimen *specimen, uint64_t offset)
{
	uint64_t index = offset >> __builtin_ctz(specimen->heap->mem->word);

	return index < specimen->word_count ? specimen->kinds[index]
					    : classify(specimen, index * specimen->heap->mem->word);
}

// Text whose length could have given the block its size.
static bool holds_text(const struct hc_specimen *specimen)
{
	uint64_t length = 0, byte;

	while ((byte = hc_specimen_read(specimen, length, 1)) && length < MOST_TEXT_READ) {
		if (!isprint((int)byte) && !isspace((int)byte) && (byte < 0x80 || length < 8))
			return false;
		length++;
	}
	return length == MOST_TEXT_READ ||
	       (length && specimen->kinds[0] != POINTER && length + 1 >= specimen->requests.start &&
		(length >= SHORTEST_TEXT || hc_specimen_read(specimen, 0, 8) > UINT32_MAX));
}

void hc_specimen_init(struct hc_specimen *specimen, const struct hc_analysis *analysis, hc_id id)
{
	unsigned word = analysis->core->mem.word;

	*specimen = (struct hc_specimen){.heap = analysis->heap,
					 .core = analysis->core,
					 .block = hc_heap_get(analysis->heap, id)};
	specimen->requests = hc_heap_requests_for(analysis->heap, &specimen->block);
	if (hc_heap_is_free(analysis->heap, id))
		specimen->overwritten =
			hc_heap_remains(analysis->heap, &specimen->block, specimen->block.address)
				.overwritten;
	specimen->word_count = HC_MIN(specimen->block.size / word, HC_SPECIMEN_WORDS);
	for (unsigned i = 0; i < specimen->word_count; i++)
		specimen->kinds[i] = classify(specimen, (uint64_t)i * word);
	specimen->is_text = holds_text(specimen);
}

bool hc_specimen_fits(const struct hc_specimen *specimen, uint64_t size)
{
	return hc_range_has(specimen->requests, size + specimen->header);
}

bool hc_specimen_has_length(const struct hc_specimen *specimen, const struct hc_stored *store)
{
	uint64_t length = hc_specimen_read(specimen, (uint64_t)store->offset + specimen->header,
					   store->width);

	return length && hc_specimen_fits(specimen, length * store->unit + store->value);
}

static double settle(struct stake stake, bool is_borne_out)
{
	return is_borne_out ? stake.gain : -stake.loss;
}

static struct stake stake_on_number(uint64_t value, unsigned width)
{
	uint64_t all_ones = UINT64_MAX >> (64 - 8 * width);

	if (!value)
		return (struct stake){width < 4 ? for_zero.gain / 3 : for_zero.gain, for_zero.loss};
	if (hc_number_is_rare(value, width))
		return for_rare_number;
	if (value == 1 ||
	    (width >= 4 && value != all_ones && value == all_ones / 0xff * (value & 0xff)))
		return for_one;
	return value < 16 || value == all_ones || width == 1 ? for_small_number : for_number;
}

static bool begins_with_text(const struct hc_heap *heap, const struct hc_allocation *block)
{
	uint64_t bytes = hc_allocation_word(heap, block, 0);

	for (; bytes & 0xff; bytes >>= 8)
		if (!isprint((int)(bytes & 0xff)) && !isspace((int)(bytes & 0xff)))
			return false;
	return true;
}

static double weigh_child(const struct hc_specimen *specimen, uint64_t pointer, uint64_t size,
			  bool is_text)
{
	const struct hc_heap *heap = specimen->heap;
	hc_id id = hc_heap_find(heap, pointer);

	if (!pointer)
		return -for_zero.loss;
	if (!hc_heap_is_used(heap, id) || id == specimen->block.id)
		return -for_child.loss;
	if (!size && !is_text)
		return for_child.gain / 2;
	struct hc_allocation child = hc_heap_get(heap, id);
	if (!size)
		return settle(for_child, begins_with_text(heap, &child));
	if (pointer - child.address > LONGEST_HEADER ||
	    !hc_range_has(hc_heap_requests_for(heap, &child), size + specimen->header))
		return -for_child.loss;
	// The larger a size, the fewer blocks have it.
	return for_child.gain + larger(0, log2((double)size / 32));
}

static double weigh_store(const struct hc_specimen *specimen, const struct hc_maker_module *module,
			  const struct hc_stored *store)
{
	unsigned word = specimen->heap->mem->word;
	uint64_t offset = (uint64_t)store->offset + specimen->header;
	uint64_t found = hc_specimen_read(specimen, offset, store->width);
	enum word_kind kind = kind_at(specimen, offset);
	const struct hc_module *target;

	if (offset + store->width > specimen->block.size)
		return -for_address.loss;
	if (offset < specimen->overwritten)
		return 0;
	if (store->width < word && kind == POINTER)
		return -split_pointer;
	switch (store->kind) {
	case HC_STORED_NUMBER:
		return settle(stake_on_number(store->value, store->width), found == store->value);
	case HC_STORED_ADDRESS:
		return settle(store->offset ? for_address : for_vtable,
			      found == module->bias + store->value);
	case HC_STORED_IMPORT:
		target = hc_core_module(specimen->core, found);
		return settle(for_import, target && target != module->module);
	case HC_STORED_SELF:
		return settle(for_self,
			      found == specimen->block.address + specimen->header + store->value);
	case HC_STORED_LENGTH:
		return settle(for_length, hc_specimen_has_length(specimen, store));
	case HC_STORED_CHILD:
		return weigh_child(specimen, found, store->value,
				   store->maker != HC_NO_INDEX &&
					   module->code->makers.items[store->maker].flags &
						   HC_MAKES_TEXT);
	default:
		// Most whole words that come from elsewhere are pointers, and no narrower ones are.
		if (store->width < word)
			return found ? for_narrow_field : 0;
		return kind == ZERO ? -for_pointer.loss / 2 : settle(for_pointer, kind == POINTER);
	}
}

// What the maker leaves alone. Past the size that was asked for, nothing is ever stored.
static double weigh_the_rest(const struct hc_specimen *specimen, const struct hc_maker *maker,
			     const uint64_t *written)
{
	unsigned word = specimen->heap->mem->word;
	double bits = 0;

	if (!(maker->flags & HC_MAKES_ZEROS) && !maker->size)
		return 0;
	for (unsigned i = specimen->header / word; i < specimen->word_count; i++) {
		if (maker->size && i * word >= maker->size + specimen->header)
			return fmin(bits, most_from_zeros) -
			       (specimen->kinds[i] == POINTER ? 1 : 0);
		if (hc_bit_test(written, i) || i * word < specimen->overwritten)
			continue;
		if (maker->flags & HC_MAKES_ZEROS)
			bits += settle(for_zeroed_word, specimen->kinds[i] == ZERO);
		else
			bits -= maker->count ? for_zeroed_word.loss : 0;
		bits = larger(bits, -most_lost_on_zeros);
	}
	return fmin(bits, most_from_zeros);
}

static double weigh_size(const struct hc_specimen *specimen, const struct hc_maker *maker)
{
	uint64_t size = specimen->block.size;
	bool is_roomy = maker->size && specimen->block.region->gap &&
			maker->size + specimen->header + SIZE_STEP <= size &&
			size > SMALLEST_WITH_HEADER &&
			hc_range_size(specimen->requests) <= 3 * SIZE_STEP;

	return is_roomy ? -against_roomy : 0;
}

double hc_evidence_for(const struct hc_specimen *specimen, const struct hc_maker_module *module,
		       const struct hc_maker *maker)
{
	const struct hc_stored *stores = module->code->stores.items;
	uint64_t written[HC_SPECIMEN_WORDS / 64] = {0};
	unsigned word = specimen->heap->mem->word;
	double bits = weigh_size(specimen, maker), from_zeros = 0;

	if (maker->flags & HC_MAKES_TEXT)
		return bits + settle(for_text, specimen->is_text);
	if (specimen->is_text && !maker->size && !maker->count)
		return for_text.gain;
	if (specimen->is_text && maker->size)
		bits -= maker->count ? for_text.loss : for_text.gain;
	for (uint32_t i = maker->first, end = i + maker->count; i < end;) {
		if (bits < -hopeless)
			return bits;
		uint32_t offset = stores[i].offset;
		bool may_be_skipped = true, is_weak = true;
		double best = -INFINITY;
		for (; i < end && stores[i].offset == offset; i++) {
			best = larger(best, weigh_store(specimen, module, &stores[i]));
			may_be_skipped &= stores[i].is_conditional;
			is_weak &= stores[i].kind == HC_STORED_SOMETHING ||
				   (stores[i].kind == HC_STORED_NUMBER && !stores[i].value);
		}
		if (may_be_skipped)
			best = best < 0 ? best / 3 : best * 0.8;
		uint32_t index = (offset + specimen->header) >> __builtin_ctz(word);
		if (index < HC_SPECIMEN_WORDS)
			written[index / 64] |= 1ULL << index % 64;
		*(is_weak && best > -split_pointer ? &from_zeros : &bits) += best;
	}
	// A literal that one function writes out is copied by many others.
	if (specimen->is_text)
		bits = fmin(bits, for_text.gain);
	return bits + larger(fmin(from_zeros, 2 * most_from_zeros), -3 * most_lost_on_zeros) +
	       weigh_the_rest(specimen, maker, written);
}

double hc_evidence_beyond(const struct hc_specimen *specimen, const struct hc_maker_module *module,
			  const struct hc_maker *maker, const struct hc_maker *other)
{
	const struct hc_stored *stores = module->code->stores.items;
	uint32_t theirs = other->first, end = theirs + other->count;
	double bits = 0;

	for (uint32_t i = maker->first; i < maker->first + maker->count; i++) {
		while (theirs < end &&
		       stores[theirs].offset + stores[theirs].width <= stores[i].offset)
			theirs++;
		bool is_shared = theirs < end && stores[theirs].offset <= stores[i].offset &&
				 stores[theirs].kind != HC_STORED_SOMETHING;
		// An address says which code set the block up, whoever else might have.
		if (!is_shared && stores[i].kind != HC_STORED_ADDRESS &&
		    stores[i].kind != HC_STORED_SOMETHING)
			bits += larger(0, weigh_store(specimen, module, &stores[i]));
	}
	return bits;
}
