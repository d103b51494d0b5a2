#include "runtime/ruby/roots.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/roles.h"

struct finder {
	struct hc_ruby *ruby;
	struct hc_heap *heap;
	struct hc_text name, where;
	struct hc_map seen_scopes; // by ep
	struct hc_map named_values;
};

// Uses up `name`. A value that is no object may be an address as an Integer.
static void add_root(struct finder *finder, uint64_t slot, uint64_t value, const char *where)
{
	struct hc_ruby *ruby = finder->ruby;
	struct hc_allocation block;

	if (value & 1 && value >> 1 > UINT32_MAX && hc_ruby_block_at(ruby, value >> 1, &block)) {
		value >>= 1;
		slot = 0;
	} else if (!hc_ruby_type_of(ruby, value)) {
		value = 0;
	}
	if (value && where)
		hc_map_at(&finder->named_values, value);
	if (value)
		HC_PUSH(&finder->heap->runtime_roots,
			{.slot = slot,
			 .value = value,
			 .name = hc_names_intern(&ruby->root_names, hc_text_get(&finder->name)),
			 .where = where ? hc_names_intern(&ruby->root_names, where) : NULL});
	hc_text_truncate(&finder->name, 0);
}

static bool write_text(struct finder *finder, uint64_t string)
{
	return hc_ruby_write_text(finder->ruby, NULL, string, &finder->name);
}

// Only what constants lead to is a root: a class keeps its name after `remove_const`.
static void add_constants_of(struct finder *finder, uint64_t address, hc_u64s *pending)
{
	struct hc_ruby *ruby = finder->ruby;
	struct hc_ruby_object module = hc_ruby_object(ruby, address);
	struct hc_ruby_rows rows = hc_ruby_id_table(
		ruby, hc_ruby_class_word(ruby, &module, ruby->layout->class.constants));
	uint64_t prefix = address == ruby->object_class ? 0 : hc_ruby_class_name(ruby, &module);
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, &rows) {
		uint64_t value = hc_mem_peek(ruby->mem, row.value + 8);
		struct hc_ruby_object object = hc_ruby_object(ruby, value);
		bool is_module = hc_ruby_is_module(object.type);
		if (object.type)
			hc_map_at(&ruby->constant_values, value);
		if (is_module && hc_map_find(&ruby->named_modules, value))
			continue;
		if (!is_module || !write_text(finder, hc_ruby_class_name(ruby, &object))) {
			if (write_text(finder, prefix))
				hc_text_add(&finder->name, "::");
			write_text(finder, hc_ruby_name(ruby, row.key));
		}
		add_root(finder, row.value + 8, value,
			 !is_module			? "constant"
			 : object.type == HC_RUBY_CLASS ? "class"
							: "module");
		if (is_module) {
			hc_map_at(&ruby->named_modules, value);
			HC_PUSH(pending, value);
		}
	}
}

static void add_constants(struct finder *finder)
{
	HC_FREE_VEC hc_u64s pending = {0};
	uint64_t object_class = finder->ruby->object_class;

	hc_map_at(&finder->ruby->named_modules, object_class);
	hc_text_add(&finder->name, "Object");
	add_root(finder, 0, object_class, "class");
	HC_PUSH(&pending, object_class);
	for (size_t next = 0; next < pending.count; next++)
		add_constants_of(finder, pending.items[next], &pending);
}

static bool lists_globals(const struct hc_ruby *ruby, const struct hc_ruby_rows *rows)
{
	enum {
		BUILT_IN_GLOBALS = 16 // at least
	};
	struct hc_ruby_row row;
	unsigned found = 0;

	HC_RUBY_EACH_ROW(row, ruby, rows) {
		struct hc_ruby_string name = hc_ruby_string(ruby, hc_ruby_name(ruby, row.key));
		if (name.chars && name.length && name.chars[0] != '$')
			return false;
		found += name.chars != NULL;
	}
	return found >= BUILT_IN_GLOBALS;
}

// Each row leads to a variable whose word 8 is the value or, for one of C's, where that is kept.
static void add_globals(struct finder *finder)
{
	const struct hc_ruby *ruby = finder->ruby;
	struct hc_words words = {.mem = ruby->mem, .rest = ruby->variables};
	struct hc_ruby_rows rows;
	struct hc_ruby_row row;

	do {
		if (!hc_words_next(&words))
			return;
		rows = hc_ruby_id_table(ruby, words.value);
	} while (!lists_globals(ruby, &rows));
	HC_RUBY_EACH_ROW(row, ruby, &rows) {
		uint64_t variable = hc_mem_peek(ruby->mem, row.value), slot = variable + 8,
			 value = hc_mem_peek(ruby->mem, slot);
		if (hc_ruby_type_of(ruby, value))
			hc_ruby_give_role(ruby, variable, HC_ROLE_GLOBAL);
		else if (hc_core_module(ruby->process->core, value))
			slot = value;
		write_text(finder, hc_ruby_name(ruby, row.key));
		add_root(finder, slot, hc_mem_peek(ruby->mem, slot), "global");
	}
}

// Sets `where`, for a frame with this label or, given 0, for the whole thread.
static const char *place(struct finder *finder, const struct hc_ruby_thread *thread, uint64_t label)
{
	struct hc_text *where = &finder->where;

	hc_text_truncate(where, 0);
	hc_text_add(where, label ? "in frame " : "of ");
	// The label of the top level is the only one that is a literal of C's, and so not in a
	// core.
	if (label && !hc_ruby_write_text(finder->ruby, NULL, label, where))
		hc_text_add(where, "<main>");
	if (label)
		hc_text_add(where, ", ");
	if (thread->native)
		hc_text_printf(where, "thread %u", thread->native->tid);
	else
		hc_text_add(where, "a thread");
	return where->chars;
}

static void add_scope(struct finder *finder, uint64_t iseq, uint64_t ep, const char *where)
{
	const struct hc_ruby *ruby = finder->ruby;
	struct hc_ruby_locals locals = hc_ruby_locals(ruby, iseq, ep);
	struct hc_ruby_row row;

	if ((*hc_map_at(&finder->seen_scopes, ep))++)
		return;
	HC_RUBY_EACH_ROW(row, ruby, &locals.values) {
		if (!write_text(finder, hc_ruby_local_name(ruby, &locals, row.key)))
			hc_text_add(&finder->name, "an argument");
		add_root(finder, row.value_slot, row.value, where);
	}
}

static void add_frames(struct finder *finder, const struct hc_ruby_thread *thread)
{
	struct hc_ruby_stack stack = hc_ruby_stack(finder->ruby, thread->context);
	struct hc_ruby_frame frame;

	for (size_t i = 0; hc_ruby_frame(finder->ruby, &stack, i, &frame); i++)
		if (frame.iseq)
			add_scope(finder, frame.iseq, frame.ep,
				  place(finder, thread, hc_ruby_frame_label(finder->ruby, &frame)));
}

// What no frame's own variables hold: those around a block whose method has returned, and self.
static void add_surroundings(struct finder *finder, const struct hc_ruby_thread *thread)
{
	const struct hc_ruby *ruby = finder->ruby;
	struct hc_ruby_stack stack = hc_ruby_stack(ruby, thread->context);
	struct hc_ruby_frame frame;

	for (size_t i = 0; hc_ruby_frame(ruby, &stack, i, &frame); i++) {
		if (!frame.iseq)
			continue;
		const char *where = place(finder, thread, hc_ruby_frame_label(ruby, &frame));
		for (uint64_t ep = hc_ruby_outer_ep(ruby, frame.ep);
		     ep && !hc_map_find(&finder->seen_scopes, ep);
		     ep = hc_ruby_outer_ep(ruby, ep)) {
			struct hc_ruby_object environment = hc_ruby_environment(ruby, ep);
			add_scope(finder, hc_ruby_word(&environment, 8), ep, where);
		}
		if (hc_map_find(&finder->named_values, frame.self))
			continue;
		hc_text_add(&finder->name, "self");
		add_root(finder, frame.address + 24, frame.self, where);
	}
}

static void add_live_words(struct finder *finder, struct hc_range range)
{
	for (struct hc_words words = {.mem = finder->ruby->mem, .rest = range};
	     hc_words_next(&words);)
		if (hc_heap_is_used(finder->heap, hc_heap_find(finder->heap, words.value)) &&
		    !hc_map_find(&finder->named_values, words.value))
			HC_PUSH(&finder->heap->runtime_roots, {.slot = words.address,
							       .value = words.value,
							       .name = "a stack of Ruby frames"});
}

static uint64_t name_of_id(const struct hc_ruby *ruby, uint64_t id)
{
	return hc_ruby_name(ruby, hc_ruby_serial(id));
}

static void add_keyed(struct finder *finder, const struct hc_ruby_thread *thread,
		      const struct hc_ruby_rows *rows,
		      uint64_t (*name_of)(const struct hc_ruby *, uint64_t key), const char *before,
		      const char *after)
{
	const struct hc_ruby *ruby = finder->ruby;
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, rows) {
		hc_text_add(&finder->name, before);
		write_text(finder, name_of(ruby, row.key));
		hc_text_add(&finder->name, after);
		add_root(finder, row.value_slot, row.value, place(finder, thread, 0));
	}
}

// Those of `thread_variable_set` lie in a Hash, in an instance variable without an @.
static void add_thread_variables(struct finder *finder, const struct hc_ruby_thread *thread)
{
	const struct hc_ruby *ruby = finder->ruby;
	struct hc_ruby_object object = hc_ruby_object(ruby, thread->object);
	struct hc_ruby_variables variables = hc_ruby_variables(ruby, &object);
	uint64_t locals = hc_mem_peek(ruby->mem, thread->context + ruby->layout->context.locals);
	struct hc_ruby_rows rows = hc_ruby_is_since(ruby, 30) ? hc_ruby_id_table(ruby, locals)
							      : hc_ruby_st_table(ruby, locals);
	struct hc_ruby_row row;

	add_keyed(finder, thread, &rows, rows.kind == HC_RUBY_BY_NAME ? hc_ruby_name : name_of_id,
		  "Thread.current[:", "]");
	HC_RUBY_EACH_ROW(row, ruby, &variables.rows) {
		struct hc_ruby_string name = hc_ruby_string(
			ruby, hc_ruby_name(ruby, hc_ruby_variable_serial(ruby, &variables, &row)));
		object = hc_ruby_object(ruby, row.value);
		if (object.type != HC_RUBY_HASH ||
		    (name.chars && name.length && *name.chars == '@'))
			continue;
		rows = hc_ruby_items(ruby, &object);
		add_keyed(finder, thread, &rows, hc_ruby_symbol_name, "thread_variable_get(:", ")");
	}
}

void hc_ruby_add_roots(struct hc_ruby *ruby, struct hc_heap *heap, const hc_u64s *kept)
{
	struct finder finder = {.ruby = ruby, .heap = heap};

	add_constants(&finder);
	add_globals(&finder);
	// Any Thread, Mutex or Fiber leads to these, and the variable that holds one is not their
	// owner.
	HC_PUSH(&heap->runtime_roots,
		{.value = ruby->vm, .name = "Ruby's VM", .where = "interpreter"});
	HC_EACH(thread, &ruby->threads) {
		hc_text_add(&finder.name, "Thread.current");
		add_root(&finder, 0, thread->object, place(&finder, thread, 0));
		add_frames(&finder, thread);
		add_thread_variables(&finder, thread);
	}
	HC_EACH(thread, &ruby->threads)
		add_surroundings(&finder, thread);
	HC_EACH(thread, &ruby->threads) {
		struct hc_ruby_stack stack = hc_ruby_stack(ruby, thread->context);
		add_live_words(&finder, stack.values);
		add_live_words(&finder, stack.frames);
	}
	HC_EACH(value, kept) {
		hc_text_add(&finder.name, "Ruby's finalizers");
		add_root(&finder, 0, *value, NULL);
	}
	// Only the collector's lists hold them, and each descriptor would own all that follow it.
	HC_EACH(page, &ruby->pages)
		HC_PUSH(&heap->runtime_roots,
			{.value = page->descriptor, .name = "Ruby's heap pages"});
	free(finder.name.chars);
	free(finder.where.chars);
	hc_map_deinit(&finder.seen_scopes);
	hc_map_deinit(&finder.named_values);
}
