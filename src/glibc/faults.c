#include "glibc/malloc.h"

// Random bytes in place of a heap break every rule many times over.
enum {
	MOST_FAULTS = 1000
};

void hc_fault_add(hc_faults *faults, enum hc_damage_kind kind, struct hc_range bytes,
		  uint64_t culprit, const char *format, ...)
{
	va_list args;

	if (faults->count >= MOST_FAULTS)
		return;
	va_start(args, format);
	HC_PUSH(faults, {bytes, kind, culprit, hc_vformat(format, args)});
	va_end(args);
}

struct hc_damage hc_fault_underflow(const struct hc_glibc *glibc, uint64_t from, uint64_t user)
{
	return (struct hc_damage){
		{from, user},
		HC_DAMAGE_UNDERFLOW,
		user,
		hc_format("a write below the start of the allocation at 0x%" PRIx64
			  " changed its header; its size reads 0x%" PRIx64,
			  user, hc_mem_peek(glibc->mem, user - glibc->word))};
}

void hc_fault_add_size(const struct hc_glibc *glibc, hc_faults *faults,
		       const struct hc_allocation *victim, uint64_t member, const char *list)
{
	uint64_t field = victim->address - glibc->word;
	uint64_t size_word = hc_mem_peek(glibc->mem, field);
	bool is_first = victim->id == victim->region->first_id;
	uint64_t culprit =
		is_first ? victim->address : hc_heap_get(glibc->heap, victim->id - 1).address;
	bool one_byte = size_word >> 8 == 0;

	hc_fault_add(faults,
		     is_first	? HC_DAMAGE_UNDERFLOW
		     : one_byte ? HC_DAMAGE_OFF_BY_ONE
				: HC_DAMAGE_OVERFLOW,
		     (struct hc_range){field, one_byte ? field + 1 : victim->address}, culprit,
		     "a write %s the allocation at 0x%" PRIx64
		     " changed the size of the chunk at 0x%" PRIx64 " to 0x%" PRIx64
		     ", which does not fit the chunk at 0x%" PRIx64 " in %s",
		     is_first ? "below the start of" : "past the end of", culprit, victim->address,
		     size_word, member, list);
}

// One write can break several things: both links of a chunk, or a header and what follows it.
static struct hc_damage *same_bug(const struct hc_heap *heap, const struct hc_damage *fault)
{
	HC_EACH(known, &heap->damage) {
		bool touches = fault->bytes.start <= known->bytes.end &&
			       known->bytes.start <= fault->bytes.end;
		if (touches || (fault->culprit && fault->culprit == known->culprit))
			return known;
	}
	return NULL;
}

// A second free() overwrites links, and a write to a free chunk may run on into the next header.
static int rank(const struct hc_damage *fault)
{
	return fault->kind == HC_DAMAGE_DOUBLE_FREE ? 2 : fault->kind == HC_DAMAGE_WRITE_AFTER_FREE;
}

// Keeps in `known` the fault that comes closer to the cause.
static void merge(struct hc_damage *known, struct hc_damage *fault)
{
	bool is_cause = fault->culprit == known->culprit ? rank(fault) > rank(known)
			: !fault->culprit || !known->culprit
				? fault->culprit
				: fault->bytes.start < known->bytes.start;

	if (is_cause) {
		struct hc_damage effect = *known;
		*known = *fault;
		*fault = effect;
	}
	if (known->bytes.end == fault->bytes.start)
		known->bytes.end = fault->bytes.end;
	else if (known->bytes.start == fault->bytes.end)
		known->bytes.start = fault->bytes.start;
}

// Once malloc has followed a damaged link or size, its own state is wrong in ways that name nobody.
static bool is_echo(const struct hc_damage *fault)
{
	return !fault->culprit && fault->kind == HC_DAMAGE_WRITE_AFTER_FREE;
}

static void drop_echoes(struct hc_heap *heap)
{
	bool has_cause = false;
	size_t kept = 0;

	HC_EACH(known, &heap->damage)
		has_cause |= !is_echo(known);
	HC_EACH(known, &heap->damage) {
		if (is_echo(known) && (has_cause || kept))
			free(known->message);
		else
			heap->damage.items[kept++] = *known;
	}
	heap->damage.count = kept;
}

void hc_faults_settle(struct hc_glibc *glibc, hc_faults *faults, bool in_flux)
{
	struct hc_heap *heap = glibc->heap;

	HC_EACH(fault, faults) {
		struct hc_damage *known = in_flux ? NULL : same_bug(heap, fault);
		if (!in_flux && !known && heap->damage.count < MOST_FAULTS) {
			HC_PUSH(&heap->damage, *fault);
			continue;
		}
		if (known)
			merge(known, fault);
		free(fault->message);
	}
	if (faults->count)
		drop_echoes(heap);
	free(faults->items);
	*faults = (hc_faults){0};
}
