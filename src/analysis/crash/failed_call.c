// A crash within the allocator: finds the pointer that the program gave it, and what that is.
#include "analysis/crash/inquiry.h"

#include <heapcore/heap/allocator.h>

enum {
	LARGEST_COOKIE = 64
};

struct entry_point {
	const char *symbol; // a mangled one stands for all that begin so
	const char *name;
	bool takes_block;
};

static const struct entry_point entry_points[] = {
	{"free", "free()", true},
	{"cfree", "free()", true},
	{"realloc", "realloc()", true},
	{"reallocarray", "realloc()", true},
	{"_ZdlPv", "delete", true},
	{"_ZdaPv", "delete[]", true},
	{"delete", "delete", true},
	{"deletearray", "delete[]", true},
	{"delete_sized", "delete", true},
	{"malloc", "malloc()", false},
	{"calloc", "calloc()", false},
	{"memalign", "memalign()", false},
	{"_Zn", "new", false},
	{"malloc_trim", "malloc_trim()", false},
};

struct failed_call {
	struct hc_inquiry *inquiry;
	const struct entry_point *entry; // NULL where none was found
	bool is_from_cxx;
	struct hc_provenances given;
};

static const struct entry_point *entry_point_at(struct hc_binaries *binaries, uint64_t address,
						bool only_start)
{
	static const char *const prefixes[] = {"__GI_", "__libc_", "tc_", "mi_", "je_"};
	struct hc_symbol symbol;

	if (!hc_binaries_symbol(binaries, address, &symbol) ||
	    (only_start && symbol.range.start != address))
		return NULL;
	const char *name = symbol.mangled;
	for (size_t i = 0; i < HC_LENGTH(prefixes); i++)
		name += hc_starts_with(name, prefixes[i]) ? strlen(prefixes[i]) : 0;
	for (size_t i = 0; i < HC_LENGTH(entry_points); i++)
		if (*name == '_' ? hc_starts_with(name, entry_points[i].symbol)
				 : !strcmp(name, entry_points[i].symbol))
			return &entry_points[i];
	return NULL;
}

static bool accepts_entry(void *context, uint64_t address)
{
	struct failed_call *call = context;
	const struct entry_point *entry =
		entry_point_at(call->inquiry->analysis->binaries, address, true);

	// Of several tail calls, one that takes a block is the likelier to fail.
	if (entry && (entry->takes_block || !call->entry))
		call->entry = entry;
	return entry;
}

// Wrappers, such as the recorder's, have the same names. The outermost call is the program's.
static void find_call(struct hc_inquiry *inquiry, struct failed_call *out)
{
	const hc_calls *calls = inquiry->calls;
	size_t end = HC_MIN(calls->count, inquiry->stopped + HC_MOST_CALLERS);

	*out = (struct failed_call){.inquiry = inquiry};
	for (size_t i = inquiry->stopped + 1; i < end; i++) {
		struct failed_call call = {.inquiry = inquiry};
		const struct entry_point *callee = entry_point_at(inquiry->analysis->binaries,
								  calls->items[i - 1].code, false);
		if (!hc_backtracker_first_argument(inquiry->tracker, i,
						   (struct hc_callee_test){accepts_entry, &call},
						   &call.given))
			call.entry = callee;
		if (!call.entry)
			continue;
		if (call.given.count || !out->given.count)
			out->given = call.given;
		out->entry = call.entry;
		out->is_from_cxx = call.entry->name[0] == 'd';
		inquiry->crash->call = i;
	}
	if (out->entry && !out->entry->takes_block)
		out->given.count = 0;
}

// Only the registers that a call preserves can be recovered for the frames above the innermost.
static void read_registers(const struct hc_inquiry *inquiry, struct hc_failed_call *out)
{
	const struct hc_core *core = inquiry->core;
	const hc_calls *calls = inquiry->calls;
	const struct hc_call *first = calls->items + inquiry->stopped, *caller = first;
	const struct hc_module *library = hc_core_module(core, first->code);

	while (caller < &HC_LAST(calls) && hc_core_module(core, caller->code) == library)
		caller++;
	for (const struct hc_call *call = first; call < caller; call++) {
		uint64_t registers = call->known & core->arch->preserved;
		HC_EACH_BIT(i, &registers, core->arch->register_count)
			HC_PUSH(call->values[i] == caller->values[i] ? &out->kept : &out->own,
				call->values[i]);
	}
}

// new[] puts the number of elements just before them.
static uint64_t cookie_of(const struct hc_heap *heap, const struct hc_allocation *block,
			  uint64_t offset)
{
	uint64_t word = heap->mem->word;
	struct hc_range requests = hc_heap_requests_for(heap, block);
	uint64_t count = offset >= word && offset <= LARGEST_COOKIE && !(offset & (offset - 1))
				 ? hc_allocation_word(heap, block, offset - word)
				 : 0;

	return count && requests.end > offset + count &&
			       (requests.end - 1 - offset) / count * count + offset >=
				       requests.start
		       ? count
		       : 0;
}

static void conclude_inside(const struct failed_call *call, const struct hc_allocation *block,
			    uint64_t pointer, bool is_proven)
{
	uint64_t offset = pointer - block->address;
	uint64_t count = call->is_from_cxx ? cookie_of(call->inquiry->heap, block, offset) : 0;
	const char *name = call->entry ? call->entry->name : "free()";

	if (count)
		hc_conclude_bug(call->inquiry, HC_DAMAGE_INVALID_FREE, block->address, is_proven,
				"delete was given an array from new[], which needs delete[]: its "
				"elements begin %" PRIu64 " bytes into the block at 0x%" PRIx64,
				offset, block->address);
	else
		hc_conclude_bug(call->inquiry, HC_DAMAGE_INVALID_FREE, block->address, is_proven,
				"%s was given a pointer %s byte%s into the block at 0x%" PRIx64,
				name, hc_grouped(offset).text, hc_plural(offset), block->address);
}

// delete[] steps back over a count that a single object does not have.
static bool blame_before_block(const struct failed_call *call, uint64_t pointer, bool is_proven)
{
	const struct hc_heap *heap = call->inquiry->heap;
	uint64_t word = heap->mem->word;
	bool is_array = call->entry && !strcmp(call->entry->name, "delete[]");

	for (uint64_t back = 1; back <= 2 * word; back++) {
		if (!hc_heap_is_used(heap, hc_heap_find_start(heap, pointer + back)) ||
		    (back > word && !is_array && hc_heap_find(heap, pointer) != HC_NO_ID))
			continue;
		if (!is_array && !hc_heap_is_header(heap, pointer))
			return false;
		hc_conclude_bug(call->inquiry, HC_DAMAGE_INVALID_FREE, pointer + back, is_proven,
				"%s was given a pointer %" PRIu64 " byte%s before the block at "
				"0x%" PRIx64 "%s",
				call->entry ? call->entry->name : "free()", back, hc_plural(back),
				pointer + back,
				is_array ? ", which came from new and needs plain delete" : "");
		return true;
	}
	return false;
}

static bool blame_foreign(const struct failed_call *call, uint64_t pointer, bool is_proven)
{
	struct hc_inquiry *inquiry = call->inquiry;
	const struct hc_module *module = hc_core_module(inquiry->core, pointer);
	const char *name = call->entry ? call->entry->name : "free()";

	if (hc_was_mapped_block(inquiry, pointer))
		hc_conclude_bug(inquiry, HC_DAMAGE_DOUBLE_FREE, pointer, false,
				"%s was given 0x%" PRIx64 ", which looks like a large block that "
				"has already gone back to the system",
				name, pointer);
	else if (module || HC_RANGE_FIND(&inquiry->analysis->process->stacks, pointer))
		hc_conclude_bug(inquiry, HC_DAMAGE_INVALID_FREE, 0, is_proven,
				"%s was given 0x%" PRIx64 ", which is no block but lies %s%s", name,
				pointer, module ? "in " : "on a stack", module ? module->name : "");
	else
		return false;
	return true;
}

// Damage can make the index wrong about a pointer, but not about one that malloc cannot return.
static bool blame_pointer(const struct failed_call *call, uint64_t pointer, bool is_proven)
{
	struct hc_inquiry *inquiry = call->inquiry;
	const struct hc_heap *heap = inquiry->heap;
	hc_id id = hc_heap_find(heap, pointer);
	bool is_aligned = pointer % (2 * heap->mem->word) == 0;

	inquiry->crash->pointer = pointer;
	if (!hc_heap_region(heap, pointer))
		return blame_before_block(call, pointer, is_proven) ||
		       blame_foreign(call, pointer, is_proven);
	if (heap->damage.count && is_aligned)
		return false;
	if (hc_heap_find_start(heap, pointer) == HC_NO_ID &&
	    blame_before_block(call, pointer, is_proven))
		return true;
	if (!hc_heap_is_used(heap, id) && !hc_heap_is_free(heap, id))
		return false;
	struct hc_allocation block = hc_heap_get(heap, id);
	if (hc_heap_is_free(heap, id)) {
		uint64_t start = hc_heap_remains(heap, &block, pointer).block.start;
		// Its old header need not have survived.
		if (start == pointer ||
		    (is_aligned && !hc_heap_remains(heap, &block, start).is_intact))
			hc_conclude_bug(inquiry, HC_DAMAGE_DOUBLE_FREE, pointer, is_proven,
					"%s was given the block at 0x%" PRIx64
					", which was free already",
					call->entry ? call->entry->name : "free()", pointer);
		else
			hc_conclude_bug(inquiry, HC_DAMAGE_INVALID_FREE, start, is_proven,
					"%s was given a pointer into the freed block at 0x%" PRIx64,
					call->entry ? call->entry->name : "free()", start);
		return true;
	}
	if (pointer != block.address)
		conclude_inside(call, &block, pointer, is_proven);
	return pointer != block.address;
}

static bool is_among(const hc_u64s *values, uint64_t pointer, uint64_t word)
{
	HC_EACH(value, values)
		if (*value == pointer || *value == pointer - 2 * word)
			return true;
	return false;
}

// A value that is not certain counts where it is the only one, or where the allocator has it too.
static void choose_given(struct failed_call *call, const struct hc_failed_call *registers)
{
	struct hc_provenances *given = &call->given;
	uint64_t told = hc_heap_abort_message(call->inquiry->heap).pointer, chosen = told;
	uint64_t word = call->inquiry->core->mem.word;
	bool is_certain = told, has_rival = false;
	unsigned kept = 0;

	for (unsigned i = 0; i < given->count && !told; i++) {
		const struct hc_provenance *each = &given->items[i];
		bool is_sure = each->is_certain || is_among(&registers->own, each->value, word);
		if (!i || is_sure > is_certain) {
			chosen = each->value;
			is_certain = is_sure;
			has_rival = false;
		}
		has_rival |= each->value != chosen && is_sure == is_certain;
	}
	for (unsigned i = 0; i < given->count && !has_rival; i++)
		if (given->items[i].value == chosen)
			given->items[kept++] = given->items[i];
	given->count = kept;
	if (told && !kept)
		given->items[given->count++] = (struct hc_provenance){.value = told, .root = told};
	given->items->is_certain = is_certain;
}

static const struct hc_damage *damage_met(const struct hc_heap *heap, uint64_t pointer,
					  const struct hc_failed_call *registers)
{
	const struct hc_damage *damage = heap->damage.count == 1 ? heap->damage.items
					 : pointer		 ? hc_damage_near(heap, pointer)
								 : NULL;

	HC_EACH(value, &registers->own)
		damage = damage ?: hc_damage_near(heap, *value);
	return damage;
}

static bool blame_given(struct failed_call *call)
{
	struct hc_inquiry *inquiry = call->inquiry;
	const struct hc_provenance *given = call->given.items;

	if (!call->given.count)
		return false;
	bool is_wild = given->value >= HC_NEAR_NULL &&
		       !hc_core_allows(inquiry->core, given->value, HC_READ) &&
		       !hc_was_mapped_block(inquiry, given->value);
	if (hc_blame_stale_read(inquiry, &call->given, HC_USE_FREED, is_wild))
		return true;
	if (is_wild)
		return hc_blame_wild_value(inquiry, &call->given, given->value, HC_USE_FREED);
	return given->value && blame_pointer(call, given->value, given->is_certain);
}

// Holds a doubtful pointer against what the allocator makes of its message and its registers.
static void check_with_allocator(struct failed_call *call, const struct hc_failed_call *registers)
{
	const struct hc_heap *heap = call->inquiry->heap;
	struct hc_provenances *given = &call->given;

	if (!given->count || given->items->is_certain || !hc_heap_abort_message(heap).meaning)
		return;
	struct hc_damage finding = hc_heap_explain_abort(heap, registers);
	free(finding.message);
	if (!finding.culprit)
		return;
	given->items->is_certain = true;
	if (hc_heap_find(heap, finding.culprit) != hc_heap_find(heap, given->items->value))
		given->count = 0;
}

static bool blame_call(struct failed_call *call, const struct hc_failed_call *registers)
{
	struct hc_inquiry *inquiry = call->inquiry;
	const struct hc_heap *heap = inquiry->heap;
	bool has_verdict = hc_heap_abort_message(heap).meaning;

	if (!call->entry && !has_verdict)
		return false;
	choose_given(call, registers);
	check_with_allocator(call, registers);
	if (blame_given(call))
		return true;
	const struct hc_damage *damage = damage_met(heap, inquiry->crash->pointer, registers);
	if (damage || heap->damage.count) {
		hc_conclude_damage(inquiry, damage ?: heap->damage.items, damage);
	} else if (has_verdict) {
		struct hc_damage finding = hc_heap_explain_abort(heap, registers);
		hc_conclude_bug(inquiry, finding.kind, finding.culprit, true, "%s",
				finding.message);
		free(finding.message);
	} else if (inquiry->crash->access) {
		hc_conclude(inquiry, HC_CRASH_WILD_POINTER,
			    "%s faulted, on a bad argument or on damage that has left no trace",
			    call->entry->name);
	} else {
		return false;
	}
	return true;
}

bool hc_blame_failed_call(struct hc_inquiry *inquiry)
{
	struct hc_failed_call registers = {0};
	struct failed_call call;

	find_call(inquiry, &call);
	read_registers(inquiry, &registers);
	bool is_blamed = blame_call(&call, &registers);
	free(registers.own.items);
	free(registers.kept.items);
	return is_blamed;
}
