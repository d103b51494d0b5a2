#include <heapcore/record/frees.h>

#include "record/reader.h"

static bool take(const struct hc_record *record, uint64_t address, void *out, size_t size)
{
	return HC_RANGE_FIND(&record->chunks, address) &&
	       hc_mem_read(&record->core->mem, address, out, size);
}

// An old block's entry leaves its table some frees after the block was freed. 0 if it is not there.
static uint64_t entry_in_table(const struct hc_record *record, uint64_t address)
{
	uint64_t region = address >> HCR_REGION_BITS, slots = 1 << HCR_LEVEL_BITS, leaf, link;
	struct hcr_bucket bucket;

	if (!take(record, record->header.directory + region / slots % slots * sizeof(leaf), &leaf,
		  sizeof(leaf)) ||
	    !take(record, leaf + region % slots * sizeof(link), &link, sizeof(link)) ||
	    hcr_link_class(link) >= HCR_TABLE_CLASSES)
		return 0;
	for (uint64_t i = 0;
	     i < hcr_class_buckets(hcr_link_class(link)) &&
	     take(record, hcr_link_address(link) + i * sizeof(bucket), &bucket, sizeof(bucket));
	     i++)
		for (size_t j = 0; j < HCR_BUCKET_SLOTS; j++)
			if (hcr_entry_key(bucket.entries[j]) == hcr_key(~address))
				return bucket.entries[j];
	return 0;
}

static uint32_t stack_index(const struct hc_record *record, const struct hc_record_tables *tables,
			    uint32_t id)
{
	uint32_t newest;

	if (!id || !take(record, record->header.newest_stack + offsetof(struct hcr_stack, id),
			 &newest, sizeof(newest)))
		return HC_NO_STACK;
	return newest - id < tables->stacks.count && tables->stacks.items[newest - id].depth
		       ? newest - id
		       : HC_NO_STACK;
}

bool hc_record_has_frees(const struct hc_record *record)
{
	return record && record->has_header && record->header.frees;
}

bool hc_record_find_free(const struct hc_record *record, const struct hc_record_tables *tables,
			 uint64_t address, struct hc_record_free *out)
{
	uint64_t key = hcr_key(~address);
	struct hcr_freed freed;

	if (!hc_record_has_frees(record) ||
	    !take(record, record->header.frees + hcr_freed_index(address) * sizeof(freed), &freed,
		  sizeof(freed)) ||
	    (~freed.inverted_address & record->core->mem.address_mask) != address ||
	    hcr_entry_key(freed.caller) != key)
		return false;
	uint64_t entry =
		freed.entry || freed.is_reused ? freed.entry : entry_in_table(record, address);
	*out = (struct hc_record_free){
		.allocated_by = stack_index(
			record, tables, hcr_entry_key(entry) == key ? hcr_entry_stack(entry) : 0),
		.freed_by = stack_index(record, tables, freed.stack),
		.caller = freed.caller & ((1ULL << HCR_ADDRESS_BITS) - 1),
		.is_reused = freed.is_reused};
	return true;
}
