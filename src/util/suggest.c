#include <heapcore/util/text.h>

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum {
	LONGEST_COMPARED = 80,
	CONTAINS = 3
};

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
static unsigned edit_distance(const char *a, const char *b)
{
	size_t a_length = strlen(a), b_length = strlen(b);
	unsigned char cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

	if (a_length > LONGEST_COMPARED || b_length > LONGEST_COMPARED)
		return UINT_MAX;
	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			bool same = tolower((unsigned char)a[i - 1]) ==
				    tolower((unsigned char)b[j - 1]);
			int best = HC_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = HC_MIN(best, cost[i - 1][j - 1] + !same);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = HC_MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void hc_suggester_offer(struct hc_suggester *suggester, const char *candidate)
{
	size_t length = strlen(suggester->typed);
	const char *unqualified = strrchr(candidate, ':');
	unsigned distance = edit_distance(suggester->typed, candidate);

	if (unqualified) {
		unsigned without_scope = edit_distance(suggester->typed, unqualified + 1);
		distance = HC_MIN(distance, without_scope);
	}
	if (distance > (length > 4 ? 2 : 1)) {
		if (length < 3 || !strcasestr(candidate, suggester->typed))
			return;
		distance = CONTAINS;
	}
	unsigned at = suggester->count;
	for (; at && suggester->distance[at - 1] > distance; at--) {
		if (at < HC_LENGTH(suggester->best)) {
			suggester->best[at] = suggester->best[at - 1];
			suggester->distance[at] = suggester->distance[at - 1];
		}
	}
	if (at < HC_LENGTH(suggester->best)) {
		suggester->best[at] = candidate;
		suggester->distance[at] = distance;
		suggester->count += suggester->count < HC_LENGTH(suggester->best);
	}
}

void hc_suggester_write(const struct hc_suggester *suggester, const char *otherwise,
			struct hc_text *out)
{
	for (unsigned i = 0;
	     i < suggester->count && suggester->distance[i] == suggester->distance[0]; i++)
		hc_text_printf(out, "%s'%s'", i ? " or " : "; did you mean ", suggester->best[i]);
	hc_text_add(out, suggester->count ? "?" : otherwise);
}
