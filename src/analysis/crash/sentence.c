#include <heapcore/analysis/crash.h>

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/places.h>

#include <ctype.h>

const char *hc_crash_kind_name(const struct hc_crash *crash)
{
	static const char *const names[] = {[HC_CRASH_NONE] = "none",
					    [HC_CRASH_NULL_POINTER] = "null pointer",
					    [HC_CRASH_WILD_POINTER] = "wild pointer",
					    [HC_CRASH_STACK_OVERFLOW] = "stack overflow",
					    [HC_CRASH_ABORT] = "abort",
					    [HC_CRASH_OTHER] = "fault"};

	return crash->is_heap_bug ? hc_damage_kind_name(crash->bug) : names[crash->kind];
}

// Of the language's own libraries, where a bug only comes to light.
static bool is_runtime(const struct hc_frame *frame)
{
	static const char *const modules[] = {"libstdc++.", "libc++", "libgcc_s.", "libpthread"};
	static const char *const functions[] = {"std::",	"__",	  "operator delete",
						"operator new", "core::", "alloc::"};
	const char *function = frame->function ?: "";

	for (size_t i = 0; frame->module && i < HC_LENGTH(modules); i++)
		if (hc_starts_with(frame->module->name, modules[i]))
			return true;
	for (size_t i = 0; i < HC_LENGTH(functions); i++)
		if (hc_starts_with(function, functions[i]))
			return true;
	return !frame->module || hc_module_is_libc(frame->module) || !strcmp(function, "abort") ||
	       !strcmp(function, "raise") ||
	       (frame->file && hc_starts_with(frame->file, "/usr/include/"));
}

// The innermost of the program's own functions, or NULL.
static const struct hc_frame *place_of(struct hc_analysis *analysis, const struct hc_crash *crash)
{
	const hc_frames *frames =
		hc_binaries_backtrace(analysis->binaries, analysis->core->threads.items);
	size_t call = 0;

	HC_EACH(frame, frames) {
		if (call >= crash->call && !is_runtime(frame))
			return frame;
		call += !frame->is_inlined;
	}
	return NULL;
}

void hc_crash_sentence(struct hc_analysis *analysis, const struct hc_crash *crash,
		       struct hc_text *out)
{
	if (crash->kind == HC_CRASH_NONE)
		return;
	const struct hc_frame *place = place_of(analysis, crash);
	const char *kind = hc_crash_kind_name(crash);
	if (crash->is_proven)
		hc_text_printf(out, "%c%s", toupper(*kind), kind + 1);
	else
		hc_text_printf(out, "Probably %s %s",
			       strchr("aio", *kind) || !strncmp(kind, "un", 2) ? "an" : "a", kind);
	if (place) {
		hc_text_add(out, crash->damage ? ", met in " : " in ");
		hc_frame_write(place, out);
	}
	hc_text_printf(out, ": %s%s", crash->account,
		       hc_ends_with(crash->account, ".\"") ? "" : ".");
}
