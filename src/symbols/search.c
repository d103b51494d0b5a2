// Where a module's files may be, in the order tried. Each candidate is checked before use.
#include "symbols/module.h"

#include <heapcore/util/files.h>
#include <heapcore/util/text.h>

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <zlib.h>

#define SYSTEM_DEBUG "/usr/lib/debug"

enum {
	MOST_COMPLAINTS = 6, // about libraries: a core from elsewhere may lack hundreds
	LARGEST_VDSO = 1 << 20
};

struct search {
	struct hc_binaries *binaries;
	const struct hc_module *module;
	struct hc_elf_file *found;
	bool wants_debug;
	struct hc_bytes id;
	bool has_crc; // for want of a build-id
	uint32_t crc;
	char *refusal; // of the first file that was there but would not do
};

static bool may_complain(struct hc_binaries *binaries, const struct hc_module *module)
{
	if (module->is_executable || ++binaries->complaints <= MOST_COMPLAINTS)
		return true;
	hc_caveats_note(binaries->caveats, "More libraries are missing or differ from the core's; "
					   "--sysroot names a copy of the machine's files.");
	return false;
}

static bool has_dwarf(Elf *elf)
{
	return hc_elf_section(elf, ".debug_info") || hc_elf_section(elf, ".zdebug_info");
}

static char *objection(const struct search *search, Elf *elf)
{
	size_t size;

	if (!search->wants_debug)
		return hc_match_module(search->binaries->core, search->module, elf);
	if (!search->has_crc)
		return hc_match_build_id(elf, search->id);
	const uint8_t *image = (const uint8_t *)elf_rawfile(elf, &size);
	if (!image || crc32_z(0, image, size) != search->crc)
		return hc_strdup("its checksum is not the one in the binary's debug link");
	return NULL;
}

// A debug file has the binary's build-id but not its code, and the other way round.
static bool is_wanted_kind(const struct search *search, Elf *elf)
{
	if (search->wants_debug)
		return has_dwarf(elf) || hc_elf_section(elf, ".symtab") ||
		       hc_elf_section(elf, ".debug_str");
	return hc_elf_section(elf, ".text") || !hc_elf_section(elf, ".symtab");
}

// Consumes the path, which may be NULL.
static void try_path(struct search *search, char *path)
{
	HC_FREE char *owned = path;
	int fd = search->found->elf || !owned ? -1 : hc_open_regular(owned);

	if (fd < 0)
		return;
	HC_FREE char *why = hc_elf_file_open(search->found, fd, owned)
				    ? objection(search, search->found->elf)
				    : hc_strdup("it is not an ELF file");
	if (why && !search->refusal)
		search->refusal = hc_format("%s is not used: %s", owned, why);
	if (why || !is_wanted_kind(search, search->found->elf))
		hc_elf_file_close(search->found);
}

// A path of the machine that the core is from.
static void try_system_path(struct search *search, char *path)
{
	const char *root = search->binaries->options->sysroot;

	if (root && !search->found->elf)
		try_path(search, hc_sysroot_resolve(root, path));
	try_path(search, path);
}

static char *beside(const char *path, const char *name)
{
	return hc_format("%.*s%s", (int)(hc_base_name(path) - path), path, name);
}

static void try_build_id(struct search *search, const char *suffix)
{
	if (search->id.size < 2)
		return;
	HC_FREE char *id = hc_build_id_text(search->id);
	HC_FREE char *name = hc_format(".build-id/%.2s/%s%s", id, id + 2, suffix);
	HC_EACH(folder, &search->binaries->options->debug_folders)
		try_path(search, hc_format("%s/%s", *folder, name));
	try_system_path(search, hc_format(SYSTEM_DEBUG "/%s", name));
}

static void try_debug_folders(struct search *search, const char *name)
{
	HC_EACH(folder, &search->binaries->options->debug_folders)
		try_path(search, hc_format("%s/%s", *folder, name));
}

// Returns what was found. Where nothing was, the first refusal becomes a note.
static Elf *finish(struct search *search)
{
	if (!search->found->elf)
		try_path(search, hc_debuginfod_fetch(search->binaries->debuginfod, search->id,
						     search->wants_debug));
	if (!search->found->elf && search->refusal &&
	    may_complain(search->binaries, search->module))
		hc_caveats_note(search->binaries->caveats, "%s.", search->refusal);
	return search->found->elf;
}

static void read_vdso(const struct hc_core *core, struct hc_module_files *files)
{
	const struct hc_segment *segment = hc_mem_segment(&core->mem, files->module->range.start);
	size_t size = segment ? segment->range.end - files->module->range.start : 0;

	if (!size || size > LARGEST_VDSO)
		return;
	HC_FREE void *image = hc_alloc(size, 1);
	if (hc_mem_read(&core->mem, files->module->range.start, image, size))
		hc_elf_file_adopt(&files->binary, HC_TAKE(image), size);
}

// A core without a list of files does not name the loader, but the executable does.
static char *module_path(struct hc_binaries *binaries, const struct hc_module *module)
{
	const struct hc_module *program = hc_core_executable(binaries->core);
	GElf_Phdr request;
	bool is_writable;

	if (program && program != module && !strchr(module->path, '/') &&
	    module->bias == hc_core_auxv(binaries->core, AT_BASE)) {
		Elf *elf = hc_files_binary(binaries, hc_files_of(binaries, program));
		struct hc_bytes name = {0};
		if (hc_elf_find_segment(elf, PT_INTERP, &request))
			name = hc_elf_bytes_at(elf, request.p_vaddr, &is_writable);
		if (name.size)
			return hc_strndup((const char *)name.data,
					  HC_MIN(name.size, request.p_filesz));
	}
	return hc_strdup(module->path);
}

static void search_binary(struct hc_binaries *binaries, struct hc_module_files *files)
{
	const struct hc_binary_options *options = binaries->options;
	const struct hc_module *module = files->module;
	struct search search = {binaries, module, &files->binary,
				.id = {module->build_id, module->build_id_size}};
	HC_FREE char *path = module_path(binaries, module);
	const char *name = hc_base_name(path);

	if (module->is_executable && options->executable) {
		try_path(&search, hc_strdup(options->executable));
		if (search.refusal)
			hc_caveats_note(binaries->caveats, "%s.", search.refusal);
	}
	try_system_path(&search, hc_strdup(path));
	if (options->sysroot)
		try_path(&search, hc_sysroot_resolve(options->sysroot, name));
	if (options->executable)
		try_path(&search, beside(options->executable, name));
	try_path(&search, beside(binaries->core->path, name));
	try_debug_folders(&search, name);
	try_build_id(&search, "");
	// An attached recorder never had a file, and has no names to give.
	if (!finish(&search) && !search.refusal && !strstr(path, "memfd:/proc/heapcore/") &&
	    may_complain(binaries, module))
		hc_caveats_note(binaries->caveats, "%s was not found, which costs names; %s.", path,
				module->is_executable ? "--exe says where it is"
						      : "--sysroot says where the libraries are");
	free(search.refusal);
}

static bool is_vdso(const struct hc_core *core, const struct hc_module *module)
{
	return module->range.start == hc_core_auxv(core, AT_SYSINFO_EHDR);
}

Elf *hc_files_binary(struct hc_binaries *binaries, struct hc_module_files *files)
{
	if (files->tried.binary)
		return files->binary.elf;
	files->tried.binary = true;
	if (is_vdso(binaries->core, files->module))
		read_vdso(binaries->core, files);
	else if (!binaries->options->none)
		search_binary(binaries, files);
	if (files->binary.elf)
		files->bias = hc_match_bias(binaries->core, files->module, files->binary.elf);
	return files->binary.elf;
}

static void try_debug_link(struct search *search, const char *binary_path, const char *link)
{
	HC_FREE char *hidden = hc_format(".debug/%s", link);
	HC_FREE char *original = beside(search->module->path, link);

	try_debug_folders(search, link);
	try_debug_folders(search, original);
	if (binary_path && strcmp(link, hc_base_name(binary_path)) != 0)
		try_path(search, beside(binary_path, link));
	if (binary_path)
		try_path(search, beside(binary_path, hidden));
	try_system_path(search, hc_format(SYSTEM_DEBUG "/%s", original));
}

Elf *hc_files_debug(struct hc_binaries *binaries, struct hc_module_files *files)
{
	Elf *binary = hc_files_binary(binaries, files);
	const struct hc_module *module = files->module;

	if (files->tried.debug || binaries->options->none || is_vdso(binaries->core, module) ||
	    has_dwarf(binary))
		return files->debug.elf;
	files->tried.debug = true;

	struct search search = {binaries, module, &files->debug, .wants_debug = true,
				.id = {module->build_id, module->build_id_size}};
	const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &search.crc) : NULL;
	if (binary)
		search.id = hc_elf_build_id(binary);
	search.has_crc = link && !search.id.size;
	if (!search.id.size && !link)
		return NULL;

	HC_FREE char *usual = hc_format("%s.debug", module->name);
	if (module->is_executable && binaries->options->executable && !binary)
		try_path(&search, hc_strdup(binaries->options->executable));
	try_build_id(&search, ".debug");
	if (link)
		try_debug_link(&search, files->binary.path, hc_base_name(link));
	try_debug_link(&search, files->binary.path, usual);
	try_debug_folders(&search, module->name); // a copy from before it was stripped
	finish(&search);
	free(search.refusal);
	return files->debug.elf;
}

// dwz moves what several debug files have in common into one more file. False where that is
// lacking: libdw would then look for it by itself, and take it unchecked.
static bool attach_shared_part(struct hc_binaries *binaries, struct hc_module_files *files,
			       const char *debug_path)
{
	const char *link;
	const void *id;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(files->dwarf, &link, &id);

	// libdw 0.188 looks for the entries of DWARF 5's supplementary file in the main one.
	if (hc_elf_section(dwarf_getelf(files->dwarf), ".debug_sup")) {
		if (may_complain(binaries, files->module))
			hc_caveats_note(
				binaries->caveats,
				"The debug information in %s is not used: heapcore cannot read "
				"a supplementary file, as from dwz --dwarf-5.",
				debug_path);
		return false;
	}
	if (size <= 0)
		return !size;
	struct search search = {binaries, files->module, &files->shared_debug, .wants_debug = true,
				.id = {id, size}};
	try_build_id(&search, ".debug");
	if (link[0] == '/') {
		try_system_path(&search, hc_strdup(link));
	} else {
		HC_FREE char *real = realpath(debug_path, NULL);
		try_path(&search, beside(real ? real : debug_path, link));
	}
	if (hc_starts_with(link, SYSTEM_DEBUG "/"))
		try_debug_folders(&search, link + strlen(SYSTEM_DEBUG "/"));
	try_debug_folders(&search, hc_base_name(link));
	if (finish(&search))
		files->shared_dwarf = dwarf_begin_elf(files->shared_debug.elf, DWARF_C_READ, NULL);
	free(search.refusal);
	if (files->shared_dwarf)
		dwarf_setalt(files->dwarf, files->shared_dwarf);
	else if (may_complain(binaries, files->module))
		hc_caveats_note(binaries->caveats,
				"The debug information in %s is not used: it needs %s.", debug_path,
				link);
	return files->shared_dwarf;
}

// 0 where there is no such file.
static mode_t mode_of(const char *debug_path, const char *folder, const char *name)
{
	HC_FREE char *joined =
		name[0] == '/' || !folder ? hc_strdup(name) : hc_format("%s/%s", folder, name);
	HC_FREE char *path = joined[0] == '/' ? hc_strdup(joined) : beside(debug_path, joined);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_mode;
}

// libdw opens the .dwo files of -gsplit-dwarf by itself, and checks their ids. False where it would
// open a pipe or a device.
static bool check_split_units(struct hc_binaries *binaries, struct hc_module_files *files,
			      const char *debug_path)
{
	HC_FREE char *real = realpath(debug_path, NULL);
	const char *lacking = NULL;
	bool exists = false;
	Dwarf_Attribute attribute;
	Dwarf_Die root, split;
	uint8_t type;

	for (Dwarf_CU *unit = NULL;
	     real && !dwarf_get_units(files->dwarf, unit, &unit, NULL, &type, &root, NULL);) {
		if (type != DW_UT_skeleton)
			continue;
		const char *name = dwarf_formstring(
			dwarf_attr(&root, DW_AT_dwo_name, &attribute)
				?: dwarf_attr(&root, DW_AT_GNU_dwo_name, &attribute));
		const char *folder =
			dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
		if (!name)
			continue;
		mode_t near = mode_of(real, NULL, name), far = mode_of(real, folder, name);
		if ((near && !S_ISREG(near)) || (far && !S_ISREG(far)))
			return false;
		if (!lacking && !dwarf_cu_info(unit, NULL, NULL, NULL, &split, NULL, NULL, NULL) &&
		    !split.addr) {
			lacking = name;
			exists = near || far;
		}
	}
	if (lacking && may_complain(binaries, files->module))
		hc_caveats_note(
			binaries->caveats, "%s keeps its types in files such as %s, which %s.",
			debug_path, lacking,
			exists ? "is from another build, or in a form that this libdw cannot "
				 "read, as after -gsplit-dwarf=single or -fdebug-types-section"
			       : "was not found");
	return real;
}

Dwarf *hc_files_dwarf(struct hc_binaries *binaries, struct hc_module_files *files)
{
	if (files->tried.dwarf)
		return files->dwarf;
	files->tried.dwarf = true;

	const struct hc_elf_file *file =
		hc_files_debug(binaries, files) ? &files->debug : &files->binary;
	if (!file->path || !has_dwarf(file->elf))
		return NULL;
	files->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	Dwarf_CU *first = NULL;
	Dwarf_Die root;
	bool is_readable = files->dwarf && check_split_units(binaries, files, file->path) &&
			   hc_units_next(files->dwarf, &first, &root);
	if (!is_readable && may_complain(binaries, files->module))
		hc_caveats_note(binaries->caveats,
				"The debug information in %s is not used: it is damaged, or in a "
				"form that this libdw cannot read.",
				file->path);
	if (!is_readable || !attach_shared_part(binaries, files, file->path))
		dwarf_end(HC_TAKE(files->dwarf));
	return files->dwarf;
}
