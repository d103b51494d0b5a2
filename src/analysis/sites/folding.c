// Finds where in a stack its site begins, and names the function that was called there.
#include "analysis/sites/table.h"

enum {
	// An allocator's exported wrapper may call this many functions that have no symbol.
	MOST_UNNAMED_IN_WRAPPER = 3,
};

// Folds the allocator's frames and the standard library's, but never all.
static struct hc_fold fold_runtime(const struct hc_sites *sites, struct hc_frame_run run)
{
	size_t folded = 0, allocators = 0;

	for (size_t i = 0; i < run.count; i++) {
		const struct hc_site_frame *frame = hc_sites_frame_in(sites, run, i);
		if (i && hc_sites_code_in(sites, run, i)->calls_allocator)
			allocators = folded = i;
		if (hc_site_is_allocator(frame->function) &&
		    frame->module == hc_sites_frame_in(sites, run, folded)->module)
			allocators = folded = i + 1;
		else if (frame->is_runtime && folded == i)
			folded = i + 1;
		else if (frame->function || i - folded >= MOST_UNNAMED_IN_WRAPPER)
			break;
	}
	// The runtime also allocates for itself, with none of the program's frames above it.
	if (folded == run.count)
		folded = allocators < run.count ? allocators : 0;
	return (struct hc_fold){.native = folded,
				.via = folded > allocators
					       ? hc_sites_frame_in(sites, run, folded - 1)->function
					       : NULL};
}

static struct hc_fold fold_libraries(const struct hc_sites *sites, struct hc_frame_run run,
				     struct hc_fold inner)
{
	size_t own = hc_sites_first_own(sites, run, inner.native);

	if (own == run.count)
		return inner;
	const struct hc_site_code *caller = hc_sites_code_in(sites, run, own);
	// A function that ended in a tail call of malloc has left no frame at all.
	if (caller->import && caller->imports_library)
		return (struct hc_fold){
			.native = own, .via = caller->import, .calls_library = true};
	if (own == inner.native)
		return inner;
	// Iterators and closures that were compiled into the caller say nothing of the library.
	size_t depth = own - 1;
	while (depth > inner.native && hc_sites_frame_in(sites, run, depth)->is_runtime &&
	       hc_sites_code_in(sites, run, depth)->module == caller->module)
		depth--;
	const struct hc_site_frame *called = hc_sites_frame_in(sites, run, depth);
	return (struct hc_fold){.native = own,
				.via = called->function ?: called->module,
				.calls_library = called->is_library && called->module};
}

// Where an extension made the block, the outermost of its functions, or else its module. If the
// interpreter did, any extension further out only called the script, and has no part in it.
static const char *extension_called(const struct hc_sites *sites, struct hc_frame_run run)
{
	const char *function = NULL, *module = NULL;

	for (size_t i = fold_runtime(sites, run).native; i < run.count; i++) {
		const struct hc_site_frame *frame = hc_sites_frame_in(sites, run, i);
		if (hc_sites_is_interpreter(sites, hc_sites_code_in(sites, run, i)->module))
			break;
		if (frame->is_runtime)
			continue;
		function = frame->function ?: function;
		module = frame->module ?: module;
	}
	return function ?: module;
}

static const char *script_called(const struct hc_site_frame *frame)
{
	if (hc_starts_with(frame->file, "<frozen importlib"))
		return "import";
	// The top level of code from a string has no name of its own.
	if (!frame->is_library &&
	    (frame->function[0] == '<' || hc_starts_with(frame->function, "block ")))
		return "eval";
	return frame->function[0] == '<' ? hc_site_file_name(frame->file) : frame->function;
}

struct hc_fold hc_sites_fold(const struct hc_sites *sites, const struct hc_stack_site *stack,
			     struct hc_site_view view)
{
	if (view.is_native || !stack->script.count) {
		struct hc_fold inner = fold_runtime(sites, stack->native);
		return view.is_inner ? inner : fold_libraries(sites, stack->native, inner);
	}
	size_t own = view.is_inner ? 0 : hc_sites_first_own(sites, stack->script, 0);

	own = own == stack->script.count ? 0 : own;
	return (struct hc_fold){
		.native = stack->native.count,
		.script = own,
		.is_script = true,
		.via = own ? script_called(hc_sites_frame_in(sites, stack->script, own - 1))
			   : extension_called(sites, stack->native)};
}
