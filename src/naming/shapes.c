#include "naming/shapes.h"

struct shapes {
	struct hc_naming *naming;
	uint32_t labels[1 << (32 - HC_PATTERN_SHIFT)]; // by pattern
};

static void label_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	const struct shapes *shapes = context;
	const uint32_t *entries = shapes->naming->containers->entries;
	struct hc_labels labels = shapes->naming->labels;
	uint32_t any = 0;

	(void)worker;
	// Where there are no containers, the table of labels stays untouched.
	for (size_t id = from; id < to; id++)
		any |= entries[id];
	for (size_t id = from; any && id < to; id++)
		hc_labels_set(&labels, id, shapes->labels[entries[id] >> HC_PATTERN_SHIFT]);
}

void hc_name_shapes(struct hc_naming *naming)
{
	struct shapes shapes = {.naming = naming};

	for (unsigned number = 1; hc_patterns[number].name; number++)
		shapes.labels[number] = hc_labels_add(
			&naming->labels, (struct hc_label){hc_patterns[number].name, HC_FROM_SHAPE,
							   .confidence = HC_SURE_TYPE});
	hc_heap_parallel(naming->heap, "naming containers", label_blocks, &shapes);
}
