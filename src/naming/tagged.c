// A tag is the address of something that has a name in a module, at the same place in many blocks
// of one size. A sample finds the tags; then only blocks of those sizes are read, at those places.
//
// It goes wrong where memory that was never written still holds the tag of an earlier object, and
// where a member is taken for the whole. So most such names are guesses.
#include "naming/tagged.h"

#include "naming/openssl.h"
#include "naming/sightings.h"
#include "naming/tags.h"
#include "naming/trait_objects.h"
#include "naming/untyped.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	STEADY = 8,	   // sightings that make a tag
	MOST_VALUES = 8,   // a member with more is data, and would split one type into many
	RAREST_MEMBER = 8, // one in so many blocks of a size must have the member
	MANY = 64, // with fewer sightings, a function or a table must be in one block of so many:
	RAREST_VALUE = 4,
	SMALLEST_POOL = 512,
	SMALL_SIZES = 4096
};

struct rule {
	enum hc_tag_kind kind;
	uint32_t label;
	uint32_t pool_label; // for the further blocks of a pool that starts with such a block; or 0
};

struct tagging {
	struct hc_naming *naming;
	const struct hc_heap *heap;
	HC_VEC(struct rule) rules;
	struct hc_map rule_of;	// by rule_key(): an index plus one
	struct hc_range values; // spans all tags
	bool has_pools;
	// By size: a bit for each word that is worth reading.
	uint32_t small_places[SMALL_SIZES];
	struct hc_map large_places;
};

// An object of a class that starts a far larger block may be the first of many.
static uint64_t rule_key(uint64_t size, unsigned index, uint64_t value)
{
	return hc_hash_mix(2 * index + (size >= SMALL_SIZES - HC_LONGEST_HEADER), value);
}

static const struct rule *rule_at(const struct tagging *tagging, uint64_t size, unsigned index,
				  uint64_t value)
{
	const uint64_t *number =
		hc_range_has(tagging->values, value)
			? hc_map_find(&tagging->rule_of, rule_key(size, index, value))
			: NULL;

	return number ? &tagging->rules.items[*number - 1] : NULL;
}

static uint32_t add_label(struct tagging *tagging, const char *name, enum hc_name_source source,
			  enum hc_confidence confidence, const char *remark)
{
	return hc_labels_add(&tagging->naming->labels,
			     (struct hc_label){name, source, confidence, .remark = remark});
}

static bool is_most(uint32_t part, uint32_t whole)
{
	return 4 * (uint64_t)part >= 3 * (uint64_t)whole;
}

static uint32_t label_class(struct tagging *tagging, const struct hc_sighting *sighting,
			    const char *class)
{
	unsigned offset = sighting->index * tagging->heap->mem->word;
	struct hc_allocation example = hc_heap_get(tagging->heap, sighting->example);

	if (!offset || offset > HC_LONGEST_HEADER)
		return 0;
	enum hc_crowd crowd = hc_crowd_in(tagging->naming->survey, &example, offset);
	if (crowd)
		return hc_crowd_label(tagging->naming, crowd, class);
	HC_FREE char *name = hc_format("%s at +%u", class, offset);
	if (is_most(sighting->after_size + sighting->after_zeros, sighting->count))
		return add_label(tagging, name, HC_FROM_VTABLE, HC_SURE_TYPE,
				 "behind what looks like an allocator's header");
	return add_label(tagging, name, HC_FROM_VTABLE, HC_GUESSED_TYPE,
			 "behind a header, or a member of something unknown");
}

static uint32_t label_coroutine(struct tagging *tagging, const struct hc_sighting *sighting,
				const char *function)
{
	HC_FREE char *name = hc_format("coroutine %s", function);

	return sighting->index
		       ? 0
		       : add_label(tagging, name, HC_FROM_SHAPE, HC_SURE_TYPE,
				   "a frame, which starts with the function that resumes it");
}

static void label_by_member(struct tagging *tagging, const struct hc_sighting *sighting,
			    const struct hc_tag *tag, struct rule *rule)
{
	static const struct {
		const char *before, *after, *noun;
	} words[] = {
		[HC_TAG_UNNAMED_TABLE] = {"{", ", ...}", "a table that starts with this function"},
		[HC_TAG_FUNCTION] = {"", "()", "this function"},
		[HC_TAG_TABLE] = {"&", "", "this table"},
		[HC_TAG_STRING] = {"\"", "\"", "this constant string"},
	};
	HC_FREE char *name = hc_format("block with %s%s%s", words[tag->kind].before, tag->name,
				       words[tag->kind].after);
	HC_FREE char *remark =
		hc_format("like others of its size, it points to %s at +0x%x",
			  words[tag->kind].noun, sighting->index * tagging->heap->mem->word);

	rule->label = add_label(tagging, name, HC_FROM_SHAPE, HC_GUESSED_TYPE, remark);
	if (tag->kind == HC_TAG_STRING && sighting->size >= SMALLEST_POOL)
		rule->pool_label =
			add_label(tagging, name, HC_FROM_SHAPE, HC_GUESSED_TYPE,
				  "a further block of a pool whose first block has this name");
}

// Rust's and C++'s views of text have a length and no terminator, so the string runs on.
static bool is_cut_short(const struct tagging *tagging, const struct hc_sighting *sighting,
			 const char *text)
{
	struct hc_allocation example = hc_heap_get(tagging->heap, sighting->example);
	uint64_t next = hc_block_word(tagging->heap, &example, sighting->index + 1);

	return next > 2 && next < strlen(text) && strlen(text) > 2 * next;
}

// A coroutine's frame starts with two functions.
static bool may_be_frame(const struct tagging *tagging, const struct hc_sighting *sighting)
{
	const struct hc_core *core = tagging->naming->roots->process->core;
	struct hc_allocation example = hc_heap_get(tagging->heap, sighting->example);

	return !sighting->index &&
	       hc_core_module(core, hc_block_word(tagging->heap, &example, 1)) ==
		       hc_core_module(core, sighting->value);
}

// Objects of one type differ in their callbacks, and a pool's blocks in their first objects.
static bool is_typical(const struct tagging *tagging, const struct hc_sighting *sighting,
		       const struct hc_tag *tag)
{
	if (tag->kind == HC_TAG_STRING)
		return !is_cut_short(tagging, sighting, tag->name);
	return sighting->count >= MANY || sighting->count * RAREST_VALUE >= sighting->sampled;
}

static void consider(struct tagging *tagging, const struct hc_sighting *sighting, bool is_telling)
{
	bool is_steady = sighting->count >= STEADY;
	bool may_be_class = is_steady || is_most(sighting->after_size, sighting->count);

	if (rule_at(tagging, sighting->size, sighting->index, sighting->value) ||
	    !(may_be_class || may_be_frame(tagging, sighting)))
		return;
	struct hc_tag tag = hc_tag_read(tagging->naming->survey, sighting->value);
	struct rule rule = {.kind = tag.kind};
	if (tag.kind == HC_TAG_COROUTINE)
		rule.label = label_coroutine(tagging, sighting, tag.name);
	else if (tag.kind == HC_TAG_CLASS)
		rule.label = may_be_class ? label_class(tagging, sighting, tag.name) : 0;
	else if (tag.kind && is_steady && is_telling && is_typical(tagging, sighting, &tag))
		label_by_member(tagging, sighting, &tag, &rule);
	free(tag.name);
	if (!rule.label)
		return;
	HC_PUSH(&tagging->rules, rule);
	*hc_map_at(&tagging->rule_of, rule_key(sighting->size, sighting->index, sighting->value)) =
		tagging->rules.count;
	tagging->values =
		(struct hc_range){HC_MIN(tagging->values.start ?: UINT64_MAX, sighting->value),
				  HC_MAX(tagging->values.end, sighting->value + 1)};
	tagging->has_pools |= rule.pool_label != 0;
}

static void find_rules(struct tagging *tagging, const hc_sightings *sightings)
{
	for (size_t first = 0, end; first < sightings->count && !hc_cancelled(); first = end) {
		const struct hc_sighting *member = &sightings->items[first];
		uint32_t all = 0, steady = 0, values = 0;
		for (end = first;
		     end < sightings->count && sightings->items[end].size == member->size &&
		     sightings->items[end].index == member->index;
		     end++) {
			uint32_t count = sightings->items[end].count;
			all += count;
			steady += count >= STEADY ? count : 0;
			values += count >= STEADY;
		}
		bool is_telling = values <= MOST_VALUES && is_most(steady, all) &&
				  (uint64_t)all * RAREST_MEMBER >= member->sampled;
		for (size_t i = first; i < end; i++)
			consider(tagging, &sightings->items[i], is_telling);
	}
}

static void add_place(struct tagging *tagging, uint64_t size, unsigned index)
{
	if (size < SMALL_SIZES)
		tagging->small_places[size] |= 1U << index;
	else
		*hc_map_at(&tagging->large_places, size) |= 1U << index;
}

// A tag holds in every size that it was seen in, and where malloc has added a granule.
static void find_places(struct tagging *tagging, const hc_sightings *sightings)
{
	HC_EACH(sighting, sightings) {
		if (!rule_at(tagging, sighting->size, sighting->index, sighting->value))
			continue;
		struct hc_allocation example = hc_heap_get(tagging->heap, sighting->example);
		add_place(tagging, sighting->size, sighting->index);
		add_place(tagging, sighting->size + hc_size_step(&example), sighting->index);
	}
}

// Of two tags of one kind, the first wins.
static const struct rule *best_rule(const struct tagging *tagging,
				    const struct hc_allocation *block)
{
	const struct rule *best = NULL;
	uint64_t places = block->size < SMALL_SIZES ? tagging->small_places[block->size] : 0;
	const uint64_t *large =
		block->size < SMALL_SIZES ? NULL : hc_map_find(&tagging->large_places, block->size);

	for (places = large ? *large : places; places; places &= places - 1) {
		unsigned index = __builtin_ctzll(places);
		const struct rule *rule = rule_at(tagging, block->size, index,
						  hc_block_word(tagging->heap, block, index));
		if (rule && (!best || rule->kind > best->kind))
			best = rule;
	}
	return best;
}

// Such a block starts with the address of the pool's first, and with links to others of the pool.
static uint32_t pool_label_of(const struct tagging *tagging, const struct hc_allocation *block)
{
	enum {
		LINKS = 2
	};
	const struct hc_heap *heap = tagging->heap;
	struct hc_allocation head, other;

	if (!hc_heap_used_at(heap, hc_block_word(heap, block, 0), &head) ||
	    head.size < SMALLEST_POOL)
		return 0;
	const struct rule *rule = best_rule(tagging, &head);
	for (unsigned i = 1; rule && i <= LINKS; i++) {
		uint64_t link = hc_block_word(heap, block, i);
		if ((link > head.address && link - head.address < head.size) ||
		    (hc_heap_used_at(heap, link, &other) &&
		     hc_block_word(heap, &other, 0) == head.address))
			return rule->pool_label;
	}
	return 0;
}

static uint32_t judge(const void *context, const struct hc_allocation *block)
{
	const struct tagging *tagging = context;
	uint32_t pooled = tagging->has_pools && block->size >= SMALLEST_POOL
				  ? pool_label_of(tagging, block)
				  : 0;
	// What lies in a pool's block says nothing of the block.
	const struct rule *rule = pooled ? NULL : best_rule(tagging, block);

	return rule ? rule->label : pooled;
}

static bool wants_size(const void *context, uint64_t size)
{
	const struct tagging *tagging = context;

	return size >= SMALL_SIZES || tagging->small_places[size] ||
	       (tagging->has_pools && size >= SMALLEST_POOL);
}

void hc_name_tagged_blocks(struct hc_naming *naming)
{
	if (!hc_has_untyped_blocks(naming))
		return;
	HC_FREE_VEC hc_sightings sightings = hc_sample_sightings(naming->survey);
	struct tagging tagging = {naming, .heap = naming->heap};

	hc_name_openssl_objects(naming, &sightings);
	hc_name_trait_objects(naming, &sightings);
	find_rules(&tagging, &sightings);
	find_places(&tagging, &sightings);
	if (tagging.rules.count)
		hc_name_untyped_blocks(naming,
				       (struct hc_block_judge){judge, wants_size, &tagging});
	free(tagging.rules.items);
	hc_map_deinit(&tagging.rule_of);
	hc_map_deinit(&tagging.large_places);
}
