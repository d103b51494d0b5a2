// Tells mapped chunks from data that imitates their header.
//
// A chunk that some word points at is very likely real. Among the others, the real ones are those
// that make the count and the bytes come out as malloc has them. Chunks of one length cannot be
// told apart that way, so an answer that takes only some of them is no answer.
#include "glibc/mapped.h"

enum {
	MOST_TRIES = 1 << 20,
	MOST_LENGTHS = 64
};

struct length_group {
	uint64_t length, count;
};

struct length_choice {
	HC_VEC(struct length_group) groups;
	struct hc_mapped_totals totals;
	unsigned tries, solutions;
	uint64_t taken; // of the last solution: a bit for each group
};

// Recurses once for each group, of which there are few.
static void try_groups(struct length_choice *choice, size_t index, uint64_t count, uint64_t bytes,
		       uint64_t taken, bool is_partial)
{
	if (++choice->tries > MOST_TRIES || count > choice->totals.count ||
	    bytes > choice->totals.bytes)
		return;
	if (index == choice->groups.count) {
		if (hc_mapped_match_totals(choice->totals, count, bytes)) {
			choice->solutions += is_partial ? 2 : 1;
			choice->taken = taken;
		}
		return;
	}
	struct length_group group = choice->groups.items[index];
	for (uint64_t some = 0; some <= group.count && choice->tries <= MOST_TRIES; some++)
		try_groups(choice, index + 1, count + some, bytes + some * group.length,
			   taken | (uint64_t)(some > 0) << index,
			   is_partial || (some && some < group.count));
}

static size_t group_of(struct length_choice *choice, const struct hc_mapped *mapped)
{
	HC_EACH(group, &choice->groups)
		if (group->length == hc_range_size(mapped->mapping))
			return group - choice->groups.items;
	HC_PUSH(&choice->groups, {hc_range_size(mapped->mapping), 0});
	return choice->groups.count - 1;
}

static bool is_disjoint(const hc_mapped_chunks *chunks)
{
	for (size_t i = 1; i < chunks->count; i++)
		if (chunks->items[i].mapping.start < chunks->items[i - 1].mapping.end)
			return false;
	return true;
}

// Takes all of `sure`, and chooses among the candidates that lie outside those.
static bool choose(const struct hc_glibc *glibc, hc_mapped_chunks *candidates,
		   const hc_mapped_chunks *sure)
{
	struct length_choice choice = {.totals = glibc->mapped};
	HC_FREE_VEC hc_mapped_chunks open = {0};
	HC_FREE_VEC hc_mapped_chunks chosen = {0};
	uint64_t bytes = 0;

	HC_EACH(mapped, sure) {
		bytes += hc_range_size(mapped->mapping);
		HC_PUSH(&chosen, *mapped);
	}
	HC_EACH(mapped, candidates) {
		size_t next = HC_RANGE_INDEX(sure, mapped->mapping.start);
		if ((next < sure->count && sure->items[next].mapping.start < mapped->mapping.end) ||
		    choice.groups.count > MOST_LENGTHS)
			continue;
		size_t group = group_of(&choice, mapped);
		choice.groups.items[group].count++;
		HC_PUSH(&open, *mapped);
	}
	if (choice.groups.count <= MOST_LENGTHS)
		try_groups(&choice, 0, sure->count, bytes, 0, false);
	bool is_unique = choice.solutions == 1 && choice.tries <= MOST_TRIES;
	HC_EACH(mapped, &open)
		if (is_unique && choice.taken >> group_of(&choice, mapped) & 1)
			HC_PUSH(&chosen, *mapped);
	free(choice.groups.items);
	HC_SORT(&chosen, hc_compare_u64);
	if (!is_unique || !is_disjoint(&chosen))
		return false;
	candidates->count = 0;
	HC_EACH(mapped, &chosen)
		HC_PUSH(candidates, *mapped);
	return true;
}

bool hc_mapped_drop_lookalikes(const struct hc_glibc *glibc, hc_mapped_chunks *candidates)
{
	HC_AUTO_MAP pointed_at = {0};
	HC_FREE_VEC hc_mapped_chunks sure = {0};

	HC_EACH(mapped, candidates)
		hc_map_at(&pointed_at, mapped->contents.start);
	hc_glibc_find_pointers(glibc, &pointed_at);
	HC_EACH(mapped, candidates)
		if (*hc_map_at(&pointed_at, mapped->contents.start) &&
		    (!sure.count || HC_LAST(&sure).mapping.end <= mapped->mapping.start))
			HC_PUSH(&sure, *mapped);
	return choose(glibc, candidates, &sure) ||
	       choose(glibc, candidates, &(hc_mapped_chunks){0});
}
