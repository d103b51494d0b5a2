#include <heapcore/analysis/timeline.h>

#include <heapcore/util/work.h>

// Names the series, and maps the index of each site to its own.
static void choose_series(const struct hc_site_rows *grouped, struct hc_map *series_of,
			  struct hc_timeline *out)
{
	struct hc_names names = {0};
	HC_FREE uint64_t *bytes = hc_alloc(grouped->rows.count + 1, sizeof(*bytes));

	HC_EACH(row, &grouped->rows)
		bytes[hc_names_add(&names, row->site->name)] += row->total.bytes;
	for (; out->count < HC_MIN(names.list.count, HC_TIMELINE_NAMES); out->count++) {
		size_t best = 0;
		for (size_t i = 1; i < names.list.count; i++)
			best = bytes[i] > bytes[best] ? i : best;
		if (!bytes[best])
			break;
		bytes[best] = 0;
		HC_EACH(row, &grouped->rows) {
			if (hc_names_add(&names, row->site->name) != best)
				continue;
			out->series[out->count].name = row->site->name;
			*hc_map_at(series_of, row->site->index) = out->count;
		}
	}
	hc_names_deinit(&names);
}

void hc_timeline_of(const struct hc_sites *sites, const struct hc_heap *heap,
		    struct hc_timeline *out)
{
	struct hc_site_rows grouped = hc_sites_group(sites, heap->used, NULL, false);
	HC_AUTO_MAP series_of = {0};
	struct hc_recorded origin;

	*out = (struct hc_timeline){.duration = hc_sites_tables(sites)->latest_time};
	choose_series(&grouped, &series_of, out);
	free(grouped.rows.items);
	size_t others = out->count;
	HC_EACH_ALLOCATION(allocation, heap, heap->used, 0, heap->count) {
		if (hc_cancelled())
			return;
		if (!hc_sites_recorded(sites, &allocation, &origin))
			continue;
		const uint64_t *named = hc_map_find(&series_of, origin.site->index);
		uint64_t time = out->duration - HC_MIN(origin.age, out->duration);
		out->series[named ? *named : others]
			.bytes[time / (out->duration / HC_TIMELINE_STEPS + 1)] +=
			origin.weight * allocation.size / HC_RECORD_ONE;
		out->count = named ? out->count : others + 1;
	}
}
