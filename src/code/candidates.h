// The ways that may have led to a value. Where `expected` is not NULL, only those that give it
// count.
#pragma once

#include "code/op.h"

#include <heapcore/code/provenance.h>

void hc_provenances_offer(struct hc_provenances *out, const struct hc_provenance *found,
			  const uint64_t *expected);
// Offers what an operation makes of two operands, cut to `width` bytes.
void hc_provenances_offer_sum(const struct hc_op *op, unsigned width, struct hc_provenance base,
			      struct hc_provenance index, const uint64_t *expected,
			      struct hc_provenances *out);
// For results of several ways, of which only one was taken.
void hc_provenances_doubt(struct hc_provenances *provenances);
