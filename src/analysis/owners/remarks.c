#include "analysis/owners/remarks.h"

#include <heapcore/debuginfo/crates.h>
#include <heapcore/naming/tasks.h>
#include <heapcore/naming/views.h>
#include <heapcore/util/work.h>

#include <ctype.h>

enum {
	PINNED_FOR_EACH_VIEWED = 8, // bytes
	LEAST_PINNED = 64 << 10,
	MOST_WAITS_SHOWN = 3
};

struct counted_wait {
	struct hc_wait wait;
	uint64_t count;
};

// What the blocks of one row add up to.
struct findings {
	uint32_t row;
	bool has_futures, has_channels, has_views;
	HC_VEC(struct counted_wait) waits;
	uint64_t messages, views, viewed, pinned;
};

struct remarking {
	struct hc_view_search search;
	struct hc_ownership *ownership;
	struct hc_names own_crates;
	struct findings *present;
	struct hc_map seen; // channels by their headers, and buffers by row and id
};

static bool lies_below(const struct hc_ownership *ownership, uint32_t row, uint32_t ancestor)
{
	while (row > ancestor)
		row = ownership->rows.items[row].parent;
	return row == ancestor;
}

// A view pins only what its own row holds.
static void count_view(struct hc_view_search *search, uint64_t start, uint64_t length)
{
	struct remarking *remarking = (struct remarking *)search;
	const struct hc_heap *heap = search->naming->heap;
	struct findings *findings = remarking->present;
	hc_id id = hc_heap_find(heap, start);

	if (!hc_heap_is_used(heap, id) || remarking->ownership->row_of[id] == findings->row ||
	    !lies_below(remarking->ownership, remarking->ownership->row_of[id], findings->row))
		return;
	struct hc_allocation buffer = hc_heap_get(heap, id);
	if (!length || length > buffer.address + buffer.size - start)
		return;
	findings->views++;
	findings->viewed += length;
	if (!(*hc_map_at(&remarking->seen, hc_hash_mix(findings->row, id)))++)
		findings->pinned += buffer.size;
}

static void count_wait(struct findings *findings, struct hc_wait wait)
{
	HC_EACH(known, &findings->waits)
		if (known->wait.state == wait.state) {
			known->count++;
			return;
		}
	HC_PUSH(&findings->waits, {wait, 1});
}

static void look_at(struct remarking *remarking, struct findings *findings, hc_id id)
{
	const struct hc_naming *naming = remarking->search.naming;
	struct hc_allocation block = hc_heap_get(naming->heap, id);
	struct hc_wait wait;
	struct hc_fill fill;

	remarking->present = findings;
	if (findings->has_futures && hc_naming_wait(naming, &block, &remarking->own_crates, &wait))
		count_wait(findings, wait);
	if (findings->has_channels && hc_naming_channel(naming, id) &&
	    !(*hc_map_at(&remarking->seen, hc_naming_header(naming, id)))++ &&
	    hc_naming_fill(naming, &block, &fill))
		findings->messages += fill.elements;
	if (findings->has_views)
		hc_find_views(&remarking->search, &block);
}

static int commonest_first(const void *left, const void *right)
{
	const struct counted_wait *a = left, *b = right;

	return HC_COMPARE(b->count, a->count)
		       ?: strcmp(a->wait.state->type->key, b->wait.state->type->key);
}

static void write_waits(const struct hc_naming *naming, const struct hc_owner *row,
			struct findings *findings, struct hc_text *out)
{
	HC_SORT(&findings->waits, commonest_first);
	for (size_t i = 0; i < HC_MIN(findings->waits.count, MOST_WAITS_SHOWN); i++) {
		const struct counted_wait *counted = &findings->waits.items[i];
		hc_text_add(out, i ? ", " : "");
		if (counted->count != row->own.count)
			hc_text_printf(out, "%s ", hc_grouped(counted->count).text);
		hc_wait_write(naming, counted->wait, out);
	}
	hc_text_add(out, findings->waits.count > MOST_WAITS_SHOWN ? " and more" : "");
}

static void conclude(struct remarking *remarking, struct findings *findings)
{
	const struct hc_naming *naming = remarking->search.naming;
	struct hc_owner *row = &remarking->ownership->rows.items[findings->row];
	HC_AUTO_TEXT text = {0};

	write_waits(naming, row, findings, &text);
	if (findings->has_channels) {
		row->type = hc_names_intern(&remarking->ownership->strings,
					    hc_naming_channel(naming, row->example));
		row->entries = findings->messages;
		row->is_channel = true;
		hc_text_printf(&text, "%s message%s waiting", hc_grouped(findings->messages).text,
			       hc_plural(findings->messages));
	}
	if (findings->pinned >= HC_MAX(LEAST_PINNED, row->held.bytes / 2) &&
	    findings->pinned / PINNED_FOR_EACH_VIEWED >= findings->viewed)
		hc_text_printf(&text, "%s%s view%s of %s in all pin%s %s of buffers",
			       text.length ? "; " : "", hc_grouped(findings->views).text,
			       hc_plural(findings->views), hc_human_size(findings->viewed).text,
			       findings->views == 1 ? "s" : "",
			       hc_human_size(findings->pinned).text);
	if (text.length)
		row->remark = hc_names_intern(&remarking->ownership->strings, text.chars);
}

// ".shared.owned.inner.0.list.head" becomes ".shared...head" where it leads through a dependency.
static void elide_foreign_way(struct hc_ownership *ownership, struct hc_owner *row)
{
	const struct hc_owner *parent = &ownership->rows.items[row->parent];
	const struct hc_owner *judged = parent->type ? parent : row;
	const char *second = row->name[0] == '.' ? strchr(row->name + 1, '.') : NULL;
	const char *last = strrchr(row->name, '.');

	// A tuple's field says nothing.
	while (second && last > second && isdigit((unsigned char)last[1]))
		last = memrchr(row->name, '.', last - row->name);
	if (!second || second == last || judged->is_own_type || !strstr(judged->type, "::"))
		return;
	HC_FREE char *name = hc_format("%.*s..%.*s", (int)(second - row->name), row->name,
				       (int)(1 + strcspn(last + 1, ".")), last);
	row->name = hc_names_intern(&ownership->strings, name);
}

void hc_add_remarks(struct hc_ownership *ownership, const struct hc_naming *naming)
{
	struct remarking remarking = {{naming, .found = count_view}, .ownership = ownership};
	HC_FREE_VEC HC_VEC(struct findings) list = {0};
	HC_FREE uint32_t *place_of = hc_alloc(ownership->rows.count, sizeof(*place_of)); // plus one
	bool has_crates = false;

	HC_EACH(row, &ownership->rows) {
		if (!row->type || !row->own.count)
			continue;
		if (!has_crates && hc_naming_is_rust(naming, row->example)) {
			hc_find_own_crates(naming->catalog, &remarking.own_crates);
			has_crates = true;
		}
		row->is_own_type = hc_is_own_type(&remarking.own_crates, row->type);
		if (remarking.own_crates.list.count)
			elide_foreign_way(ownership, row);
		struct findings findings = {
			row - ownership->rows.items,
			hc_is_task_name(row->type) || strstr(row->type, "{async_"),
			hc_naming_channel(naming, row->example) != NULL,
			.has_views = row->held.bytes - row->own.bytes >= LEAST_PINNED &&
				     hc_block_may_have_views(&remarking.search, row->example)};
		if (findings.has_futures || findings.has_channels || findings.has_views) {
			HC_PUSH(&list, findings);
			place_of[findings.row] = list.count;
		}
	}
	for (size_t id = 0;
	     list.count && id < naming->heap->count && (id % HC_BLOCK_IDS || !hc_cancelled()); id++)
		if (place_of[ownership->row_of[id]])
			look_at(&remarking, &list.items[place_of[ownership->row_of[id]] - 1], id);
	HC_EACH(findings, &list) {
		conclude(&remarking, findings);
		free(findings->waits.items);
	}
	hc_map_deinit(&remarking.search.by_type);
	hc_map_deinit(&remarking.seen);
	hc_names_deinit(&remarking.own_crates);
}
