// The table of names. Each allocation has the number of a label, and many share one.
#pragma once

#include <heapcore/heap/heap.h>
#include <heapcore/util/map.h>

// What a name was derived from.
enum hc_name_source {
	HC_FROM_NOTHING,
	HC_FROM_CONTENTS,
	HC_FROM_OWNER,
	HC_FROM_SHAPE,
	HC_FROM_VTABLE,
	HC_FROM_DWARF,
	HC_FROM_RUNTIME,
};

// How far a name may be taken for the block's type.
enum hc_confidence {
	HC_NO_TYPE, // there is no name, or it only describes the block or its owner
	HC_GUESSED_TYPE,
	HC_SURE_TYPE,
};

struct hc_label {
	const char *name; // NULL where there is none; equal names have equal addresses
	enum hc_name_source source;
	enum hc_confidence confidence;
	const char *remark; // for `describe`, such as the other candidates of a guess; or NULL
	// What debug information makes of the block, even where it does not give the name; never
	// NULL. `basis` is the number of the label that the block would have without that.
	const struct hc_role *role;
	uint32_t basis;
	bool is_part; // a buffer of one of a runtime's objects
};

struct hc_labels {
	HC_VEC(struct hc_label) list; // the first has no name
	// Where the list lay before it grew. Those are kept, so a label lasts as long as the table.
	HC_VEC(struct hc_label *) outgrown;
	// By id. They take two bytes each until there are too many labels for that.
	uint16_t *narrow;
	uint32_t *wide;
	size_t id_count;
	struct hc_names strings;
	struct hc_map by_key;
};

void hc_labels_init(struct hc_labels *labels, size_t id_count, const struct hc_role *no_role);
void hc_labels_deinit(struct hc_labels *labels);
// The number of this label, which is added if new; the strings are copied. A label without a role
// is its own basis. No other thread may use the table meanwhile.
uint32_t hc_labels_add(struct hc_labels *labels, struct hc_label label);
// A bitmap, to free(), of the ids among `within` whose label passes the test.
uint64_t *hc_labels_select(const struct hc_labels *labels, const struct hc_heap *heap,
			   const uint64_t *within, bool (*test)(const struct hc_label *label));

// Threads may get and set numbers at once.
static inline uint32_t hc_labels_number(const struct hc_labels *labels, hc_id id)
{
	return labels->narrow ? __atomic_load_n(&labels->narrow[id], __ATOMIC_RELAXED)
			      : __atomic_load_n(&labels->wide[id], __ATOMIC_RELAXED);
}

static inline void hc_labels_set(struct hc_labels *labels, hc_id id, uint32_t number)
{
	if (labels->narrow)
		__atomic_store_n(&labels->narrow[id], number, __ATOMIC_RELAXED);
	else
		__atomic_store_n(&labels->wide[id], number, __ATOMIC_RELAXED);
}

// The name, where it is that of a type, be it guessed; else NULL.
static inline const char *hc_label_type(const struct hc_label *label)
{
	return label->confidence == HC_NO_TYPE ? NULL : label->name;
}

// True for a name that says what a block is or whose it is, not only what it looks like.
static inline bool hc_label_identifies(const struct hc_label *label)
{
	return label->source > HC_FROM_CONTENTS;
}

// The word that JSON has for the source, or "guess" for any guessed type. NULL without a name.
const char *hc_label_source_name(const struct hc_label *label);
// " (a guess)" or "", to follow the name.
const char *hc_label_caveat(const struct hc_label *label);
