// Ruby as an allocator and a runtime. Its files, from the bottom up:
//
//   layout, tables, objects, frames   decode one thing at a time
//   pages, interpreter                find the heap, and tell which layout fits
//   roles, walk*, weak, roots         what each object holds, and what holds it
//   references, names, inspect        the answers
#include <heapcore/runtime/ruby.h>

#include "runtime/ruby/account.h"
#include "runtime/ruby/frames.h"
#include "runtime/ruby/inspect.h"
#include "runtime/ruby/interpreter.h"
#include "runtime/ruby/names.h"
#include "runtime/ruby/own_leaks.h"
#include "runtime/ruby/pages.h"
#include "runtime/ruby/references.h"

static void destroy(void *state)
{
	struct hc_ruby *ruby = state;

	free(ruby->pages.items);
	free(ruby->threads.items);
	free(ruby->data_objects.items);
	free(ruby->contexts.items);
	free(ruby->ended_threads.items);
	free(ruby->condemned);
	free(ruby->data_kinds.items);
	hc_free_table(ruby->roles);
	hc_map_deinit(&ruby->page_numbers);
	hc_map_deinit(&ruby->outside_variables);
	hc_map_deinit(&ruby->named_modules);
	hc_map_deinit(&ruby->constant_values);
	hc_map_deinit(&ruby->struct_members);
	hc_map_deinit(&ruby->method_owners);
	hc_names_deinit(&ruby->root_names);
	free(ruby);
}

// A program that has Ruby linked in still loads its encodings from a folder of Ruby's.
static bool may_have_ruby(const struct hc_core *core)
{
	HC_EACH(module, &core->modules)
		if (strstr(module->name, "ruby") || strstr(module->path, "/ruby/"))
			return true;
	return false;
}

static bool layout_fits(struct hc_ruby *ruby)
{
	HC_EACH(module, &ruby->process->core->modules)
		if ((module->is_executable || strstr(module->name, "ruby")) &&
		    hc_ruby_find_interpreter(ruby, module))
			return true;
	return false;
}

// Sets `has_pages` where there were pages of any format.
static bool find_layout(struct hc_ruby *ruby, bool *has_pages)
{
	for (size_t i = 0; i < hc_ruby_layout_count; i++) {
		ruby->layout = &hc_ruby_layouts[i];
		if (!i || ruby->layout->page != ruby->layout[-1].page)
			hc_ruby_find_pages(ruby);
		*has_pages |= ruby->pages.count > 0;
		if (ruby->pages.count && layout_fits(ruby))
			return true;
	}
	return false;
}

static bool is_interpreter_loaded(const struct hc_core *core)
{
	HC_EACH(module, &core->modules)
		if (hc_starts_with(module->name, "libruby"))
			return true;
	return false;
}

static void *find(const struct hc_heap_builder *builder)
{
	const struct hc_core *core = builder->process->core;
	bool has_pages = false;

	if (!may_have_ruby(core))
		return NULL;
	struct hc_ruby *ruby = HC_NEW(struct hc_ruby);
	*ruby = (struct hc_ruby){.process = builder->process,
				 .mem = &core->mem,
				 .heap = builder->earlier,
				 .own = builder->own};
	if (core->mem.word == 8 && find_layout(ruby, &has_pages)) {
		hc_ruby_add_regions(ruby);
		return ruby;
	}
	if (has_pages || is_interpreter_loaded(core))
		hc_caveats_note(builder->caveats,
				"Ruby's objects are not shown: its heap is not that of a running "
				"64-bit Ruby 2.7 to 4.0, or it is damaged");
	destroy(ruby);
	return NULL;
}

// Most stacks of frames lie within a machine stack or a pool of fibers, which are roots. Their live
// words come back as roots of the runtime's, or as references of a Fiber.
static void classify(void *state)
{
	struct hc_ruby *ruby = state;

	hc_ruby_classify_slots(ruby);
	hc_ruby_find_threads(ruby);
	HC_EACH(context, &ruby->contexts) {
		struct hc_range stack = hc_ruby_stack(ruby, *context).whole;
		if (!HC_RANGE_FIND(&ruby->heap->claims, stack.start))
			HC_PUSH(&ruby->own->claims, {stack, HC_CLAIM_STATE, HC_NO_ARENA});
	}
}

static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	(void)state;
	return (struct hc_range){allocation->size > HC_RUBY_SMALLEST_SLOT ? allocation->size / 2 + 1
									  : 1,
				 allocation->size + 1};
}

static const char *where_free(const void *state, const struct hc_allocation *allocation)
{
	(void)state;
	return allocation->region->stride ? "in a page of Ruby's" : "among Ruby's empty pages";
}

static struct hc_script_life life_of(const void *state, const struct hc_allocation *allocation)
{
	if (hc_ruby_is_slot(state, allocation))
		return (struct hc_script_life){.fate = HC_FATE_COLLECTED};
	return (struct hc_script_life){.fate = hc_ruby_is_keyword_list(state, allocation)
						       ? HC_FATE_IMMORTAL
						       : HC_FATE_NO_OBJECT};
}

static const struct hc_runtime_ops runtime = {
	.title = "Ruby",
	.class_of = hc_ruby_class_of,
	.write_class = hc_ruby_write_class,
	.step = hc_ruby_step,
	.write_name = hc_ruby_write_name,
	.write_value = hc_ruby_write_value,
	.life_of = life_of,
	.count_entries = hc_ruby_count_entries,
	.write_remark = hc_ruby_write_remark,
	.describe = hc_ruby_describe,
	.list_stacks = hc_ruby_list_stacks,
};

const struct hc_allocator_ops hc_allocator_ruby = {
	.name = "ruby",
	.find = find,
	.classify = classify,
	.destroy = destroy,
	.requests_for = requests_for,
	.where_free = where_free,
	.account = hc_ruby_account,
	.mark_precise = hc_ruby_mark_precise,
	.references = hc_ruby_references,
	.runtime = &runtime,
};
