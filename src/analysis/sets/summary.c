#include <heapcore/analysis/summary.h>

#include <heapcore/containers/blocks.h>
#include <heapcore/util/work.h>

enum {
	RECENT_BITS = 8
};

struct group_table {
	struct hc_map index_of;
	hc_groups groups;
};

// A thread has a group for each label, and for each size where the label does not identify a block.
struct summarizer {
	struct group_table tally;
	struct recent {
		uint64_t key;
		size_t index;
	} recent[1 << RECENT_BITS]; // spares most look-ups in the map
};

struct summary {
	const struct hc_naming *naming;
	const uint64_t *members;
	bool with_waste;
	struct summarizer *workers[HC_MAX_THREADS];
};

// Blocks of one size stay together whatever they hold: contents are often left over from earlier
// use.
static uint64_t key_of(const struct hc_label *label, uint64_t size)
{
	return hc_label_identifies(label) ? (uintptr_t)label->name : ~size;
}

static bool is_weaker(const struct hc_label *a, const struct hc_label *b)
{
	if (a->confidence != b->confidence)
		return a->confidence < b->confidence;
	return a->source != b->source ? a->source < b->source : a < b;
}

static void add_group(const struct hc_naming *naming, struct group_table *tally,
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
	group->spare += more->spare;
	group->rounding += more->rounding;
	group->headers += more->headers;
	group->measured += more->measured;
	// One name from two sources is only as sure as the weaker.
	if (!hc_label_identifies(group->label) && group->label->name != more->label->name)
		group->label = naming->labels.list.items;
	else if (is_weaker(more->label, group->label))
		group->label = more->label;
}

static struct hc_group *own_group(const struct hc_naming *naming, struct summarizer *worker,
				  hc_id id, uint64_t size)
{
	uint32_t number = hc_labels_number(&naming->labels, id);
	const struct hc_label *label = &naming->labels.list.items[number];
	uint64_t key = hc_hash_mix(number + 1, hc_label_identifies(label) ? 0 : size);
	struct recent *recent = &worker->recent[key % HC_LENGTH(worker->recent)];
	struct group_table *tally = &worker->tally;

	if (recent->key != key || !recent->index) {
		uint64_t *index = hc_map_at(&tally->index_of, key);
		if (!*index) {
			HC_PUSH(&tally->groups, {.label = label, .size = size, .example = id});
			*index = tally->groups.count;
		}
		*recent = (struct recent){key, *index};
	}
	return &tally->groups.items[recent->index - 1];
}

static void add_waste(const struct hc_naming *naming, struct hc_allocation block,
		      struct hc_group *group)
{
	struct hc_fill fill;

	if (!hc_naming_fill(naming, &block, &fill))
		return;
	uint64_t capacity = HC_MIN(fill.capacity, block.size);
	group->spare += capacity - HC_MIN(fill.used, capacity);
	group->rounding += block.size - capacity;
	group->measured++;
}

static void tally_blocks(void *context, size_t from, size_t to, unsigned index)
{
	struct summary *summary = context;
	const struct hc_naming *naming = summary->naming;

	if (!summary->workers[index])
		summary->workers[index] = HC_NEW(struct summarizer);
	struct hc_allocation block = {0};
	for (size_t id = from; (id = hc_bitmap_next(summary->members, id, to)) < to; id++) {
		hc_heap_seek(naming->heap, &block, id);
		// Measuring a container reads its header, which mostly lies just before its blocks.
		if (summary->with_waste && hc_naming_in_container(naming, id))
			hc_block_fetch_ahead(&block);
		struct hc_group *group =
			own_group(naming, summary->workers[index], block.id, block.size);
		hc_total_add(&group->total, (struct hc_total){1, block.size});
		group->size = group->size == block.size ? block.size : 0;
		if (!summary->with_waste)
			continue;
		const struct hc_pattern *pattern = hc_naming_pattern(naming, block.id);
		group->headers += block.region->cells || block.region->stride
					  ? block.region->gap
					  : block.region->header;
		if (pattern ? !pattern->is_node : group->label->source == HC_FROM_DWARF)
			add_waste(naming, block, group);
	}
}

static int larger_first(const void *left, const void *right)
{
	const struct hc_group *a = left, *b = right;

	return a->total.bytes != b->total.bytes ? HC_COMPARE(b->total.bytes, a->total.bytes)
						: HC_COMPARE(a->example, b->example);
}

static void find_main_sites(const struct summary *summary, const struct hc_sites *sites,
			    struct group_table *all)
{
	const struct hc_heap *heap = summary->naming->heap;
	HC_FREE uint64_t *most = hc_alloc(all->groups.count, sizeof(*most));
	HC_AUTO_MAP bytes_of = {0};

	HC_EACH_ALLOCATION(allocation, heap, summary->members, 0, heap->count) {
		const struct hc_site *site = hc_sites_of(sites, allocation.id);
		if (!site)
			continue;
		size_t index = *hc_map_find(&all->index_of,
					    key_of(hc_naming_label(summary->naming, allocation.id),
						   allocation.size)) -
			       1;
		uint64_t bytes =
			*hc_map_at(&bytes_of, hc_hash_mix(hc_hash_text(site->name), index)) +=
			allocation.size;
		if (bytes > most[index]) {
			most[index] = bytes;
			all->groups.items[index].site = site;
		}
	}
}

static void summarize(struct summary summary, const struct hc_sites *sites, hc_groups *out)
{
	const struct hc_naming *naming = summary.naming;
	struct group_table all = {0};

	hc_heap_parallel(naming->heap, "summarizing", tally_blocks, &summary);
	for (struct summarizer **worker = summary.workers;
	     worker < summary.workers + HC_MAX_THREADS; worker++) {
		if (!*worker)
			continue;
		HC_EACH(group, &(*worker)->tally.groups)
			add_group(naming, &all, group);
		hc_map_deinit(&(*worker)->tally.index_of);
		free((*worker)->tally.groups.items);
		free(*worker);
	}
	if (sites && !hc_cancelled())
		find_main_sites(&summary, sites, &all);
	hc_map_deinit(&all.index_of);
	HC_SORT(&all.groups, larger_first);
	*out = all.groups;
}

void hc_summarize(const struct hc_naming *naming, const uint64_t *members, hc_groups *out)
{
	summarize((struct summary){naming, members, .with_waste = false}, NULL, out);
}

void hc_summarize_in_detail(const struct hc_naming *naming, const struct hc_sites *sites,
			    const uint64_t *members, hc_groups *out)
{
	summarize((struct summary){naming, members, .with_waste = true}, sites, out);
}
