// How much each reference looks like one that owns its target.
#pragma once

#include "analysis/owners/large_structs.h"

#include <heapcore/graph/cheapest.h>
#include <heapcore/naming/naming.h>

// From the likeliest owner to the least likely.
enum hc_link_grade {
	HC_LINK_STRUCTURAL, // of a container, or of a list or tree, or thousands have one like it
	HC_LINK_USUAL,	    // several blocks of its size have one like it
	HC_LINK_RARE,	    // to the start of a block, or to where its like are entered
	HC_LINK_CONVERGING, // its like all lead to a few blocks, as back pointers do
	HC_LINK_NEAR_START, // as behind a header
	HC_LINK_INTO_MIDDLE,
	HC_LINK_IN_BUFFER, // in text, or alone among much other data
	HC_LINK_STALE,	   // weak, or into another container's blocks
};

struct hc_evidence {
	const struct hc_naming *naming;
	uint8_t *size_classes; // by id
	// Bitmaps by id, complete once hc_evidence_edges() has run.
	uint64_t *pointed_at;
	uint64_t *crowded;   // has as many structural references as its like, so a further one is a
			     // cursor
	uint64_t *has_stale; // it holds such a reference
	uint64_t *stale_targets;

	struct hc_map large_fields;
	struct hc_map grades;  // of the kinds of link that are not rare
	struct hc_map entries; // sizes and offsets at which blocks are usually entered
	uint8_t *plain_grades; // remembers one more than the grade of each simple kind of link
	uint64_t *once, *twice;
};

struct hc_evidence *hc_evidence_create(const struct hc_naming *naming);
void hc_evidence_destroy(struct hc_evidence *evidence);
HC_DEFINE_AUTO(hc_evidence)

// The graded edges among all used blocks, without the stale ones.
struct hc_edges *hc_evidence_edges(struct hc_evidence *evidence);
// Those among the members, with the stale ones.
struct hc_edges *hc_evidence_edges_among(const struct hc_evidence *evidence,
					 const uint64_t *members);
struct hc_tariff hc_evidence_tariff(const struct hc_evidence *evidence);
// For a pointer that is like no other, as that of a root is.
enum hc_link_grade hc_evidence_grade_alone(const struct hc_evidence *evidence, hc_id target,
					   uint64_t value);
