// std::function. What it calls has a type of its own, which is an argument of the class that one of
// its functions belongs to.
//
//     libstdc++:  two words: the callable, or a pointer to it | manager | invoker
//     libc++:     room for a wrapper | the wrapper, here or in a block:  vtable | the callable
#include "containers/libstdcxx/decoders.h"

#include "containers/array.h"
#include "containers/binding.h"

#include <heapcore/debuginfo/callables.h>

enum {
	CALLABLE,
	MANAGER,
	INVOKER
};
enum {
	INLINE_WORDS = 2,
	CALL_SLOT = 6 // in the vtable of libc++'s wrapper
};

// A small one stays inside unless copying it takes code, as for a smart pointer.
static bool is_kept_inside(const struct hc_container *function)
{
	if (function->element_size > INLINE_WORDS * function->heap->mem->word)
		return false;
	HC_EACH(member, &function->element->members)
		if (member->type->form == HC_FORM_STRUCT && member->type->plan.has_pointers)
			return false;
	return true;
}

static enum hc_container_state read_function(struct hc_container *function)
{
	struct hc_catalog *catalog = function->binding->catalog;
	const struct hc_heap *heap = function->heap;
	bool has_wrapper = function->binding->fields[INVOKER] == HC_NO_OFFSET;
	uint64_t word = heap->mem->word, code = function->fields[INVOKER];

	if (!function->fields[has_wrapper ? CALLABLE : MANAGER])
		return HC_CONTAINER_EMPTY;
	if (has_wrapper &&
	    !hc_binaries_read(catalog->binaries,
			      hc_mem_peek(heap->mem, function->fields[CALLABLE]) + CALL_SLOT * word,
			      &code, word))
		return HC_CONTAINER_UNKNOWN;
	if (!hc_core_module(catalog->core, code))
		return HC_CONTAINER_BROKEN;
	struct hc_layout *callable = hc_callable_behind(catalog, code, has_wrapper ? 0 : 1);
	if (!callable)
		return HC_CONTAINER_UNKNOWN;
	uint64_t alignment = hc_layout_plan(catalog, callable)->alignment;
	function->element = callable;
	function->element_size = callable->size;
	function->prefix = has_wrapper ? hc_align_up(word, alignment) : 0;
	function->data = function->fields[CALLABLE] + function->prefix;
	function->capacity = function->length = 1;
	if (has_wrapper ? function->fields[CALLABLE] == function->header : is_kept_inside(function))
		return HC_CONTAINER_EMPTY;
	return hc_heap_used_at(heap, function->fields[CALLABLE], &function->block) &&
			       hc_request_fits(heap, &function->block,
					       function->prefix + function->element_size)
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_UNKNOWN;
}

static void walk(const struct hc_container *function, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	struct hc_object callable = hc_heap_object(
		function->heap, function->header + function->prefix, function->element_size);

	if (state == HC_CONTAINER_HOLDS) {
		if (!visitor->block(visitor, function, &function->block, HC_PART_VALUE))
			return;
		callable = hc_block_object(&function->block, function->prefix);
	} else if (!function->header) {
		return;
	}
	if (visitor->elements && function->length)
		visitor->elements(visitor, function, &callable, function->element, 1);
}

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	// libc++ has a member __f_ within a member __f_.
	struct hc_layout *outer = hc_find_field(binding->catalog, type, "__f_").type;

	binding->element = hc_catalog_void(binding->catalog);
	if (!outer)
		return binding->fields[INVOKER] != HC_NO_OFFSET &&
		       binding->fields[MANAGER] != HC_NO_OFFSET;
	struct hc_member inner = hc_find_field(binding->catalog, outer, "__f_");
	binding->fields[CALLABLE] += inner.offset;
	return inner.type && inner.type->form == HC_FORM_POINTER;
}

const struct hc_container_decoder hc_std_function = {
	.recipes = (const struct hc_recipe[]){{"std::function<", NULL, 0}, {0}},
	.fields = {"_M_functor|__f_", "?_M_manager", "?_M_invoker"},
	.is_dynamic = true,
	.bind = bind,
	.read = read_function,
	.walk = walk,
	.measure = hc_array_measure,
};
