#include "runtime/ruby/references.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/pages.h"
#include "runtime/ruby/roots.h"
#include "runtime/ruby/walk_code.h"
#include "runtime/ruby/walk_object.h"
#include "runtime/ruby/weak.h"

#include <heapcore/util/work.h>

struct survey {
	const struct hc_ruby *ruby;
	uint64_t *precise, *classes;
};

static void give_roles(void *context, size_t from, size_t to, unsigned worker)
{
	struct survey *survey = context;
	const struct hc_ruby *ruby = survey->ruby;
	struct hc_ruby_walk walk = {.ruby = ruby, .purpose = HC_RUBY_GIVE_ROLES};

	(void)worker;
	HC_EACH_ALLOCATION(slot, ruby->heap, ruby->heap->used, from, to) {
		if (!hc_ruby_is_slot(ruby, &slot))
			continue;
		struct hc_ruby_object object = hc_ruby_object_in(ruby, &slot);
		hc_bit_set(survey->precise, slot.id);
		if (hc_ruby_has_methods(object.type))
			hc_bit_set(survey->classes, slot.id);
		hc_ruby_walk_object(&walk, &object);
	}
}

static void mark_buffers(void *context, size_t from, size_t to, unsigned worker)
{
	struct survey *survey = context;
	const uint16_t *roles = survey->ruby->roles;

	(void)worker;
	for (size_t id = from; id < to; id++)
		if (roles[id] && hc_ruby_role_facts(roles[id])->scan != HC_RUBY_SCAN_ALL)
			hc_bit_set(survey->precise, id);
}

static void note_class(struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	struct hc_ruby_rows methods = hc_ruby_methods(ruby, class);
	uint64_t owner = class->type == HC_RUBY_INCLUDED ? hc_ruby_word(class, 8) : class->address;
	struct hc_ruby_row row;

	hc_ruby_hide_subclasses(ruby, class);
	uint64_t members = hc_ruby_own_members(ruby, class);
	if (members)
		*hc_map_at(&ruby->struct_members, class->address) = members;
	HC_RUBY_EACH_ROW(row, ruby, &methods) {
		uint64_t iseq = hc_ruby_method_iseq(ruby, row.value);
		if (iseq && !hc_map_find(&ruby->method_owners, iseq))
			*hc_map_at(&ruby->method_owners, iseq) = owner;
	}
}

static void name_data(struct hc_ruby *ruby)
{
	HC_AUTO_MAP roles = {0};
	struct hc_allocation block;

	HC_EACH(address, &ruby->data_objects) {
		struct hc_ruby_object object = hc_ruby_object(ruby, *address);
		struct hc_ruby_data data = hc_ruby_data(ruby, &object);
		if (!hc_ruby_block_at(ruby, data.address, &block) || ruby->roles[block.id])
			continue;
		uint64_t class = hc_ruby_real_class(ruby, hc_ruby_word(&object, 8)).address;
		uint64_t *role = hc_map_at(&roles, data.type ?: class);
		if (!*role && HC_ROLE_DATA + ruby->data_kinds.count <= UINT16_MAX) {
			*role = HC_ROLE_DATA + ruby->data_kinds.count;
			HC_PUSH(&ruby->data_kinds, {data.type, class});
		}
		ruby->roles[block.id] = *role;
	}
}

// From 3.3, a thread that has ended keeps its stack until the Thread is collected.
static void find_stacks(const struct hc_ruby *ruby)
{
	enum {
		THREAD_HEAD = 256,
		SMALLEST_STACK = 64 << 10
	};
	struct hc_allocation block;

	HC_EACH(context, &ruby->contexts)
		hc_ruby_give_role(ruby, hc_ruby_stack(ruby, *context).whole.start, HC_ROLE_STACK);
	HC_EACH(thread, &ruby->ended_threads) {
		struct hc_words words = {.mem = ruby->mem,
					 .rest = {*thread, *thread + THREAD_HEAD}};
		while (hc_ruby_is_since(ruby, 33) && hc_words_next(&words))
			if (hc_ruby_block_at(ruby, words.value, &block) &&
			    block.size >= SMALLEST_STACK)
				hc_ruby_give_role(ruby, block.address, HC_ROLE_STACK);
	}
}

void hc_ruby_mark_precise(void *state, struct hc_heap *heap, uint64_t *ids)
{
	struct hc_ruby *ruby = state;
	HC_FREE uint64_t *classes = hc_bitmap_create(heap->count);
	HC_FREE_VEC hc_u64s kept = {0};
	struct survey survey = {.ruby = ruby, .classes = classes};

	survey.precise = ids;
	ruby->heap = heap;
	ruby->roles = hc_alloc_table(heap->count + 1, sizeof(*ruby->roles));
	hc_ruby_find_condemned(ruby);
	hc_ruby_find_weak_tables(ruby, &kept);
	hc_ruby_add_roots(ruby, heap, &kept);
	find_stacks(ruby);
	hc_heap_parallel(heap, "reading Ruby's objects", give_roles, &survey);
	HC_EACH_ALLOCATION(slot, heap, classes, 0, heap->count) {
		struct hc_ruby_object class = hc_ruby_object_in(ruby, &slot);
		if (hc_cancelled())
			return;
		note_class(ruby, &class);
	}
	name_data(ruby);
	hc_heap_parallel(heap, "reading Ruby's objects", mark_buffers, &survey);
}

// A word of the interpreter's that points at an object's buffer is left over from earlier use.
static bool is_kept_block(const struct hc_ruby *ruby, uint64_t value)
{
	const struct hc_region *region = hc_heap_region(ruby->heap, value);
	hc_id id = region ? hc_region_id(region, value) : HC_NO_ID;

	if (id == HC_NO_ID || ruby->heap->allocators.items[region->allocator].state == ruby)
		return false;
	unsigned role = ruby->roles[id];
	return !role || role == HC_ROLE_SUBCLASS_LINK ||
	       hc_ruby_role_facts(role)->kind != HC_SCRIPT_BUFFER;
}

static void list_buffer(const struct hc_ruby *ruby, const struct hc_allocation *buffer,
			hc_precise_references *out)
{
	enum hc_ruby_scan scan = hc_ruby_role_facts(ruby->roles[buffer->id])->scan;

	if (scan == HC_RUBY_SCAN_NOTHING)
		return;
	for (struct hc_words words = hc_allocation_words(ruby->heap, buffer);
	     hc_words_next(&words);)
		if (scan == HC_RUBY_SCAN_BLOCKS ? is_kept_block(ruby, words.value)
						: hc_ruby_environment(ruby, words.address - 8).type)
			HC_PUSH(out, {.slot = words.address, .value = words.value});
}

void hc_ruby_references(const void *state, const struct hc_allocation *allocation,
			hc_precise_references *out)
{
	const struct hc_ruby *ruby = state;

	if (!hc_ruby_is_slot(ruby, allocation)) {
		list_buffer(ruby, allocation, out);
		return;
	}
	struct hc_ruby_object object = hc_ruby_object_in(ruby, allocation);
	struct hc_ruby_walk walk = {.ruby = ruby,
				    .purpose = HC_RUBY_LIST_REFERENCES,
				    .references = out,
				    .is_condemned = hc_bit_test(ruby->condemned, allocation->id)};
	hc_ruby_walk_object(&walk, &object);
}

struct hc_script_step hc_ruby_step(const void *state, const struct hc_allocation *allocation,
				   uint64_t slot)
{
	const struct hc_ruby *ruby = state;
	struct hc_ruby_walk walk = {.ruby = ruby,
				    .purpose = HC_RUBY_FIND_STEP,
				    .wanted_slot = slot,
				    .step = hc_ruby_hidden_step()};

	if (!hc_ruby_is_slot(ruby, allocation))
		return hc_ruby_role_facts(ruby->roles[allocation->id])->scan == HC_RUBY_SCAN_ALL
			       ? (struct hc_script_step){HC_SCRIPT_STEP_UNKNOWN, 0}
			       : walk.step;
	struct hc_ruby_object object = hc_ruby_object_in(ruby, allocation);
	if (slot != object.address)
		hc_ruby_walk_object(&walk, &object);
	return walk.step;
}
