// Each table is known by what it holds, since its place differs among builds. One that is missed is
// scanned like any block: some garbage then looks alive, but nothing looks lost.
#include "runtime/ruby/weak.h"

#include "runtime/ruby/objects.h"
#include "runtime/ruby/roles.h"

enum {
	VM_TABLES_END = 1536,
	MARK_CHUNK_LINK = 4000, // after 500 values
};

static void hide_table(const struct hc_ruby *ruby, const struct hc_ruby_rows *rows)
{
	hc_ruby_give_role(ruby, rows->blocks[0], HC_ROLE_WEAK_TABLE);
	hc_ruby_give_role(ruby, rows->blocks[1], HC_ROLE_WEAK_ROWS);
	hc_ruby_give_role(ruby, rows->blocks[2], HC_ROLE_WEAK_ROWS);
}

static bool has_role(const struct hc_ruby *ruby, uint64_t address)
{
	struct hc_allocation block;

	return !hc_ruby_block_at(ruby, address, &block) || ruby->roles[block.id];
}

static bool holds_variables(const struct hc_ruby *ruby, const struct hc_ruby_row *row)
{
	const uint64_t has_outside_variables = 1 << 10;
	struct hc_ruby_object key = hc_ruby_object(ruby, row->key);
	struct hc_allocation block;

	if (hc_ruby_is_since(ruby, 40))
		return key.type && hc_ruby_type_of(ruby, row->value) == HC_RUBY_FIELDS;
	return key.flags & has_outside_variables && hc_ruby_block_at(ruby, row->value, &block);
}

// Interned strings, and from 3.3 the descriptions of calls.
static bool is_interned(const struct hc_ruby *ruby, const struct hc_ruby_row *row)
{
	unsigned type = hc_ruby_type_of(ruby, row->key);

	return row->key == row->value && (type == HC_RUBY_STRING || type >= HC_RUBY_ENVIRONMENT);
}

static bool all_rows(const struct hc_ruby *ruby, const struct hc_ruby_rows *rows,
		     bool (*fits)(const struct hc_ruby *, const struct hc_ruby_row *))
{
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, rows)
		if (!fits(ruby, &row))
			return false;
	return rows->filled;
}

static void find_tables_in(struct hc_ruby *ruby, struct hc_range place)
{
	struct hc_ruby_row row;

	for (struct hc_words words = {.mem = ruby->mem, .rest = place}; hc_words_next(&words);) {
		if (has_role(ruby, words.value))
			continue;
		struct hc_ruby_rows rows = hc_ruby_st_table(ruby, words.value);
		if (all_rows(ruby, &rows, is_interned)) {
			hide_table(ruby, &rows);
		} else if (all_rows(ruby, &rows, holds_variables)) {
			hide_table(ruby, &rows);
			HC_RUBY_EACH_ROW(row, ruby, &rows)
				*hc_map_at(&ruby->outside_variables, row.key) = row.value;
		}
	}
}

// From 4.0, interned strings lie in the data of an object without a class:
//
//   count and capacity | deleted rows | functions | rows, each of  hash | String
static void find_string_set(const struct hc_ruby *ruby, const struct hc_ruby_object *object)
{
	enum {
		SAMPLE = 4096,
		ENOUGH = 64
	};
	uint64_t set = hc_ruby_data(ruby, object).address,
		 capacity = hc_mem_peek32(ruby->mem, set + 4),
		 address = hc_mem_peek(ruby->mem, set + 24), strings = 0;

	if (hc_ruby_word(object, 8) || __builtin_popcountll(capacity) != 1)
		return;
	struct hc_ruby_rows rows = hc_ruby_pairs(ruby, address, capacity);
	for (uint64_t i = 0; i < HC_MIN(rows.count, SAMPLE); i++) {
		uint64_t value = hc_ruby_value_at(ruby, &rows, i);
		if (hc_ruby_type_of(ruby, value) == HC_RUBY_STRING)
			strings++;
		else if (value >= HC_PAGE)
			return;
	}
	if (strings >= ENOUGH)
		hc_ruby_give_role(ruby, address, HC_ROLE_WEAK_ROWS);
}

// Descriptors form lists whose heads lie in the collector's own block.
static hc_id find_collector(const struct hc_ruby *ruby)
{
	HC_EACH(page, &ruby->pages) {
		uint64_t links = page->descriptor + ruby->layout->page->first_slot + 16;
		hc_id id = hc_heap_find(ruby->heap, hc_mem_peek(ruby->mem, links));
		if (page->count && hc_heap_is_used(ruby->heap, id) && !ruby->roles[id])
			return id;
	}
	return HC_NO_ID;
}

static void hide_mark_stack(const struct hc_ruby *ruby, uint64_t chunk)
{
	struct hc_allocation block;

	while (hc_ruby_block_at(ruby, chunk, &block) && !ruby->roles[block.id] &&
	       hc_range_has(hc_heap_requests_for(ruby->heap, &block), MARK_CHUNK_LINK + 8)) {
		hc_ruby_give_role(ruby, chunk, HC_ROLE_COLLECTOR);
		chunk = hc_mem_peek(ruby->mem, chunk + MARK_CHUNK_LINK);
	}
}

static void hide_collector(const struct hc_ruby *ruby, hc_u64s *kept)
{
	hc_id id = find_collector(ruby);
	struct hc_ruby_row row;

	if (id == HC_NO_ID)
		return;
	struct hc_allocation collector = hc_heap_get(ruby->heap, id);
	hc_ruby_give_role(ruby, collector.address, HC_ROLE_COLLECTOR);
	for (struct hc_words words = hc_allocation_words(ruby->heap, &collector);
	     hc_words_next(&words);) {
		if (has_role(ruby, words.value))
			continue;
		struct hc_ruby_rows rows = hc_ruby_st_table(ruby, words.value);
		HC_RUBY_EACH_ROW(row, ruby, &rows)
			if (hc_ruby_type_of(ruby, row.key) && hc_ruby_type_of(ruby, row.value))
				HC_PUSH(kept, row.value);
		hide_table(ruby, &rows);
		hide_mark_stack(ruby, words.value);
		if (!rows.kind)
			hc_ruby_give_role(ruby, words.value, HC_ROLE_COLLECTOR);
	}
}

void hc_ruby_find_weak_tables(struct hc_ruby *ruby, hc_u64s *kept)
{
	HC_EACH(page, &ruby->pages)
		hc_ruby_give_role(ruby, page->descriptor, HC_ROLE_PAGE_DESCRIPTOR);
	hc_ruby_give_role(ruby, ruby->vm, HC_ROLE_VM);
	hc_ruby_give_role(ruby, ruby->promoted_list, HC_ROLE_WEAK_ROWS);
	hide_collector(ruby, kept);
	find_tables_in(ruby, ruby->variables);
	find_tables_in(ruby, (struct hc_range){ruby->vm, ruby->vm + VM_TABLES_END});
	if (!hc_ruby_is_since(ruby, 40))
		return;
	HC_EACH(address, &ruby->data_objects) {
		struct hc_ruby_object object = hc_ruby_object(ruby, *address);
		find_string_set(ruby, &object);
	}
}

// Each link is  class, or 0 in the list's head | next
void hc_ruby_hide_subclasses(const struct hc_ruby *ruby, const struct hc_ruby_object *class)
{
	uint64_t link = hc_ruby_class_word(ruby, class, ruby->layout->class.subclasses);

	for (bool is_first = true; !has_role(ruby, link); is_first = false) {
		if (hc_ruby_has_methods(hc_ruby_type_of(ruby, hc_mem_peek(ruby->mem, link))) ||
		    !hc_mem_peek(ruby->mem, link))
			hc_ruby_give_role(ruby, link, HC_ROLE_SUBCLASS_LINK);
		else if (!is_first) // early 4.0 has an anchor before the head
			break;
		link = hc_mem_peek(ruby->mem, link + 8);
	}
}
