#include "naming/script_names.h"

#include "naming/roles.h"

#include <heapcore/naming/script.h>
#include <heapcore/util/work.h>

#include <pthread.h>

enum {
	RECENT = 1 << 12
};

struct known_name {
	const struct hc_allocator *runtime;
	uint64_t number;
	const char *text;
};

struct hc_script_names {
	const uint64_t *whole_scope;
	uint64_t *native_scope;

	const struct known_name *recent[RECENT]; // read without the lock
	pthread_mutex_t lock;
	HC_VEC(struct known_name *) known;
	struct hc_map index_of;
	struct hc_names strings;
};

struct labelling {
	struct hc_naming *naming;
	const struct hc_allocator *runtime;
	struct hc_map found[HC_MAX_THREADS]; // the numbers of classes
	struct hc_map labels;		     // by those
};

static void find_classes(void *context, size_t from, size_t to, unsigned worker)
{
	struct labelling *labelling = context;
	const struct hc_allocator *runtime = labelling->runtime;
	uint64_t last = 0;

	HC_EACH_ALLOCATION(block, labelling->naming->heap, labelling->naming->scope, from, to) {
		uint64_t number = runtime->ops->runtime->class_of(runtime->state, &block);
		if (number && number != last)
			hc_map_at(&labelling->found[worker], last = number);
	}
}

// In the order of their numbers, so that the labels do not depend on the threads.
static void name_classes(struct labelling *labelling)
{
	const struct hc_allocator *runtime = labelling->runtime;
	struct hc_naming *naming = labelling->naming;
	HC_FREE_VEC hc_u64s numbers = {0};
	HC_AUTO_TEXT name = {0};
	uint64_t key, unused;

	for (unsigned worker = 0; worker < HC_MAX_THREADS; worker++) {
		for (size_t at = 0; hc_map_next(&labelling->found[worker], &at, &key, &unused);)
			HC_PUSH(&numbers, key);
		hc_map_deinit(&labelling->found[worker]);
	}
	HC_SORT(&numbers, hc_compare_u64);
	HC_EACH(number, &numbers) {
		uint64_t *label = hc_map_at(&labelling->labels, *number);
		if (*label || hc_cancelled())
			continue;
		hc_text_truncate(&name, 0);
		enum hc_script_class_kind kind = runtime->ops->runtime->write_class(
			runtime->state, naming->survey->binaries, *number, &name);
		*label = hc_labels_add(&naming->labels,
				       (struct hc_label){name.length ? name.chars : "?",
							 HC_FROM_RUNTIME, HC_SURE_TYPE,
							 .is_part = kind == HC_SCRIPT_BUFFER});
	}
}

static void label_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	const struct labelling *labelling = context;
	const struct hc_allocator *runtime = labelling->runtime;
	struct hc_naming *naming = labelling->naming;
	uint64_t last = 0, label = 0;

	(void)worker;
	HC_EACH_ALLOCATION(block, naming->heap, naming->scope, from, to) {
		uint64_t number = runtime->ops->runtime->class_of(runtime->state, &block);
		if (!number)
			continue;
		if (number != last)
			label = *hc_map_find(&labelling->labels, last = number);
		hc_labels_set(&naming->labels, block.id, label);
		hc_bit_clear(naming->scripts->native_scope, block.id);
		// An object may have the shape of a C++ container's block by chance.
		if (naming->containers->entries[block.id])
			naming->containers->entries[block.id] = 0;
	}
}

void hc_name_script_blocks(struct hc_naming *naming)
{
	const struct hc_heap *heap = naming->heap;

	if (!hc_runtime_first(heap))
		return;
	naming->scripts = HC_NEW(struct hc_script_names);
	pthread_mutex_init(&naming->scripts->lock, NULL);
	naming->scripts->whole_scope = naming->scope;
	naming->scope = naming->scripts->native_scope = hc_bitmap_copy(naming->scope, heap->count);
	HC_EACH(allocator, &heap->allocators) {
		struct labelling labelling = {naming, .runtime = allocator};
		if (!allocator->ops->runtime)
			continue;
		hc_heap_parallel(heap, "finding the script's classes", find_classes, &labelling);
		name_classes(&labelling);
		hc_heap_parallel(heap, "naming the script's objects", label_blocks, &labelling);
		hc_map_deinit(&labelling.labels);
	}
}

void hc_restore_script_blocks(struct hc_naming *naming)
{
	if (!naming->scripts)
		return;
	naming->scope = naming->scripts->whole_scope;
	naming->typing->has_left_scope &= naming->scope != naming->heap->used;
}

void hc_script_names_destroy(struct hc_script_names *names)
{
	if (!names)
		return;
	HC_EACH(known, &names->known)
		free(*known);
	free(names->known.items);
	free(names->native_scope);
	hc_map_deinit(&names->index_of);
	hc_names_deinit(&names->strings);
	pthread_mutex_destroy(&names->lock);
	free(names);
}

static const char *name_for(const struct hc_naming *naming, const struct hc_allocator *runtime,
			    uint64_t number)
{
	struct hc_script_names *names = naming->scripts;
	uint64_t key = hc_hash_mix(runtime - naming->heap->allocators.items, number);
	const struct known_name *known =
		__atomic_load_n(&names->recent[key % RECENT], __ATOMIC_ACQUIRE);

	if (known && known->number == number && known->runtime == runtime)
		return known->text;
	pthread_mutex_lock(&names->lock);
	uint64_t *index = hc_map_at(&names->index_of, key);
	if (!*index) {
		HC_AUTO_TEXT text = {0};
		runtime->ops->runtime->write_name(runtime->state, naming->survey->binaries, number,
						  &text);
		HC_PUSH(&names->known, HC_NEW(struct known_name));
		*HC_LAST(&names->known) = (struct known_name){
			runtime, number, hc_names_intern(&names->strings, hc_text_get(&text))};
		*index = names->known.count;
	}
	known = names->known.items[*index - 1];
	__atomic_store_n(&names->recent[key % RECENT], known, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&names->lock);
	return known->text;
}

// NULL for a block that is not a runtime's.
static const struct hc_allocator *runtime_of(const struct hc_naming *naming,
					     const struct hc_allocation *allocation)
{
	uint64_t number;

	return hc_naming_is_script(naming, allocation->id)
		       ? hc_runtime_of(naming->heap, allocation, &number)
		       : NULL;
}

bool hc_script_member_path(const struct hc_naming *naming, const struct hc_allocation *allocation,
			   uint64_t slot, struct hc_member_path *out)
{
	const struct hc_allocator *runtime = runtime_of(naming, allocation);
	struct hc_script_step step = runtime->ops->runtime->step(runtime->state, allocation, slot);

	if (step.kind == HC_SCRIPT_STEP_NAME)
		out->steps[out->count++] = (struct hc_member_step){
			HC_STEP_FIELD, 0, name_for(naming, runtime, step.number)};
	else if (step.kind == HC_SCRIPT_STEP_INDEX)
		hc_member_path_set(out, HC_STEP_INDEX, step.number);
	else if (step.kind == HC_SCRIPT_STEP_KEY)
		hc_member_path_set(out, HC_STEP_ANY_INDEX, 0);
	return step.kind != HC_SCRIPT_STEP_UNKNOWN;
}

bool hc_script_count_entries(const struct hc_naming *naming, const struct hc_allocation *allocation,
			     uint64_t *out)
{
	const struct hc_allocator *runtime = runtime_of(naming, allocation);

	return runtime && runtime->ops->runtime->count_entries &&
	       runtime->ops->runtime->count_entries(runtime->state, allocation, out);
}

void hc_script_write_remark(const struct hc_naming *naming, const struct hc_allocation *allocation,
			    struct hc_text *out)
{
	const struct hc_allocator *runtime = runtime_of(naming, allocation);

	if (runtime && runtime->ops->runtime->write_remark)
		runtime->ops->runtime->write_remark(runtime->state, naming->survey->binaries,
						    allocation, out);
}

bool hc_script_write_key(const struct hc_naming *naming, const struct hc_allocation *allocation,
			 uint64_t slot, struct hc_text *out)
{
	const struct hc_allocator *runtime = runtime_of(naming, allocation);

	if (!runtime)
		return false;
	struct hc_script_step step = runtime->ops->runtime->step(runtime->state, allocation, slot);
	if (step.kind != HC_SCRIPT_STEP_KEY || !step.number)
		return false;
	hc_text_add(out, "[");
	runtime->ops->runtime->write_value(runtime->state, naming->survey->binaries, step.number,
					   out);
	hc_text_add(out, "]");
	return true;
}

struct hc_script_description hc_script_describe(const struct hc_naming *naming,
						const struct hc_allocation *allocation)
{
	const struct hc_allocator *runtime = runtime_of(naming, allocation);
	struct hc_script_description description = {0};

	if (runtime && runtime->ops->runtime->describe)
		runtime->ops->runtime->describe(runtime->state, naming->survey->binaries,
						allocation, &description);
	return description;
}

bool hc_script_write_sample(const struct hc_naming *naming, const struct hc_allocation *allocation,
			    struct hc_text *out)
{
	enum {
		ENOUGH = 24 // characters
	};

	if (!hc_naming_is_script(naming, allocation->id) ||
	    hc_naming_label(naming, allocation->id)->is_part)
		return false;
	struct hc_script_description description = hc_script_describe(naming, allocation);
	size_t start = out->length, shown = 0;

	hc_text_add(out, hc_text_get(&description.value));
	for (; !description.value.length && shown < description.attributes.count &&
	       out->length - start < ENOUGH;
	     shown++)
		hc_text_printf(out, "%s%s=%s", shown ? ", " : "",
			       description.attributes.items[shown].name,
			       description.attributes.items[shown].value);
	if (shown && shown < description.attributes.count)
		hc_text_add(out, ", ...");
	hc_script_description_deinit(&description);
	return true;
}
