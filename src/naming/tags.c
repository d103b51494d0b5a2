#include "naming/tags.h"

#include <heapcore/debuginfo/catalog.h>
#include <heapcore/naming/signatures.h>
#include <heapcore/util/text.h>

#include <ctype.h>

enum {
	SHORTEST_STRING = 3,
	LONGEST_STRING = 48,
	SHORTEST_TABLE_NAME = 5, // "ops" or "ret", a function's static, says nothing
	TABLE_WORDS = 8		 // in which a table of operations has its first function
};

static bool is_round(uint64_t size)
{
	enum {
		HEADERS = 64
	};

	return size + HEADERS >= HC_PAGE && (size + HEADERS) % HC_PAGE <= 2 * HEADERS;
}

enum hc_crowd hc_crowd_in(const struct hc_survey *survey, const struct hc_allocation *block,
			  uint64_t offset)
{
	enum {
		FARTHEST = 256 << 10,
		SEVERAL = 2, // one may be left over from the memory's earlier use
		MOST_LOOKED_UP = 256
	};
	const struct hc_heap *heap = survey->roots->heap;
	uint64_t first = hc_allocation_word(heap, block, offset),
		 end = HC_MIN(block->size, FARTHEST);
	unsigned alike = 0, others = 0, looked_up = is_round(block->size) ? 0 : MOST_LOOKED_UP;

	for (uint64_t at = offset + heap->mem->word; at < end && alike < SEVERAL;
	     at += heap->mem->word) {
		uint64_t word = hc_allocation_word(heap, block, at);
		alike += word == first;
		if (word == first || looked_up == MOST_LOOKED_UP ||
		    !hc_core_module(survey->catalog->core, word))
			continue;
		const struct hc_signature *signature = hc_signatures_find(survey->signatures, word);
		others += signature && signature->is_named &&
			  !hc_starts_with(signature->name, "std::");
		looked_up++;
	}
	return alike == SEVERAL ? HC_MANY_ALIKE : others >= SEVERAL ? HC_MANY_KINDS : HC_ALONE;
}

uint32_t hc_crowd_label(struct hc_naming *naming, enum hc_crowd crowd, const char *class)
{
	HC_FREE char *name = hc_format("holds %s", class);
	struct hc_label label = {name, HC_FROM_VTABLE, HC_GUESSED_TYPE,
				 .remark =
					 "an array or a pool, with several objects of this class"};

	return crowd == HC_MANY_ALIKE ? hc_labels_add(&naming->labels, label) : 0;
}

// Every kind of object uses the standard libraries, so their names tell none apart.
static bool is_commonplace(const char *name)
{
	static const char *const prefixes[] = {
		"std::",     "__gnu_cxx::", "__cxa_",	 "core::",   "alloc::",
		"operator ", "vtable ",	    "typeinfo ", "VTT for ", "construction vtable "};

	for (size_t i = 0; i < HC_LENGTH(prefixes); i++)
		if (hc_starts_with(name, prefixes[i]))
			return true;
	return false;
}

static bool symbol_starts_at(const struct hc_survey *survey, uint64_t address,
			     struct hc_symbol *out)
{
	const struct hc_module *module = hc_core_module(survey->catalog->core, address);

	return module && !hc_module_is_glibc(module) &&
	       hc_binaries_symbol(survey->binaries, address, out) && out->range.start == address &&
	       !is_commonplace(out->name);
}

// Where the core's writer has left the mapping out, constants pass for code too.
static bool may_be_code(const struct hc_core *core, uint64_t address)
{
	const struct hc_module *module = hc_core_module(core, address);
	const struct hc_segment *segment = hc_mem_segment(&core->mem, address);

	return module &&
	       (segment ? segment->flags & HC_EXECUTE : !hc_range_has(module->data, address));
}

static bool holds_code(const struct hc_core *core, struct hc_range range)
{
	unsigned word = core->mem.word;

	for (uint64_t i = 0; i < TABLE_WORDS && (i + 1) * word <= hc_range_size(range); i++)
		if (may_be_code(core, hc_mem_peek(&core->mem, range.start + i * word)))
			return true;
	return false;
}

static char *without_parameters(const char *name)
{
	static const char anonymous[] = "(anonymous namespace)";
	const char *end = name;

	for (int depth = 0; *end; end++) {
		if (*end == '(' && !depth && !hc_starts_with(end, anonymous))
			break;
		depth += !!strchr("<{", *end) - !!strchr(">}", *end);
	}
	return hc_strndup(name, end - name);
}

// A word or a short phrase; not a format, and not code or numbers that happen to print.
static char *read_string(const struct hc_survey *survey, uint64_t address)
{
	const struct hc_module *module = hc_core_module(survey->catalog->core, address);

	if (hc_range_has(module->data, address) || !hc_is_constant(survey->catalog->core, address))
		return NULL;
	HC_FREE char *text = hc_binaries_string(survey->binaries, address, LONGEST_STRING + 1);
	size_t length = text ? strlen(text) : 0, letters = 0;
	for (size_t i = 0; i < length; i++) {
		if (!isalnum((unsigned char)text[i]) && !strchr(" _-.:/", text[i]))
			return NULL;
		letters += !!isalpha((unsigned char)text[i]);
	}
	return letters >= SHORTEST_STRING && length <= LONGEST_STRING ? HC_TAKE(text) : NULL;
}

static struct hc_tag read_symbol(const struct hc_core *core, const struct hc_symbol *symbol)
{
	uint64_t address = symbol->range.start;

	// How gcc and clang name the function that resumes a coroutine.
	if (hc_ends_with(symbol->mangled, ".actor") || hc_ends_with(symbol->mangled, ".resume"))
		return (struct hc_tag){HC_TAG_COROUTINE, without_parameters(symbol->name)};
	if (may_be_code(core, address))
		return (struct hc_tag){HC_TAG_FUNCTION, without_parameters(symbol->name)};
	if (strcspn(symbol->name, ".") >= SHORTEST_TABLE_NAME &&
	    (hc_is_constant(core, address) || holds_code(core, symbol->range)))
		return (struct hc_tag){HC_TAG_TABLE, hc_strdup(symbol->name)};
	return (struct hc_tag){0};
}

struct hc_tag hc_tag_read(const struct hc_survey *survey, uint64_t address)
{
	const struct hc_core *core = survey->catalog->core;
	const struct hc_module *module = hc_core_module(core, address);
	struct hc_symbol symbol;

	if (!module || hc_module_is_glibc(module))
		return (struct hc_tag){0};
	const struct hc_signature *signature = hc_signatures_find(survey->signatures, address);
	if (signature && signature->is_named) {
		const char *name = signature->inner_name ?: signature->name;
		return is_commonplace(name) ? (struct hc_tag){0}
					    : (struct hc_tag){HC_TAG_CLASS, hc_strdup(name)};
	}
	if (symbol_starts_at(survey, address, &symbol))
		return read_symbol(core, &symbol);
	if (hc_binaries_symbol(survey->binaries, address, &symbol) && is_commonplace(symbol.name))
		return (struct hc_tag){0};
	char *text = read_string(survey, address);
	if (text)
		return (struct hc_tag){HC_TAG_STRING, text};
	uint64_t first = hc_mem_peek(&core->mem, address);
	if (hc_range_has(module->relro, address) && may_be_code(core, first) &&
	    symbol_starts_at(survey, first, &symbol))
		return (struct hc_tag){HC_TAG_UNNAMED_TABLE, without_parameters(symbol.name)};
	return (struct hc_tag){0};
}
