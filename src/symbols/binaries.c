#include "symbols/module.h"

#include <heapcore/symbols/calls.h>
#include <heapcore/symbols/files.h>
#include <heapcore/util/files.h>
#include <heapcore/util/text.h>

#include <dwarf.h>
#include <sys/stat.h>
#include <unistd.h>

static struct hc_error *check_folder(const char *option, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return hc_error_errno("%s %s", option, path);
	return S_ISDIR(status.st_mode) ? NULL : hc_error_new("%s %s: not a folder", option, path);
}

static struct hc_error *check_executable(const char *path)
{
	struct hc_elf_file file;

	if (access(path, R_OK))
		return hc_error_errno("--exe %s", path);
	int fd = hc_open_regular(path);
	if (fd < 0)
		return hc_error_new("--exe %s: not a regular file", path);
	if (!hc_elf_file_open(&file, fd, path))
		return hc_error_new("--exe %s: not an ELF file", path);
	hc_elf_file_close(&file);
	return NULL;
}

static struct hc_error *check_options(const struct hc_binary_options *options)
{
	struct hc_error *error = options->executable ? check_executable(options->executable) : NULL;

	if (!error && options->sysroot)
		error = check_folder("--sysroot", options->sysroot);
	for (size_t i = 0; !error && i < options->debug_folders.count; i++)
		error = check_folder("--debug-dir", options->debug_folders.items[i]);
	return error;
}

struct hc_error *hc_binaries_create(const struct hc_core *core,
				    const struct hc_binary_options *options,
				    struct hc_caveats *caveats, struct hc_binaries **out)
{
	struct hc_debuginfod *debuginfod = NULL;

	elf_version(EV_CURRENT);
	struct hc_error *error = options->none ? NULL : check_options(options);
	if (!error && options->debuginfod && !options->none)
		error = hc_debuginfod_create(&debuginfod);
	if (error)
		return error;

	struct hc_binaries *binaries = HC_NEW(struct hc_binaries);
	*binaries = (struct hc_binaries){
		.core = core,
		.options = options,
		.caveats = caveats,
		.debuginfod = debuginfod,
		.modules = hc_alloc(core->modules.count, sizeof(*binaries->modules)),
		.threads = hc_alloc(core->threads.count, sizeof(*binaries->threads)),
	};
	HC_EACH(module, &core->modules)
		*hc_files_of(binaries, module) =
			(struct hc_module_files){.module = module, .bias = module->bias};
	// A wrong --exe is worth a note even where no name is asked for.
	if (options->executable && hc_core_executable(core))
		hc_files_binary(binaries, hc_files_of(binaries, hc_core_executable(core)));
	*out = binaries;
	return NULL;
}

struct hc_binaries *hc_binaries_of_unloaded(struct hc_binaries *binaries,
					    const struct hc_module *module)
{
	enum {
		MOST_VIEWS = 256 // each keeps files open
	};
	const struct hc_core *core = binaries->core;
	size_t count = 0;

	for (struct hc_unloaded_view *view = binaries->unloaded; view; view = view->next, count++)
		if (view->module.bias == module->bias &&
		    view->module.build_id_size == module->build_id_size &&
		    !memcmp(view->module.build_id, module->build_id, module->build_id_size))
			return view->binaries;
	if (!module->build_id_size || count == MOST_VIEWS)
		return NULL;
	struct hc_unloaded_view *view = HC_NEW(struct hc_unloaded_view);
	view->next = binaries->unloaded;
	view->module = *module;
	view->module.path = hc_names_intern(&binaries->strings, module->path);
	view->module.name = hc_base_name(view->module.path);
	view->core = (struct hc_core){.path = core->path,
				      .arch = core->arch,
				      .mem.word = core->mem.word,
				      .modules = {&view->module, 1, 1}};
	binaries->unloaded = view;
	hc_error_destroy(hc_binaries_create(&view->core, binaries->options, binaries->caveats,
					    &view->binaries));
	return view->binaries;
}

static void close_files(struct hc_module_files *files)
{
	dwarf_cfi_end(files->eh_frame);
	dwarf_end(files->dwarf);
	dwarf_end(files->shared_dwarf);
	hc_elf_file_close(&files->binary);
	hc_elf_file_close(&files->debug);
	hc_elf_file_close(&files->shared_debug);
	hc_elf_file_close(&files->packed_symbols);
	free(files->symbols.items);
	free(files->tls_symbols.items);
	free(files->units.items);
}

void hc_binaries_destroy(struct hc_binaries *binaries)
{
	if (!binaries)
		return;
	for (struct hc_unloaded_view *view; (view = binaries->unloaded); free(view)) {
		binaries->unloaded = view->next;
		hc_binaries_destroy(view->binaries);
	}
	for (size_t i = 0; i < binaries->core->modules.count; i++)
		close_files(&binaries->modules[i]);
	for (size_t i = 0; i < binaries->core->threads.count; i++) {
		free(binaries->threads[i].calls.items);
		free(binaries->threads[i].frames.items);
	}
	HC_EACH(table, &binaries->functions)
		free(table->items);
	free(binaries->functions.items);
	hc_map_deinit(&binaries->functions_by_unit);
	hc_names_deinit(&binaries->strings);
	hc_debuginfod_destroy(binaries->debuginfod);
	free(binaries->modules);
	free(binaries->threads);
	free(binaries);
}

// What the file has at the address. Not for writable data, which the process may have changed.
static struct hc_bytes constants_at(struct hc_binaries *binaries, uint64_t address)
{
	struct hc_module_files *files =
		hc_files_of(binaries, hc_core_module(binaries->core, address));
	bool is_writable = false;

	if (!files || !hc_files_binary(binaries, files))
		return (struct hc_bytes){0};
	struct hc_bytes bytes =
		hc_elf_bytes_at(files->binary.elf, address - files->bias, &is_writable);
	return is_writable ? (struct hc_bytes){0} : bytes;
}

bool hc_binaries_read(struct hc_binaries *binaries, uint64_t address, void *out, size_t length)
{
	if (hc_mem_read(&binaries->core->mem, address, out, length))
		return true;
	struct hc_bytes bytes = constants_at(binaries, address);
	if (!bytes.data || bytes.size < length)
		return false;
	memcpy(out, bytes.data, length);
	return true;
}

char *hc_binaries_string(struct hc_binaries *binaries, uint64_t address, size_t longest)
{
	// The file comes first: the dumped part of a module may end in the middle of the text.
	struct hc_bytes bytes = constants_at(binaries, address);

	if (!bytes.size)
		return hc_mem_string(&binaries->core->mem, address, longest);
	return bytes.data[0] ? hc_strndup((const char *)bytes.data, HC_MIN(bytes.size, longest))
			     : NULL;
}

Elf *hc_binaries_elf(struct hc_binaries *binaries, const struct hc_module *module)
{
	return hc_files_binary(binaries, hc_files_of(binaries, module));
}

Dwarf *hc_binaries_dwarf(struct hc_binaries *binaries, const struct hc_module *module)
{
	return hc_files_dwarf(binaries, hc_files_of(binaries, module));
}

uint64_t hc_binaries_bias(struct hc_binaries *binaries, const struct hc_module *module)
{
	struct hc_module_files *files = hc_files_of(binaries, module);

	hc_files_binary(binaries, files);
	return files->bias;
}

static bool describes_types(Dwarf_Die *root)
{
	Dwarf_Die child;

	for (int end = dwarf_child(root, &child); !end; end = dwarf_siblingof(&child, &child))
		if (dwarf_tag(&child) == DW_TAG_base_type ||
		    dwarf_tag(&child) == DW_TAG_pointer_type ||
		    dwarf_tag(&child) == DW_TAG_imported_unit)
			return true;
	return false;
}

// Rust's standard library brings its own units, whatever the flags of the program's.
static bool is_prebuilt(Dwarf_Die *root)
{
	const char *name = dwarf_diename(root);

	return name && strstr(name, "/@/") &&
	       (!strncmp(name, "library/", strlen("library/")) || strstr(name, "/rust/deps/") ||
		strstr(name, "/rustc/") || strstr(name, "/usr/src/rustc"));
}

enum hc_knowledge hc_binaries_knowledge(struct hc_binaries *binaries,
					const struct hc_module *module)
{
	struct hc_module_files *files = hc_files_of(binaries, module);
	Dwarf *dwarf = hc_files_dwarf(binaries, files);
	bool has_lines = false;
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; dwarf && hc_units_next(dwarf, &unit, &root);) {
		// A skeleton whose .dwo file is lost says nothing of how the program was built.
		if (is_prebuilt(&root) || dwarf_tag(&root) == DW_TAG_skeleton_unit)
			continue;
		if (describes_types(&root))
			return HC_KNOWS_TYPES;
		has_lines = true;
	}
	if (has_lines)
		return HC_KNOWS_LINES;
	hc_files_load_symbols(binaries, files);
	if (files->has_full_symbols)
		return HC_KNOWS_SYMBOLS;
	return files->binary.elf ? HC_KNOWS_FILE : HC_KNOWS_NOTHING;
}
