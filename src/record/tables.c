// Reads the recorder's tables, and joins each entry with the allocation that it describes.
#include "record/reader.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

_Static_assert((int)HC_RECORD_ONE == (int)HCR_ONE_BLOCK, "counts are copied as they are");

// An entry for a block that is not in use is no damage: the recorder may have missed a call.
static void join_entry(struct hc_record_reader *reader, uint64_t address, uint64_t entry,
		       uint32_t stamp)
{
	struct hc_record_tables *tables = reader->tables;
	uint32_t index = reader->newest_stack - hcr_entry_stack(entry);
	hc_id id = hc_heap_find_start(reader->heap, address);

	if (index >= tables->stacks.count || !tables->stacks.items[index].depth ||
	    hcr_entry_key(entry) != hcr_key(~address)) {
		hc_record_damaged(reader);
		return;
	}
	if (!hc_heap_is_used(reader->heap, id) || tables->notes[id].stack)
		return;
	uint64_t size = hc_heap_get(reader->heap, id).size;
	if (hcr_entry_size(entry) > size)
		return;
	uint32_t slack = hcr_entry_size(size - hcr_entry_size(entry));
	uint64_t weight = hcr_weight(tables->sample_interval, size - slack);

	tables->notes[id] = (struct hc_record_note){index + 1, slack, stamp};
	tables->latest_time = HC_MAX(tables->latest_time, hcr_stamp_time(stamp));
	hc_total_add(&tables->stacks.items[index].live,
		     (struct hc_total){weight, hcr_weighted(weight, size - slack)});
}

static void read_recent(struct hc_record_reader *reader)
{
	struct hcr_recent recent[HCR_RECENT_SLOTS];

	if (!hc_record_take(reader, reader->record->header.recent, recent, sizeof(recent)))
		return;
	for (const struct hcr_recent *slot = recent; slot < recent + HC_LENGTH(recent); slot++) {
		uint64_t address = ~slot->inverted_address & reader->heap->mem->address_mask;
		if (!slot->inverted_address)
			continue;
		*hc_map_at(&reader->overruled, address) = true;
		if (slot->entry)
			join_entry(reader, address, slot->entry, slot->stamp);
	}
}

static void read_table(struct hc_record_reader *reader, uint64_t link, uint64_t region,
		       struct hcr_bucket *buckets)
{
	if (hcr_link_class(link) >= HCR_TABLE_CLASSES) {
		hc_record_damaged(reader);
		return;
	}
	size_t count = hcr_class_buckets(hcr_link_class(link));
	if (!hc_record_take(reader, hcr_link_address(link), buckets, count * sizeof(*buckets)))
		return;
	for (const struct hcr_bucket *bucket = buckets; bucket < buckets + count; bucket++) {
		for (size_t i = 0; i < HCR_BUCKET_SLOTS; i++) {
			uint64_t entry = bucket->entries[i];
			uint64_t address = region << HCR_REGION_BITS | hcr_entry_offset(entry);
			if (entry && !hc_map_find(&reader->overruled, address))
				join_entry(reader, address, entry, bucket->stamps[i]);
		}
	}
}

static void read_blocks(struct hc_record_reader *reader)
{
	enum {
		SLOTS = 1 << HCR_LEVEL_BITS
	};
	HC_FREE uint64_t *directory = hc_alloc(SLOTS, sizeof(*directory));
	HC_FREE uint64_t *leaf = hc_alloc(SLOTS, sizeof(*leaf));
	HC_FREE struct hcr_bucket *buckets =
		hc_alloc(hcr_class_buckets(HCR_TABLE_CLASSES - 1), sizeof(*buckets));

	if (!hc_record_take(reader, reader->record->header.directory, directory,
			    SLOTS * sizeof(*directory)))
		return;
	for (uint64_t i = 0; i < SLOTS; i++) {
		if (!directory[i] ||
		    !hc_record_take(reader, directory[i], leaf, SLOTS * sizeof(*leaf)))
			continue;
		for (uint64_t j = 0; j < SLOTS && !hc_cancelled(); j++)
			if (leaf[j])
				read_table(reader, leaf[j], i * SLOTS + j, buckets);
	}
}

// The recorder may have been thinning them out, so only those that rise are kept.
static void read_moments(struct hc_record_tables *tables, const struct hcr_header *header)
{
	size_t count = HC_MIN(header->moment_count, HCR_MOST_MOMENTS);

	HC_PUSH(&tables->moments, (struct hc_record_moment){0, 0});
	for (size_t i = 0; i <= count; i++) {
		struct hcr_moment moment = i < count ? header->moments[i] : header->latest;
		struct hc_record_moment last = HC_LAST(&tables->moments);
		if (moment.time > last.time && moment.recorded > last.recorded)
			HC_PUSH(&tables->moments,
				(struct hc_record_moment){moment.time, moment.recorded});
	}
}

struct hc_record_tables *hc_record_tables_read(const struct hc_record *record,
					       const struct hc_heap *heap)
{
	if (!record->has_header)
		return NULL;
	struct hc_record_tables *tables = HC_NEW(struct hc_record_tables);
	struct hc_record_reader reader = {.record = record, .heap = heap, .tables = tables};

	tables->sample_interval = record->header.sample_interval;
	tables->latest_time = record->header.latest.time;
	tables->missed = record->header.missed;
	tables->stack_memory = record->header.stack_memory;
	tables->shortened = record->header.shortened;
	tables->dropped = record->header.dropped;
	tables->is_attached = record->header.is_attached;
	tables->can_be_bypassed = record->header.can_be_bypassed;
	tables->is_damaged = record->lost_chunks;
	tables->notes = hc_alloc_table(heap->count + 1, sizeof(*tables->notes));
	HC_EACH(chunk, &record->chunks)
		reader.budget += hc_mem_present(&record->core->mem, *chunk);
	read_moments(tables, &record->header);
	hc_record_read_stacks(&reader);
	read_recent(&reader);
	read_blocks(&reader);
	hc_map_deinit(&reader.overruled);
	return tables;
}

void hc_record_tables_destroy(struct hc_record_tables *tables)
{
	if (!tables)
		return;
	free(tables->stacks.items);
	free(tables->frames.items);
	free(tables->script_frames.items);
	free(tables->places.items);
	free(tables->unloaded);
	free(tables->moments.items);
	hc_free_table(tables->notes);
	hc_names_deinit(&tables->strings);
	free(tables);
}

bool hc_record_find_stack(const struct hc_record_tables *tables, hc_id id, uint32_t *stack)
{
	*stack = tables->notes[id].stack - 1;
	return tables->notes[id].stack;
}

bool hc_record_find(const struct hc_record_tables *tables, const struct hc_allocation *allocation,
		    struct hc_record_block *out)
{
	const struct hc_record_note *note = &tables->notes[allocation->id];

	if (!hc_record_find_stack(tables, allocation->id, &out->stack))
		return false;
	out->requested = allocation->size - note->slack;
	out->time = hcr_stamp_time(note->stamp);
	out->weight = tables->profiler
			      ? hc_record_sample_weight(tables->sample_interval, out->requested)
			      : hcr_weight(tables->sample_interval, out->requested);
	return true;
}

double hc_record_progress(const struct hc_record_tables *tables, uint64_t time)
{
	size_t passed = HC_COUNT_UP_TO(&tables->moments, time);

	if (passed == tables->moments.count)
		return 1;
	struct hc_record_moment from = tables->moments.items[passed - 1];
	struct hc_record_moment to = tables->moments.items[passed];
	double share = (double)(time - from.time) / (double)(to.time - from.time);
	return ((double)from.recorded + share * (double)(to.recorded - from.recorded)) /
	       (double)HC_LAST(&tables->moments).recorded;
}
