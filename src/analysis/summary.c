#include <heapcore/analysis/summary.h>

#include <heapcore/util/work.h>

struct tally {
	struct hc_map index_of;
	hc_groups groups;
};

struct summary {
	const struct hc_types *types;
	const uint64_t *members;
	struct tally tallies[HC_MAX_THREADS];
};

// Blocks of one size stay together whatever they hold: contents are often left over from earlier
// use.
static uint64_t key_of(const struct hc_group *group)
{
	return hc_type_is_known(group->type) ? (uintptr_t)group->type->name : ~group->size;
}

static void add_group(const struct hc_types *types, struct tally *tally,
		      const struct hc_group *more)
{
	uint64_t *index = hc_map_at(&tally->index_of, key_of(more));

	if (!*index) {
		HC_PUSH(&tally->groups, *more);
		*index = tally->groups.count;
		return;
	}
	struct hc_group *group = &tally->groups.items[*index - 1];
	hc_total_add(&group->total, more->total);
	group->size = group->size == more->size ? more->size : 0;
	group->example = HC_MIN(group->example, more->example);
	if (group->type == more->type)
		return;
	// One name from two sources is only as sure as the weaker.
	if (!hc_type_is_known(group->type))
		group->type = types->list.items;
	else if (more->type->source < group->type->source ||
		 (more->type->source == group->type->source && more->type < group->type))
		group->type = more->type;
}

static void tally_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct summary *summary = context;
	const struct hc_types *types = summary->types;

	HC_EACH_ALLOCATION(allocation, types->roots->heap, summary->members, from, to)
		add_group(types, &summary->tallies[worker],
			  &(struct hc_group){{1, allocation.size},
					     hc_types_of(types, allocation.id),
					     allocation.size,
					     allocation.id});
}

static int larger_first(const void *left, const void *right)
{
	const struct hc_group *a = left, *b = right;

	return a->total.bytes != b->total.bytes ? HC_COMPARE(b->total.bytes, a->total.bytes)
						: HC_COMPARE(a->example, b->example);
}

void hc_summarize(const struct hc_naming *naming, const uint64_t *members, hc_groups *out)
{
	struct summary summary = {.types = naming->types, .members = members};
	struct tally all = {0};

	hc_heap_parallel(naming->types->roots->heap, "summarizing", tally_block, &summary);
	for (struct tally *tally = summary.tallies; tally < summary.tallies + HC_MAX_THREADS;
	     tally++) {
		HC_EACH(group, &tally->groups)
			add_group(naming->types, &all, group);
		hc_map_deinit(&tally->index_of);
		free(tally->groups.items);
	}
	hc_map_deinit(&all.index_of);
	HC_SORT(&all.groups, larger_first);
	*out = all.groups;
}
