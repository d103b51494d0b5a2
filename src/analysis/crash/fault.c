// A fault: from the instruction to the bad value, and from there to its source.
#include "analysis/crash/inquiry.h"

enum {
	LARGEST_FRAME = 64 << 20,
	PUSHED_AT_ONCE = 256,
	ARGUMENTS_TRIED = 6,
	ARGUMENTS_OF_COPY = 3,
	WIDEST_VECTOR = 64
};

static bool is_stack_overflow(const struct hc_inquiry *inquiry, uint64_t address)
{
	const struct hc_core *core = inquiry->core;
	uint64_t sp = inquiry->calls->items[inquiry->stopped].values[core->arch->sp];

	return !hc_core_allows(core, sp - PUSHED_AT_ONCE, HC_WRITE) && sp >= HC_NEAR_NULL &&
	       (address - (sp - HC_PAGE) < LARGEST_FRAME || (!address && !core->has_fault_address));
}

static void conclude_stack_overflow(struct hc_inquiry *inquiry)
{
	enum {
		RECURSION = 16
	};
	const hc_calls *calls = inquiry->calls;
	HC_AUTO_MAP counts = {0};
	uint64_t most = 0;

	for (size_t i = inquiry->stopped; i < calls->count; i++) {
		uint64_t *count = hc_map_at(&counts, calls->items[i].pc);
		if (++*count > most) {
			most = *count;
			inquiry->crash->call = most >= RECURSION ? i : inquiry->stopped;
		}
	}
	hc_conclude(inquiry, HC_CRASH_STACK_OVERFLOW, "the thread's stack ran out%s",
		    most >= RECURSION ? " in a recursion" : "");
}

static bool has_reads(const struct hc_provenances *sources)
{
	for (unsigned i = 0; i < sources->count; i++)
		if (sources->items[i].read_count)
			return true;
	return false;
}

// Where the way is lost inside a library, a caller may have passed the very value. What happened
// between that call and the fault is unknown.
static void add_arguments(struct hc_inquiry *inquiry, struct hc_bad_access *access)
{
	size_t first = inquiry->stopped + 1;
	bool is_null = access->address < HC_NEAR_NULL;
	struct hc_provenances *sources = &access->sources, found;

	if (is_null && access->kind != HC_FAULT_UNKNOWN)
		return;
	for (size_t call = first; call < first + (is_null ? 1 : HC_MOST_CALLERS); call++) {
		for (unsigned number = 0; number < (is_null ? 2 : ARGUMENTS_TRIED); number++) {
			hc_backtracker_argument(inquiry->tracker, call, number, &found);
			for (struct hc_provenance *each = found.items;
			     each < found.items + found.count; each++) {
				if (access->address + WIDEST_VECTOR - each->value >= HC_PAGE ||
				    sources->count == HC_MOST_PROVENANCES)
					continue;
				for (unsigned i = 0; i < each->read_count; i++)
					each->reads[i].precedes_call |= call > first;
				sources->items[sources->count++] = *each;
			}
		}
		if (has_reads(sources))
			return;
	}
}

// A copy with a sound pointer still goes astray if its length or its other end is stale.
static bool blame_stale_argument(struct hc_inquiry *inquiry)
{
	const struct hc_call *stopped = &inquiry->calls->items[inquiry->stopped];
	struct hc_provenances found;

	if (!hc_module_is_libc(hc_core_module(inquiry->core, stopped->code)))
		return false;
	for (unsigned number = 0; number < ARGUMENTS_OF_COPY; number++) {
		hc_backtracker_argument(inquiry->tracker, inquiry->stopped + 1, number, &found);
		if (hc_blame_stale_read(inquiry, &found, HC_USE_PASSED, false))
			return true;
	}
	return false;
}

// A copy or a search that runs on until the heap's mapping ends.
static bool blame_runaway(struct hc_inquiry *inquiry, uint64_t address)
{
	const struct hc_heap *heap = inquiry->heap;
	const struct hc_segment *segment =
		hc_mem_segment(heap->mem, hc_align_down(address + WIDEST_VECTOR, HC_PAGE) - 1);
	struct hc_provenances found;
	uint64_t block = 0;
	unsigned count = 0;

	if (!segment || !hc_heap_region(heap, segment->range.end - HC_PAGE))
		return false;
	HC_EACH(damage, &heap->damage) {
		if (hc_range_has(segment->range, damage->bytes.start)) {
			hc_conclude_damage(inquiry, damage, true);
			return true;
		}
	}
	for (unsigned number = 0; number < 2; number++) {
		hc_backtracker_argument(inquiry->tracker, inquiry->stopped + 1, number, &found);
		hc_id id = found.count == 1 ? hc_heap_find(heap, found.items->value) : HC_NO_ID;
		if (hc_heap_is_used(heap, id) && hc_range_has(segment->range, found.items->value)) {
			block = hc_heap_get(heap, id).address;
			count++;
		}
	}
	if (count == 1)
		hc_conclude_bug(inquiry, HC_DAMAGE_OVERFLOW, block, false,
				"it ran from the block at 0x%" PRIx64 " to the end of the heap",
				block);
	else
		hc_conclude_bug(inquiry, HC_DAMAGE_OVERFLOW, 0, false,
				"it ran off the end of the heap, from a block that cannot be told");
	return true;
}

static void conclude_wild(struct hc_inquiry *inquiry, const struct hc_bad_access *access)
{
	const struct hc_module *module = hc_core_module(inquiry->core, access->address);

	if (access->kind == HC_FAULT_WRITE && module)
		hc_conclude(inquiry, HC_CRASH_WILD_POINTER, "it wrote to a constant of %s",
			    module->name);
	else
		hc_conclude(inquiry, HC_CRASH_WILD_POINTER,
			    "it %s a bad pointer, and nothing ties that to a block",
			    access->kind == HC_FAULT_CALL ? "called through" : "followed");
}

void hc_explain_fault(struct hc_inquiry *inquiry, uint64_t address)
{
	static const char *const names[] = {"access", "read", "write", "call", "return"};
	struct hc_bad_access access;

	hc_backtracker_bad_access(inquiry->tracker, inquiry->stopped, address, &access);
	inquiry->crash->access = names[access.kind];
	inquiry->crash->address = access.address;
	if (is_stack_overflow(inquiry, access.address)) {
		conclude_stack_overflow(inquiry);
		return;
	}
	if (access.kind == HC_FAULT_RETURN) {
		hc_conclude(inquiry, HC_CRASH_WILD_POINTER,
			    "its return address on the stack was overwritten");
		return;
	}
	if (hc_blame_failed_call(inquiry))
		return;
	if (!has_reads(&access.sources))
		add_arguments(inquiry, &access);
	// A field that lies before the one pointed at gives a small negative address.
	bool is_null = ((access.address + HC_PAGE) & inquiry->core->mem.address_mask) <
		       HC_NEAR_NULL + HC_PAGE;
	enum hc_use use = access.kind == HC_FAULT_CALL ? HC_USE_CALLED
			  : access.feeds_call	       ? HC_USE_VTABLE
						       : HC_USE_FOLLOWED;
	for (unsigned i = 0; i < access.sources.count && !access.sources.items[i].root; i++)
		is_null |= access.sources.items[i].is_certain && access.sources.items[i].read_count;
	if (hc_blame_stale_read(inquiry, &access.sources, use, !is_null) ||
	    (!is_null && blame_stale_argument(inquiry)))
		return;
	if (!access.address && access.kind == HC_FAULT_UNKNOWN && !inquiry->core->has_null_address)
		hc_conclude(inquiry, HC_CRASH_OTHER,
			    "it faulted, at an address that cannot be told");
	else if (is_null)
		hc_conclude(inquiry, HC_CRASH_NULL_POINTER, "it %s a null pointer",
			    access.kind == HC_FAULT_READ    ? "read through"
			    : access.kind == HC_FAULT_WRITE ? "wrote through"
			    : access.kind == HC_FAULT_CALL  ? "called"
							    : "followed");
	else if (!hc_blame_wild_value(inquiry, &access.sources, access.address, use) &&
		 !blame_runaway(inquiry, access.address))
		conclude_wild(inquiry, &access);
}
