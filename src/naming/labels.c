#include <heapcore/naming/labels.h>

const char *hc_label_source_name(const struct hc_label *label)
{
	static const char *const names[] = {[HC_FROM_CONTENTS] = "contents",
					    [HC_FROM_OWNER] = "owner",
					    [HC_FROM_SHAPE] = "pattern",
					    [HC_FROM_VTABLE] = "vtable",
					    [HC_FROM_DWARF] = "dwarf"};

	return label->confidence == HC_GUESSED_TYPE ? "guess" : names[label->source];
}

const char *hc_label_caveat(const struct hc_label *label)
{
	return label->confidence == HC_GUESSED_TYPE ? " (a guess)" : "";
}

void hc_labels_init(struct hc_labels *labels, size_t id_count)
{
	*labels = (struct hc_labels){.numbers = hc_alloc_table(id_count, sizeof(uint32_t))};
	HC_PUSH(&labels->list, {0});
}

void hc_labels_deinit(struct hc_labels *labels)
{
	free(labels->list.items);
	free(labels->numbers);
	hc_names_deinit(&labels->strings);
	hc_map_deinit(&labels->by_key);
}

uint32_t hc_labels_add(struct hc_labels *labels, struct hc_label label)
{
	label.name = hc_names_intern(&labels->strings, label.name);
	label.remark = label.remark ? hc_names_intern(&labels->strings, label.remark) : NULL;

	// Labels whose hashes collide take the keys that follow.
	for (uint64_t key = hc_hash_mix((uintptr_t)label.name, (uintptr_t)label.details);; key++) {
		uint64_t *number = hc_map_at(&labels->by_key, key);
		if (!*number) {
			*number = labels->list.count;
			HC_PUSH(&labels->list, label);
		}
		const struct hc_label *known = &labels->list.items[*number];
		if (known->name == label.name && known->source == label.source &&
		    known->confidence == label.confidence && known->remark == label.remark &&
		    known->details == label.details)
			return *number;
	}
}
