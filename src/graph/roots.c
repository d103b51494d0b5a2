#include <heapcore/graph/roots.h>

#include <heapcore/capture/notes.h>

#include <stdio.h>

static void add_value(struct hc_roots *roots, struct hc_root_value value, const char *name,
		      int number)
{
	if (hc_heap_find(roots->heap, value.value) == HC_NO_ID)
		return;
	if (number < 0)
		snprintf(value.name, sizeof(value.name), "%s", name);
	else
		snprintf(value.name, sizeof(value.name), "%s%u", name, (unsigned)number % 100);
	value.value &= roots->heap->mem->address_mask;
	HC_PUSH(&roots->values, value);
}

static void add_registers(struct hc_roots *roots, const struct hc_thread *thread,
			  const struct hc_root_limits *limits)
{
	bool only_preserved = thread == limits->exiting;
	const struct hc_arch *arch = roots->process->core->arch;
	struct hc_root_value value = {.kind = HC_ROOT_REGISTER, .thread = thread};

	for (unsigned i = 0; i < arch->register_count; i++) {
		value.value = only_preserved ? limits->exiting_registers[i] : thread->registers[i];
		value.register_index = (int)i;
		if (arch->register_names[i] && (!only_preserved || arch->preserved >> i & 1))
			add_value(roots, value, arch->register_names[i], -1);
	}
	value.register_index = -1;
	if (arch->thread_pointer < 0) {
		value.value = thread->thread_pointer;
		add_value(roots, value, "the thread pointer", -1);
	}
	for (unsigned i = 0; i < HC_VECTOR_BANKS && !only_preserved; i++) {
		const struct hc_vector_bank *bank = &arch->vectors[i];
		for (size_t at = 0; at + arch->word <= thread->vectors[i].size; at += arch->word) {
			value.value = hc_load(thread->vectors[i].data + at, arch->word);
			add_value(roots, value, bank->name,
				  bank->width ? (int)(at / bank->width) : -1);
		}
	}
}

// The kind of root at `range.start`, and how far that goes on.
static struct hc_root_range classify(const struct hc_process *process,
				     const struct hc_root_range *tls, size_t tls_count,
				     const hc_ranges *modules, struct hc_range range)
{
	const struct {
		const void *items;
		size_t count, size;
		enum hc_root_kind kind;
	} tables[] = {
		{tls, tls_count, sizeof(*tls), HC_ROOT_TLS},
		{process->stacks.items, process->stacks.count, sizeof(struct hc_stack),
		 HC_ROOT_STACK},
		{modules->items, modules->count, sizeof(struct hc_range), HC_ROOT_MODULE},
	};

	for (size_t i = 0; i < HC_LENGTH(tables); i++) {
		size_t index = hc_range_index(tables[i].items, tables[i].count, tables[i].size,
					      range.start);
		if (index == tables[i].count)
			continue;
		const struct hc_range *next =
			(const void *)((const char *)tables[i].items + index * tables[i].size);
		range.end = HC_MIN(range.end, next->start > range.start ? next->start : next->end);
		if (next->start > range.start)
			continue;
		const struct hc_thread *thread = tables[i].kind == HC_ROOT_TLS ? tls[index].thread
						 : tables[i].kind == HC_ROOT_STACK
							 ? process->stacks.items[index].thread
							 : NULL;
		return (struct hc_root_range){range, tables[i].kind, thread};
	}
	return (struct hc_root_range){range, HC_ROOT_OTHER, NULL};
}

static void add_memory(struct hc_roots *roots, const hc_ranges *memory)
{
	const struct hc_process *process = roots->process;
	HC_VEC(struct hc_root_range) tls = {0};
	HC_FREE_VEC hc_ranges modules = {0};
	HC_FREE_VEC hc_ranges lost = {0};

	hc_core_module_ranges(process->core, &modules);

	HC_EACH(storage, &process->storage)
		if (!tls.count || HC_LAST(&tls).range.end <= storage->range.start)
			HC_PUSH(&tls, {storage->range, HC_ROOT_TLS, storage->thread});
	HC_EACH(range, memory)
		for (struct hc_range rest = *range; rest.start < rest.end;
		     rest.start = HC_LAST(&roots->ranges).range.end)
			HC_PUSH(&roots->ranges,
				classify(process, tls.items, tls.count, &modules, rest));
	// Lost bytes may hold a thread's stack, and marking never reads its dead part.
	HC_EACH(range, &roots->heap->lost)
		hc_ranges_subtract(*range, &roots->dead, &lost);
	HC_EACH(range, &lost)
		HC_PUSH(&roots->ranges, {*range, HC_ROOT_LOST, NULL});
	HC_SORT(&roots->ranges, hc_compare_u64);
	free(tls.items);
}

static void add_external(struct hc_roots *roots, uint64_t value, const char *holder)
{
	add_value(roots, (struct hc_root_value){value, HC_ROOT_ALLOCATOR, .register_index = -1},
		  holder, -1);
}

// So it is where the thread runs on a coroutine's or a signal's stack within its own.
static bool has_frames_below(const struct hc_process *process, const struct hc_stack *stack)
{
	const struct hc_arch *arch = process->core->arch;

	return stack->live.start + arch->red_zone + arch->word < stack->thread->sp;
}

struct hc_roots *hc_roots_create(const struct hc_process *process, const struct hc_heap *heap,
				 const struct hc_root_limits *limits)
{
	struct hc_roots *roots = HC_NEW(struct hc_roots);
	HC_FREE_VEC hc_ranges excluded = {0};
	HC_FREE_VEC hc_ranges written = {0};
	HC_FREE_VEC hc_ranges memory = {0};
	uint64_t exit_sp = limits->exiting_registers[process->core->arch->sp];

	roots->process = process;
	roots->heap = heap;
	roots->exiting = limits->exiting;
	HC_EACH(range, &process->dead)
		HC_PUSH(&roots->dead, *range);
	HC_EACH(stack, &process->stacks)
		if (limits->exiting && stack->thread == limits->exiting &&
		    hc_range_has(stack->range, exit_sp) && !has_frames_below(process, stack))
			HC_PUSH(&roots->dead, {stack->range.start, exit_sp});
	hc_ranges_normalize(&roots->dead);

	HC_EACH(range, &roots->dead)
		HC_PUSH(&excluded, *range);
	HC_EACH(range, &limits->excluded)
		HC_PUSH(&excluded, *range);
	HC_EACH(claim, &heap->claims)
		HC_PUSH(&excluded, claim->range);
	hc_ranges_normalize(&excluded);
	hc_core_written_ranges(process->core, &written);
	HC_EACH(range, &written)
		hc_ranges_subtract(*range, &excluded, &memory);
	add_memory(roots, &memory);

	HC_EACH(thread, &process->core->threads)
		add_registers(roots, thread, limits);
	HC_EACH(pin, &heap->pins)
		add_external(roots, hc_heap_get(heap, pin->id).address,
			     pin->name ? "malloc's own state" : "a thread inside malloc");
	HC_EACH(root, &heap->runtime_roots)
		add_value(roots,
			  (struct hc_root_value){root->value, HC_ROOT_ALLOCATOR,
						 .register_index = -1, .runtime = root},
			  "", -1);
	for (size_t i = 0, count = hc_capture_kernel_pointer_count(process->core); i < count; i++) {
		struct hc_kernel_pointer pointer = hc_capture_kernel_pointer(process->core, i);
		HC_FREE char *holder = hc_format("the kernel's %s", pointer.holder);
		add_external(roots, pointer.value, holder);
	}
	return roots;
}

void hc_roots_destroy(struct hc_roots *roots)
{
	if (!roots)
		return;
	free(roots->ranges.items);
	free(roots->values.items);
	free(roots->dead.items);
	free(roots);
}
