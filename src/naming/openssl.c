// No size or offset of one release is known here. The objects are told by what they must hold:
//
//     SSL_CTX   in its first words, a method: a constant table of a protocol's version and
//     functions SSL       a method too, and further on the address of its context X509      the
//     size that its ASN.1 template states, and a serial number that is part of it
#include "naming/openssl.h"

#include "naming/untyped.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/util/text.h>

enum {
	METHOD_WITHIN = 4, // words of an object
	CONTEXT_METHOD_WITHIN = 2,
	FEWEST_FUNCTIONS = 16,	// in a row, in a method
	SMALLEST_OBJECT = 64,	// words
	FARTHEST_CONTEXT = 1024 // words into a connection
};

struct search {
	const struct hc_heap *heap;
	const struct hc_core *core;
	uint64_t certificate_size; // 0 where unknown
	uint32_t connection, context, certificate;
};

static bool is_protocol_version(uint32_t version)
{
	enum {
		SSL_3 = 0x300,
		TLS_1_3 = 0x304,
		DTLS_1_2 = 0xfefd,
		DTLS_1 = 0xfeff,
		ANY_TLS = 0x10000,
		ANY_DTLS = 0x1ffff
	};

	return (version >= SSL_3 && version <= TLS_1_3) || version == DTLS_1_2 ||
	       version == DTLS_1 || version == ANY_TLS || version == ANY_DTLS;
}

static bool is_method(const struct hc_core *core, uint64_t address)
{
	enum {
		FIRST_FUNCTION = 4 // at the latest
	};
	const struct hc_module *module = hc_core_module(core, address);

	if (!module || !hc_range_has(module->relro, address) ||
	    !is_protocol_version(hc_mem_peek32(&core->mem, address)))
		return false;
	for (uint64_t i = FIRST_FUNCTION; i < FIRST_FUNCTION + FEWEST_FUNCTIONS; i++) {
		uint64_t function = hc_mem_peek(&core->mem, address + i * core->mem.word);
		if (!hc_range_has(module->range, function) || hc_range_has(module->data, function))
			return false;
	}
	return true;
}

static bool has_method(const struct search *search, const struct hc_allocation *block,
		       unsigned within)
{
	for (unsigned i = 0; i < within && block->size / search->heap->mem->word >= SMALLEST_OBJECT;
	     i++)
		if (is_method(search->core, hc_block_word(search->heap, block, i)))
			return true;
	return false;
}

// A context may point to itself, or to another through the program's own data, but to none that
// is much smaller.
static bool has_context(const struct search *search, const struct hc_allocation *block)
{
	uint64_t words = HC_MIN(block->size / search->heap->mem->word, FARTHEST_CONTEXT);
	struct hc_allocation other;

	for (uint64_t i = 0; i < words; i++)
		if (hc_heap_used_at(search->heap, hc_block_word(search->heap, block, i), &other) &&
		    other.size + 2 * hc_size_step(&other) < block->size &&
		    has_method(search, &other, CONTEXT_METHOD_WITHIN))
			return true;
	return false;
}

//     version | serial number: length and type, 32 bits each | bytes | flags
static bool is_certificate(const struct search *search, const struct hc_allocation *block)
{
	enum {
		INTEGER = 2,
		IS_NEGATIVE = 0x100,
		IS_EMBEDDED = 0x80
	};
	const struct hc_heap *heap = search->heap;
	uint64_t word = heap->mem->word, type = word + sizeof(uint32_t);

	return search->certificate_size && block->size - search->certificate_size < HC_PAGE &&
	       hc_request_fits(heap, block, search->certificate_size) &&
	       ((uint32_t)hc_allocation_word(heap, block, type) & ~IS_NEGATIVE) == INTEGER &&
	       hc_allocation_word(heap, block, type + sizeof(uint32_t) + word) == IS_EMBEDDED;
}

static uint32_t judge(const void *context, const struct hc_allocation *block)
{
	const struct search *search = context;

	if (is_certificate(search, block))
		return search->certificate;
	if (!has_method(search, block, METHOD_WITHIN))
		return 0;
	if (has_context(search, block))
		return search->connection;
	// A connection starts with its version, and its context may be gone.
	uint64_t first = hc_block_word(search->heap, block, 0);
	return has_method(search, block, CONTEXT_METHOD_WITHIN) && !is_protocol_version(first)
		       ? search->context
		       : 0;
}

static bool wants_size(const void *context, uint64_t size)
{
	const struct search *search = context;

	return size / search->heap->mem->word >= SMALLEST_OBJECT ||
	       (search->certificate_size && size >= search->certificate_size);
}

//     kind | tag | members | their count | functions | size | name
static uint64_t size_in_template(const struct hc_survey *survey, const struct hc_module *module,
				 const char *name)
{
	enum {
		SEQUENCE = 1,
		SEQUENCE_TAG = 16,
		SIZE = 5,
		NAME
	};
	const struct hc_mem *mem = survey->roots->heap->mem;

	for (struct hc_words words = {.mem = mem, .rest = module->relro}; hc_words_next(&words);) {
		if (words.value != SEQUENCE ||
		    hc_mem_peek(mem, words.address + mem->word) != SEQUENCE_TAG)
			continue;
		HC_FREE char *text = hc_binaries_string(
			survey->binaries, hc_mem_peek(mem, words.address + NAME * mem->word),
			strlen(name) + 1);
		if (text && !strcmp(text, name))
			return hc_mem_peek(mem, words.address + SIZE * mem->word);
	}
	return 0;
}

static uint32_t add_label(struct hc_naming *naming, const char *name, const char *remark)
{
	return hc_labels_add(&naming->labels, (struct hc_label){name, HC_FROM_SHAPE, HC_SURE_TYPE,
								.remark = remark});
}

void hc_name_openssl_objects(struct hc_naming *naming, const hc_sightings *sightings)
{
	struct search search = {naming->heap, .core = naming->roots->process->core};
	const struct hc_module *library = NULL;

	// A program may have the library linked into it.
	HC_EACH(sighting, sightings)
		if (sighting->index < METHOD_WITHIN && is_method(search.core, sighting->value))
			library = hc_core_module(search.core, sighting->value);
	HC_EACH(module, &search.core->modules)
		if (hc_starts_with(module->name, "libcrypto."))
			library = module;
	if (!library)
		return;
	search.certificate_size = size_in_template(naming->survey, library, "X509");
	search.connection = add_label(naming, "SSL", "a connection of OpenSSL");
	search.context = add_label(naming, "SSL_CTX", "a context of OpenSSL");
	search.certificate = add_label(naming, "X509", "a certificate of OpenSSL");
	hc_name_untyped_blocks(naming, (struct hc_block_judge){judge, wants_size, &search});
}
