// Names the frames of recorded stacks, and tells the program's own from the allocator's.
#include "analysis/sites/table.h"

#include <inttypes.h>

enum {
	// An allocator's exported wrapper may call this many functions that have no symbol.
	MOST_UNNAMED_IN_WRAPPER = 3,
	// Code without a symbol that calls malloc for this many others is a wrapper itself.
	CALLERS_OF_A_WRAPPER = 16,
};

#define STARTS_WITH_ANY(text, list) matches_any(text, list, HC_LENGTH(list), hc_starts_with)
#define CONTAINS_ANY(text, list) matches_any(text, list, HC_LENGTH(list), contains)

static bool contains(const char *text, const char *part)
{
	return strstr(text, part);
}

static bool matches_any(const char *text, const char *const *list, size_t count,
			bool (*matches)(const char *, const char *))
{
	for (size_t i = 0; text && i < count; i++)
		if (matches(text, list[i]))
			return true;
	return false;
}

// Functions that only hand out memory, so that naming them tells nobody anything.
static bool is_allocator(const char *function)
{
	static const char *const prefixes[] = {
		"operator new",	    "__rust_",
		"__rdl_",	    "__rg_",
		"__rustc::",	    "alloc::alloc::",
		"g_malloc",	    "g_realloc",
		"g_try_malloc",	    "g_slice_alloc",
		"PyMem_",	    "_PyMem_",
		"PyObject_Malloc",  "_PyObject_Malloc",
		"PyObject_Calloc",  "_PyObject_Calloc",
		"PyObject_Realloc", "_PyObject_Realloc",
		"CRYPTO_malloc",    "CRYPTO_zalloc",
		"CRYPTO_realloc",   "zmalloc",
		"zcalloc",	    "zrealloc",
		"xmalloc",	    "xcalloc",
		"xrealloc",	    "xzalloc",
		"xnmalloc",	    "je_",
		"_rjem_",	    "tc_malloc",
		"tc_new",	    "tc_calloc",
		"tc_realloc",	    "tcmalloc::",
	};
	static const char *const parts[] = {"_xmalloc", "_xcalloc", "_xrealloc"};

	return STARTS_WITH_ANY(function, prefixes) || CONTAINS_ANY(function, parts);
}

// Simplified Rust names have lost the path before a standard type, as in "Vec<T>::push".
static bool is_standard_rust(const char *function)
{
	static const char *const types[] = {
		"Vec<",	    "RawVec",	 "VecDeque<", "Box<",	 "Arc<",    "Rc<",
		"HashMap<", "BTreeMap<", "String::",  "String ", "String>", "Global>",
		"T ",	    "[T]",	 "u8 ",	      "str ",
	};

	return STARTS_WITH_ANY(function + strspn(function, "<&"), types);
}

static bool is_runtime(const struct hc_site_frame *frame)
{
	static const char *const modules[] = {"libc.so",    "libc-",	 "ld-",	   "ld.so",
					      "libpthread", "libstdc++", "libc++", "libstd-"};
	static const char *const folders[] = {
		"/include/c++/",     "/rustc/",		 "/rust/deps/",	    "/rustlib/src/",
		"library/alloc/src", "library/core/src", "library/std/src", "/usr/src/rustc-"};
	static const char *const scopes[] = {
		"std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "<hashbrown::"};

	if (is_allocator(frame->function) || STARTS_WITH_ANY(frame->module, modules))
		return true;
	// The file is the better witness: a program may have a `core` or a `String` of its own.
	if (frame->file)
		return CONTAINS_ANY(frame->file, folders);
	return frame->function &&
	       (STARTS_WITH_ANY(frame->function, scopes) || is_standard_rust(frame->function) ||
		strcmp(frame->function, "_start") == 0);
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static void add_frame(struct hc_site_frames *frames, struct hc_site_frame frame)
{
	HC_FREE char *key = hc_format("%s\n%s\n%s\n%u %" PRIx64 " %d", or_empty(frame.function),
				      or_empty(frame.file), or_empty(frame.module), frame.line,
				      frame.offset, frame.is_unloaded);
	uint32_t index = hc_names_add(&frames->keys, key);

	frame.is_runtime = is_runtime(&frame);
	if (index == frames->list.count)
		HC_PUSH(&frames->list, frame);
	HC_PUSH(&frames->expanded, index);
}

static void expand(struct hc_site_frames *frames, struct hc_record_frame place)
{
	HC_FREE_VEC hc_frames found = {0};

	if (place.unloaded) {
		add_frame(frames, (struct hc_site_frame){.module = place.unloaded,
							 .offset = place.pc,
							 .is_unloaded = true});
		return;
	}
	hc_binaries_frames_at(frames->binaries, place.pc - 1, &found);
	HC_EACH(frame, &found) {
		uint64_t offset = place.pc - (frame->module ? frame->module->bias : 0);
		add_frame(frames, (struct hc_site_frame){
					  .function = frame->function,
					  .file = frame->file,
					  .module = frame->module ? frame->module->name : NULL,
					  .line = frame->line,
					  .offset = frame->line ? 0 : offset,
					  .is_inlined = frame->is_inlined,
				  });
	}
}

void hc_site_frames_add_stack(struct hc_site_frames *frames, const struct hc_record_tables *tables,
			      size_t stack, hc_u32s *out)
{
	const struct hc_record_stack *recorded = &tables->stacks.items[stack];

	for (size_t i = 0; i < recorded->depth; i++) {
		struct hc_record_frame place = tables->frames.items[recorded->first_frame + i];
		uint64_t key = place.pc ^ (place.unloaded ? hc_hash_text(place.unloaded) : 0);
		uint64_t *part = hc_map_at(&frames->by_place, key);
		if (!*part) {
			uint64_t first = frames->expanded.count;
			expand(frames, place);
			*part = first << 32 | frames->expanded.count;
		}
		for (size_t at = *part >> 32; at < (uint32_t)*part; at++)
			HC_PUSH(out, frames->expanded.items[at]);
	}
}

void hc_site_frames_note_caller(struct hc_site_frames *frames, const hc_u32s *stack)
{
	struct hc_site_frame *first = &frames->list.items[stack->items[0]];

	if (stack->count < 2 || first->function || first->is_unloaded ||
	    (*hc_map_at(&frames->calls, (uint64_t)stack->items[0] << 32 | stack->items[1]))++)
		return;
	if (++*hc_map_at(&frames->caller_counts, stack->items[0]) >= CALLERS_OF_A_WRAPPER)
		first->is_runtime = true;
}

size_t hc_site_frames_fold(const struct hc_site_frames *frames, const hc_u32s *stack,
			   const char **via)
{
	size_t folded = 0, allocators = 0;

	for (size_t i = 0; i < stack->count; i++) {
		const struct hc_site_frame *frame = &frames->list.items[stack->items[i]];
		const struct hc_site_frame *first = &frames->list.items[stack->items[folded]];
		if (is_allocator(frame->function) && frame->module == first->module)
			allocators = folded = i + 1;
		else if (frame->is_runtime && folded == i)
			folded = i + 1;
		else if (frame->function || i - folded >= MOST_UNNAMED_IN_WRAPPER)
			break;
	}
	// The runtime also allocates for itself, with none of the program's frames above it.
	if (folded == stack->count)
		folded = allocators < stack->count ? allocators : 0;
	*via = folded > allocators ? frames->list.items[stack->items[folded - 1]].function : NULL;
	return folded;
}

char *hc_site_frames_shorten(const char *function)
{
	struct hc_text out = {0};
	size_t depth = 0;

	for (const char *at = function; *at; at++) {
		bool is_operator = hc_ends_with(hc_text_get(&out), "operator") ||
				   hc_ends_with(hc_text_get(&out), "operator<");
		if (*at == '<' && (depth || (at != function && !is_operator)))
			depth++;
		else if (depth)
			depth -= *at == '>' && at[-1] != '-';
		else
			hc_text_append(&out, at, 1);
	}
	return out.chars ? hc_text_take(&out) : hc_strdup(function);
}

void hc_site_frames_deinit(struct hc_site_frames *frames)
{
	free(frames->list.items);
	free(frames->expanded.items);
	hc_names_deinit(&frames->keys);
	hc_map_deinit(&frames->by_place);
	hc_map_deinit(&frames->calls);
	hc_map_deinit(&frames->caller_counts);
}

void hc_site_frame_describe(const struct hc_site_frame *frame, struct hc_text *out)
{
	if (frame->function)
		hc_text_printf(out, "%s %s ", frame->function,
			       frame->file && frame->line ? "at" : "in");
	if (frame->file && frame->line)
		hc_text_printf(out, "%s:%u", hc_base_name(frame->file), frame->line);
	else
		hc_text_printf(out, "%s%s0x%" PRIx64 "%s", or_empty(frame->module),
			       frame->module ? "+" : "", frame->offset,
			       frame->is_unloaded ? " (unloaded)" : "");
}
