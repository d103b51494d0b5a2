#include <heapcore/analysis/summary.h>

#include <heapcore/util/work.h>

struct tally {
	struct hc_map index_of;
	hc_groups groups;
};

struct summary {
	const struct hc_naming *naming;
	const uint64_t *members;
	struct tally tallies[HC_MAX_THREADS];
};

// Blocks of one size stay together whatever they hold: contents are often left over from earlier
// use.
static uint64_t key_of(const struct hc_label *type, uint64_t size)
{
	return hc_label_identifies(type) ? (uintptr_t)type->name : ~size;
}

static bool is_weaker(const struct hc_label *a, const struct hc_label *b)
{
	if (a->confidence != b->confidence)
		return a->confidence < b->confidence;
	return a->source != b->source ? a->source < b->source : a < b;
}

static void add_group(const struct hc_naming *naming, struct tally *tally,
		      const struct hc_group *more)
{
	uint64_t *index = hc_map_at(&tally->index_of, key_of(more->label, more->size));

	if (!*index) {
		HC_PUSH(&tally->groups, *more);
		*index = tally->groups.count;
		return;
	}
	struct hc_group *group = &tally->groups.items[*index - 1];
	hc_total_add(&group->total, more->total);
	group->size = group->size == more->size ? more->size : 0;
	group->example = HC_MIN(group->example, more->example);
	if (group->label == more->label)
		return;
	// One name from two sources is only as sure as the weaker.
	if (!hc_label_identifies(group->label))
		group->label = naming->labels.list.items;
	else if (is_weaker(more->label, group->label))
		group->label = more->label;
}

static void tally_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct summary *summary = context;
	const struct hc_naming *naming = summary->naming;

	HC_EACH_ALLOCATION(allocation, naming->heap, summary->members, from, to)
		add_group(naming, &summary->tallies[worker],
			  &(struct hc_group){.total = {1, allocation.size},
					     .label = hc_naming_label(naming, allocation.id),
					     .size = allocation.size,
					     .example = allocation.id});
}

static int larger_first(const void *left, const void *right)
{
	const struct hc_group *a = left, *b = right;

	return a->total.bytes != b->total.bytes ? HC_COMPARE(b->total.bytes, a->total.bytes)
						: HC_COMPARE(a->example, b->example);
}

void hc_summarize(const struct hc_naming *naming, const uint64_t *members, hc_groups *out)
{
	struct summary summary = {.naming = naming, .members = members};
	struct tally all = {0};

	hc_heap_parallel(naming->heap, "summarizing", tally_block, &summary);
	for (struct tally *tally = summary.tallies; tally < summary.tallies + HC_MAX_THREADS;
	     tally++) {
		HC_EACH(group, &tally->groups)
			add_group(naming, &all, group);
		hc_map_deinit(&tally->index_of);
		free(tally->groups.items);
	}
	hc_map_deinit(&all.index_of);
	HC_SORT(&all.groups, larger_first);
	HC_EACH(group, &all.groups) // for transition.h
		group->type = &naming->types->list[group->label - naming->labels.list.items];
	*out = all.groups;
}

struct waste {
	uint64_t spare, rounding, headers, measured;
};

struct details {
	const struct hc_naming *naming;
	const struct hc_sites *sites;
	const uint64_t *members;
	struct hc_map index_of;
	uint32_t *index_of_label; // plus one; 0 for a label whose blocks are grouped by size
	uint64_t *declared;	  // members that debug information may know the fill of
	struct waste *wastes[HC_MAX_THREADS];
};

static size_t group_of(const struct details *details, const struct hc_allocation *allocation)
{
	const struct hc_naming *naming = details->naming;
	uint32_t index = details->index_of_label[hc_labels_number(&naming->labels, allocation->id)];
	const uint64_t *by_size = index ? NULL : hc_map_find(&details->index_of, ~allocation->size);

	return by_size ? *by_size : index - (index != 0);
}

static void add_fill(struct waste *waste, const struct hc_allocation *allocation,
		     struct hc_fill fill)
{
	uint64_t capacity = HC_MIN(fill.capacity, allocation->size);

	waste->spare += capacity - HC_MIN(fill.used, capacity);
	waste->rounding += allocation->size - capacity;
	waste->measured++;
}

static void measure_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct details *details = context;
	const struct hc_naming *naming = details->naming;
	struct hc_fill fill;

	HC_EACH_ALLOCATION(allocation, naming->heap, details->members, from, to) {
		struct waste *waste = &details->wastes[worker][group_of(details, &allocation)];
		enum hc_name_source source = hc_naming_label(naming, allocation.id)->source;
		const struct hc_pattern *pattern = hc_naming_pattern(naming, allocation.id);
		waste->headers += allocation.region->cells ? allocation.region->gap
							   : allocation.region->header;
		if (pattern && !pattern->is_node && hc_naming_fill(naming, &allocation, &fill))
			add_fill(waste, &allocation, fill);
		else if (!pattern && source == HC_FROM_DWARF)
			hc_bit_set(details->declared, allocation.id);
	}
}

static void find_main_sites(const struct details *details, hc_groups *groups)
{
	const struct hc_heap *heap = details->naming->heap;
	HC_FREE uint64_t *most = hc_alloc(groups->count, sizeof(*most));
	HC_AUTO_MAP bytes_of = {0};

	HC_EACH_ALLOCATION(allocation, heap, details->members, 0, heap->count) {
		const struct hc_site *site = hc_sites_of(details->sites, allocation.id);
		if (!site)
			continue;
		size_t index = group_of(details, &allocation);
		uint64_t bytes =
			*hc_map_at(&bytes_of, hc_hash_mix(hc_hash_text(site->name), index)) +=
			allocation.size;
		if (bytes > most[index]) {
			most[index] = bytes;
			groups->items[index].site = site;
		}
	}
}

void hc_summary_add_details(const struct hc_naming *naming, const struct hc_sites *sites,
			    const uint64_t *members, hc_groups *groups)
{
	const struct hc_heap *heap = naming->heap;
	struct hc_fill fill;

	if (!groups->count || hc_cancelled())
		return;
	struct details details = {.naming = naming,
				  .sites = sites,
				  .members = members,
				  .index_of_label =
					  hc_alloc(naming->labels.list.count, sizeof(uint32_t)),
				  .declared = hc_bitmap_create(heap->count)};
	HC_EACH(group, groups)
		*hc_map_at(&details.index_of, key_of(group->label, group->size)) =
			group - groups->items;
	HC_EACH(type, &naming->labels.list) {
		const uint64_t *index = hc_label_identifies(type)
						? hc_map_find(&details.index_of, key_of(type, 0))
						: NULL;
		details.index_of_label[type - naming->labels.list.items] = index ? *index + 1 : 0;
	}
	// The extra rows keep the threads' tables off each other's cache lines.
	for (unsigned i = 0; i < hc_threads(); i++)
		details.wastes[i] = hc_alloc(groups->count + 2, sizeof(struct waste));

	hc_heap_parallel(heap, "measuring capacity", measure_block, &details);
	HC_EACH_ALLOCATION(allocation, heap, details.declared, 0, heap->count)
		if (!hc_cancelled() && hc_naming_fill(naming, &allocation, &fill))
			add_fill(&details.wastes[0][group_of(&details, &allocation)], &allocation,
				 fill);
	if (sites)
		find_main_sites(&details, groups);

	for (unsigned i = 0; i < hc_threads(); i++) {
		HC_EACH(group, groups) {
			const struct waste *waste = &details.wastes[i][group - groups->items];
			group->spare += waste->spare;
			group->rounding += waste->rounding;
			group->headers += waste->headers;
			group->measured += waste->measured;
		}
		free(details.wastes[i]);
	}
	hc_map_deinit(&details.index_of);
	free(details.index_of_label);
	free(details.declared);
}
