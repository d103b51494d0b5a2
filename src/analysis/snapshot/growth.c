#include <heapcore/analysis/growth.h>

#include <assert.h>

static char *group_name(const struct hc_diff_row *row)
{
	if (row->kind != HC_MEMORY_ALLOCATIONS)
		return hc_strdup(row->name);
	if (row->is_leaked || !*row->root)
		return hc_strdup(row->is_leaked ? "(leaked)" : "(no known owner)");
	return *row->where ? hc_format("%s (%s)", row->root, row->where) : hc_strdup(row->root);
}

// What rises in one row and falls as much in another has only moved.
static void judge(struct hc_growth_group *group, const struct hc_diff *diff)
{
	uint64_t rising = 0;
	bool has_shrinking_row = false;

	HC_EACH(index, &group->rows) {
		const struct hc_diff_row *row = &diff->rows.items[*index];
		if (row->trend == HC_TREND_LEAKING || row->trend == HC_TREND_GROWING)
			rising += HC_MAX(row->growth, 0);
		has_shrinking_row |= row->trend == HC_TREND_SHRINKING;
	}
	group->rising = HC_MIN(rising, (uint64_t)HC_MAX(group->growth, 0));
	if (group->rising && group->rising >= (uint64_t)group->growth / 10)
		group->trend = group->is_leaked ? HC_TREND_LEAKING : HC_TREND_GROWING;
	else
		group->trend = has_shrinking_row && group->growth < 0 ? HC_TREND_SHRINKING
								      : HC_TREND_STEADY;
}

static int larger_growth_first(const void *left, const void *right)
{
	const struct hc_growth_group *a = left, *b = right;

	return HC_COMPARE(b->growth, a->growth) ?: HC_COMPARE(a->rows.items[0], b->rows.items[0]);
}

hc_growth_groups hc_growth_groups_of(const struct hc_diff *diff)
{
	hc_growth_groups groups = {0};
	struct hc_names names = {0};

	HC_EACH(row, &diff->rows) {
		HC_FREE char *name = group_name(row);
		uint32_t index = hc_names_add(&names, name);
		if (index == groups.count)
			HC_PUSH(&groups, {.name = HC_TAKE(name),
					  .kind = row->kind,
					  .is_leaked = row->is_leaked,
					  .totals = hc_alloc(diff->snapshot_count,
							     sizeof(struct hc_total))});
		assert(index < groups.count);
		struct hc_growth_group *group = &groups.items[index];
		group->growth += row->growth;
		HC_PUSH(&group->rows, row - diff->rows.items);
		for (size_t at = 0; at < diff->snapshot_count; at++)
			hc_total_add(&group->totals[at], row->totals[at]);
	}
	HC_EACH(group, &groups)
		judge(group, diff);
	HC_SORT(&groups, larger_growth_first);
	hc_names_deinit(&names);
	return groups;
}

void hc_growth_groups_deinit(hc_growth_groups *groups)
{
	HC_EACH(group, groups) {
		free(group->name);
		free(group->totals);
		free(group->rows.items);
	}
	free(groups->items);
}
