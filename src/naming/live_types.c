#include "naming/live_types.h"

#include "naming/evidence.h"

enum {
	STUDIED_BLOCKS = 256 // of each role
};

enum word_class {
	WORD_SMALL = 1,
	WORD_PAIR = 2, // of small halves
	WORD_TEXT = 4,
	WORD_ADDRESS = 8,
	WORD_OTHER = 16,
	WORD_ZERO = 32,
};

static enum word_class classify(const struct hc_naming *naming, const struct hc_allocation *block,
				uint64_t offset)
{
	const uint64_t small = 1 << 24;
	uint64_t value = hc_allocation_word(naming->heap, block, offset);
	struct hc_object place = hc_block_object(block, offset);

	if (value < small)
		return value ? WORD_SMALL : WORD_ZERO;
	if ((uint32_t)value < small && value >> 32 < small &&
	    !hc_mem_segment(naming->heap->mem, value))
		return WORD_PAIR;
	if (hc_object_text_length(naming, &place, 4) == 4)
		return WORD_TEXT;
	return hc_mem_segment(naming->heap->mem, value) ? WORD_ADDRESS : WORD_OTHER;
}

// The words that are always set: numbers, and where text begins.
static uint32_t telling_words(const struct hc_naming *naming, struct hc_layout *type)
{
	const struct hc_scan_plan *plan = hc_layout_plan(naming->catalog, type);
	uint32_t words = plan->number_words;
	unsigned word = naming->heap->mem->word;

	HC_EACH(slot, &plan->slots)
		if (slot->kind == HC_SLOT_TEXT && slot->offset / word < HC_STUDIED_WORDS)
			words |= 1U << slot->offset / word;
	return words;
}

static void study(struct hc_live_types *live, const struct hc_allocation *block,
		  struct hc_layout *type)
{
	uint64_t *number = hc_map_at(&live->by_type, (uintptr_t)type);

	if (!*number) {
		HC_PUSH(&live->profiles, {.type = type});
		*number = live->profiles.count;
	}
	uint32_t words = telling_words(live->naming, type) | (uint32_t)type->plan.pointer_words;
	for (uint32_t rest = words; rest; rest &= rest - 1) {
		unsigned at = __builtin_ctz(rest);
		live->profiles.items[*number - 1].classes[at] |=
			classify(live->naming, block, at * live->naming->heap->mem->word);
	}
}

static bool is_plain_struct(const struct hc_label *label)
{
	const struct hc_role *role = label->role;

	return role->kind == HC_ROLE_OBJECT && !role->offset && !role->is_dynamic &&
	       role->type->form == HC_FORM_STRUCT;
}

void hc_live_types_init(struct hc_live_types *live, const struct hc_naming *naming)
{
	HC_FREE uint64_t *structs =
		hc_labels_select(&naming->labels, naming->heap, naming->scope, is_plain_struct);
	HC_FREE uint32_t *seen = hc_alloc(naming->typing->roles.count, sizeof(*seen));

	*live = (struct hc_live_types){.naming = naming};
	HC_EACH_BIT(id, structs, naming->heap->count) {
		const struct hc_role *role = hc_role_of(naming, id);
		if (seen[role->number] == STUDIED_BLOCKS)
			continue;
		seen[role->number]++;
		struct hc_allocation block = hc_heap_get(naming->heap, id);
		study(live, &block, role->type);
	}
}

void hc_live_types_deinit(struct hc_live_types *live)
{
	free(live->profiles.items);
	hc_map_deinit(&live->by_type);
}

enum hc_likeness hc_likeness_to_live(const struct hc_live_types *live,
				     const struct hc_allocation *block, struct hc_layout *type)
{
	const struct hc_naming *naming = live->naming;
	const uint64_t *number = hc_map_find(&live->by_type, (uintptr_t)type);
	enum hc_likeness likeness = number ? HC_NO_DIFFERENCE : HC_UNLIKE;

	for (uint32_t rest = telling_words(naming, type); number && rest; rest &= rest - 1) {
		unsigned at = __builtin_ctz(rest);
		unsigned seen = live->profiles.items[*number - 1].classes[at];
		enum word_class own = classify(naming, block, at * naming->heap->mem->word);
		if (own != WORD_ZERO && seen & own)
			likeness = HC_ALIKE;
		else if (own != WORD_ZERO && !(own == WORD_SMALL && seen & (WORD_ZERO | WORD_PAIR)))
			return HC_UNLIKE;
	}
	return likeness;
}

bool hc_has_nulls_like_live(const struct hc_live_types *live, const struct hc_allocation *block,
			    struct hc_layout *type)
{
	const struct hc_naming *naming = live->naming;
	const uint64_t *number = hc_map_find(&live->by_type, (uintptr_t)type);

	for (uint32_t rest = hc_layout_plan(naming->catalog, type)->pointer_words; number && rest;
	     rest &= rest - 1) {
		unsigned at = __builtin_ctz(rest);
		unsigned seen = live->profiles.items[*number - 1].classes[at];
		if (!(seen & (hc_allocation_word(naming->heap, block, at * naming->heap->mem->word)
				      ? ~WORD_ZERO
				      : WORD_ZERO)))
			return false;
	}
	return number;
}
