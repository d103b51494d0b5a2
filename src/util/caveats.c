#include <heapcore/util/caveats.h>

// A damaged core can repeat one complaint for thousands of arenas or threads.
enum {
	MOST_KEPT = 24
};

static HC_PRINTF(2, 0) void add(struct hc_names *list, const char *format, va_list args)
{
	HC_FREE char *sentence = hc_vformat(format, args);

	if (list->list.count < MOST_KEPT)
		hc_names_add(list, sentence);
	else if (!hc_names_find(list, sentence, &(uint32_t){0}))
		hc_names_add(list, "More of this kind were left out.");
}

void hc_caveats_gap(struct hc_caveats *caveats, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add(&caveats->gaps, format, args);
	va_end(args);
}

void hc_caveats_caution(struct hc_caveats *caveats, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add(&caveats->cautions, format, args);
	va_end(args);
}

void hc_caveats_note(struct hc_caveats *caveats, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add(&caveats->notes, format, args);
	va_end(args);
}

struct hc_caveats hc_caveats_copy(const struct hc_caveats *caveats)
{
	struct hc_caveats copy = {0};

	HC_EACH(gap, &caveats->gaps.list)
		hc_names_add(&copy.gaps, *gap);
	HC_EACH(caution, &caveats->cautions.list)
		hc_names_add(&copy.cautions, *caution);
	HC_EACH(note, &caveats->notes.list)
		hc_names_add(&copy.notes, *note);
	return copy;
}

void hc_caveats_deinit(struct hc_caveats *caveats)
{
	hc_names_deinit(&caveats->gaps);
	hc_names_deinit(&caveats->cautions);
	hc_names_deinit(&caveats->notes);
}
