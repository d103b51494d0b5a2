#include "analysis/leaks/cause_text.h"

#include <heapcore/analysis/block_name.h>
#include <heapcore/analysis/path.h>
#include <heapcore/analysis/places.h>
#include <heapcore/naming/contents.h>

// Searches are bounded, so that the words cost little however many causes there are.
enum {
	MOST_SAMPLED = 32,
	MOST_OTHERS_SAMPLED = 4,
	MOST_SEARCHED = 4096,
	MOST_STEPS_SHOWN = 6
};

struct visit {
	hc_id id;
	uint32_t from; // an index among the visits
};
typedef HC_VEC(struct visit) visits;

// Breadth first from the example. With `components`, stays in the example's, and stops at the
// visit that leads back to it; true if it got there.
static bool explore(const struct hc_edges *edges, const uint32_t *components, hc_id start,
		    size_t most, visits *out)
{
	HC_AUTO_MAP seen = {0};

	HC_PUSH(out, {start, 0});
	for (size_t at = 0; at < out->count; at++) {
		struct hc_edge_list list = hc_edges_from(edges, out->items[at].id);
		for (size_t i = 0; i < list.count && (components || out->count < most); i++) {
			hc_id id = list.items[i];
			if (id == start && components) {
				out->count = at + 1;
				return true;
			}
			if (id < HC_WEAK && id != start && out->count < most &&
			    (!components || components[id] == components[start]) &&
			    !(*hc_map_at(&seen, id))++)
				HC_PUSH(out, {id, at});
		}
	}
	return false;
}

static void write_title(const struct hc_naming *naming, const struct hc_allocation *allocation,
			struct hc_text *out)
{
	const char *type = hc_label_type(hc_naming_label(naming, allocation->id));

	if (type)
		hc_text_add(out, type);
	else
		hc_text_printf(out, "[%s bytes]", hc_grouped(allocation->size).text);
}

// The head of an empty list at the start of a block points there too, and holds nothing.
uint64_t hc_offset_holding_itself(const struct hc_heap *heap, const struct hc_allocation *block)
{
	uint64_t word = heap->mem->word, first = hc_allocation_word(heap, block, 0);
	bool is_empty_list = hc_allocation_word(heap, block, word) == block->address &&
			     (!first || first == block->address);

	for (uint64_t at = is_empty_list ? 2 * word : 0; at < HC_MIN(block->size, HC_PAGE);
	     at += word)
		if (hc_allocation_word(heap, block, at) == block->address)
			return at;
	return block->size;
}

// Only blocks of text are merged whatever their sizes.
static char *name_of(const struct hc_label *label, uint64_t size)
{
	const char *type = label ? hc_label_type(label) : NULL;
	struct hc_text name = {0};

	hc_block_name(type || size ? type : "text", type && label->confidence == HC_GUESSED_TYPE,
		      size, &name);
	return hc_text_take(&name);
}

static void add_step(const struct hc_naming *naming, const struct hc_allocation *block,
		     uint64_t slot, struct hc_cause *cause, struct hc_text *text)
{
	HC_AUTO_TEXT member = {0};

	hc_member_write(naming, block, slot, &member);
	write_title(naming, block, text);
	hc_text_printf(text, "%s -> ", hc_text_get(&member));
	HC_PUSH(&cause->steps, {name_of(hc_naming_label(naming, block->id), block->size),
				hc_strdup(hc_text_get(&member))});
}

static void describe_cycle(const struct hc_naming *naming, const struct hc_edges *edges,
			   const uint32_t *components, struct hc_cause *cause)
{
	const struct hc_heap *heap = naming->heap;
	struct hc_allocation first = hc_heap_get(heap, cause->example);
	HC_FREE_VEC visits found = {0};
	HC_FREE_VEC hc_u32s ring = {0};
	struct hc_text text = {0};
	bool is_closed = explore(edges, components, first.id, MOST_SEARCHED, &found);

	if (!is_closed && found.count == 1) {
		add_step(naming, &first, first.address + hc_offset_holding_itself(heap, &first),
			 cause, &text);
		is_closed = true;
	} else if (is_closed)
		HC_PUSH(&ring, first.id);
	for (size_t at = found.count - 1; at; at = found.items[at].from)
		HC_PUSH(&ring, found.items[at].id);
	HC_PUSH(&ring, first.id);
	while (ring.count > 1 && cause->steps.count < MOST_STEPS_SHOWN) {
		struct hc_allocation source = hc_heap_get(heap, HC_POP(&ring));
		struct hc_step step = hc_find_step(naming->roots, &naming->spare_words, source.id,
						   HC_LAST(&ring));
		add_step(naming, &source, step.slot, cause, &text);
	}
	if (ring.count > 1 || !is_closed) {
		hc_text_add(&text, "... -> ");
		HC_PUSH(&cause->steps, {NULL, NULL});
	}
	write_title(naming, &first, &text);
	cause->cycle = hc_text_take(&text);
}

// Text says the most, even where it is in a block further down.
static bool find_text(const struct hc_heap *heap, const struct hc_edges *edges, hc_id root,
		      struct hc_text *out)
{
	HC_FREE_VEC visits found = {0};

	explore(edges, NULL, root, MOST_SAMPLED, &found);
	HC_EACH(visit, &found) {
		struct hc_allocation allocation = hc_heap_get(heap, visit->id);
		if (hc_contents_sample(heap, &allocation, out))
			return true;
		hc_text_truncate(out, 0);
	}
	return false;
}

// The example's own text may be short, or anchored by a stale word, so a few others are tried too.
static char *take_sample(const struct hc_heap *heap, const struct hc_edges *edges,
			 const struct hc_cause *cause)
{
	HC_AUTO_TEXT text = {0};
	struct hc_allocation root = hc_heap_get(heap, cause->example);
	size_t others = HC_MIN(cause->instances - 1, MOST_OTHERS_SAMPLED);
	bool has_text = find_text(heap, edges, cause->example, &text);

	for (size_t i = 1; !has_text && i <= others; i++)
		has_text =
			find_text(heap, edges,
				  cause->roots.items[(cause->roots.count - 1) * i / others], &text);
	if (!has_text && !cause->type)
		hc_contents_sample(heap, &root, &text);
	return text.length ? hc_text_take(&text) : NULL;
}

void hc_cause_describe(const struct hc_naming *naming, const struct hc_edges *edges,
		       const uint32_t *components, struct hc_cause *cause)
{
	cause->name = name_of(cause->type, cause->size);
	if (cause->is_cycle)
		describe_cycle(naming, edges, components, cause);
	cause->sample = take_sample(naming->heap, edges, cause);
}
