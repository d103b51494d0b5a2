// An abort: by the allocator, by a check that met a bad block, or for a reason of the program's.
#include "analysis/crash/inquiry.h"

static bool is_checked_copy(void *binaries, uint64_t address)
{
	struct hc_symbol symbol;

	return hc_binaries_symbol(binaries, address, &symbol) && symbol.range.start == address &&
	       hc_ends_with(symbol.mangled, "_chk") &&
	       (strstr(symbol.mangled, "cpy") || strstr(symbol.mangled, "cat") ||
		strstr(symbol.mangled, "mem") || strstr(symbol.mangled, "sprintf") ||
		strstr(symbol.mangled, "snprintf"));
}

// _FORTIFY_SOURCE stops the write before it happens, so the heap shows nothing.
static bool blame_checked_copy(struct hc_inquiry *inquiry, size_t call)
{
	struct hc_callee_test test = {is_checked_copy, inquiry->analysis->binaries};
	struct hc_provenances found;

	if (!hc_backtracker_first_argument(inquiry->tracker, call, test, &found) ||
	    found.count != 1)
		return false;
	hc_id id = hc_heap_find(inquiry->heap, found.items->value);
	if (!hc_heap_is_used(inquiry->heap, id))
		return false;
	uint64_t block = hc_heap_get(inquiry->heap, id).address;
	inquiry->crash->call = call;
	inquiry->crash->pointer = found.items->value;
	hc_conclude_bug(inquiry, HC_DAMAGE_OVERFLOW, block, false,
			"the C library refused a write that would not fit the block at 0x%" PRIx64,
			block);
	return true;
}

// A destructor leaves the vtable of the base class, and some allocators leave that alone.
static bool blame_pure_call(struct hc_inquiry *inquiry, size_t call)
{
	struct hc_provenances found;
	struct hc_symbol symbol;

	if (!hc_binaries_symbol(inquiry->analysis->binaries, inquiry->calls->items[call - 1].code,
				&symbol) ||
	    strcmp(symbol.mangled, "__cxa_pure_virtual") != 0)
		return false;
	hc_backtracker_callee(inquiry->tracker, call, &found);
	inquiry->crash->call = call;
	return hc_blame_stale_read(inquiry, &found, HC_USE_CALLED, true);
}

void hc_explain_abort(struct hc_inquiry *inquiry)
{
	const char *message = hc_heap_abort_message(inquiry->heap).text;
	bool is_fortified = message && strstr(message, "buffer overflow detected");
	size_t end = HC_MIN(inquiry->calls->count, inquiry->stopped + HC_MOST_CALLERS);

	if (hc_blame_failed_call(inquiry))
		return;
	for (size_t call = inquiry->stopped + 1; call < end; call++)
		if (is_fortified ? blame_checked_copy(inquiry, call)
				 : blame_pure_call(inquiry, call))
			return;
	if (message)
		hc_conclude(inquiry, HC_CRASH_ABORT, "the C library said \"%s\"", message);
	else
		hc_conclude(inquiry, HC_CRASH_ABORT,
			    "the program ended itself, and no allocator left a message");
}
