// Classes from vtables, in the Itanium C++ ABI:
//
//     object -------------------------v
//     vtable:  offset to top | type_info | first function ...
//     type_info:  its own vtable | mangled name | one base, or flags, a count and several bases
//
// The tables are relocated, so a core has them; the names are constants, so it takes the file.
#include <heapcore/naming/signatures.h>

#include <heapcore/symbols/demangle.h>
#include <heapcore/util/text.h>

enum {
	LONGEST_MANGLED = 4096,
	MOST_BASES = 256
};

struct hc_signatures {
	const struct hc_core *core;
	struct hc_binaries *binaries;
	unsigned word;
	struct hc_map by_word; // to an index in `list` plus one, or 0 for no signature
	HC_VEC(struct hc_signature *) list;
	struct hc_names strings;
};

struct hc_signatures *hc_signatures_create(const struct hc_core *core, struct hc_binaries *binaries)
{
	struct hc_signatures *signatures = HC_NEW(struct hc_signatures);

	*signatures =
		(struct hc_signatures){.core = core, .binaries = binaries, .word = core->mem.word};
	return signatures;
}

void hc_signatures_destroy(struct hc_signatures *signatures)
{
	if (!signatures)
		return;
	HC_EACH(signature, &signatures->list) {
		free((*signature)->bases.items);
		free(*signature);
	}
	free(signatures->list.items);
	hc_map_deinit(&signatures->by_word);
	hc_names_deinit(&signatures->strings);
	free(signatures);
}

// 0 where it cannot be read.
static uint64_t word_at(struct hc_signatures *signatures, uint64_t address)
{
	uint8_t bytes[8];

	return hc_binaries_read(signatures->binaries, address, bytes, signatures->word)
		       ? hc_load(bytes, signatures->word)
		       : 0;
}

bool hc_is_constant(const struct hc_core *core, uint64_t address)
{
	const struct hc_module *module = hc_core_module(core, address);

	if (!module)
		return false;
	const struct hc_segment *segment = hc_mem_segment(&core->mem, address);
	return hc_range_has(module->relro, address) ||
	       (segment ? !(segment->flags & HC_WRITE) : !hc_range_has(module->data, address));
}

// Code is told from other constants only where the writer has listed it.
static bool may_be_code(const struct hc_core *core, uint64_t address)
{
	const struct hc_segment *segment = hc_mem_segment(&core->mem, address);

	return hc_is_constant(core, address) && (!segment || segment->flags & HC_EXECUTE);
}

// The type_info that describes a type_info's own class, or 0 where the address is none.
static uint64_t kind_of(struct hc_signatures *signatures, uint64_t type_info)
{
	const struct hc_core *core = signatures->core;
	uint64_t vtable = word_at(signatures, type_info);

	if (!hc_core_module(core, type_info) || !hc_core_module(core, vtable) ||
	    !hc_is_constant(core, word_at(signatures, type_info + signatures->word)) ||
	    word_at(signatures, vtable - 2 * signatures->word))
		return 0;
	uint64_t kind = word_at(signatures, vtable - signatures->word);
	return hc_core_module(core, kind) ? kind : 0;
}

static const char *name_of(struct hc_signatures *signatures, uint64_t type_info)
{
	if (!hc_core_module(signatures->core, type_info) ||
	    !hc_core_module(signatures->core, word_at(signatures, type_info)))
		return NULL;
	HC_FREE char *mangled = hc_binaries_string(
		signatures->binaries, word_at(signatures, type_info + signatures->word),
		LONGEST_MANGLED);
	if (!mangled)
		return NULL;
	// A star marks a name that is local to its file. Other first letters are not of classes.
	const char *text = mangled + (*mangled == '*');
	if (!*text || !strchr("123456789NSZ", *text))
		return NULL;
	HC_FREE char *full = hc_demangle_type(text);
	if (!strcmp(full, text))
		return NULL;
	HC_FREE char *name = hc_simplify_name(full, HC_LANGUAGE_CXX);
	return hc_names_intern(&signatures->strings, name);
}

static void add_direct_bases(struct hc_signatures *signatures, uint64_t type_info, hc_u64s *out)
{
	unsigned word = signatures->word;
	uint64_t kind = kind_of(signatures, type_info), rest = type_info + 2 * word;
	uint32_t head[2]; // flags and count

	// Only the class for single inheritance is described by an instance of itself.
	if (kind && kind_of(signatures, kind) == kind)
		HC_PUSH(out, word_at(signatures, rest));
	else if (hc_binaries_read(signatures->binaries, rest, head, sizeof(head)) && head[0] < 4 &&
		 head[1] <= MOST_BASES)
		for (unsigned i = 0; i < head[1]; i++)
			HC_PUSH(out, word_at(signatures, rest + sizeof(head) + 2 * word * i));
}

static void find_bases(struct hc_signatures *signatures, uint64_t type_info, hc_strs *out)
{
	HC_FREE_VEC hc_u64s found = {0};
	HC_AUTO_MAP seen = {0};

	add_direct_bases(signatures, type_info, &found);
	for (size_t i = 0; i < found.count && out->count < MOST_BASES; i++) {
		uint64_t base = found.items[i];
		const char *name = (*hc_map_at(&seen, base))++ ? NULL : name_of(signatures, base);
		if (name) {
			HC_PUSH(out, name);
			add_direct_bases(signatures, base, &found);
		}
	}
}

#define LIBCXX_SHARED "std::__shared_ptr_emplace<"

// Its counts are words, and each is one less than the number of references.
static bool is_of_libcxx(const char *name)
{
	return hc_starts_with(name, LIBCXX_SHARED);
}

// The first template argument of a make_shared block's class, without its const.
static const char *inner_class(struct hc_signatures *signatures, const char *name)
{
	const char *prefix = is_of_libcxx(name) ? LIBCXX_SHARED : "std::_Sp_counted_ptr_inplace<";

	if (!hc_starts_with(name, prefix))
		return NULL;
	const char *start = name + strlen(prefix), *end = start;
	for (int depth = 0; *end && (depth || !strchr(",>", *end)); end++)
		depth += !!strchr("<({[", *end) - !!strchr(">)}]", *end);
	HC_FREE char *inner = hc_strndup(start, end - start);
	if (hc_ends_with(inner, " const"))
		inner[strlen(inner) - strlen(" const")] = '\0';
	return *end ? hc_names_intern(&signatures->strings, inner) : NULL;
}

static void read_vtable(struct hc_signatures *signatures, struct hc_signature *signature)
{
	static const char prefix[] = "vtable for ";
	unsigned word = signatures->word;
	uint64_t address = signature->address;
	uint8_t head[16];
	struct hc_symbol symbol;

	if (!hc_binaries_read(signatures->binaries, address - 2 * word, head, 2 * word)) {
		signature->is_unread = true;
		return;
	}
	uint64_t type_info = hc_load(head + word, word);
	if (hc_load(head, word)) // the table of a secondary base, which starts no object
		return;
	if (type_info) {
		signature->name = name_of(signatures, type_info);
		signature->is_vtable = signature->name || kind_of(signatures, type_info);
		if (signature->name)
			find_bases(signatures, type_info, &signature->bases);
	} else if (hc_binaries_symbol(signatures->binaries, address - word, &symbol)) {
		// Built without RTTI.
		signature->is_vtable = hc_starts_with(symbol.name, prefix);
		if (signature->is_vtable)
			signature->name = symbol.name + strlen(prefix);
	} else {
		signature->is_vtable = may_be_code(signatures->core, word_at(signatures, address));
	}
}

static struct hc_signature *create_signature(struct hc_signatures *signatures, uint64_t address)
{
	struct hc_signature *signature = HC_NEW(struct hc_signature);

	signature->address = address;
	if (!(address % signatures->word))
		read_vtable(signatures, signature);
	signature->is_named = signature->name;
	if (signature->is_named) {
		signature->inner_name = inner_class(signatures, signature->name);
	} else {
		const struct hc_module *module = hc_core_module(signatures->core, address);
		HC_FREE char *place =
			hc_format("%s+0x%llx", module->name,
				  (unsigned long long)(address - module->range.start));
		signature->name = hc_names_intern(&signatures->strings, place);
	}
	if (signature->inner_name) {
		signature->inner_offset =
			signatures->word +
			2 * (is_of_libcxx(signature->name) ? signatures->word : sizeof(uint32_t));
		signature->bases.count = 0;
	}
	return signature;
}

static struct hc_signature *find(struct hc_signatures *signatures, uint64_t word)
{
	if (!hc_core_module(signatures->core, word))
		return NULL;
	const uint64_t *known = hc_map_find(&signatures->by_word, word);
	if (known)
		return *known ? signatures->list.items[*known - 1] : NULL;

	struct hc_signature *signature = create_signature(signatures, word);
	// Without RELRO, vtables lie among the variables.
	if (!hc_is_constant(signatures->core, word) && !signature->is_named) {
		free(signature);
		hc_map_at(&signatures->by_word, word);
		return NULL;
	}
	HC_PUSH(&signatures->list, signature);
	*hc_map_at(&signatures->by_word, word) = signatures->list.count;
	return signature;
}

const struct hc_signature *hc_signatures_find(struct hc_signatures *signatures, uint64_t word)
{
	return find(signatures, word);
}

// The control block's class says nothing of the inner one's alignment or bases; an instance does.
static void learn_inner(struct hc_signatures *signatures, struct hc_signature *signature,
			const struct hc_heap *heap, const struct hc_allocation *block)
{
	for (uint64_t alignment = signatures->word; alignment <= 128; alignment *= 2) {
		uint64_t offset = hc_align_up(signature->inner_offset, alignment);
		const struct hc_signature *inner =
			find(signatures, hc_allocation_word(heap, block, offset));
		if (!inner || strcmp(inner->name, signature->inner_name) != 0)
			continue;
		signature->inner_offset = offset;
		HC_EACH(base, &inner->bases)
			HC_PUSH(&signature->bases, *base);
		break;
	}
	signature->knows_inner = true;
}

const struct hc_signature *hc_signatures_of(struct hc_signatures *signatures,
					    const struct hc_heap *heap,
					    const struct hc_allocation *allocation)
{
	struct hc_signature *signature = find(signatures, hc_allocation_word(heap, allocation, 0));

	if (signature && !signature->knows_inner &&
	    hc_signature_holds_inner(signature, heap, allocation))
		learn_inner(signatures, signature, heap, allocation);
	return signature;
}

bool hc_signature_holds_inner(const struct hc_signature *signature, const struct hc_heap *heap,
			      const struct hc_allocation *allocation)
{
	return signature->inner_name && hc_strong_count(heap, allocation) !=
						(is_of_libcxx(signature->name) ? UINT32_MAX : 0);
}
