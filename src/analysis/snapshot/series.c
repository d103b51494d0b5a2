// A block never changes its size or its site, but from one core to the next it may get another
// owner, and gain or lose a name. So where one series of a size loses blocks while another gains
// some, those are taken to be the same blocks, and are counted under their later name throughout.
// Only the difference is growth.
//
// That is wrong where one owner really shrank while another grew by blocks of the very same size;
// the total is right all the same. Blocks never pass between two firm types, so a lost Socket
// cannot stand in for a lost Session.
#include "analysis/snapshot/series.h"

// A guess at this many lost blocks does not rest on the stale bytes of one.
enum {
	FIRM_GUESS_FROM = 8
};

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

static void write_without_offsets(const struct hc_series_list *list, const char *text,
				  struct hc_text *key)
{
	for (; *text; text++) {
		if (!list->same_build &&
		    (hc_starts_with(text, "+0x") || hc_starts_with(text, "-0x")))
			text += 2 + strspn(text + 3, "0123456789abcdef");
		else
			hc_text_append(key, text, 1);
	}
	hc_text_add(key, "\n");
}

static const char *site_of(const struct hc_series_list *list, const struct hc_snapshot_row *row)
{
	return list->has_sites && list->same_sources ? row->site : "";
}

void hc_series_write_place(const struct hc_series_list *list, const struct hc_snapshot_row *row,
			   struct hc_text *key)
{
	write_without_offsets(list, row->owner, key);
	write_without_offsets(list, row->where, key);
	write_without_offsets(list, site_of(list, row), key);
}

// Better debug information renames patterns, unnamed vtables and the standard library's blocks, and
// among live blocks far more.
static bool has_firm_type(const struct hc_series_list *list, const struct hc_series *series)
{
	const struct hc_snapshot_row *row = series->row;
	uint64_t most = 0;

	if (!*row->type || *row->type == '%' || (!list->same_build && strstr(row->type, "+0x")))
		return false;
	if (!list->same_sources)
		return row->is_leaked && !row->is_guess && !strpbrk(row->type, "<[") &&
		       !hc_starts_with(row->type, "std::");
	for (size_t i = 0; i < list->width; i++)
		most = HC_MAX(most, series->totals[i].count);
	return !row->is_guess || (row->is_leaked && most >= FIRM_GUESS_FROM);
}

static void gather(struct hc_series_list *list, const struct hc_snapshot *const *snapshots)
{
	struct hc_names keys = {0};
	HC_AUTO_TEXT key = {0};

	for (size_t at = 0; at < list->width; at++) {
		HC_EACH(row, &snapshots[at]->rows) {
			hc_text_truncate(&key, 0);
			hc_text_printf(&key, "%d%d %ju %d ", row->is_leaked, row->is_garbage,
				       (uintmax_t)row->size, list->has_fills ? row->fill : 0);
			write_without_offsets(list, row->type, &key);
			hc_series_write_place(list, row, &key);
			uint32_t index = hc_names_add(&keys, key.chars);
			if (index >= list->all.count)
				HC_PUSH(&list->all,
					{.totals = hc_alloc(list->width, sizeof(struct hc_total))});
			list->all.items[index].row = row;
			hc_total_add(&list->all.items[index].totals[at], row->total);
		}
	}
	HC_EACH(series, &list->all)
		series->has_firm_type = has_firm_type(list, series);
	hc_names_deinit(&keys);
}

// One round of moves among the series of one size, between a snapshot and the next.
struct exchange {
	struct hc_series_list *list;
	struct hc_series *first, *end;
	size_t at;
	bool in_bytes; // sizes above a page are classes, so bytes may be left where counts agree
};

// How much more the series has in the earlier snapshot; negative where it has less.
static int64_t surplus(const struct exchange *exchange, const struct hc_series *series)
{
	const struct hc_total *totals = series->totals + exchange->at;

	if (exchange->in_bytes && totals[0].count != totals[1].count)
		return 0;
	return (int64_t)(exchange->in_bytes ? totals[0].bytes - totals[1].bytes
					    : totals[0].count - totals[1].count);
}

static void move(const struct exchange *exchange, struct hc_series *from, struct hc_series *to)
{
	struct hc_series_list *list = exchange->list;
	struct hc_total *source = &from->totals[exchange->at];
	uint64_t amount = HC_MIN(surplus(exchange, from), -surplus(exchange, to));
	struct hc_total moved = {0, amount};
	bool has_same_type = !strcmp(from->row->type, to->row->type);

	if (!exchange->in_bytes)
		moved = (struct hc_total){amount, amount == source->count
							  ? source->bytes
							  : source->bytes / source->count * amount};
	if (from->row->is_leaked && !has_same_type)
		list->leaks_matched_by_size += moved.count;
	// Where nearly all blocks change over, the two are one series that has two names.
	if (has_same_type && moved.count && moved.count >= source->count - source->count / 16) {
		for (size_t at = 0; at < list->width; at++) {
			hc_total_add(&to->totals[at], from->totals[at]);
			from->totals[at] = (struct hc_total){0};
		}
		return;
	}
	source->count -= moved.count;
	source->bytes -= moved.bytes;
	hc_total_add(&to->totals[exchange->at], moved);
}

// The likeliest moves come first.
enum likeness {
	SAME_TYPE_AND_AMOUNT,
	SAME_AMOUNT,
	SAME_TYPE,
	TO_NO_FIRM_TYPE,
	FROM_NO_FIRM_TYPE,
	LIKENESSES
};

struct party {
	uint64_t key; // only those with the same key are paired
	int64_t surplus;
	struct hc_series *series;
};
typedef HC_VEC(struct party) parties;

static int by_key_then_largest(const void *left, const void *right)
{
	const struct party *a = left, *b = right;

	if (a->key != b->key)
		return HC_COMPARE(a->key, b->key);
	return a->surplus != b->surplus ? HC_COMPARE(llabs(b->surplus), llabs(a->surplus))
					: HC_COMPARE(a->series, b->series);
}

static void list_parties(const struct exchange *exchange, enum likeness likeness, parties *losers,
			 parties *gainers)
{
	for (struct hc_series *series = exchange->first; series < exchange->end; series++) {
		int64_t amount = surplus(exchange, series);
		uint64_t key = likeness <= SAME_AMOUNT ? llabs(amount) : 0;
		if (!amount || (series->has_firm_type &&
				likeness == (amount > 0 ? FROM_NO_FIRM_TYPE : TO_NO_FIRM_TYPE)))
			continue;
		if (likeness == SAME_TYPE_AND_AMOUNT || likeness == SAME_TYPE)
			key = hc_hash_mix(key, hc_hash_text(series->row->type));
		HC_PUSH(amount > 0 ? losers : gainers, {key, amount, series});
	}
	HC_SORT(losers, by_key_then_largest);
	HC_SORT(gainers, by_key_then_largest);
}

static bool may_be_the_same(const struct hc_series *a, const struct hc_series *b)
{
	return !a->has_firm_type || !b->has_firm_type || !strcmp(a->row->type, b->row->type);
}

static void pair_off(const struct exchange *exchange, enum likeness likeness)
{
	HC_FREE_VEC parties losers = {0};
	HC_FREE_VEC parties gainers = {0};

	list_parties(exchange, likeness, &losers, &gainers);
	for (size_t l = 0, g = 0; l < losers.count && g < gainers.count;) {
		const struct party *loser = &losers.items[l], *gainer = &gainers.items[g];
		if (loser->key > gainer->key || surplus(exchange, gainer->series) >= 0)
			g++;
		else if (loser->key < gainer->key || surplus(exchange, loser->series) <= 0 ||
			 !may_be_the_same(loser->series, gainer->series))
			l++;
		else
			move(exchange, loser->series, gainer->series);
	}
}

static int compare_fixed_traits(const struct hc_series_list *list, const struct hc_snapshot_row *a,
				const struct hc_snapshot_row *b)
{
	if (a->is_leaked != b->is_leaked)
		return HC_COMPARE(a->is_leaked, b->is_leaked);
	if (a->is_garbage != b->is_garbage)
		return HC_COMPARE(a->is_garbage, b->is_garbage);
	return a->size != b->size ? HC_COMPARE(a->size, b->size)
				  : strcmp(site_of(list, a), site_of(list, b));
}

static int by_fixed_traits(const void *left, const void *right, void *list)
{
	const struct hc_snapshot_row *a = ((const struct hc_series *)left)->row,
				     *b = ((const struct hc_series *)right)->row;

	return compare_fixed_traits(list, a, b)
		       ?: strcmp(a->owner, b->owner)
			  ?: strcmp(a->type, b->type) ?: HC_COMPARE(a->fill, b->fill);
}

// From the last snapshot backwards, so that the latest names hold.
static void follow_one_size(struct exchange exchange)
{
	for (exchange.at = exchange.list->width - 1; exchange.at--;) {
		for (int round = 0; round < 2 * LIKENESSES; round++) {
			exchange.in_bytes = round >= LIKENESSES;
			pair_off(&exchange, round % LIKENESSES);
		}
	}
}

static bool names_sites_as_now(const struct hc_snapshot *snapshot)
{
	HC_EACH(source, &snapshot->sources)
		if (!strcmp(*source, HC_SITE_NAMING))
			return true;
	return false;
}

struct hc_series_list hc_series_follow(const struct hc_snapshot *const *snapshots, size_t count)
{
	struct hc_series_list list = {.width = count,
				      .same_sources = true,
				      .same_build = *snapshots[0]->build,
				      .has_sites = true,
				      .has_fills = true};

	for (size_t i = 0; i < count; i++) {
		list.same_sources &= have_same_sources(snapshots[i], snapshots[count - 1]);
		list.same_build &= !strcmp(snapshots[i]->build, snapshots[0]->build);
		list.has_sites &=
			snapshots[i]->has_sites &&
			names_sites_as_now(snapshots[i]) == names_sites_as_now(snapshots[0]);
		list.has_fills &= snapshots[i]->has_fills;
	}
	gather(&list, snapshots);
	struct hc_series *all = list.all.items;
	if (all)
		qsort_r(all, list.all.count, sizeof(*all), by_fixed_traits, &list);
	for (size_t first = 0, end = 0; all && first < list.all.count; first = end) {
		while (end < list.all.count &&
		       !compare_fixed_traits(&list, all[first].row, all[end].row))
			end++;
		follow_one_size(
			(struct exchange){.list = &list, .first = all + first, .end = all + end});
	}
	return list;
}

void hc_series_list_deinit(struct hc_series_list *list)
{
	HC_EACH(series, &list->all)
		free(series->totals);
	free(list->all.items);
}
