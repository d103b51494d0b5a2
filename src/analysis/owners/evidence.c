// Without types, the heap itself says what is normal. A link's kind is the size of its source, its
// offset there, the size of its target and the offset that it points at. A kind that occurs often
// is a field of some struct; one that occurs once may be a singleton's field, a cursor or a
// leftover. A field whose links converge on a few blocks refers to something shared, and owns
// nothing.
//
// Sizes mix types, so this errs where a rare type has a common size. It then only makes a path
// dearer, which matters where there is a rival.
#include "analysis/owners/evidence.h"

#include "analysis/owners/size_classes.h"

#include <heapcore/analysis/owning.h>
#include <heapcore/naming/script.h>
#include <heapcore/util/work.h>

enum {
	LONGEST_HEADER = 256,
	USUAL_FROM = 4,
	STRUCTURAL_FROM = 256, // in the sample
	CONVERGING_FROM = 4,   // links for each target
	MOST_SAMPLED_LINKS = 1 << 20,
	PLAIN_OFFSETS = HC_LARGEST_PLAIN_STRUCT / 4,
	PLAIN_KEYS = (HC_LARGEST_PLAIN_STRUCT / 16 + 2) * PLAIN_OFFSETS * (UINT8_MAX + 1),
	SPARSE = 512 // bytes for each link in a block that is mostly other data
};

static uint64_t entry_key(const struct hc_evidence *evidence, hc_id target, uint64_t value,
			  bool is_to_start)
{
	uint64_t offset =
		is_to_start ? 0 : value - hc_heap_get(evidence->naming->heap, target).address;

	return HC_MIN(offset, UINT32_MAX) << 8 | evidence->size_classes[target];
}

// Its upper 24 bits tell the field, and the rest the target's size and the offset into it.
static uint64_t kind_of(const struct hc_evidence *evidence, const struct hc_link *link)
{
	uint64_t size = hc_range_size(link->source_range);
	uint64_t offset = hc_is_field(&evidence->large_fields, link)
				  ? link->slot - link->source_range.start + 1
				  : 0;

	return (offset << 8 | hc_size_class(size)) << 40 |
	       entry_key(evidence, link->target, link->value, link->is_to_start);
}

struct census {
	const struct hc_evidence *evidence;
	struct hc_map kinds; // to the number of links, above that of their distinct targets
	struct hc_map seen;
	size_t links;
};

static void count_links(void *context, const struct hc_link *links, size_t count)
{
	struct census *census = context;

	for (const struct hc_link *link = links; link < links + count; link++) {
		if (link->is_weak || link->source == link->target ||
		    census->links >= MOST_SAMPLED_LINKS ||
		    !hc_heap_is_used(census->evidence->naming->heap, link->target))
			continue;
		uint64_t kind = kind_of(census->evidence, link);
		uint64_t *last_source = hc_map_at(&census->seen, hc_hash_mix(kind, link->target));
		if (*last_source != link->source + 1ULL)
			*hc_map_at(&census->kinds, kind) += 1ULL << 32 | !*last_source;
		*last_source = link->source + 1ULL;
		census->links++;
	}
}

static void take_census(struct hc_evidence *evidence)
{
	const struct hc_naming *naming = evidence->naming;
	HC_FREE uint64_t *sample = hc_sample_blocks(naming->heap);
	struct census census = {.evidence = evidence};
	uint64_t kind, counts, by_class[UINT8_MAX + 1] = {0};
	HC_AUTO_MAP by_entry = {0};

	evidence->large_fields = hc_find_large_fields(naming->roots, sample);
	hc_scan_links(naming->roots, sample, 0, naming->heap->count, count_links, &census);
	for (size_t at = 0; hc_map_next(&census.kinds, &at, &kind, &counts);) {
		uint64_t links = counts >> 32, targets = (uint32_t)counts;
		bool is_structural =
			links >= STRUCTURAL_FROM || (uint8_t)kind == (uint8_t)(kind >> 40);
		if (links >= USUAL_FROM)
			*hc_map_at(&evidence->grades, kind) = links >= CONVERGING_FROM * targets
								      ? HC_LINK_CONVERGING
							      : is_structural ? HC_LINK_STRUCTURAL
									      : HC_LINK_USUAL;
		by_class[(uint8_t)kind] += targets;
		*hc_map_at(&by_entry, kind & ((1ULL << 40) - 1)) += targets;
	}
	for (size_t at = 0; hc_map_next(&by_entry, &at, &kind, &counts);)
		if (counts >= USUAL_FROM && 4 * counts >= by_class[(uint8_t)kind])
			hc_map_at(&evidence->entries, kind);
	hc_map_deinit(&census.kinds);
	hc_map_deinit(&census.seen);
}

struct hc_evidence *hc_evidence_create(const struct hc_naming *naming)
{
	struct hc_evidence *evidence = HC_NEW(struct hc_evidence);
	size_t count = naming->heap->count;

	*evidence = (struct hc_evidence){naming,
					 hc_size_classes_create(naming->heap),
					 hc_bitmap_create(count),
					 hc_bitmap_create(count),
					 hc_bitmap_create(count),
					 hc_bitmap_create(count),
					 .once = hc_bitmap_create(count),
					 .twice = hc_bitmap_create(count)};
	evidence->plain_grades = hc_alloc(PLAIN_KEYS, 1);
	take_census(evidence);
	return evidence;
}

void hc_evidence_destroy(struct hc_evidence *evidence)
{
	if (!evidence)
		return;
	uint64_t *bitmaps[] = {evidence->pointed_at,	evidence->crowded, evidence->has_stale,
			       evidence->stale_targets, evidence->once,	   evidence->twice};
	for (size_t i = 0; i < HC_LENGTH(bitmaps); i++)
		free(bitmaps[i]);
	hc_free_table(evidence->size_classes);
	free(evidence->plain_grades);
	hc_map_deinit(&evidence->large_fields);
	hc_map_deinit(&evidence->grades);
	hc_map_deinit(&evidence->entries);
	free(evidence);
}

static enum hc_link_grade grade_by_entry(const struct hc_evidence *evidence, uint64_t entry)
{
	// Where blocks of a size are entered at their start too, that is the proper way in.
	if (entry <= UINT8_MAX || (hc_map_find(&evidence->entries, entry) &&
				   !hc_map_find(&evidence->entries, (uint8_t)entry)))
		return HC_LINK_RARE;
	return entry >> 8 <= LONGEST_HEADER ? HC_LINK_NEAR_START : HC_LINK_INTO_MIDDLE;
}

enum hc_link_grade hc_evidence_grade_alone(const struct hc_evidence *evidence, hc_id target,
					   uint64_t value)
{
	return grade_by_entry(evidence, entry_key(evidence, target, value, false));
}

// True where the words on both sides of the link, for some way, point nowhere in the process.
static bool lies_alone(const struct hc_heap *heap, const struct hc_link *link)
{
	struct hc_range near =
		hc_range_common(link->source_range, (struct hc_range){link->slot - SPARSE / 2,
								      link->slot + SPARSE / 2});
	struct hc_words words = {.mem = heap->mem, .rest = near};
	size_t others = 0;

	while (hc_words_next(&words)) {
		if (words.address != link->slot && hc_heap_region(heap, words.value))
			return false;
		others += words.value > UINT32_MAX;
	}
	return others * heap->mem->word > SPARSE / 2;
}

// A runtime's references need no evidence. What a collection holds is rather its own than that of
// an attribute which points at it too, and native code seldom owns what a script can reach.
static enum hc_link_grade grade_into_script(const struct hc_naming *naming,
					    const struct hc_link *link)
{
	if (!hc_naming_is_script(naming, link->source))
		return HC_LINK_INTO_MIDDLE;
	return hc_naming_label(naming, link->source)->is_part ||
			       hc_naming_label(naming, link->target)->is_part
		       ? HC_LINK_USUAL
		       : HC_LINK_RARE;
}

static enum hc_link_grade grade_of(const struct hc_evidence *evidence, const struct hc_link *link)
{
	const struct hc_naming *naming = evidence->naming;
	const struct hc_pattern *pattern = hc_naming_pattern(naming, link->source);

	if (pattern && pattern->holds_text)
		return HC_LINK_IN_BUFFER;
	if (hc_naming_is_script(naming, link->target))
		return grade_into_script(naming, link);
	// A link into a container's block that is not stale is the container's own.
	if (hc_naming_header(naming, link->target))
		return HC_LINK_STRUCTURAL;
	uint64_t kind = kind_of(evidence, link);
	const uint64_t *known = hc_map_find(&evidence->grades, kind);
	bool is_field = kind >> 48;
	if (known && (is_field || *known == HC_LINK_CONVERGING))
		return *known;
	enum hc_link_grade alone = grade_by_entry(evidence, kind & ((1ULL << 40) - 1));
	if (is_field || alone != HC_LINK_RARE)
		return alone;
	// The elements of a huge table are as alike as can be, though the sample has none.
	if (known || hc_range_size(link->source_range) > HC_LARGEST_SAMPLED)
		return known ? *known : HC_LINK_STRUCTURAL;
	return link->slot - link->source_range.start > SPARSE && lies_alone(naming->heap, link)
		       ? HC_LINK_IN_BUFFER
		       : HC_LINK_RARE;
}

// Where nearly all links of a table lead into the middle of blocks, it is an index into pools, and
// the few that hit a start do so by chance.
static void grade_index(uint8_t *grades, size_t count)
{
	size_t inside = 0;

	for (size_t i = 0; i < count; i++)
		inside += grades[i] == HC_LINK_INTO_MIDDLE;
	for (size_t i = 0; i < count && 8 * inside >= 7 * count; i++)
		grades[i] = HC_MAX(grades[i], HC_LINK_INTO_MIDDLE);
}

// Most links go from a field of a small block to the start of another, and only sizes and the
// offset tell their grade. Those have an index into `plain_grades`; the rest have 0.
static uint32_t plain_key(const struct hc_evidence *evidence, const struct hc_link *link,
			  uint8_t target_class)
{
	const struct hc_naming *naming = evidence->naming;
	uint64_t size = hc_range_size(link->source_range),
		 offset = link->slot - link->source_range.start;

	if (size > HC_LARGEST_PLAIN_STRUCT || offset >= size || !link->is_to_start ||
	    naming->scripts || hc_naming_in_container(naming, link->source) ||
	    hc_naming_in_container(naming, link->target))
		return 0;
	return ((hc_size_class(size) + 1) * PLAIN_OFFSETS + offset / 4) * (UINT8_MAX + 1) +
	       target_class;
}

static void grade_all(const void *context, const struct hc_link *links, size_t count,
		      uint8_t *grades)
{
	const struct hc_evidence *evidence = context;
	bool is_stale[HC_LINK_BATCH];
	uint8_t target_classes[HC_LINK_BATCH];

	// A loop of its own, so that the reads overlap.
	for (size_t i = 0; i < count; i++)
		target_classes[i] = evidence->size_classes[links[i].target];
	hc_find_unowning(evidence->naming, links, count, is_stale);
	for (size_t i = 0; i < count; i++) {
		uint32_t key = is_stale[i] ? 0 : plain_key(evidence, &links[i], target_classes[i]);
		uint8_t grade =
			key ? __atomic_load_n(&evidence->plain_grades[key], __ATOMIC_RELAXED) : 0;
		if (!grade) {
			grade = 1 + (is_stale[i] ? HC_LINK_STALE : grade_of(evidence, &links[i]));
			if (key)
				__atomic_store_n(&evidence->plain_grades[key], grade,
						 __ATOMIC_RELAXED);
		}
		grades[i] = grade - 1;
	}
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && links[end].source == links[first].source)
			end++;
		if (end - first >= 4 * USUAL_FROM)
			grade_index(grades + first, end - first);
	}
}

static void grade_and_count(const void *context, const struct hc_link *links, size_t count,
			    uint8_t *grades)
{
	const struct hc_evidence *evidence = context;

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&evidence->once[links[i].target / 64]);
	grade_all(context, links, count, grades);
	for (size_t i = 0; i < count; i++) {
		hc_id target = links[i].target;
		if (target == links[i].source)
			continue;
		if (grades[i] == HC_LINK_STALE) {
			grades[i] = HC_NO_EDGE;
			hc_bit_set(evidence->has_stale, links[i].source);
			hc_bit_set_shared(evidence->stale_targets, target);
		} else if (grades[i] != HC_LINK_STRUCTURAL) {
			hc_bit_set_shared(evidence->pointed_at, target);
		} else if (!hc_bit_set_shared(evidence->once, target)) {
			hc_bit_set_shared(evidence->twice, target);
		}
	}
}

// The ends of a doubly linked list have one reference where the rest have two.
static void find_crowded(struct hc_evidence *evidence)
{
	enum {
		SAMPLE_EVERY = 7,
		FEWEST = 32 // for their like to say what is normal
	};
	size_t count = evidence->naming->heap->count, once[UINT8_MAX + 1] = {0},
	       twice[UINT8_MAX + 1] = {0};
	size_t step = count > MOST_SAMPLED_LINKS ? SAMPLE_EVERY : 1;

	for (size_t id = 0; id < count; id += step) {
		once[evidence->size_classes[id]] += hc_bit_test(evidence->once, id);
		twice[evidence->size_classes[id]] += hc_bit_test(evidence->twice, id);
	}
	for (size_t word = 0; word < hc_bitmap_words(count); word++) {
		for (uint64_t bits = evidence->once[word]; bits; bits &= bits - 1) {
			size_t id = 64 * word + __builtin_ctzll(bits);
			uint8_t class = evidence->size_classes[id];
			bool is_full =
				2 * twice[class] <= once[class] || hc_bit_test(evidence->twice, id);
			evidence->crowded[word] |=
				is_full && once[class] * step >= FEWEST ? bits & -bits : 0;
		}
	}
}

struct hc_edges *hc_evidence_edges(struct hc_evidence *evidence)
{
	const struct hc_heap *heap = evidence->naming->heap;
	struct hc_edges *edges = hc_edges_create(
		evidence->naming->roots,
		&(struct hc_edge_rules){heap->used, .grade = grade_and_count, .context = evidence});

	hc_bitmap_unite(evidence->pointed_at, evidence->once, heap->count);
	find_crowded(evidence);
	return edges;
}

struct hc_edges *hc_evidence_edges_among(const struct hc_evidence *evidence,
					 const uint64_t *members)
{
	return hc_edges_create(
		evidence->naming->roots,
		&(struct hc_edge_rules){members, .grade = grade_all, .context = evidence});
}

struct hc_tariff hc_evidence_tariff(const struct hc_evidence *evidence)
{
	return (struct hc_tariff){.costs = {0, 1, 2, 8, 8, 20, 26, 36},
				  .crowded_costs = {0, 8, 10, 16, 16, 28, 34, 36},
				  .crowded = evidence->crowded};
}
