#include "naming/looks.h"

#include "naming/roles.h"

#include <heapcore/debuginfo/catalog.h>
#include <heapcore/naming/contents.h>

enum {
	LEADING_WORDS = 4
};

struct looks {
	struct hc_naming *naming;
	const uint64_t *nameless;
	uint32_t labels[HC_CONTENTS_POINTERS + 1];
	uint32_t *library_labels;  // by module; 0 for the program and the standard libraries
	struct hc_range libraries; // spans those that have one
};

static bool has_no_name(const struct hc_label *label)
{
	return !label->name;
}

static uint32_t label_by_library(const struct looks *looks, const struct hc_allocation *block)
{
	const struct hc_core *core = looks->naming->roots->process->core;

	for (unsigned i = 0; looks->libraries.end && i < LEADING_WORDS; i++) {
		uint64_t word = hc_block_word(looks->naming->heap, block, i);
		const struct hc_module *module =
			hc_range_has(looks->libraries, word) ? hc_core_module(core, word) : NULL;
		if (module && looks->library_labels[module - core->modules.items])
			return looks->library_labels[module - core->modules.items];
	}
	return 0;
}

static void add_library_labels(struct looks *looks)
{
	const struct hc_core *core = looks->naming->roots->process->core;

	HC_EACH(module, &core->modules) {
		if (module->is_executable || hc_module_is_glibc(module) ||
		    !strstr(module->name, ".so") || hc_starts_with(module->name, "linux-") ||
		    hc_starts_with(module->name, "libstdc++") ||
		    hc_starts_with(module->name, "libgcc_s"))
			continue;
		HC_FREE char *name = hc_format("points into %s", module->name);
		looks->library_labels[module - core->modules.items] =
			hc_labels_add(&looks->naming->labels,
				      (struct hc_label){name, .source = HC_FROM_CONTENTS});
		looks->libraries = (struct hc_range){looks->libraries.start ?: module->range.start,
						     module->range.end};
	}
}

static void label_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	const struct looks *looks = context;
	struct hc_naming *naming = looks->naming;

	(void)worker;
	HC_EACH_ALLOCATION(block, naming->heap, looks->nameless, from, to) {
		hc_block_fetch_ahead(&block);
		struct hc_allocation copy = block;
		uint32_t basis = looks->labels[hc_contents_of(naming->heap, &copy)];
		const struct hc_role *role = hc_role_of(naming, block.id);
		if (!basis && role == naming->typing->none)
			basis = label_by_library(looks, &copy);
		if (!basis)
			continue;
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
	HC_FREE uint32_t *library_labels =
		hc_alloc(naming->roots->process->core->modules.count, sizeof(uint32_t));
	struct looks looks = {naming, nameless, .library_labels = library_labels};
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
	add_library_labels(&looks);
	hc_heap_parallel(naming->heap, "reading contents", label_blocks, &looks);
}
