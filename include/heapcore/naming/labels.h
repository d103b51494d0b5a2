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
	const char *remark;  // for `describe`, such as the other candidates of a guess; or NULL
	const void *details; // the business of the namer that added it
};

struct hc_labels {
	HC_VEC(struct hc_label) list; // the first has no name
	uint32_t *numbers;	      // by id
	struct hc_names strings;
	struct hc_map by_key;
};

void hc_labels_init(struct hc_labels *labels, size_t id_count);
void hc_labels_deinit(struct hc_labels *labels);
// The number of this label, which is added if new; the strings are copied. One thread at a time.
uint32_t hc_labels_add(struct hc_labels *labels, struct hc_label label);

static inline uint32_t hc_labels_number(const struct hc_labels *labels, hc_id id)
{
	return labels->numbers[id];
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
