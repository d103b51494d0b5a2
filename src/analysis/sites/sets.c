// Narrows and groups sets of allocations by what the recorder knows of them.
#include "analysis/sites/table.h"

#include <heapcore/heap/allocator.h>
#include <heapcore/util/work.h>

#include <stdio.h>

enum {
	LEAST_FOR_A_BUSY_SITE = 100
};

static const struct {
	const char *name, *short_name;
	uint64_t length;
} units[] = {
	{"us", "us", 1},	{"ms", "ms", 1000},	{"s", "", 1000000},
	{"min", "m", 60000000}, {"h", "h", 3600000000}, {"d", "d", 86400000000},
};

bool hc_parse_age(const char *text, uint64_t *age)
{
	size_t length = strspn(text, "0123456789.");
	HC_FREE char *digits = hc_strndup(text, length);
	char *end;
	double number = strtod(digits, &end);

	for (size_t i = 0; length && !*end && i < HC_LENGTH(units); i++) {
		double product = number * (double)units[i].length + 0.5;
		if (product < (double)INT64_MAX &&
		    (strcmp(text + length, units[i].name) == 0 ||
		     strcmp(text + length, units[i].short_name) == 0)) {
			*age = (uint64_t)product;
			return true;
		}
	}
	return false;
}

struct hc_number hc_human_age(uint64_t age)
{
	struct hc_number out;
	size_t unit = HC_LENGTH(units) - 1;

	while (unit && age < units[unit].length)
		unit--;
	double number = (double)age / (double)units[unit].length;
	snprintf(out.text, sizeof(out.text), "%.*f %s", unit && number < 9.95, number,
		 units[unit].name);
	return out;
}

static bool has_any(const struct hc_sites *sites, struct hc_frame_run run, const uint64_t *frames)
{
	for (size_t depth = 0; depth < run.count; depth++)
		if (hc_bit_test(frames, hc_sites_index_in(sites, run, depth)))
			return true;
	return false;
}

void hc_sites_keep_function(const struct hc_sites *sites, const char *text, uint64_t *members)
{
	size_t stack_count = sites->tables->stacks.count;
	HC_FREE uint64_t *frames = hc_bitmap_create(sites->frames.list.count);
	HC_FREE uint64_t *stacks = hc_bitmap_create(stack_count);
	uint32_t stack;

	for (size_t i = 0; i < sites->frames.list.count; i++)
		if (sites->frames.list.items[i].function &&
		    strstr(sites->frames.list.items[i].function, text))
			hc_bit_set(frames, i);
	for (size_t i = 0; i < stack_count; i++)
		if (has_any(sites, sites->stacks[i].native, frames) ||
		    has_any(sites, sites->stacks[i].script, frames))
			hc_bit_set(stacks, i);
	HC_EACH_BIT(id, members, sites->heap->count)
		if (!hc_record_find_stack(sites->tables, id, &stack) || !hc_bit_test(stacks, stack))
			hc_bit_clear(members, id);
}

void hc_sites_keep_ages(const struct hc_sites *sites, uint64_t least, uint64_t most,
			uint64_t *members)
{
	struct hc_recorded origin;

	HC_EACH_ALLOCATION(allocation, sites->heap, members, 0, sites->heap->count)
		if (!hc_sites_recorded(sites, &allocation, &origin) || origin.age < least ||
		    origin.age > most)
			hc_bit_clear(members, allocation.id);
}

// A row while it is being added up; its counts are in units of HC_RECORD_ONE.
struct tally {
	struct hc_site_row row;
	double weighted_ages;
	uint64_t example_age;
	uint64_t all_leaked, all_held; // its blocks in the whole heap
};

static void add_member(struct tally *tally, const struct hc_allocation *allocation,
		       struct hc_recorded origin, bool is_leaked)
{
	struct hc_site_row *row = &tally->row;
	struct hc_total part = {origin.weight, origin.weight * allocation->size / HC_RECORD_ONE};
	bool is_first = !row->total.count, has_leaked = row->leaked.count;

	if (is_first || is_leaked > has_leaked ||
	    (is_leaked == has_leaked && origin.age > tally->example_age)) {
		row->example = allocation->address;
		row->example_id = allocation->id;
		tally->example_age = origin.age;
	}
	row->newest = is_first ? origin.age : HC_MIN(row->newest, origin.age);
	row->oldest = HC_MAX(row->oldest, origin.age);
	tally->weighted_ages += (double)origin.age * (double)origin.weight;
	row->requested += origin.weight * origin.requested / HC_RECORD_ONE;
	hc_total_add(&row->total, part);
	if (is_leaked)
		hc_total_add(&row->leaked, part);
}

static void note_leaks(const struct hc_sites *sites, const uint64_t *leaked, struct tally *tallies)
{
	HC_EACH_BIT(id, sites->heap->used, sites->heap->count) {
		const struct hc_site *site = hc_sites_of(sites, id);
		if (site && hc_bit_test(leaked, id))
			tallies[site->index].all_leaked++;
		else if (site)
			tallies[site->index].all_held++;
	}
}

static void add_unrecorded(const struct hc_heap *heap, const struct hc_allocation *allocation,
			   struct hc_site_rows *out)
{
	struct hc_total one = {1, allocation->size};

	hc_total_add(&out->unrecorded, one);
	if (heap->allocators.items[allocation->region->allocator].ops->runtime &&
	    hc_heap_is_used(heap, allocation->id))
		hc_total_add(&out->in_runtime, one);
}

static struct hc_site_row finish_row(const struct tally *tally, const struct hc_site *site)
{
	struct hc_site_row row = tally->row;
	double mean = row.total.count ? tally->weighted_ages / (double)row.total.count : 0;

	row.site = site;
	row.verdict = site->verdict;
	// Stale words often keep a few of many lost blocks anchored.
	if (site->verdict == HC_SITE_BOUNDED && tally->all_leaked > tally->all_held)
		row.verdict = tally->all_held ? HC_SITE_MOSTLY_LOST : HC_SITE_LOST;
	row.mean_age = mean < (double)row.oldest ? (uint64_t)mean : row.oldest;
	row.total.count = hc_sites_whole(row.total.count);
	row.leaked.count = hc_sites_whole(row.leaked.count);
	return row;
}

static int compare_rows(const void *left, const void *right)
{
	const struct hc_site_row *a = left, *b = right;

	if (a->total.bytes != b->total.bytes)
		return HC_COMPARE(b->total.bytes, a->total.bytes);
	if (a->example != b->example)
		return HC_COMPARE(a->example, b->example);
	if (a->site->allocated.count != b->site->allocated.count)
		return HC_COMPARE(b->site->allocated.count, a->site->allocated.count);
	return HC_COMPARE(a->site->index, b->site->index);
}

struct hc_site_rows hc_sites_group(const struct hc_sites *sites, const uint64_t *members,
				   const uint64_t *leaked, bool with_empty)
{
	HC_FREE struct tally *tallies = hc_alloc(sites->list.count + 1, sizeof(*tallies));
	struct hc_site_rows out = {0};
	struct hc_recorded origin;

	HC_EACH_ALLOCATION(allocation, sites->heap, members, 0, sites->heap->count) {
		if (hc_cancelled())
			break;
		hc_total_add(&out.all, (struct hc_total){1, allocation.size});
		if (hc_sites_recorded(sites, &allocation, &origin))
			add_member(&tallies[origin.site->index], &allocation, origin,
				   leaked && hc_bit_test(leaked, allocation.id));
		else
			add_unrecorded(sites->heap, &allocation, &out);
	}
	if (leaked)
		note_leaks(sites, leaked, tallies);
	HC_EACH(site, &sites->list)
		if (tallies[site->index].row.total.count ||
		    (with_empty && site->allocated.count >= LEAST_FOR_A_BUSY_SITE))
			HC_PUSH(&out.rows, finish_row(&tallies[site->index], site));
	HC_SORT(&out.rows, compare_rows);
	return out;
}
