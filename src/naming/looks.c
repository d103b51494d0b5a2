#include "naming/looks.h"

#include "naming/roles.h"

#include <heapcore/naming/contents.h>

struct looks {
	struct hc_naming *naming;
	const uint64_t *nameless;
	uint32_t labels[HC_CONTENTS_POINTERS + 1];
};

static bool has_no_name(const struct hc_label *label)
{
	return !label->name;
}

static void label_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	const struct looks *looks = context;
	struct hc_naming *naming = looks->naming;

	(void)worker;
	HC_EACH_BLOCK(block, naming->heap, looks->nameless, from, to) {
		struct hc_allocation copy = block;
		uint32_t basis = looks->labels[hc_contents_of(naming->heap, &copy)];
		if (!basis)
			continue;
		const struct hc_role *role = hc_role_of(naming, block.id);
		hc_labels_set(&naming->labels, block.id,
			      role == naming->typing->none
				      ? basis
				      : hc_role_known_label(naming->typing, role, basis));
	}
}

void hc_name_by_looks(struct hc_naming *naming)
{
	HC_FREE uint64_t *nameless =
		hc_labels_select(&naming->labels, naming->heap, naming->scope, has_no_name);
	struct looks looks = {naming, .nameless = nameless};
	size_t count = naming->labels.list.count;

	for (enum hc_contents kind = HC_CONTENTS_ZEROS; kind <= HC_CONTENTS_POINTERS; kind++) {
		looks.labels[kind] = hc_labels_add(
			&naming->labels,
			(struct hc_label){hc_contents_name(kind), .source = HC_FROM_CONTENTS});
		// The threads cannot add the labels of blocks that have a role but no name.
		for (size_t number = 1; number < count; number++)
			if (has_no_name(&naming->labels.list.items[number]))
				hc_role_add_label(naming, naming->labels.list.items[number].role,
						  looks.labels[kind]);
	}
	hc_heap_parallel(naming->heap, "reading contents", label_blocks, &looks);
}
