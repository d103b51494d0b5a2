// Reads the recorder's tables, and joins each entry with the allocation that it describes.
#include "record/reader.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

_Static_assert((int)HC_RECORD_ONE == (int)HCR_ONE_BLOCK, "counts are copied as they are");

struct reader {
	const struct hc_record *record;
	const struct hc_heap *heap;
	struct hc_record_tables *tables;
	// Sound tables never overlap, so no more is read than the recorder has. That bounds the
	// work wherever damaged links lead.
	uint64_t budget;
	HC_VEC(struct hcr_module) modules; // newest first
	uint32_t newest_stack;
	struct hc_map overruled; // the addresses of recent blocks
};

static bool damaged(struct reader *reader)
{
	reader->tables->is_damaged = true;
	return false;
}

static bool take(struct reader *reader, uint64_t address, void *out, uint64_t size)
{
	const struct hc_range *chunk = HC_RANGE_FIND(&reader->record->chunks, address);

	if (!chunk || size > chunk->end - address || size > reader->budget)
		return damaged(reader);
	reader->budget -= size;
	return hc_mem_read(&reader->record->core->mem, address, out, size) || damaged(reader);
}

static void read_modules(struct reader *reader)
{
	struct hcr_module module;

	for (uint64_t at = reader->record->header.newest_module;
	     at && take(reader, at, &module, sizeof(module)); at = module.previous) {
		if (reader->modules.count && module.id != HC_LAST(&reader->modules).id - 1) {
			damaged(reader);
			return;
		}
		module.name[sizeof(module.name) - 1] = '\0';
		HC_PUSH(&reader->modules, module);
	}
}

static struct hc_record_frame decode_frame(struct reader *reader, uint64_t word)
{
	uint64_t pc = word & ((1ULL << HCR_ADDRESS_BITS) - 1), id = word >> HCR_ADDRESS_BITS;
	uint64_t index = reader->modules.count ? reader->modules.items[0].id - id : 0;

	if (!id || index >= reader->modules.count || !reader->modules.items[index].is_unloaded)
		return (struct hc_record_frame){pc, NULL};
	const struct hcr_module *module = &reader->modules.items[index];
	return (struct hc_record_frame){
		pc - module->start,
		hc_names_intern(&reader->tables->strings, hc_base_name(module->name))};
}

static const char *function_name(unsigned function)
{
	static const char *const names[] = {[HCR_MALLOC] = "malloc",
					    [HCR_CALLOC] = "calloc",
					    [HCR_REALLOC] = "realloc",
					    [HCR_MEMALIGN] = "memalign",
					    [HCR_ALIGNED_ALLOC] = "aligned_alloc",
					    [HCR_POSIX_MEMALIGN] = "posix_memalign",
					    [HCR_VALLOC] = "valloc",
					    [HCR_PVALLOC] = "pvalloc"};

	return function < HC_LENGTH(names) ? names[function] : NULL;
}

// Newest first, as they are linked.
static void read_stacks(struct reader *reader)
{
	struct hc_record_tables *tables = reader->tables;
	uint64_t frames[HCR_MOST_FRAMES];
	struct hcr_stack stack;

	for (uint64_t at = reader->record->header.newest_stack;
	     at && !hc_cancelled() && take(reader, at, &stack, sizeof(stack));
	     at = stack.previous) {
		if (!tables->stacks.count)
			reader->newest_stack = stack.id;
		if (stack.id != reader->newest_stack - tables->stacks.count || !stack.depth ||
		    stack.depth > HCR_MOST_FRAMES ||
		    !take(reader, at + sizeof(stack), frames, stack.depth * sizeof(*frames))) {
			damaged(reader);
			return;
		}
		HC_PUSH(&tables->stacks, (struct hc_record_stack){
						 .first_frame = tables->frames.count,
						 .depth = stack.depth,
						 .function = function_name(stack.function),
						 .first_time = stack.first_time,
						 .allocated = {stack.count, stack.bytes},
					 });
		for (uint32_t i = 0; i < stack.depth; i++)
			HC_PUSH(&tables->frames, decode_frame(reader, frames[i]));
	}
}

// An entry for a block that is not in use is no damage: the recorder may have missed a call.
static void join_entry(struct reader *reader, uint64_t address, uint64_t entry, uint32_t stamp)
{
	struct hc_record_tables *tables = reader->tables;
	uint32_t index = reader->newest_stack - hcr_entry_stack(entry);
	hc_id id = hc_heap_find_start(reader->heap, address);

	if (index >= tables->stacks.count || hcr_entry_key(entry) != hcr_key(~address)) {
		damaged(reader);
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

static void read_recent(struct reader *reader)
{
	struct hcr_recent recent[HCR_RECENT_SLOTS];

	if (!take(reader, reader->record->header.recent, recent, sizeof(recent)))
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

static void read_table(struct reader *reader, uint64_t link, uint64_t region,
		       struct hcr_bucket *buckets)
{
	if (hcr_link_class(link) >= HCR_TABLE_CLASSES) {
		damaged(reader);
		return;
	}
	size_t count = hcr_class_buckets(hcr_link_class(link));
	if (!take(reader, hcr_link_address(link), buckets, count * sizeof(*buckets)))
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

static void read_blocks(struct reader *reader)
{
	enum {
		SLOTS = 1 << HCR_LEVEL_BITS
	};
	HC_FREE uint64_t *directory = hc_alloc(SLOTS, sizeof(*directory));
	HC_FREE uint64_t *leaf = hc_alloc(SLOTS, sizeof(*leaf));
	HC_FREE struct hcr_bucket *buckets =
		hc_alloc(hcr_class_buckets(HCR_TABLE_CLASSES - 1), sizeof(*buckets));

	if (!take(reader, reader->record->header.directory, directory, SLOTS * sizeof(*directory)))
		return;
	for (uint64_t i = 0; i < SLOTS; i++) {
		if (!directory[i] || !take(reader, directory[i], leaf, SLOTS * sizeof(*leaf)))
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
	struct reader reader = {.record = record, .heap = heap, .tables = tables};

	tables->sample_interval = record->header.sample_interval;
	tables->latest_time = record->header.latest.time;
	tables->missed = record->header.missed;
	tables->stack_memory = record->header.stack_memory;
	tables->shortened = record->header.shortened;
	tables->dropped = record->header.dropped;
	tables->can_be_bypassed = record->header.can_be_bypassed;
	tables->is_damaged = record->lost_chunks;
	tables->notes = hc_alloc_table(heap->count + 1, sizeof(*tables->notes));
	HC_EACH(chunk, &record->chunks)
		reader.budget += hc_mem_present(&record->core->mem, *chunk);
	read_moments(tables, &record->header);
	read_modules(&reader);
	read_stacks(&reader);
	read_recent(&reader);
	read_blocks(&reader);
	hc_map_deinit(&reader.overruled);
	free(reader.modules.items);
	return tables;
}

void hc_record_tables_destroy(struct hc_record_tables *tables)
{
	if (!tables)
		return;
	free(tables->stacks.items);
	free(tables->frames.items);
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
