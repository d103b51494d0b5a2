// The owners and the mappings that grow. Leaks have their growth added in standing.c.
#include "analysis/problems/finder.h"

#include <heapcore/analysis/growth.h>
#include <heapcore/util/times.h>

enum {
	MOST_NAMED = 3,
	ALWAYS_WORTH_NAMING = 64 << 10,
	SLIVER = 20 // as a divisor of the largest growth
};

static size_t count_rises(const struct hc_diff *diff, const struct hc_growth_group *group)
{
	size_t rises = 0;

	for (size_t at = 1; at < diff->snapshot_count; at++)
		rises += group->totals[at].bytes > group->totals[at - 1].bytes;
	return rises;
}

static void describe_course(const struct hc_diff *diff, const struct hc_growth_group *group,
			    struct hc_text *out)
{
	size_t intervals = diff->snapshot_count - 1, rises = count_rises(diff, group);

	hc_text_printf(out, "It gained %s", hc_human_size(group->growth).text);
	if (diff->milliseconds)
		hc_text_printf(out, " in %s", hc_human_duration(diff->milliseconds).text);
	hc_text_printf(out, " and now holds %s",
		       hc_human_size(group->totals[intervals].bytes).text);
	if (intervals == 1)
		hc_text_add(out, ". Two snapshots cannot tell whether that goes on.");
	else if (rises == intervals)
		hc_text_add(out, ". It rose with every snapshot.");
	else
		hc_text_printf(out, ". It rose in %zu of the %zu intervals.", rises, intervals);
}

static void describe_row(const struct hc_diff *diff, const struct hc_diff_row *row,
			 struct hc_text *out)
{
	int64_t more =
		(int64_t)(row->totals[diff->snapshot_count - 1].count - row->totals[0].count);

	hc_text_printf(out, " The largest part, %s, is ", hc_human_size(row->growth).text);
	if (more > 1)
		hc_text_printf(out, "%s x ", hc_grouped(more).text);
	hc_text_add(out, row->block);
	if (strcmp(row->path, row->root) != 0)
		hc_text_printf(out, " at %s", row->path);
	hc_text_add(out, ".");
}

static const struct hc_diff_row *chief_row(const struct hc_diff *diff,
					   const struct hc_growth_group *group)
{
	HC_EACH(index, &group->rows)
		if (diff->rows.items[*index].trend == HC_TREND_GROWING)
			return &diff->rows.items[*index];
	return NULL;
}

// The length of the longest start of a row's path under which nearly all of its group's growth
// lies. It ends before the first container's elements, and before any step without a name.
static size_t growing_part_of_path(const struct hc_diff *diff, const struct hc_growth_group *group,
				   const struct hc_diff_row *chief)
{
	size_t length = strlen(chief->root);

	while (hc_starts_with(chief->path, chief->root) && chief->path[length] == '.') {
		size_t longer = length + 1 + strcspn(chief->path + length + 1, ".[-+ ");
		int64_t growth = 0;
		HC_EACH(index, &group->rows) {
			const struct hc_diff_row *row = &diff->rows.items[*index];
			if (!strncmp(row->path, chief->path, longer) &&
			    strchr(".[-+ ", row->path[longer]))
				growth += row->growth;
		}
		if (growth < group->growth - group->growth / 5)
			break;
		length = longer;
	}
	return length;
}

static struct hc_problem *add_growth(struct hc_problem_finder *finder, const char *subject,
				     bool is_plural, uint64_t growth)
{
	struct hc_problem *problem = hc_problem_add(finder, HC_PROBLEM_GROWTH, growth, "top");
	const struct hc_diff *diff = finder->request.diff;

	problem->is_sure = !finder->request.diff_has_gaps && !diff->mismatch &&
			   hc_analysis_is_reliable(finder->analysis);
	hc_text_printf(&problem->headline, "%s %s%s", hc_problem_set_subject(problem, subject),
		       problem->is_sure ? "" : "perhaps ",
		       !diff->milliseconds ? "grew"
		       : is_plural	   ? "grow"
					   : "grows");
	hc_problem_set_growth(finder, problem, growth);
	return problem;
}

static void add_owner(struct hc_problem_finder *finder, const struct hc_growth_group *group,
		      int64_t heap_growth)
{
	const struct hc_diff *diff = finder->request.diff;
	struct hc_problem *problem = add_growth(finder, group->name, false, group->growth);

	problem->row = chief_row(diff, group);
	describe_course(diff, group, &problem->detail);
	if (problem->row) {
		size_t length = growing_part_of_path(diff, group, problem->row);
		if (length > strlen(problem->row->root) && length <= HC_LONGEST_SUBJECT)
			hc_text_printf(&problem->headline, ", mostly in %.*s", (int)length,
				       problem->row->path);
		describe_row(diff, problem->row, &problem->detail);
	}
	if (heap_growth < group->growth / 2)
		hc_text_printf(&problem->detail,
			       " The heap as a whole changed by %s, so memory may only have moved "
			       "from one owner to another.",
			       hc_signed_size(heap_growth).text);
	hc_text_add(&problem->advice,
		    "The program still holds this memory, so it is not lost, only kept. Look for "
		    "the code that adds to it, and for what should remove entries or limit their "
		    "number.");
}

static void add_outside(struct hc_problem_finder *finder, const struct hc_growth_group *group)
{
	struct hc_problem *problem = add_growth(finder, group->name, true, group->growth);
	bool is_stacks = group->kind == HC_MEMORY_STACKS;

	describe_course(finder->request.diff, group, &problem->detail);
	problem->command = is_stacks ? "list stacks" : "list writable /sortby bytes";
	hc_text_add(&problem->advice,
		    is_stacks
			    ? "Look for the code that starts threads, and see that each ends and "
			      "is joined or detached."
			    : "This memory is not malloc's. Look for calls of mmap without "
			      "munmap, or use the runtime's own tools where it has a heap there.");
}

// Where the heap as a whole did not grow, only a rise from each snapshot to the next tells growth
// from memory that changed hands.
static bool grows(const struct hc_diff *diff, const struct hc_growth_group *group,
		  int64_t heap_growth)
{
	if (group->trend != HC_TREND_GROWING)
		return false;
	return group->kind != HC_MEMORY_ALLOCATIONS || heap_growth > 0 ||
	       (diff->snapshot_count > 2 && count_rises(diff, group) == diff->snapshot_count - 1);
}

void hc_find_growth_problems(struct hc_problem_finder *finder)
{
	const struct hc_diff *diff = finder->request.diff;
	HC_AUTO_GROWTH_GROUPS groups = hc_growth_groups_of(diff);
	int64_t heap_growth = hc_diff_sum(diff).used;
	uint64_t least = HC_MAX(HC_MIN(ALWAYS_WORTH_NAMING, finder->memory->used.bytes / 100), 1);
	struct hc_total rest = {0};
	size_t named = 0;

	HC_EACH(group, &groups) {
		if (!grows(diff, group, heap_growth))
			continue;
		if (group->kind != HC_MEMORY_ALLOCATIONS) {
			add_outside(finder, group);
		} else if (named < MOST_NAMED && group->rising >= least) {
			add_owner(finder, group, heap_growth);
			least = HC_MAX(least, group->rising / SLIVER);
			named++;
		} else {
			hc_total_add(&rest, (struct hc_total){1, group->rising});
		}
	}
	if (HC_MIN(rest.bytes, (uint64_t)HC_MAX(heap_growth, 0)) < least)
		return;
	HC_FREE char *others = hc_format("%s %s owner%s", hc_grouped(rest.count).text,
					 named ? "more" : "small", hc_plural(rest.count));
	hc_text_truncate(&add_growth(finder, others, rest.count > 1, rest.bytes)->subject, 0);
}
