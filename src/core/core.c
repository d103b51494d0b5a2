#include <heapcore/core/core.h>

#include <heapcore/util/text.h>

uint64_t hc_core_auxv(const struct hc_core *core, uint64_t type)
{
	enum {
		LONGEST = 1024
	};
	size_t word = core->arch->word;

	for (size_t at = 0; at + 2 * word <= HC_MIN(core->auxv.size, LONGEST); at += 2 * word)
		if (hc_load(core->auxv.data + at, word) == type)
			return hc_load(core->auxv.data + at + word, word);
	return 0;
}

struct hc_bytes hc_core_note(const struct hc_core *core, const char *owner, uint32_t type)
{
	HC_EACH(note, &core->other_notes)
		if (note->type == type && !strcmp(note->owner, owner))
			return note->contents;
	return (struct hc_bytes){0};
}

const struct hc_module *hc_core_executable(const struct hc_core *core)
{
	HC_EACH(module, &core->modules)
		if (module->is_executable)
			return module;
	return NULL;
}

bool hc_core_allows(const struct hc_core *core, uint64_t address, unsigned flag)
{
	const struct hc_segment *segment = hc_mem_segment(&core->mem, address);

	if (segment)
		return segment->flags & flag;
	return flag != HC_WRITE && hc_core_mapping(core, address);
}

bool hc_module_is_libc(const struct hc_module *module)
{
	return module &&
	       (hc_starts_with(module->name, "libc.so") || hc_starts_with(module->name, "libc-2."));
}

void hc_core_module_ranges(const struct hc_core *core, hc_ranges *out)
{
	HC_EACH(module, &core->modules)
		for (int part = 0; part < 2; part++)
			if (hc_range_size(hc_module_part(module, part)))
				HC_PUSH(out, hc_module_part(module, part));
}

void hc_core_written_ranges(const struct hc_core *core, hc_ranges *out)
{
	HC_EACH(segment, &core->mem.segments) {
		const struct hc_module *module = hc_core_module(core, segment->range.start);
		struct hc_range dumped = {segment->range.start,
					  segment->range.start + segment->present};
		// Memory that was written and then protected still counts, as RELRO does.
		if (module && !(segment->flags & HC_WRITE))
			dumped = hc_range_common(dumped, module->data);
		if (hc_range_size(dumped))
			HC_PUSH(out, dumped);
	}
}
