// Finds the executable and its libraries. The best source is the list of mapped files, with each
// file's first page. gdb before 9 dumps no first pages and lists only what it dumped, and qemu and
// the oldest gdb list nothing. The loader's link map then tells, and in the last resort the order
// of the segments.
#include "core/loader.h"

#include <heapcore/core/link_map.h>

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

// Without headers: data starts at the segment with the dynamic section or, where that is unknown,
// at the first writable one. RELRO is the part of it that is no longer writable.
static void guess_data(const struct hc_mem *mem, uint64_t dynamic, struct hc_module *module)
{
	const struct hc_segment *before = NULL, *first = hc_mem_segment(mem, dynamic);
	uint64_t stranger = 0;

	for (size_t i = HC_RANGE_INDEX(&mem->segments, module->range.start);
	     i < mem->segments.count && mem->segments.items[i].range.start < module->range.end;
	     before = &mem->segments.items[i++]) {
		const struct hc_segment *segment = &mem->segments.items[i];
		if (!(segment->flags & HC_WRITE))
			continue;
		if (segment->range.end <= dynamic) {
			stranger = stranger ? stranger : segment->range.start;
			continue;
		}
		bool follows_relro = before && before->range.end == segment->range.start &&
				     before->promised && before->flags == HC_READ;
		first = first ? first : follows_relro ? before : segment;
		module->data = (struct hc_range){first->range.start, module->range.end};
		module->relro = (struct hc_range){first->range.start, segment->range.start};
		if (stranger)
			module->hole = (struct hc_range){stranger, first->range.start};
		return;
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
static size_t add_mapped_file(struct hc_core *core, size_t first, bool may_guess)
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
		if (!may_guess || (!strstr(head->path, ".so") &&
				   !hc_range_has(mapped, hc_core_auxv(core, AT_ENTRY))))
			return next;
		module = (struct hc_module){.range = mapped, .bias = mapped.start - head->offset};
		guess_data(&core->mem, 0, &module);
		if (head->offset && !hc_range_size(module.data))
			return next;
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

// The list of files has the path with its links resolved.
static const char *listed_path(const struct hc_core *core, const struct hc_module *module)
{
	const struct hc_mapping *mapping = hc_core_mapping(core, module->data.start);

	return mapping ? mapping->path : NULL;
}

static void add_linked(struct hc_core *core, struct hc_link_entry entry, const char *name)
{
	struct hc_module module = {0};

	if (!entry.range.end)
		entry.range = (struct hc_range){entry.bias, guess_end(&core->mem, entry.bias)};
	if (!read_headers(&core->mem, entry.range.start, &module)) {
		module = (struct hc_module){.range = entry.range,
					    .bias = entry.bias,
					    .tls_size = entry.tls_size,
					    .tls_align = entry.tls_align};
		guess_data(&core->mem, entry.dynamic, &module);
	}
	const char *path = listed_path(core, &module) ?: name;
	if (path)
		add_module(core, module, path);
}

// Among the first `count` modules, which are sorted.
static bool is_known(const struct hc_core *core, size_t count, uint64_t address)
{
	const struct hc_module *module =
		hc_range_find(core->modules.items, count, sizeof(*module), address);

	return module && !hc_range_has(module->hole, address);
}

static void add_linked_modules(struct hc_core *core, const char *program)
{
	HC_FREE_VEC hc_link_map entries = {0};
	size_t known = core->modules.count;

	hc_link_map_read(core, &entries);
	HC_EACH(entry, &entries) {
		bool is_program = entry->range.end
					  ? hc_range_has(entry->range, hc_core_auxv(core, AT_ENTRY))
					  : entry == entries.items;
		if (is_known(core, known, entry->dynamic) ||
		    entry->dynamic - hc_core_auxv(core, AT_SYSINFO_EHDR) < 2 * HC_PAGE ||
		    (is_program && !entry->range.end))
			continue;
		HC_FREE char *name = hc_mem_string(&core->mem, entry->name, PATH_MAX);
		// The loader's own name lies in the executable's constants.
		if (!name && !is_program && entry->bias == hc_core_auxv(core, AT_BASE))
			name = hc_strdup("ld.so");
		add_linked(core, *entry, is_program ? program : name);
	}
}

static void add_mapped_files(struct hc_core *core, bool may_guess)
{
	size_t known = core->modules.count;

	for (size_t i = 0; i < core->mappings.count;) {
		const struct hc_mapping *head = &core->mappings.items[i];
		bool is_new = !is_known(core, known, head->range.start);
		// Without the link map, a library that is listed by its data alone still gets its
		// name.
		if (head->offset)
			is_new = may_guess &&
				 !hc_range_find(core->modules.items, known,
						sizeof(struct hc_module), head->range.start);
		i = is_new ? add_mapped_file(core, i, may_guess) : i + 1;
	}
}

// A static program has no link map. Its program headers lie in its first page.
static void add_executable(struct hc_core *core, const char *program)
{
	enum {
		FIXED_BELOW = 1 << 28 // the kernel puts no movable program this low
	};
	uint64_t start = hc_align_down(hc_core_auxv(core, AT_PHDR), HC_PAGE);
	struct hc_link_entry entry = {.bias = start < FIXED_BELOW ? 0 : start,
				      .range = {start, guess_end(&core->mem, start)}};

	if (start && !hc_core_executable(core))
		add_linked(core, entry, program);
}

static void sort_modules(struct hc_core *core)
{
	HC_SORT(&core->modules, hc_compare_u64);
	for (size_t i = 1; i < core->modules.count; i++) {
		struct hc_module *before = &core->modules.items[i - 1];
		before->range.end = HC_MIN(before->range.end, core->modules.items[i].range.start);
		before->data = hc_range_common(before->data, before->range);
	}
}

// Old gdb leaves no trace of code and constants, so pointers to them would look wild.
static void list_undumped_parts(struct hc_core *core)
{
	HC_FREE_VEC hc_ranges listed = {0};
	HC_FREE_VEC hc_ranges parts = {0};

	HC_EACH(segment, &core->mem.segments)
		HC_PUSH(&listed, segment->range);
	HC_EACH(mapping, &core->mappings)
		HC_PUSH(&listed, mapping->range);
	hc_ranges_normalize(&listed);
	HC_EACH(module, &core->modules) {
		struct hc_range constants = {module->range.start, module->data.start};
		parts.count = 0;
		hc_ranges_subtract(hc_range_common(constants, hc_module_part(module, 0)), &listed,
				   &parts);
		HC_EACH(part, &parts)
			if (hc_range_size(*part) >= HC_PAGE)
				HC_PUSH(&core->mappings,
					{*part, part->start - module->range.start, module->path});
	}
	HC_SORT(&core->mappings, hc_compare_u64);
}

void hc_core_find_modules(struct hc_core *core)
{
	HC_FREE char *started = hc_mem_string(&core->mem, hc_core_auxv(core, AT_EXECFN), PATH_MAX);
	const char *program = started ? started : core->command;
	struct hc_module vdso = {0};

	add_mapped_files(core, false);
	sort_modules(core);
	add_linked_modules(core, program);
	sort_modules(core);
	add_mapped_files(core, true);
	add_executable(core, program);
	sort_modules(core);
	// In the hole of another module, it would cut that one off from its data.
	if (read_headers(&core->mem, hc_core_auxv(core, AT_SYSINFO_EHDR), &vdso) &&
	    !HC_RANGE_FIND(&core->modules, vdso.range.start))
		add_module(core, vdso, "[vdso]");
	sort_modules(core);
	list_undumped_parts(core);
}
