#include <heapcore/analysis/look_alikes.h>

#include <string.h>

struct by_type {
	struct hc_map numbers; // from a type's hash to an index below, plus one
	HC_VEC(struct hc_look_alikes) all;
};

static void *build(struct hc_analysis *analysis)
{
	const struct hc_ownership *ownership = hc_analysis_ownership(analysis);

	if (!ownership)
		return NULL;
	struct by_type *table = HC_NEW(struct by_type);
	HC_RESERVE(&table->all, ownership->rows.count);
	HC_EACH(row, &ownership->rows) {
		if (!row->type || !row->own.count || row->is_stale)
			continue;
		uint64_t *number = hc_map_at(&table->numbers, hc_hash_text(row->type));
		if (!*number) {
			HC_PUSH(&table->all, {0, row});
			*number = table->all.count;
		}
		struct hc_look_alikes *alikes = &table->all.items[*number - 1];
		alikes->count += row->own.count;
		alikes->row = row->own.count > alikes->row->own.count ? row : alikes->row;
	}
	return table;
}

static void destroy(void *result)
{
	struct by_type *table = result;

	hc_map_deinit(&table->numbers);
	free(table->all.items);
	free(table);
}

const struct hc_look_alikes *hc_analysis_look_alikes(struct hc_analysis *analysis,
						     const struct hc_label *label)
{
	static const struct hc_stage stage = {build, destroy};
	const char *type = label ? hc_label_type(label) : NULL;

	if (!type || (label->source != HC_FROM_DWARF && label->source != HC_FROM_VTABLE) ||
	    strpbrk(type, "<[") || hc_starts_with(type, "std::"))
		return NULL;
	const struct by_type *table = hc_analysis_stage(analysis, &stage);
	const uint64_t *number = table ? hc_map_find(&table->numbers, hc_hash_text(type)) : NULL;

	return number ? &table->all.items[*number - 1] : NULL;
}
