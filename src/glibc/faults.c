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

void hc_faults_settle(struct hc_glibc *glibc, hc_faults *faults, bool in_flux)
{
	struct hc_heap *heap = glibc->heap;

	HC_EACH(fault, faults) {
		struct hc_damage *known = same_bug(heap, fault);
		if (!in_flux && !known && heap->damage.count < MOST_FAULTS) {
			HC_PUSH(&heap->damage, *fault);
			continue;
		}
		if (known && known->bytes.end == fault->bytes.start)
			known->bytes.end = fault->bytes.end;
		free(fault->message);
	}
	free(faults->items);
	*faults = (hc_faults){0};
}
