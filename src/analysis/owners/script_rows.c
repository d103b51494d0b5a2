#include "analysis/owners/script_rows.h"

#include <heapcore/naming/script.h>
#include <heapcore/util/work.h>

enum {
	SAMPLES = 4,
	LEAST_SHARE_WITH_REMARK = 10000 // as a divisor
};

// For one row. Of each residue of a hash of their ids, it keeps the object with the greatest hash.
struct survey {
	uint64_t samples[SAMPLES]; // the hash above the id; 0 for none
};

struct surveying {
	const struct hc_ownership *ownership;
	const struct hc_naming *naming;
	struct survey *rows[HC_MAX_THREADS];
};

static void survey_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct surveying *surveying = context;
	const struct hc_ownership *ownership = surveying->ownership;
	const struct hc_naming *naming = surveying->naming;

	if (!surveying->rows[worker])
		surveying->rows[worker] = hc_alloc(ownership->rows.count, sizeof(struct survey));
	for (size_t id = from; id < to; id++) {
		const struct hc_owner *row = &ownership->rows.items[ownership->row_of[id]];
		if (!row->is_script || hc_naming_label(naming, id)->is_part)
			continue;
		struct survey *survey = &surveying->rows[worker][ownership->row_of[id]];
		uint64_t hash = hc_hash_mix(1, id), sample = (hash >> 32 | 1) << 32 | id;
		survey->samples[hash % SAMPLES] = HC_MAX(survey->samples[hash % SAMPLES], sample);
	}
}

// Only what most of the samples agree on holds for the row.
static void remark_on(struct hc_ownership *ownership, const struct hc_naming *naming,
		      struct hc_owner *row, const uint64_t *samples)
{
	const char *remarks[SAMPLES];
	size_t count = 0;

	for (size_t i = 0; i < SAMPLES; i++) {
		HC_AUTO_TEXT text = {0};
		if (!samples[i])
			continue;
		struct hc_allocation object = hc_heap_get(naming->heap, (hc_id)samples[i]);
		hc_script_write_remark(naming, &object, &text);
		remarks[count++] =
			text.length ? hc_names_intern(&ownership->strings, text.chars) : NULL;
	}
	for (size_t i = 0; i < count; i++) {
		size_t votes = 0;
		for (size_t j = 0; j < count; j++)
			votes += remarks[i] == remarks[j];
		if (4 * votes >= 3 * count)
			row->remark = remarks[i];
	}
}

void hc_describe_script_rows(struct hc_ownership *ownership, const struct hc_naming *naming)
{
	struct surveying surveying = {ownership, .naming = naming};

	if (!naming->scripts)
		return;
	hc_heap_parallel(naming->heap, "adding up", survey_block, &surveying);
	for (size_t index = 0; index < ownership->rows.count; index++) {
		struct hc_owner *row = &ownership->rows.items[index];
		uint64_t samples[SAMPLES] = {0}, any = 0;
		for (unsigned worker = 0; worker < hc_threads(); worker++)
			for (size_t i = 0; surveying.rows[worker] && i < SAMPLES; i++)
				samples[i] = HC_MAX(samples[i],
						    surveying.rows[worker][index].samples[i]);
		for (size_t i = 0; i < SAMPLES; i++)
			any = HC_MAX(any, samples[i]);
		if (!any)
			continue;
		row->example = (hc_id)any;
		struct hc_allocation example = hc_heap_get(naming->heap, row->example);
		if (row->instances != 1 ||
		    !hc_script_count_entries(naming, &example, &row->entries))
			row->entries = 0;
		if (row->held.bytes >= ownership->rows.items->held.bytes / LEAST_SHARE_WITH_REMARK)
			remark_on(ownership, naming, row, samples);
	}
	for (unsigned worker = 0; worker < hc_threads(); worker++)
		free(surveying.rows[worker]);
}
