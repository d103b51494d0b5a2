// Rows match on the most specific key that all snapshots can be trusted to share.
//
// With the same sources of names, that is the owner and the type, or the size where there is no
// type; offsets are left out unless the build is the same. With different sources it is the size
// alone, since better names must not look like growth. For the same reason a size whose count
// never changes cannot grow: its blocks have only changed hands.
#include <heapcore/analysis/diff.h>

#include <heapcore/util/text.h>

// Sizes with fewer blocks than this share a row, so that a buffer that doubles stays in one.
enum {
	OWN_ROW_FROM = 16
};

struct group {
	struct hc_total *totals;
	const struct hc_snapshot_row *chief; // names the group: the largest of the best named
	bool has_many_sizes;
};

struct grouping {
	size_t width;
	struct hc_names keys;
	HC_VEC(struct group) groups;
};

struct comparison {
	size_t count;
	bool same_sources, same_build, has_sites, has_fills;
	struct grouping by_size, by_key_and_size, final;

	struct hc_text key;
};

const char *hc_trend_name(enum hc_trend trend)
{
	return (const char *[]){"leaking", "growing", "steady", "shrinking"}[trend];
}

static bool have_same_sources(const struct hc_snapshot *a, const struct hc_snapshot *b)
{
	HC_AUTO_MAP levels = {0};

	for (int side = 0; side < 2; side++) {
		HC_EACH(source, side ? &b->sources : &a->sources) {
			const char *equals = strrchr(*source, '=');
			HC_FREE char *name = hc_strndup(*source, equals ? equals - *source : 0);
			uint64_t *level = hc_map_at(&levels, hc_hash_text(name));
			if (side && *level && *level != hc_hash_text(*source))
				return false;
			*level = hc_hash_text(*source);
		}
	}
	return true;
}

static void add_part(struct comparison *comparison, const char *text)
{
	for (; *text; text++) {
		if (!comparison->same_build &&
		    (hc_starts_with(text, "+0x") || hc_starts_with(text, "-0x")))
			text += 2 + strspn(text + 3, "0123456789abcdef");
		else
			hc_text_append(&comparison->key, text, 1);
	}
	hc_text_add(&comparison->key, "\n");
}

static bool has_type(const struct comparison *comparison, const struct hc_snapshot_row *row)
{
	return comparison->same_sources && *row->type && !row->is_guess;
}

enum sizing {
	WITH_SIZE,
	WITHOUT_SIZE,
	SIZE_ALONE
};

static const char *key_of(struct comparison *comparison, const struct hc_snapshot_row *row,
			  enum sizing sizing)
{
	hc_text_truncate(&comparison->key, 0);
	hc_text_printf(&comparison->key, "%d %d %ju\n", sizing, row->is_leaked,
		       sizing == WITHOUT_SIZE ? 0 : (uintmax_t)row->size);
	if (sizing == SIZE_ALONE || !comparison->same_sources)
		return comparison->key.chars;
	add_part(comparison, row->owner);
	add_part(comparison, row->where);
	add_part(comparison, has_type(comparison, row) ? row->type : "");
	add_part(comparison, comparison->has_sites ? row->site : "");
	hc_text_printf(&comparison->key, "%d",
		       comparison->has_fills && sizing == WITH_SIZE ? row->fill : 0);
	return comparison->key.chars;
}

static struct group *group_for(struct grouping *grouping, const char *key)
{
	uint32_t index = hc_names_add(&grouping->keys, key);

	if (index == grouping->groups.count)
		HC_PUSH(&grouping->groups,
			{.totals = hc_alloc(grouping->width, sizeof(struct hc_total))});
	return &grouping->groups.items[index];
}

static void add_to(struct grouping *grouping, const char *key, size_t snapshot,
		   const struct hc_snapshot_row *row)
{
	struct group *group = group_for(grouping, key);
	const struct hc_snapshot_row *chief = group->chief;

	hc_total_add(&group->totals[snapshot], row->total);
	group->has_many_sizes |= chief && chief->size != row->size;
	if (!chief ||
	    row->total.bytes * (*row->type ? 8 : 1) >= chief->total.bytes * (*chief->type ? 8 : 1))
		group->chief = row;
}

static bool is_constant(const struct group *group, size_t width)
{
	for (size_t i = 1; i < width; i++)
		if (group->totals[i].count != group->totals[0].count)
			return false;
	return true;
}

static uint64_t largest_count(const struct group *group, size_t width)
{
	uint64_t largest = 0;

	for (size_t i = 0; i < width; i++)
		largest = HC_MAX(largest, group->totals[i].count);
	return largest;
}

static const char *final_key(struct comparison *comparison, const struct hc_snapshot_row *row)
{
	const struct group *sized =
		group_for(&comparison->by_key_and_size, key_of(comparison, row, WITH_SIZE));
	const struct group *all =
		group_for(&comparison->by_size, key_of(comparison, row, SIZE_ALONE));

	if (is_constant(all, comparison->count) && !is_constant(sized, comparison->count))
		return key_of(comparison, row, SIZE_ALONE);
	// A lost block never changes its size, so there it always tells causes apart.
	bool is_rare = !row->is_leaked && largest_count(sized, comparison->count) < OWN_ROW_FROM;
	return key_of(comparison, row,
		      has_type(comparison, row) || is_rare ? WITHOUT_SIZE : WITH_SIZE);
}

static char *name_of(const struct comparison *comparison, const struct group *group)
{
	const struct hc_snapshot_row *row = group->chief;
	struct hc_text name = {0};

	if (*row->owner)
		hc_text_printf(&name, "%s%s%s  ", row->owner, *row->where ? ", " : "", row->where);
	if (*row->type)
		hc_text_printf(&name, "%s%s", row->type, row->is_guess ? " (a guess)" : "");
	else if (group->has_many_sizes)
		hc_text_add(&name, "blocks of several sizes");
	else
		hc_text_printf(&name, "%s-byte blocks",
			       hc_grouped(row->total.bytes / HC_MAX(row->total.count, 1)).text);
	if (comparison->has_sites && *row->site)
		hc_text_printf(&name, "  from %s", row->site);
	return hc_text_take(&name);
}

// A bounded queue gains or loses a block, and malloc rounds the same request in two ways.
static bool is_noise(struct hc_total before, struct hc_total after)
{
	enum {
		ROUNDING = 16,
		STRAY_BLOCKS = 2,
		MANY = 32
	};
	uint64_t blocks = llabs((int64_t)(after.count - before.count)),
		 bytes = llabs((int64_t)(after.bytes - before.bytes));

	if (blocks && (blocks > STRAY_BLOCKS || before.count < MANY))
		return false;
	return bytes <=
	       ROUNDING * after.count + blocks * 2 * (before.bytes / HC_MAX(before.count, 1));
}

static enum hc_trend trend_of(const struct hc_diff_row *row, size_t count)
{
	struct hc_total first = row->totals[0], last = row->totals[count - 1];

	if (row->is_leaked && last.count != first.count)
		return last.count > first.count ? HC_TREND_LEAKING : HC_TREND_SHRINKING;
	if (row->is_leaked || is_noise(first, last))
		return HC_TREND_STEADY;
	if (row->growth < 0)
		return HC_TREND_SHRINKING;
	// Many blocks that have stopped multiplying are a cache that has filled. A single buffer
	// grows in leaps, so a pause says nothing.
	struct hc_total recent = row->totals[count - 2];
	return last.count >= OWN_ROW_FROM && (last.bytes < recent.bytes || is_noise(recent, last))
		       ? HC_TREND_STEADY
		       : HC_TREND_GROWING;
}

static int by_growth(const void *left, const void *right)
{
	const struct hc_diff_row *a = left, *b = right;

	if (a->growth != b->growth)
		return HC_COMPARE(b->growth, a->growth);
	if (a->totals[0].bytes != b->totals[0].bytes)
		return HC_COMPARE(b->totals[0].bytes, a->totals[0].bytes);
	return strcmp(a->name, b->name);
}

static void release(struct grouping *grouping)
{
	HC_EACH(group, &grouping->groups)
		free(group->totals);
	free(grouping->groups.items);
	hc_names_deinit(&grouping->keys);
}

static struct comparison begin_comparison(const struct hc_snapshot *const *snapshots, size_t count)
{
	struct comparison comparison = {.count = count,
					.same_sources = true,
					.same_build = *snapshots[0]->build,
					.has_sites = true,
					.has_fills = true,
					.by_size.width = count,
					.by_key_and_size.width = count,
					.final.width = count};

	for (size_t i = 0; i < count; i++) {
		comparison.same_sources &= have_same_sources(snapshots[i], snapshots[count - 1]);
		comparison.same_build &= !strcmp(snapshots[i]->build, snapshots[0]->build);
		comparison.has_sites &= snapshots[i]->has_sites;
		comparison.has_fills &= snapshots[i]->has_fills;
	}
	return comparison;
}

struct hc_diff *hc_diff_create(const struct hc_snapshot *const *snapshots, size_t count)
{
	struct comparison comparison = begin_comparison(snapshots, count);
	struct hc_diff *diff = HC_NEW(struct hc_diff);

	for (size_t i = 0; i < count; i++) {
		HC_EACH(row, &snapshots[i]->rows) {
			add_to(&comparison.by_size, key_of(&comparison, row, SIZE_ALONE), i, row);
			add_to(&comparison.by_key_and_size, key_of(&comparison, row, WITH_SIZE), i,
			       row);
		}
	}
	for (size_t i = 0; i < count; i++)
		HC_EACH(row, &snapshots[i]->rows)
			add_to(&comparison.final, final_key(&comparison, row), i, row);

	diff->snapshot_count = count;
	diff->is_by_size = !comparison.same_sources;
	HC_EACH(group, &comparison.final.groups) {
		struct hc_diff_row row = {.name = name_of(&comparison, group),
					  .fill = comparison.has_fills && !group->has_many_sizes
							  ? group->chief->fill
							  : 0,
					  .is_leaked = group->chief->is_leaked,
					  .growth = (int64_t)(group->totals[count - 1].bytes -
							      group->totals[0].bytes)};
		row.totals = HC_TAKE(group->totals);
		row.trend = trend_of(&row, count);
		HC_PUSH(&diff->rows, row);
	}
	HC_SORT(&diff->rows, by_growth);
	release(&comparison.by_size);
	release(&comparison.by_key_and_size);
	release(&comparison.final);
	free(comparison.key.chars);
	return diff;
}

void hc_diff_destroy(struct hc_diff *diff)
{
	if (!diff)
		return;
	HC_EACH(row, &diff->rows) {
		free(row->name);
		free(row->totals);
	}
	free(diff->rows.items);
	free(diff);
}
