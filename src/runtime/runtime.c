#include <heapcore/runtime/runtime.h>

const struct hc_allocator *hc_runtime_of(const struct hc_heap *heap,
					 const struct hc_allocation *allocation,
					 uint64_t *class_number)
{
	HC_EACH(allocator, &heap->allocators) {
		const struct hc_runtime_ops *runtime = allocator->ops->runtime;
		*class_number = runtime ? runtime->class_of(allocator->state, allocation) : 0;
		if (*class_number)
			return allocator;
	}
	return NULL;
}

struct hc_script_life hc_script_life_of(const struct hc_heap *heap,
					const struct hc_allocation *allocation)
{
	uint64_t number;
	const struct hc_allocator *runtime = hc_runtime_of(heap, allocation, &number);

	return runtime ? runtime->ops->runtime->life_of(runtime->state, allocation)
		       : (struct hc_script_life){.fate = HC_FATE_NO_OBJECT};
}

const struct hc_allocator *hc_runtime_first(const struct hc_heap *heap)
{
	HC_EACH(allocator, &heap->allocators)
		if (allocator->ops->runtime)
			return allocator;
	return NULL;
}

void hc_script_description_deinit(struct hc_script_description *description)
{
	HC_EACH(attribute, &description->attributes) {
		free(attribute->name);
		free(attribute->value);
	}
	free(description->attributes.items);
	free(description->value.chars);
}

hc_script_stacks hc_script_stacks_list(const struct hc_heap *heap, struct hc_binaries *binaries)
{
	hc_script_stacks stacks = {0};

	HC_EACH(allocator, &heap->allocators)
		if (allocator->ops->runtime && allocator->ops->runtime->list_stacks)
			allocator->ops->runtime->list_stacks(allocator->state, binaries, &stacks);
	return stacks;
}

void hc_script_stacks_deinit(hc_script_stacks *stacks)
{
	HC_EACH(stack, stacks) {
		HC_EACH(frame, &stack->frames) {
			free(frame->function);
			free(frame->file);
		}
		free(stack->frames.items);
	}
	free(stacks->items);
}
