#include <heapcore/naming/labels.h>

#include <heapcore/util/files.h>

#include <assert.h>

const char *hc_label_source_name(const struct hc_label *label)
{
	static const char *const names[] = {
		[HC_FROM_CONTENTS] = "contents", [HC_FROM_OWNER] = "owner",
		[HC_FROM_SHAPE] = "pattern",	 [HC_FROM_VTABLE] = "vtable",
		[HC_FROM_DWARF] = "dwarf",	 [HC_FROM_RUNTIME] = "runtime"};

	return label->confidence == HC_GUESSED_TYPE ? "guess" : names[label->source];
}

const char *hc_label_caveat(const struct hc_label *label)
{
	return label->confidence == HC_GUESSED_TYPE ? " (a guess)" : "";
}

void hc_labels_init(struct hc_labels *labels, size_t id_count, const struct hc_role *no_role)
{
	*labels = (struct hc_labels){.narrow = hc_alloc_table(id_count, sizeof(uint16_t)),
				     .id_count = id_count};
	HC_PUSH(&labels->list, {.role = no_role});
}

void hc_labels_deinit(struct hc_labels *labels)
{
	HC_EACH(list, &labels->outgrown)
		free(*list);
	free(labels->outgrown.items);
	free(labels->list.items);
	hc_free_table(labels->narrow);
	hc_free_table(labels->wide);
	hc_names_deinit(&labels->strings);
	hc_map_deinit(&labels->by_key);
}

static void grow(struct hc_labels *labels)
{
	HC_PUSH(&labels->outgrown, labels->list.items);
	labels->list.capacity *= 2;
	labels->list.items =
		memcpy(hc_alloc(labels->list.capacity, sizeof(struct hc_label)), labels->list.items,
		       labels->list.count * sizeof(struct hc_label));
}

static void widen(struct hc_labels *labels)
{
	labels->wide = hc_alloc_table(labels->id_count, sizeof(*labels->wide));
	for (size_t id = 0; id < labels->id_count; id++)
		labels->wide[id] = labels->narrow[id];
	hc_free_table(HC_TAKE(labels->narrow));
}

uint32_t hc_labels_add(struct hc_labels *labels, struct hc_label label)
{
	bool is_basis = !label.role;

	assert(!label.name == (label.source == HC_FROM_NOTHING) && (label.name || !is_basis));
	assert((label.confidence == HC_NO_TYPE) == (label.source <= HC_FROM_OWNER));
	label.name = label.name ? hc_names_intern(&labels->strings, label.name) : NULL;
	label.remark = label.remark ? hc_names_intern(&labels->strings, label.remark) : NULL;
	label.role = is_basis ? labels->list.items->role : label.role;

	// Labels whose hashes collide take the keys that follow.
	for (uint64_t key = hc_hash_mix((uintptr_t)label.name, (uintptr_t)label.role);; key++) {
		uint64_t *number = hc_map_at(&labels->by_key, key);
		if (!*number) {
			*number = labels->list.count;
			if (labels->list.count == labels->list.capacity)
				grow(labels);
			HC_PUSH(&labels->list, label);
			HC_LAST(&labels->list).basis = is_basis ? *number : label.basis;
			if (*number > UINT16_MAX && labels->narrow)
				widen(labels);
		}
		const struct hc_label *known = &labels->list.items[*number];
		if (known->name == label.name && known->source == label.source &&
		    known->confidence == label.confidence && known->remark == label.remark &&
		    known->role == label.role && known->is_part == label.is_part &&
		    (is_basis || known->basis == label.basis))
			return *number;
	}
}

struct selection {
	const struct hc_labels *labels;
	const uint64_t *within;
	bool *passes;
	uint64_t *selected;
};

static void select_ids(void *context, size_t from, size_t to, unsigned worker)
{
	const struct selection *selection = context;
	const struct hc_labels labels = *selection->labels;

	(void)worker;
	for (size_t first = from; first < to; first += 64) {
		uint64_t bits = 0, within = selection->within[first / 64];
		if (labels.narrow && first + 64 <= to &&
		    hc_is_zero((const uint8_t *)(labels.narrow + first), 64 * sizeof(uint16_t))) {
			selection->selected[first / 64] = selection->passes[0] ? within : 0;
			continue;
		}
		for (size_t id = within ? HC_MIN(first + 64, to) : first; id-- > first;)
			bits = 2 * bits + selection->passes[labels.narrow ? labels.narrow[id]
									  : labels.wide[id]];
		selection->selected[first / 64] = bits & within;
	}
}

uint64_t *hc_labels_select(const struct hc_labels *labels, const struct hc_heap *heap,
			   const uint64_t *within, bool (*test)(const struct hc_label *label))
{
	HC_FREE bool *passes = hc_alloc(labels->list.count, sizeof(bool));
	struct selection selection = {labels, within, passes, hc_bitmap_create(heap->count)};
	bool any = false;

	for (size_t i = 0; i < labels->list.count; i++)
		any |= passes[i] = test(&labels->list.items[i]);
	if (any)
		hc_heap_parallel(heap, "comparing names", select_ids, &selection);
	return selection.selected;
}
