// The former interface of naming, for the files that still use it. Each comment names the
// replacement. Deleting this header also takes the lines elsewhere that say "transition.h".
#pragma once

#include <heapcore/naming/contents.h>
#include <heapcore/naming/variables.h>

// hc_label's `source` and `confidence`: ">= HC_SOURCE_GUESS" is hc_label_type(), and
// "== HC_SOURCE_GUESS" is HC_GUESSED_TYPE or hc_label_caveat().
enum hc_type_source {
	HC_SOURCE_NONE,
	HC_SOURCE_CONTENTS,
	HC_SOURCE_OWNER,
	HC_SOURCE_GUESS,
	HC_SOURCE_PATTERN,
	HC_SOURCE_VTABLE,
	HC_SOURCE_DWARF,
};

// hc_label_source_name()
static inline const char *hc_type_source_name(enum hc_type_source source)
{
	return (const char *[]){
		NULL, "contents", "owner", "guess", "pattern", "vtable", "dwarf"}[source];
}

// struct hc_label
struct hc_type {
	const char *name;
	enum hc_type_source source;
};

// struct hc_naming
struct hc_types {
	const struct hc_naming *naming;
	const struct hc_roots *roots;
	hc_u64s idle_words;	  // its `spare_words`, or hc_analysis_spare_words()
	const uint32_t *holders;  // hc_naming_in_container()
	struct hc_types *earlier; // kept, since answers may point into it
	struct hc_type list[];
};

// Brings `naming->types` up to date.
static inline void hc_transition_update(struct hc_naming *naming)
{
	struct hc_types *types =
		hc_alloc(1, sizeof(*types) + naming->labels.list.count * sizeof(*types->list));

	*types = (struct hc_types){naming, naming->roots, naming->spare_words,
				   naming->containers->entries, naming->types};
	HC_EACH(label, &naming->labels.list)
		types->list[label - naming->labels.list.items] = (struct hc_type){
			label->name,
			label->confidence == HC_GUESSED_TYPE
				? HC_SOURCE_GUESS
				: (enum hc_type_source)(label->source +
							(label->source > HC_FROM_OWNER))};
	naming->types = types;
	naming->dwarf = naming;
}

// hc_naming_label()
static inline const struct hc_type *hc_types_of(const struct hc_types *types, hc_id id)
{
	return &types->list[hc_labels_number(&types->naming->labels, id)];
}

// hc_naming_header()
static inline uint64_t hc_types_holder(const struct hc_types *types, hc_id id)
{
	return hc_naming_header(types->naming, id);
}

// The pattern's `container`.
static inline const char *hc_pattern_container(const struct hc_pattern *pattern)
{
	return pattern->container;
}

// hc_naming_access()
static inline enum hc_access hc_dwarf_access(const struct hc_naming *naming, hc_id id)
{
	return hc_naming_access(naming, id);
}

// hc_naming_variable_at() and hc_member_path_write()
static inline const struct hc_variable *hc_dwarf_variable_at(const struct hc_naming *naming,
							     uint64_t slot, struct hc_text *member)
{
	struct hc_member_path path;
	const struct hc_variable *variable = hc_naming_variable_at(naming, slot, &path);

	hc_member_path_write(&path, 0, member);
	return variable;
}

// hc_allocation_title() and hc_owning_edges() of src/commands and src/analysis become
// hc_write_title() and hc_owning_edges_among(), which take the naming itself.
#define hc_allocation_title(types, ...) hc_write_title((types)->naming, __VA_ARGS__)
#define hc_owning_edges(types, members) hc_owning_edges_among((types)->naming, members)

// A hc_group's `type` becomes its `label`, and a hc_place's `member` its `path`.
