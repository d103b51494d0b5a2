// Finds the executable and its libraries, from the list of mapped files or else the link map.
#include "core/loader.h"

#include <heapcore/core/elf.h>
#include <heapcore/util/text.h>

#include <limits.h>

enum {
	MOST_HEADERS = 64,
	LONGEST_NOTES = 4096
};

static void read_build_id(const struct hc_mem *mem, uint64_t address, uint64_t size,
			  struct hc_module *module)
{
	struct hc_bytes rest = {hc_mem_view(mem, address, size), size};
	struct hc_note note;

	while (rest.data && size <= LONGEST_NOTES && hc_elf_next_note(&rest, &note)) {
		if (strcmp(note.owner, "GNU") != 0 || note.type != NT_GNU_BUILD_ID ||
		    note.contents.size > HC_MAX_BUILD_ID)
			continue;
		module->build_id_size = note.contents.size;
		memcpy(module->build_id, note.contents.data, note.contents.size);
	}
}

static void widen(struct hc_range *range, struct hc_range more)
{
	if (!hc_range_size(*range))
		*range = more;
	range->start = HC_MIN(range->start, more.start);
	range->end = HC_MAX(range->end, more.end);
}

// Fills the module in from the ELF headers at its start, where the core has them.
static bool read_headers(const struct hc_mem *mem, uint64_t start, struct hc_module *module)
{
	const uint8_t *bytes = hc_mem_view(mem, start, hc_elf_header_size(mem->word));
	size_t size = hc_elf_program_header_size(mem->word);

	if (!bytes || memcmp(bytes, ELFMAG, SELFMAG) != 0)
		return false;
	Elf64_Ehdr header = hc_elf_header(bytes, mem->word);
	const uint8_t *table = hc_mem_view(mem, start + header.e_phoff, header.e_phnum * size);
	if (!table || header.e_phnum > MOST_HEADERS ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return false;

	for (unsigned i = 0; i < header.e_phnum; i++) {
		Elf64_Phdr entry = hc_elf_program_header(table + i * size, mem->word);
		if (entry.p_type == PT_LOAD && !module->has_headers) {
			module->bias = start - (entry.p_vaddr - entry.p_offset);
			module->has_headers = true;
		}
		uint64_t address = module->bias + entry.p_vaddr;
		struct hc_range pages = {hc_align_down(address, HC_PAGE),
					 hc_align_up(address + entry.p_memsz, HC_PAGE)};
		if (entry.p_type == PT_LOAD) {
			struct hc_range skipped = {module->range.end, pages.start};
			if (module->range.end &&
			    hc_range_size(skipped) > hc_range_size(module->hole))
				module->hole = skipped;
			widen(&module->range, pages);
			if (entry.p_flags & PF_W)
				widen(&module->data, (struct hc_range){address, pages.end});
		} else if (entry.p_type == PT_GNU_RELRO) {
			module->relro = (struct hc_range){address, address + entry.p_memsz};
		} else if (entry.p_type == PT_TLS) {
			module->tls_size = entry.p_memsz;
			module->tls_align = entry.p_align;
		} else if (entry.p_type == PT_NOTE) {
			read_build_id(mem, address, entry.p_filesz, module);
		}
	}
	return module->has_headers;
}

// Without headers: data runs from the first dumped segment that is no code, to the end of .bss.
static void guess_data(const struct hc_mem *mem, struct hc_module *module)
{
	for (size_t i = HC_RANGE_INDEX(&mem->segments, module->range.start);
	     i < mem->segments.count; i++) {
		const struct hc_segment *segment = &mem->segments.items[i];
		if (segment->range.start >= module->range.end)
			break;
		if (segment->promised && !(segment->flags & HC_EXECUTE))
			widen(&module->data, hc_range_common(segment->range, module->range));
	}
}

static void add_module(struct hc_core *core, struct hc_module module, const char *path)
{
	HC_FREE char *plain = hc_strdup(path);

	if (hc_ends_with(plain, " (deleted)"))
		plain[strlen(plain) - strlen(" (deleted)")] = '\0';
	module.path = hc_names_intern(&core->strings, plain);
	module.name = hc_base_name(module.path);
	module.is_executable = hc_range_has(module.range, hc_core_auxv(core, AT_ENTRY));
	module.data = hc_range_common(module.data, module.range);
	// The dynamic loader keeps the space of a library for it.
	const struct hc_mapping *filler = hc_core_mapping(core, module.hole.start);
	if ((filler && filler->range.end == module.hole.end &&
	     hc_starts_with(filler->path, plain)) ||
	    module.hole.end > module.data.start)
		module.hole = (struct hc_range){0};
	if (hc_range_size(module.range))
		HC_PUSH(&core->modules, module);
}

// Takes the mappings of one load of a file, starting at `first`, and returns the next index.
static size_t add_mapped_file(struct hc_core *core, size_t first)
{
	const struct hc_mapping *head = &core->mappings.items[first];
	struct hc_module module = {0};
	struct hc_range mapped = head->range;
	bool has_headers = read_headers(&core->mem, head->range.start, &module);
	size_t next = first + 1;

	for (; next < core->mappings.count; next++) {
		const struct hc_mapping *mapping = &core->mappings.items[next];
		if (mapping->path != head->path ||
		    (has_headers ? mapping->range.start >= module.range.end : !mapping->offset))
			break;
		mapped.end = mapping->range.end;
	}
	// A loaded file has its data mapped apart; one that is merely read has not.
	const struct hc_mapping *data =
		has_headers ? hc_core_mapping(core, module.data.start) : NULL;
	if (next == first + 1 && (!data || data == head || data->path != head->path))
		return next;
	if (!has_headers) {
		if (!strstr(head->path, ".so") &&
		    !hc_range_has(mapped, hc_core_auxv(core, AT_ENTRY)))
			return next;
		module = (struct hc_module){.range = mapped, .bias = mapped.start};
		guess_data(&core->mem, &module);
	}
	add_module(core, module, head->path);
	return next;
}

// From the start, through the segments up to and including the first writable run.
static uint64_t guess_end(const struct hc_mem *mem, uint64_t start)
{
	uint64_t end = start;
	bool in_data = false;

	for (size_t i = HC_RANGE_INDEX(&mem->segments, start); i < mem->segments.count; i++) {
		const struct hc_segment *segment = &mem->segments.items[i];
		bool writable = segment->flags & HC_WRITE;
		if (in_data && (!writable || segment->range.start != end))
			break;
		in_data = writable;
		end = segment->range.end;
	}
	return end;
}

static void add_at(struct hc_core *core, uint64_t start, uint64_t bias, const char *path)
{
	struct hc_module module = {0};

	if (!read_headers(&core->mem, start, &module)) {
		module = (struct hc_module){.range = {start, guess_end(&core->mem, start)},
					    .bias = bias};
		guess_data(&core->mem, &module);
	}
	add_module(core, module, path);
}

static void add_linked_modules(struct hc_core *core)
{
	const struct hc_segment *first = hc_mem_segment(&core->mem, hc_core_auxv(core, AT_PHDR));
	HC_FREE char *program = hc_mem_string(&core->mem, hc_core_auxv(core, AT_EXECFN), PATH_MAX);
	HC_FREE_VEC hc_link_map entries = {0};

	hc_core_read_link_map(core, &entries);
	if (first)
		add_at(core, first->range.start, entries.count ? entries.items[0].bias : 0,
		       program ? program : core->command);
	for (size_t i = 1; i < entries.count; i++) {
		const struct hc_link_entry *entry = &entries.items[i];
		HC_FREE char *path = hc_mem_string(&core->mem, entry->name, PATH_MAX);
		// The loader's own name lies in the executable's constants.
		if (entry->bias == hc_core_auxv(core, AT_BASE) && !path)
			path = hc_strdup("ld.so");
		if (path && entry->bias != hc_core_auxv(core, AT_SYSINFO_EHDR))
			add_at(core, entry->bias, entry->bias, path);
	}
}

void hc_core_find_modules(struct hc_core *core)
{
	struct hc_module vdso = {0};

	for (size_t i = 0; i < core->mappings.count;)
		i = core->mappings.items[i].offset ? i + 1 : add_mapped_file(core, i);
	if (!core->mappings.count)
		add_linked_modules(core);
	if (read_headers(&core->mem, hc_core_auxv(core, AT_SYSINFO_EHDR), &vdso))
		add_module(core, vdso, "[vdso]");

	HC_SORT(&core->modules, hc_compare_u64);
	for (size_t i = 1; i < core->modules.count; i++) {
		struct hc_module *before = &core->modules.items[i - 1];
		before->range.end = HC_MIN(before->range.end, core->modules.items[i].range.start);
		before->data = hc_range_common(before->data, before->range);
	}
}
