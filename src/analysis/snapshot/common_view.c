// A snapshot that lacks a runtime's objects has none of the blocks in that runtime's own heap. It
// also took all of that heap for a root, and so called anchored what only lost or dead objects
// held. So where it has more anchored blocks of a size than a snapshot with the objects, and fewer
// leaked ones, those are taken to have been leaked all along. The same holds the other way round,
// since it could not know what the runtime keeps on purpose.
#include "analysis/snapshot/common_view.h"

// By size; the first of each pair is for anchored blocks, and the second for leaked ones.
struct tally {
	struct hc_map counts[2], bytes[2];
};

static struct tally count_by_size(const struct hc_snapshot *snapshot)
{
	struct tally tally = {0};

	HC_EACH(row, &snapshot->rows) {
		*hc_map_at(&tally.counts[row->is_leaked], row->size) += row->total.count;
		*hc_map_at(&tally.bytes[row->is_leaked], row->size) += row->total.bytes;
	}
	return tally;
}

static void release(struct tally *tally)
{
	for (int state = 0; state < 2; state++) {
		hc_map_deinit(&tally->counts[state]);
		hc_map_deinit(&tally->bytes[state]);
	}
}

static uint64_t excess(struct hc_map *more, struct hc_map *fewer, uint64_t size)
{
	uint64_t a = *hc_map_at(more, size), b = *hc_map_at(fewer, size);

	return a - HC_MIN(a, b);
}

static void correct_states(struct hc_snapshot *blind, const struct hc_snapshot *seeing)
{
	struct tally own = count_by_size(blind), other = count_by_size(seeing);

	for (size_t i = 0, count = blind->rows.count; i < count; i++) {
		struct hc_snapshot_row *row = &blind->rows.items[i];
		bool from = row->is_leaked, to = !from;
		uint64_t size = row->size,
			 missing = excess(&other.counts[to], &own.counts[to], size);
		uint64_t spare = excess(&own.counts[from], &other.counts[from], size);
		struct hc_total moved = {HC_MIN(row->total.count, HC_MIN(missing, spare)), 0};
		if (!moved.count)
			continue;
		// Above a page a size is a class, whose blocks differ.
		if (moved.count == row->total.count)
			moved.bytes = row->total.bytes;
		else if (moved.count == missing)
			moved.bytes = HC_MIN(excess(&other.bytes[to], &own.bytes[to], size),
					     row->total.bytes);
		else
			moved.bytes = row->total.bytes / row->total.count * moved.count;
		row->total.count -= moved.count;
		row->total.bytes -= moved.bytes;
		*hc_map_at(&own.counts[from], size) -= moved.count;
		*hc_map_at(&own.bytes[from], size) -= moved.bytes;
		*hc_map_at(&own.counts[to], size) += moved.count;
		*hc_map_at(&own.bytes[to], size) += moved.bytes;
		HC_PUSH(&blind->rows, {.is_leaked = to,
				       .size = size,
				       .type = "",
				       .owner = "",
				       .where = "",
				       .contents = "",
				       .site = row->site,
				       .root = "",
				       .total = moved});
	}
	release(&own);
	release(&other);
}

struct hc_common_view hc_common_view_create(const struct hc_snapshot *const *snapshots,
					    size_t count)
{
	struct hc_common_view view = {hc_alloc(count, sizeof(void *)), .count = count};
	size_t seeing = 0, blind = 0;

	for (size_t i = 0; i < count; i++) {
		view.snapshots[i] = snapshots[i];
		blind += !snapshots[i]->runtimes.count;
		seeing = snapshots[i]->runtimes.count ? i : seeing;
	}
	if (!blind || blind == count)
		return view;
	view.unseen = snapshots[seeing]->runtimes.items[0];
	view.copies = hc_alloc(count, sizeof(*view.copies));
	for (size_t i = 0; i < count; i++) {
		struct hc_snapshot *copy = &view.copies[i];
		view.snapshots[i] = copy;
		*copy = *snapshots[i];
		memset(&copy->rows, 0, sizeof(copy->rows));
		// The same blocks have other names with the runtime than without.
		copy->sources = (hc_strs){0};
		HC_PUSH(&copy->sources, copy->runtimes.count ? "runtime=read" : "runtime=unread");
		HC_EACH(row, &snapshots[i]->rows) {
			if (row->is_in_runtime)
				continue;
			HC_PUSH(&copy->rows, *row);
			HC_LAST(&copy->rows).is_garbage = false;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (!snapshots[i]->runtimes.count)
			correct_states(&view.copies[i], &view.copies[seeing]);
	return view;
}

void hc_common_view_deinit(struct hc_common_view *view)
{
	for (size_t i = 0; view->copies && i < view->count; i++) {
		free(view->copies[i].rows.items);
		free(view->copies[i].sources.items);
	}
	free(view->copies);
	free(view->snapshots);
}
