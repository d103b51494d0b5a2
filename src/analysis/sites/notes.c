// Says what the recorded stacks lack, and why.
#include "analysis/sites/table.h"

#include <heapcore/heap/allocator.h>

static void note_stack_limit(const struct hc_record_tables *tables, struct hc_caveats *caveats)
{
	HC_AUTO_TEXT dropped = {0};

	if (tables->dropped)
		hc_text_printf(&dropped, ", and %s with none", hc_grouped(tables->dropped).text);
	hc_caveats_note(caveats,
			"the recorder reached its limit of %s for call stacks, so it recorded %s "
			"allocation%s with only the innermost frames%s; raise "
			"HEAPCORE_RECORD_STACK_MEMORY or lower HEAPCORE_RECORD_DEPTH",
			hc_human_size(tables->stack_memory).text,
			hc_grouped(tables->shortened).text, hc_plural(tables->shortened),
			hc_text_get(&dropped));
}

static bool has_objects_of(const struct hc_heap *heap, enum hc_record_language language)
{
	HC_EACH(allocator, &heap->allocators)
		if (allocator->ops->runtime &&
		    !strcmp(allocator->ops->name, hc_site_language_name(language)))
			return true;
	return false;
}

static void note_interpreter(const struct hc_sites *sites, enum hc_record_language language,
			     struct hc_caveats *caveats)
{
	const struct hc_record_interpreter *interpreter = &sites->tables->interpreters[language];
	const char *name = language == HC_RECORD_PYTHON ? "Python" : "Ruby";
	HC_FREE char *release = interpreter->major ? hc_format("%s %u.%u", name, interpreter->major,
							       interpreter->minor)
						   : hc_strdup(name);

	if (interpreter->is_present && !interpreter->is_known)
		hc_caveats_note(caveats,
				"the recorder does not know the layout of this %s, so sites have "
				"native frames only",
				release);
	else if (interpreter->is_present && !interpreter->has_run)
		hc_caveats_note(caveats,
				"no recorded block was allocated under a running %s script, so "
				"sites have native frames only",
				name);
	else if (!interpreter->is_present && has_objects_of(sites->heap, language))
		hc_caveats_note(caveats, "sites have no %s frames, because %s", name,
				sites->tables->can_have_scripts
					? "no recorded call came from an interpreter that exports "
					  "its symbols"
					: "the recorder was of an earlier release");
	if (interpreter->unread)
		hc_caveats_note(caveats,
				"%s allocation%s by threads that had given up %s's lock got native "
				"frames only, because the collector was moving their code or a "
				"seccomp filter may forbid process_vm_readv",
				hc_grouped(interpreter->unread).text,
				hc_plural(interpreter->unread), name);
}

void hc_sites_add_notes(const struct hc_sites *sites, struct hc_caveats *caveats)
{
	const struct hc_record_tables *tables = sites->tables;

	for (int language = HC_RECORD_PYTHON; !tables->profiler && language < HC_RECORD_LANGUAGES;
	     language++)
		note_interpreter(sites, language, caveats);
	if (tables->profiler)
		hc_caveats_note(
			caveats,
			"the call stacks are samples by %s's own profiler, so sites' totals are "
			"estimates, scaled to add up to the used bytes; they are too high if the "
			"profiler was on for only part of the time",
			tables->profiler);
	else if (tables->sample_interval)
		hc_caveats_note(caveats,
				"the recorder took one sample for every %s allocated, so most "
				"allocations have no call stack, and sites' totals are estimates",
				hc_human_size(tables->sample_interval).text);
	if (tables->is_damaged)
		hc_caveats_note(caveats,
				"part of the recorder's tables is damaged or absent, so some "
				"call stacks are missing or wrong");
	if (tables->missed)
		hc_caveats_note(caveats,
				"the recorder missed %s call%s, in signal handlers or for lack of "
				"memory; as many call stacks may be missing or wrong",
				hc_grouped(tables->missed).text, hc_plural(tables->missed));
	if (tables->shortened || tables->dropped)
		note_stack_limit(tables, caveats);
	if (tables->can_be_bypassed)
		hc_caveats_note(
			caveats,
			"the recorder could not see calls that go straight to the C library, as "
			"from a "
			"library opened with RTLD_DEEPBIND; a block from such a call may show "
			"the call stack of an earlier one");
}
