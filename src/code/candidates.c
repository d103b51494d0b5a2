#include "code/candidates.h"

#include "code/rewind.h"

void hc_provenances_offer(struct hc_provenances *out, const struct hc_provenance *found,
			  const uint64_t *expected)
{
	if ((!expected || found->value == *expected) && out->count < HC_MOST_PROVENANCES)
		out->items[out->count++] = *found;
}

void hc_provenances_doubt(struct hc_provenances *provenances)
{
	for (unsigned i = 0; i < provenances->count; i++) {
		struct hc_provenance *each = &provenances->items[i];
		each->is_certain = false;
		for (unsigned j = 0; j < each->read_count; j++)
			each->reads[j].is_certain = false;
	}
}

// Either operand may be the pointer, and a bad index is as telling as a bad pointer.
void hc_provenances_offer_sum(const struct hc_op *op, unsigned width, struct hc_provenance base,
			      struct hc_provenance index, const uint64_t *expected,
			      struct hc_provenances *out)
{
	bool is_swapped = op->scale == 1 && index.value > base.value && (int64_t)index.value > 0;
	struct hc_provenance sum = is_swapped ? index : base, other = is_swapped ? base : index;

	sum.value = other.value =
		hc_truncate(base.value + index.value * op->scale + op->constant, width);
	sum.is_certain = other.is_certain = base.is_certain && index.is_certain;
	if (op->base == HC_MODULE || (op->base == HC_ZERO && op->index == HC_ZERO))
		sum.root = sum.value;
	hc_provenances_offer(out, &sum, expected);
	other.root = sum.root;
	if (other.read_count)
		hc_provenances_offer(out, &other, expected);
}
