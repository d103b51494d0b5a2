// What one core shows: leaks, fragmentation, lost threads, and where the most memory is.
#include "analysis/problems/finder.h"

#include <heapcore/analysis/outside.h>

enum {
	NO_FAULT = 20, // divides the weight of what may be meant to be so
	LARGE = 1 << 20,
	LARGE_OUTSIDE = 32 << 20
};

static void write_owner(const struct hc_ownership *ownership, const struct hc_owner *row,
			struct hc_text *out)
{
	const struct hc_owner *root = row;

	while (root->parent)
		root = &ownership->rows.items[root->parent];
	hc_owner_short_path(ownership, NULL, row, out);
	if (*root->where)
		hc_text_printf(out, " (%s)", root->where);
}

// The row that owns the blocks beside most of the free, resident memory, or failing that their
// root. Row 0 stands for what is lost. NULL where there is no such majority.
static const struct hc_owner *find_neighbours_owner(const struct hc_problem_finder *finder)
{
	const struct hc_ownership *ownership = finder->ownership;

	for (int by_root = 0; ownership && by_root < 2; by_root++) {
		HC_AUTO_MAP bytes_by_row = {0};
		HC_EACH(sample, &finder->memory->neighbours) {
			uint32_t row = ownership->row_of[sample->id];
			while (by_root && ownership->rows.items[row].parent)
				row = ownership->rows.items[row].parent;
			if ((*hc_map_at(&bytes_by_row, row) += sample->bytes) >
			    finder->memory->free_resident / 2)
				return &ownership->rows.items[row];
		}
	}
	return NULL;
}

// Only where an allocator has advice: each knows how much free memory is usual for it. Returns the
// bytes that lost blocks keep resident.
static uint64_t find_fragmentation(struct hc_problem_finder *finder)
{
	const struct hc_memory *memory = finder->memory;
	HC_AUTO_TEXT name = {0};

	if (!memory->advice.count)
		return 0;
	const struct hc_owner *owner = find_neighbours_owner(finder);
	bool is_by_leaks = owner && owner == finder->ownership->rows.items;
	struct hc_problem *problem =
		hc_problem_add(finder, HC_PROBLEM_FRAGMENTATION, memory->free_resident, "memory");
	hc_text_printf(&problem->headline, "%s is free but still resident",
		       hc_human_size(problem->bytes).text);
	if (is_by_leaks) {
		hc_text_add(&problem->headline, ", between lost blocks");
	} else if (owner) {
		write_owner(finder->ownership, owner, &name);
		hc_text_printf(&problem->headline, ", between blocks of %s",
			       hc_problem_set_subject(problem, hc_text_get(&name)));
	}
	hc_text_printf(
		&problem->detail,
		"The program has freed it, but the system has not got it back. %s is in use.",
		hc_human_size(memory->used.bytes).text);
	HC_EACH(sentence, &memory->advice)
		hc_text_printf(&problem->advice, "%s%s", problem->advice.length ? "\n" : "",
			       *sentence);
	return is_by_leaks ? problem->bytes : 0;
}

// Appends " in 1,200 cycles of shop::Connection", with its share where there are other causes.
static void name_cause(const struct hc_causes *causes, struct hc_problem *problem)
{
	const struct hc_cause *cause = problem->cause = causes->list.items;
	struct hc_text *out = &problem->headline;

	if (causes->list.count > 1)
		hc_text_printf(out, ", %s of it", hc_human_size(cause->total.bytes).text);
	hc_text_printf(out, " in %s ", hc_grouped(cause->instances).text);
	if (cause->is_cycle)
		hc_text_printf(out, "cycle%s of ", hc_plural(cause->instances));
	else
		hc_text_add(out, "x ");
	hc_text_add(out, hc_problem_set_subject(problem, cause->name));
}

static void advise_on_leak(const struct hc_problem_finder *finder, struct hc_problem *problem)
{
	hc_text_add(&problem->advice,
		    problem->cause->is_cycle
			    ? "The blocks of a cycle keep each other alive. Make one of its "
			      "references weak, or clear it when the work is done."
			    : "Find the code that allocates these blocks, and the path through it "
			      "that does not free them.");
	if (!finder->analysis->record)
		hc_text_add(&problem->advice,
			    " For the call stacks, run the program under heapcore --record.");
}

static void find_leak(struct hc_problem_finder *finder, const struct hc_causes *lost,
		      uint64_t kept_resident)
{
	const struct hc_diff *diff = finder->request.diff;
	struct hc_problem *problem =
		hc_problem_add(finder, HC_PROBLEM_LEAK, lost->total.bytes, "leaks");
	uint64_t growth = diff ? HC_MIN(hc_diff_sum(diff).leaking, problem->bytes) : 0;

	problem->is_sure = finder->request.leaks_are_sure;
	// The holes between lost blocks would close with the leak.
	problem->weight += kept_resident;
	hc_text_printf(&problem->headline, "%s %s lost", hc_human_size(problem->bytes).text,
		       problem->is_sure ? "is" : "may be");
	name_cause(lost, problem);
	if (growth) {
		hc_text_printf(&problem->headline, "; the leak %s",
			       diff->milliseconds ? "grows" : "grew");
		hc_problem_set_growth(finder, problem, growth);
	}
	hc_text_printf(&problem->detail, "That is %s allocation%s, from %s cause%s. %s",
		       hc_grouped(lost->total.count).text, hc_plural(lost->total.count),
		       hc_grouped(lost->list.count).text, hc_plural(lost->list.count),
		       problem->is_sure
			       ? "The program can no longer reach this memory."
			       : "Memory that heapcore could not read may still point at it.");
	if (diff && !growth)
		hc_text_add(&problem->detail, " Nothing more was lost between the snapshots.");
	advise_on_leak(finder, problem);
}

// Finding their causes takes time, so the usual few doubtful blocks are left to `leaks`.
static void find_doubtful(struct hc_problem_finder *finder, const struct hc_doubts *doubts)
{
	const struct hc_heap *heap = finder->analysis->heap;
	uint64_t bytes = hc_heap_total(heap, doubts->anchored).bytes +
			 hc_heap_total(heap, doubts->leaked).bytes;
	const struct hc_causes *causes = bytes > finder->memory->used.bytes / 10
						 ? hc_analysis_doubtful_causes(finder->analysis)
						 : NULL;

	if (!causes || !causes->list.count)
		return;
	struct hc_problem *problem = hc_problem_add(finder, HC_PROBLEM_DOUBTFUL, bytes, "leaks");
	problem->is_sure = false;
	hc_text_printf(&problem->headline, "%s may be lost", hc_human_size(bytes).text);
	name_cause(causes, problem);
	if (problem->cause->doubt)
		hc_text_printf(&problem->detail, "It is doubtful: %s.", problem->cause->doubt);
	hc_text_add(&problem->advice, "If there is more of it in a later core, it is a leak.");
}

static void find_threads(struct hc_problem_finder *finder, struct hc_total threads)
{
	struct hc_problem *problem =
		hc_problem_add(finder, HC_PROBLEM_THREADS, threads.bytes, "list stacks");

	// Most of a stack is never touched.
	problem->weight = HC_MIN(threads.bytes, finder->memory->resident[HC_PART_STACKS]);
	hc_text_printf(&problem->headline, "%s finished thread%s never joined, with %s of stack",
		       hc_grouped(threads.count).text, threads.count == 1 ? " was" : "s were",
		       hc_human_size(threads.bytes).text);
	hc_text_add(&problem->advice, "Join or detach every thread that the program starts.");
}

// It comes after every fault that is known, and before any owner.
static void add_unknown(struct hc_problem_finder *finder, const char *headline, const char *detail)
{
	struct hc_problem *problem = hc_problem_add(finder, HC_PROBLEM_UNKNOWN, 0, "leaks");

	problem->is_sure = false;
	hc_text_add(&problem->headline, headline);
	hc_text_add(&problem->detail, detail);
}

// A large owner explains more than a small fault does, but growth and doubt go before it.
static void weigh_as_no_fault(const struct hc_problem_finder *finder, struct hc_problem *problem)
{
	bool is_large = problem->bytes >= HC_MAX(LARGE, finder->memory->used.bytes / 4);

	problem->weight = is_large ? problem->bytes / NO_FAULT : 0;
	HC_EACH(other, &finder->found)
		if (other->growth || other->kind == HC_PROBLEM_UNKNOWN)
			problem->weight = 0;
}

static void find_mappings(struct hc_problem_finder *finder)
{
	uint64_t bytes = finder->memory->resident[HC_PART_OTHER];

	if (bytes < HC_MAX(LARGE_OUTSIDE, finder->memory->resident_heap / 2))
		return;
	const char *runtime = hc_own_heap_runtime(finder->analysis);
	struct hc_problem *problem =
		hc_problem_add(finder, HC_PROBLEM_MAPPINGS, bytes, "list writable /sortby bytes");
	weigh_as_no_fault(finder, problem);
	hc_text_printf(&problem->headline, "%s is resident in mappings outside malloc",
		       hc_human_size(bytes).text);
	if (runtime)
		hc_text_printf(&problem->headline, ", with the heap of %s", runtime);
	hc_text_add(&problem->detail,
		    "heapcore cannot tell what is in use there, or what is lost.");
}

const struct hc_owner *hc_largest_owner(const struct hc_ownership *ownership)
{
	const struct hc_owner *rows = ownership->rows.items;

	return rows[0].children.count
		       ? hc_owner_accumulation(ownership, &rows[rows[0].children.items[0]])
		       : NULL;
}

static bool is_said_to_grow(const struct hc_problem_finder *finder, const struct hc_owner *root)
{
	HC_EACH(problem, &finder->found)
		if (problem->row && !strcmp(problem->row->root, root->name))
			return true;
	return false;
}

static void find_owner(struct hc_problem_finder *finder)
{
	const struct hc_owner *rows = finder->ownership->rows.items;
	const struct hc_owner *owner = hc_largest_owner(finder->ownership);
	const struct hc_owner *root = owner ? &rows[rows[0].children.items[0]] : NULL;
	HC_AUTO_TEXT name = {0};

	if (!owner || is_said_to_grow(finder, root))
		return;
	struct hc_problem *problem =
		hc_problem_add(finder, HC_PROBLEM_OWNER, owner->held.bytes, "top");
	problem->is_sure = !hc_owner_is_probable(root);
	weigh_as_no_fault(finder, problem);
	write_owner(finder->ownership, owner, &name);
	hc_text_printf(&problem->headline, "%s %sholds the most: %s in %s allocation%s",
		       hc_problem_set_subject(problem, hc_text_get(&name)),
		       problem->is_sure ? "" : "probably ", hc_human_size(problem->bytes).text,
		       hc_grouped(owner->held.count).text, hc_plural(owner->held.count));
	hc_text_printf(&problem->detail, "That is %.0f%% of all that is in use.",
		       100.0 * (double)problem->bytes /
			       (double)HC_MAX(finder->memory->used.bytes, 1));
	if (!finder->request.diff)
		hc_text_add(
			&problem->advice,
			"One core cannot tell whether it grows. To see that, compare several, or "
			"watch the process with --pid and --every.");
}

void hc_find_standing_problems(struct hc_problem_finder *finder)
{
	struct hc_analysis *analysis = finder->analysis;
	uint64_t kept_by_leaks = find_fragmentation(finder);
	const struct hc_causes *lost = finder->ownership ? hc_analysis_leak_causes(analysis) : NULL;
	const struct hc_doubts *doubts = lost ? hc_analysis_doubts(analysis) : NULL;

	if (doubts) {
		if (lost->list.count)
			find_leak(finder, lost, kept_by_leaks);
		find_doubtful(finder, doubts);
		if (doubts->lost_threads.count)
			find_threads(finder, doubts->lost_threads);
		if (!lost->list.count && analysis->heap->hidden_leaks.list.count)
			add_unknown(finder, "Cannot tell whether anything is lost",
				    "No leak shows, but a layer above malloc would hide one.");
	}
	if (finder->request.diff_has_gaps)
		add_unknown(finder, "Cannot tell for sure what grows",
			    "An earlier snapshot has gaps.");
	find_mappings(finder);
	if (doubts)
		find_owner(finder);
}
