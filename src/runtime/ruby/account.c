#include "runtime/ruby/account.h"

#include "runtime/ruby/names.h"

enum {
	SPARSE = 4, // a page with no more than this fraction of its slots in use
	WORTH_ADVICE = 2 << 20,
};

struct tally {
	uint64_t free, in_empty_pages, in_sparse_pages, sparse_pages;
	struct hc_map pinned_pages; // by class: the sparse pages that hold any of its objects
};

static void note_sparse_page(const struct hc_ruby *ruby, const struct hc_ruby_page *page,
			     struct tally *tally)
{
	HC_AUTO_MAP seen = {0};

	tally->sparse_pages++;
	for (size_t i = 0; i < page->count; i++) {
		struct hc_ruby_object object = hc_ruby_page_slot(page, i);
		uint64_t class = object.type ? hc_ruby_class_number(ruby, &object) : 0;
		if (class && !(*hc_map_at(&seen, class))++)
			++*hc_map_at(&tally->pinned_pages, class);
	}
}

static void tally_page(const struct hc_ruby *ruby, const struct hc_ruby_page *page,
		       struct tally *tally)
{
	size_t used = 0;

	for (size_t i = 0; i < page->count; i++)
		used += hc_ruby_page_slot(page, i).type != 0;
	uint64_t free = page->count ? (page->count - used) * page->slot_size
				    : page->address + ruby->layout->page->size - page->first_slot;
	tally->free += free;
	if (!used) {
		tally->in_empty_pages += free;
	} else if (used * SPARSE <= page->count) {
		tally->in_sparse_pages += free;
		note_sparse_page(ruby, page, tally);
	}
}

static char *advise_compaction(const struct hc_ruby *ruby, const struct tally *tally)
{
	HC_AUTO_TEXT name = {0};
	uint64_t class, pages, worst = 0, most = 0;

	for (size_t position = 0; hc_map_next(&tally->pinned_pages, &position, &class, &pages);) {
		if (pages > most || (pages == most && class < worst)) {
			worst = class;
			most = pages;
		}
	}
	hc_ruby_write_class(ruby, NULL, worst, &name);
	return hc_format("%s of Ruby's free slots lie in %s pages that a few objects keep, %s of "
			 "them with a %s. GC.compact moves such objects together.",
			 hc_human_size(tally->in_sparse_pages).text,
			 hc_grouped(tally->sparse_pages).text, hc_grouped(most).text,
			 hc_text_get(&name));
}

void hc_ruby_account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas)
{
	const struct hc_ruby *ruby = state;
	struct tally tally = {0};

	(void)arenas;
	HC_EACH(page, &ruby->pages)
		tally_page(ruby, page, &tally);
	HC_PUSH(&account->free_parts,
		{"ruby_slots", "in Ruby's slots", tally.free - tally.in_empty_pages});
	HC_PUSH(&account->free_parts,
		{"ruby_empty_pages", "in Ruby's empty pages", tally.in_empty_pages});
	account->has_named_pins = tally.in_sparse_pages >= WORTH_ADVICE;
	if (account->has_named_pins)
		HC_PUSH(&account->advice, advise_compaction(ruby, &tally));
	if (tally.in_empty_pages >= WORTH_ADVICE)
		HC_PUSH(&account->advice,
			hc_format(
				"Ruby keeps %s of empty pages for new objects. A lower "
				"RUBY_GC_HEAP_FREE_SLOTS_MAX_RATIO makes it give them back sooner.",
				hc_human_size(tally.in_empty_pages).text));
	hc_map_deinit(&tally.pinned_pages);
}
