#include "commands/reports.h"

#include <heapcore/output/table.h>

#include <inttypes.h>

enum {
	ARENAS_A_SCREEN = 4,
	THREADS_NAMED = 2
};

static const struct {
	const char *key, *sentence;
} residencies[] = {
	[HC_RESIDENCY_EXACT] = {"exact", "RESIDENT is from the kernel's page tables."},
	[HC_RESIDENCY_HOLES] =
		{"holes",
		 "RESIDENT is an estimate: the pages that are no holes in the core's file."},
	[HC_RESIDENCY_ZERO_PAGES] = {"zero pages",
				     "RESIDENT is an estimate: the pages that are not all zeros."},
};

static uint64_t total_resident(const struct hc_memory *memory)
{
	return memory->resident_heap + memory->resident[HC_PART_STACKS] +
	       memory->resident[HC_PART_MODULES] + memory->resident[HC_PART_OTHER];
}

void hc_json_memory_parts(struct hc_out *out, const struct hc_memory *memory)
{
	hc_json_number(out, "total", memory->total);
	hc_json_object(out, "parts");
	hc_json_number(out, "used", memory->used.bytes);
	hc_json_number(out, "overhead", memory->parts[HC_PART_OVERHEAD]);
	hc_json_number(out, "free", hc_memory_free(memory));
	hc_json_number(out, "stacks", memory->parts[HC_PART_STACKS]);
	hc_json_number(out, "modules", memory->parts[HC_PART_MODULES]);
	hc_json_number(out, "other", memory->parts[HC_PART_OTHER]);
	hc_json_object_end(out);
}

static void write_json_arena(struct hc_out *out, const struct hc_arena *arena,
			     const struct hc_arena_memory *figures)
{
	hc_json_object(out, NULL);
	hc_json_address(out, "address", arena->address);
	hc_json_bool(out, "main", arena->is_main);
	hc_json_number(out, "size", arena->size);
	hc_json_number(out, "used", figures->used.bytes);
	hc_json_number(out, "used_count", figures->used.count);
	hc_json_number(out, "free", figures->free.bytes);
	hc_json_number(out, "resident", figures->resident);
	hc_json_number(out, "trimmable", figures->trimmable);
	hc_json_address_or_null(out, "pinned_by", figures->pinned_by);
	hc_json_array(out, "threads");
	HC_EACH(tid, &arena->tids)
		hc_json_number(out, NULL, *tid);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

static bool holds_memory(const struct hc_allocator_memory *figures)
{
	return figures->used || figures->free || figures->overhead;
}

void hc_json_allocators(struct hc_out *out, const struct hc_heap *heap,
			const struct hc_memory *memory)
{
	hc_json_array(out, "allocators");
	for (size_t i = 0; i < heap->allocators.count; i++) {
		const struct hc_allocator_memory *figures = &memory->allocators[i];
		if (!holds_memory(figures))
			continue;
		hc_json_object(out, NULL);
		hc_json_string(out, "name", figures->name);
		hc_json_number(out, "used", figures->used);
		hc_json_number(out, "free", figures->free);
		hc_json_number(out, "overhead", figures->overhead);
		hc_json_number(out, "resident", figures->resident);
		hc_json_number(out, "free_resident", figures->free_resident);
		hc_json_array(out, "advice");
		for (size_t j = 0; j < figures->advice_count; j++)
			hc_json_string(out, NULL, memory->advice.items[figures->first_advice + j]);
		hc_json_array_end(out);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

void hc_json_size_classes(struct hc_out *out, const struct hc_memory *memory, size_t limit)
{
	hc_json_array(out, "size_classes");
	for (size_t i = 0; i < HC_MIN(memory->classes.count, limit); i++) {
		const struct hc_size_class *class = &memory->classes.items[i];
		hc_json_object(out, NULL);
		hc_json_string(out, "allocator", class->allocator);
		hc_json_number(out, "size", class->size);
		hc_json_number(out, "slabs", class->slabs);
		hc_json_number(out, "used", class->used);
		hc_json_number(out, "free", class->free);
		hc_json_number(out, "pinned", class->pinned);
		hc_json_number(out, "pinning", class->pinning);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_json(struct hc_out *out, const struct hc_heap *heap,
		       const struct hc_memory *memory, const struct hc_usage *usage)
{
	hc_json_memory_parts(out, memory);
	hc_json_object(out, "details");
	hc_json_number(out, "used_in_arenas", memory->parts[HC_PART_USED_IN_ARENAS]);
	hc_json_number(out, "used_mapped", memory->parts[HC_PART_USED_MAPPED]);
	hc_json_number(out, "reserved", memory->reserved);
	hc_json_number(out, "unreadable", hc_memory_unreadable(memory));
	HC_EACH(part, &memory->free_parts)
		hc_json_number(out, part->key, part->bytes);
	hc_json_object_end(out);
	hc_json_object(out, "usage");
	hc_json_number(out, "text", usage->text);
	hc_json_number(out, "other_contents", usage->other_contents);
	hc_json_number(out, "spare_capacity", usage->spare_capacity);
	hc_json_number(out, "rounding", usage->rounding);
	hc_json_number(out, "unknown", usage->unknown);
	hc_json_object_end(out);
	hc_json_number(out, "resident", total_resident(memory));
	hc_json_string(out, "residency", residencies[memory->residency].key);
	hc_json_number(out, "free_resident", memory->free_resident);
	hc_json_number(out, "in_holes", memory->in_holes);
	hc_json_number(out, "trimmable", memory->trimmable);
	hc_json_allocators(out, heap, memory);
	hc_json_size_classes(out, memory, SIZE_MAX);
	hc_json_array(out, "arenas");
	for (size_t i = 0; i < heap->arenas.count; i++)
		write_json_arena(out, &heap->arenas.items[i], &memory->arenas[i]);
	hc_json_array_end(out);
	hc_json_array(out, "advice");
	HC_EACH(sentence, &memory->advice)
		hc_json_string(out, NULL, *sentence);
	hc_json_array_end(out);
}

static void add_part(struct hc_table *table, uint64_t size, const uint64_t *resident,
		     const char *name)
{
	hc_table_cell(table, "%s", hc_human_size(size).text);
	hc_table_cell(table, "%s", resident ? hc_human_size(*resident).text : "");
	hc_table_cell(table, "%s", name);
}

static void add_usage(struct hc_table *table, const struct hc_usage *usage)
{
	if (usage->unknown + usage->other_contents >
	    20 * (usage->text + usage->spare_capacity + usage->rounding))
		return;
	add_part(table, usage->text, NULL, "    text");
	add_part(table, usage->other_contents + usage->unknown, NULL, "    other contents");
	add_part(table, usage->spare_capacity, NULL, "    spare capacity of containers");
	add_part(table, usage->rounding, NULL, "    malloc's rounding");
}

static void write_parts(struct hc_out *out, const struct hc_memory *memory,
			const struct hc_usage *usage)
{
	const uint64_t *parts = memory->parts;
	uint64_t resident = total_resident(memory), unreadable = hc_memory_unreadable(memory);
	struct hc_table table = {.alignments = "rrl"};
	HC_FREE char *used = hc_format("  used: %s allocations; %s in arenas, %s mapped",
				       hc_grouped(memory->used.count).text,
				       hc_human_size(parts[HC_PART_USED_IN_ARENAS]).text,
				       hc_human_size(parts[HC_PART_USED_MAPPED]).text);
	HC_AUTO_TEXT unused = {0};

	hc_text_add(&unused, "  free");
	HC_EACH(part, &memory->free_parts)
		hc_text_printf(&unused, "%s %s %s", part == memory->free_parts.items ? ":" : ",",
			       hc_human_size(part->bytes).text, part->phrase);
	hc_table_heading(&table, "SIZE\tRESIDENT\t");
	add_part(&table, memory->used.bytes + parts[HC_PART_OVERHEAD] + hc_memory_free(memory),
		 &memory->resident_heap, "malloc's heap");
	add_part(&table, memory->used.bytes, NULL, used);
	add_usage(&table, usage);
	add_part(&table, parts[HC_PART_OVERHEAD] - unreadable, NULL,
		 memory->classes.count ? "  overhead: malloc's own records"
				       : "  overhead: malloc's headers");
	if (unreadable)
		add_part(&table, unreadable, NULL,
			 "  unreadable: cut off the core, or behind broken headers");
	add_part(&table, hc_memory_free(memory), &memory->free_resident, unused.chars);
	if (memory->in_holes > memory->resident_heap / 20)
		add_part(&table, memory->in_holes, &memory->in_holes,
			 "    in holes, on pages that are in use");
	add_part(&table, parts[HC_PART_STACKS], &memory->resident[HC_PART_STACKS], "stacks");
	add_part(&table, parts[HC_PART_MODULES], &memory->resident[HC_PART_MODULES],
		 "data of the program and its libraries");
	if (memory->reserved)
		add_part(&table, memory->reserved, NULL,
			 "retained: addresses that malloc keeps, without pages");
	add_part(&table, parts[HC_PART_OTHER] - memory->reserved, &memory->resident[HC_PART_OTHER],
		 "other mappings");
	add_part(&table, memory->total, &resident, "all writable memory");
	hc_table_write(&table, out);
	hc_out_styled_line(out, HC_DIM, "%s", residencies[memory->residency].sentence);
}

// Only where there are several, since one alone would repeat the table above.
static void write_allocators(struct hc_out *out, const struct hc_heap *heap,
			     const struct hc_memory *memory)
{
	struct hc_table table = {.alignments = "lrrrr"};
	size_t active = 0;

	for (size_t i = 0; i < heap->allocators.count; i++)
		active += holds_memory(&memory->allocators[i]);
	if (active < 2)
		return;
	hc_table_heading(&table, "ALLOCATOR\tUSED\tFREE\tOVERHEAD\tRESIDENT");
	for (size_t i = 0; i < heap->allocators.count; i++) {
		const struct hc_allocator_memory *figures = &memory->allocators[i];
		uint64_t sizes[] = {figures->used, figures->free, figures->overhead,
				    figures->resident};
		if (!holds_memory(figures))
			continue;
		hc_table_cell(&table, "%s", figures->name);
		for (size_t j = 0; j < HC_LENGTH(sizes); j++)
			hc_table_cell(&table, "%s", hc_human_size(sizes[j]).text);
	}
	hc_table_write(&table, out);
}

static void write_classes(struct hc_out *out, const struct hc_memory *memory, uint64_t limit)
{
	struct hc_table table = {.alignments = "rrrrl"};

	if (memory->classes.count)
		hc_table_heading(&table, "CLASS\tSLABS\tUSED\tFREE\tSLABS THAT ARE MOSTLY FREE");
	for (size_t i = 0; i < HC_MIN(memory->classes.count, limit); i++) {
		const struct hc_size_class *class = &memory->classes.items[i];
		hc_table_cell(&table, "%s B", hc_grouped(class->size).text);
		hc_table_cell(&table, "%s", hc_grouped(class->slabs).text);
		hc_table_cell(&table, "%s", hc_human_size(class->used).text);
		hc_table_cell(&table, "%s", hc_human_size(class->free).text);
		if (class->pinning)
			hc_table_cell(&table, "%s, pinned by %s block%s",
				      hc_human_size(class->pinned).text,
				      hc_grouped(class->pinning).text, hc_plural(class->pinning));
		else
			hc_table_cell(&table, "none");
	}
	hc_table_write(&table, out);
}

static void add_arena(struct hc_table *table, const struct hc_arena *arena,
		      const struct hc_arena_memory *figures, bool knows_threads)
{
	HC_AUTO_TEXT threads = {0};

	for (size_t i = 0; i < HC_MIN(arena->tids.count, THREADS_NAMED); i++)
		hc_text_printf(&threads, "%s%" PRIu32, i ? "," : "", arena->tids.items[i]);
	if (arena->tids.count > THREADS_NAMED)
		hc_text_printf(&threads, " +%zu", arena->tids.count - THREADS_NAMED);
	if (arena->is_main)
		hc_table_cell(table, "main");
	else
		hc_table_cell(table, "%" PRIx64, arena->address);
	hc_table_cell(table, "%s", hc_human_size(arena->size).text);
	hc_table_cell(table, "%s", hc_human_size(figures->used.bytes).text);
	hc_table_cell(table, "%s", hc_human_size(figures->trimmable).text);
	hc_table_cell(table, "%s", threads.length ? threads.chars : knows_threads ? "none" : "-");
	if (!figures->pinned_by)
		hc_table_cell(table, "%s", hc_grouped(figures->used.count).text);
	else
		hc_table_cell(table, "%s, last %" PRIx64, hc_grouped(figures->used.count).text,
			      figures->pinned_by);
}

static void write_arenas(struct hc_out *out, const struct hc_heap *heap,
			 const struct hc_memory *memory, uint64_t limit)
{
	HC_FREE_VEC HC_VEC(struct {
		uint64_t smallness;
		size_t index;
	}) order = {0};
	struct hc_table table = {.alignments = "lrrrll"};

	HC_EACH(arena, &heap->arenas)
		if (arena->size || !memory->classes.count)
			HC_PUSH(&order, {~arena->size, arena - heap->arenas.items});
	if (memory->classes.count && order.count < 2) // it would only repeat the totals
		return;
	HC_SORT(&order, hc_compare_u64);
	if (order.count)
		hc_table_heading(&table, "ARENA\tSIZE\tUSED\tTRIMMABLE\tTHREADS\tPINNED BY");
	for (size_t i = 0; i < HC_MIN(order.count, limit); i++)
		add_arena(&table, &heap->arenas.items[order.items[i].index],
			  &memory->arenas[order.items[i].index], !memory->classes.count);
	hc_table_write(&table, out);
	if (order.count > limit)
		hc_out_line(out, "(%" PRIu64 " more; see: memory /limit %zu)", order.count - limit,
			    order.count);
}

extern const struct hc_command hc_command_memory;

static struct hc_error *run_memory(struct hc_session *session, struct hc_args args)
{
	uint64_t limit = ARENAS_A_SCREEN;
	struct hc_error *error = hc_take_limit(&args, &limit);

	if (error || args.count)
		return error ? error : hc_usage_error(&hc_command_memory, "memory takes no set");
	const struct hc_memory *memory = hc_analysis_memory(session->analysis);
	const struct hc_usage *usage = hc_analysis_usage(session->analysis);
	if (!memory || !usage)
		return hc_error_cancelled();
	if (session->settings->json) {
		write_json(session->out, session->analysis->heap, memory, usage);
		return NULL;
	}
	write_parts(session->out, memory, usage);
	write_allocators(session->out, session->analysis->heap, memory);
	write_classes(session->out, memory, limit);
	write_arenas(session->out, session->analysis->heap, memory, limit);
	HC_EACH(sentence, &memory->advice)
		hc_out_styled_line(session->out, HC_BOLD, "%s", *sentence);
	hc_write_notes(session);
	bool is_mostly_other = memory->resident[HC_PART_OTHER] > memory->resident_heap;
	hc_out_line(session->out, "Next: %s",
		    is_mostly_other ? "list writable" : "top, for what holds the used memory");
	return NULL;
}

const struct hc_command hc_command_memory = {
	.name = "memory",
	.usage = "[/limit N]",
	.summary = "Account for every writable byte",
	.details = "TRIMMABLE is resident memory that malloc_trim(0), or another allocator's "
		   "purge, would\n"
		   "give back. glibc's free() shrinks an arena only down to the last of the "
		   "allocations that\n"
		   "pin it. /limit shows more arenas and size classes.\n",
	.examples = "memory\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_memory,
};
