#include "runtime/ruby/walk.h"

static void add(struct hc_ruby_walk *walk, uint64_t slot, uint64_t value)
{
	HC_PUSH(walk->references, {.slot = slot, .value = value});
}

// Fiddle and FFI hand addresses to the script as Integers. A low one could be any number.
static bool is_address(const struct hc_ruby *ruby, uint64_t number)
{
	struct hc_allocation block;

	return number > UINT32_MAX && hc_range_has(ruby->heap->bounds, number) &&
	       hc_ruby_block_at(ruby, number, &block) && !ruby->roles[block.id];
}

void hc_ruby_visit_value(struct hc_ruby_walk *walk, uint64_t slot, uint64_t value,
			 struct hc_script_step step)
{
	if (hc_ruby_wants(walk, slot))
		walk->step = step;
	if (walk->purpose != HC_RUBY_LIST_REFERENCES)
		return;
	if (value & 1 && is_address(walk->ruby, value >> 1))
		add(walk, slot, value >> 1);
	else if (value % 8 == 0 && !walk->is_condemned && hc_range_has(walk->ruby->bounds, value))
		add(walk, slot, value);
}

void hc_ruby_visit_buffer(struct hc_ruby_walk *walk, uint64_t slot, uint64_t address,
			  enum hc_ruby_role role)
{
	if (!address || hc_range_has(walk->ruby->transient, address))
		return;
	if (walk->purpose == HC_RUBY_GIVE_ROLES)
		hc_ruby_give_role(walk->ruby, address, role);
	else if (walk->purpose == HC_RUBY_LIST_REFERENCES)
		add(walk, slot, address);
}

void hc_ruby_visit_table(struct hc_ruby_walk *walk, uint64_t slot, const struct hc_ruby_rows *rows,
			 enum hc_ruby_role role)
{
	for (size_t i = 0; i < HC_LENGTH(rows->blocks); i++)
		if (rows->blocks[i])
			hc_ruby_visit_buffer(walk, slot, rows->blocks[i], role);
}

static bool counts(const struct hc_ruby_walk *walk, uint64_t value, enum hc_ruby_targets targets)
{
	const struct hc_heap *heap = walk->ruby->heap;
	const struct hc_region *region = hc_heap_region(heap, value);

	if (!region)
		return false;
	// Caches and code point at classes and at the values of constants, but own neither.
	if (heap->allocators.items[region->allocator].state == walk->ruby)
		return targets & HC_RUBY_OBJECTS && !walk->is_condemned &&
		       hc_region_starts_at(region, value) &&
		       hc_heap_is_used(heap, hc_region_id(region, value)) &&
		       (targets == HC_RUBY_ANY_TARGET ||
			!hc_map_find(&walk->ruby->constant_values, value));
	return targets & HC_RUBY_BLOCK_PARTS ||
	       (targets & HC_RUBY_BLOCK_STARTS && hc_region_starts_at(region, value));
}

void hc_ruby_visit_words(struct hc_ruby_walk *walk, struct hc_range range,
			 enum hc_ruby_targets targets, struct hc_script_step step)
{
	if (walk->purpose == HC_RUBY_FIND_STEP && hc_range_has(range, walk->wanted_slot) &&
	    step.kind != HC_SCRIPT_STEP_HIDDEN)
		walk->step = step;
	if (walk->purpose != HC_RUBY_LIST_REFERENCES)
		return;
	HC_EACH_SPAN(span, walk->ruby->mem, range) {
		uint64_t size = hc_range_size(span.range);
		for (uint64_t at = (range.start - span.range.start) % 8; at + 8 <= size; at += 8) {
			uint64_t value = hc_load(span.bytes + at, 8);
			if (counts(walk, value, targets))
				add(walk, span.range.start + at, value);
		}
	}
}

struct hc_range hc_ruby_rows_to_visit(const struct hc_ruby_walk *walk,
				      const struct hc_ruby_rows *rows)
{
	if (walk->purpose != HC_RUBY_FIND_STEP)
		return (struct hc_range){0, rows->count};
	uint64_t index = rows->count ? (walk->wanted_slot - rows->address) / rows->stride : 0;
	return index < rows->count ? (struct hc_range){index, index + 1} : (struct hc_range){0};
}
