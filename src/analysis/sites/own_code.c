// Tells the program's own code from that of the libraries that it uses.
//
// Nothing in a core says whose code is whose, so this goes by where files lie. It is wrong for a
// library that the user wrote and installed among the system's, which is folded like them, and for
// a stranger's that is linked statically without lines, which is not. Either costs only a longer or
// shorter site: a stack with no frame of the program's begins at its innermost.
#include "analysis/sites/matching.h"
#include "analysis/sites/table.h"

#include <ctype.h>

enum {
	// Code without a symbol that calls malloc for this many others is a wrapper itself.
	CALLERS_OF_A_WRAPPER = 16,
	// A module with at most this many frames in all stacks may be only a launcher. It is one if
	// a single call leads to so many distinct stacks, and to such a part of all.
	FRAMES_OF_A_LAUNCHER = 32,
	STACKS_OF_A_PROGRAM = 200,
	PART_OF_A_PROGRAM = 4,
	MOST_LAUNCHED = 4,
	LEAST_STEM = 4,
};

// What is known of a module, in a map by its address.
enum {
	HAS_LINES = 1,
	IS_LAUNCHED = 2,
	ONE_FRAME = 4, // the rest counts its distinct frames
};

static void find_wrappers(struct hc_sites *sites)
{
	HC_AUTO_MAP calls = {0};
	HC_AUTO_MAP caller_counts = {0};

	for (size_t i = 0; i < sites->tables->stacks.count; i++) {
		struct hc_frame_run run = sites->stacks[i].native;
		if (run.count < 2)
			continue;
		struct hc_site_frame *first = hc_sites_frame_in(sites, run, 0);
		uint64_t callee = hc_sites_index_in(sites, run, 0);
		if (!first->function && !first->is_unloaded &&
		    !(*hc_map_at(&calls, callee << 32 | hc_sites_index_in(sites, run, 1)))++ &&
		    ++*hc_map_at(&caller_counts, callee) >= CALLERS_OF_A_WRAPPER)
			first->is_runtime = true;
	}
}

bool hc_sites_is_interpreter(const struct hc_sites *sites, const struct hc_module *module)
{
	for (size_t i = 0; module && i < HC_RECORD_LANGUAGES; i++)
		if (sites->tables->interpreters[i].is_present &&
		    hc_range_has(module->range, sites->tables->interpreters[i].address))
			return true;
	return false;
}

// What follows the system's folder of libraries in a path, or NULL where it lies elsewhere.
static const char *within_system(const char *path)
{
	static const char *const folders[] = {"/lib/",		 "/lib64/",	     "/lib32/",
					      "/usr/lib/",	 "/usr/lib64/",	     "/usr/lib32/",
					      "/usr/local/lib/", "/usr/local/lib64/"};

	for (size_t i = 0; i < HC_LENGTH(folders); i++) {
		if (!hc_starts_with(path, folders[i]))
			continue;
		const char *rest = path + strlen(folders[i]), *slash = strchr(rest, '/');
		const char *triplet = strstr(rest, "-linux-");
		return slash && triplet && triplet < slash ? slash + 1 : rest;
	}
	return NULL;
}

// Distributions keep a program's private libraries and plugins in a folder that is named after it.
static bool is_folder_of(const char *folder, const struct hc_module *program)
{
	size_t stem = 0;

	while (program && isalpha((unsigned char)program->name[stem]))
		stem++;
	return stem >= LEAST_STEM && !strncmp(folder, program->name, stem);
}

static bool is_own_module(const struct hc_sites *sites, struct hc_map *modules,
			  const struct hc_module *module, const struct hc_module *program)
{
	uint64_t known = *hc_map_at(modules, (uintptr_t)module);

	if (module->is_executable || (known & IS_LAUNCHED) ||
	    hc_sites_is_interpreter(sites, module))
		return true;
	const char *rest = within_system(module->path);
	if (rest)
		return strchr(rest, '/') && is_folder_of(rest, program);
	// A version in its name means that it was made for others to link.
	return (known & HAS_LINES) || !strstr(module->name, ".so.");
}

// Headers and crates, which are compiled into the program.
static bool is_library_source(const char *file)
{
	static const char *const folders[] = {"/usr/include/",	   "/usr/local/include/",
					      "cargo/registry/",   "cargo/git/checkouts/",
					      "/vcpkg_installed/", "/.conan2/"};

	return CONTAINS_ANY(file, folders);
}

static bool is_library_script(const struct hc_site_frame *frame)
{
	static const char *const folders[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
					      "/lib64/python3",	 "/lib/ruby/",	    "/lib64/ruby/",
					      "/share/ruby/",	 "/gems/"};
	static const char *const built_in[] = {"<frozen ", "<internal:"};
	static const char *const commands[] = {"/bin/", "/sbin/"};

	// A command's top level only starts a program that is installed as a package.
	return CONTAINS_ANY(frame->file, folders) || STARTS_WITH_ANY(frame->file, built_in) ||
	       (CONTAINS_ANY(frame->file, commands) && frame->function[0] == '<');
}

static void mark_libraries(struct hc_sites *sites, struct hc_map *modules,
			   const struct hc_module *program)
{
	for (size_t i = 0; i < sites->frames.list.count; i++) {
		struct hc_site_frame *frame = &sites->frames.list.items[i];
		struct hc_site_code *code = &sites->frames.code.items[i];
		code->imports_library =
			code->import && !is_own_module(sites, modules, code->import_home, program);
		if (frame->language)
			frame->is_library = is_library_script(frame);
		else if (!frame->is_runtime)
			frame->is_library = !code->module || is_library_source(frame->file) ||
					    !is_own_module(sites, modules, code->module, program);
	}
}

// Code from a string counts only where the whole script is one, as with `python -c`.
static bool is_evaluated(const struct hc_sites *sites, struct hc_frame_run run, size_t depth)
{
	const char *file = hc_sites_frame_in(sites, run, depth)->file;

	return (file[0] == '<' || hc_starts_with(file, "(eval")) &&
	       file != hc_sites_frame_in(sites, run, run.count - 1)->file;
}

// What calls the C library's start-up code, and the `main` that calls Rust's, nobody wrote.
static bool is_start_up(const struct hc_sites *sites, struct hc_frame_run run, size_t depth)
{
	const struct hc_site_frame *frame = hc_sites_frame_in(sites, run, depth);

	return depth && !frame->line && hc_sites_frame_in(sites, run, depth - 1)->is_runtime &&
	       (frame->function
			? !strcmp(frame->function, "main") &&
				  hc_sites_frame_in(sites, run, depth - 1)->module == frame->module
			: depth == run.count - 1);
}

size_t hc_sites_first_own(const struct hc_sites *sites, struct hc_frame_run run, size_t from)
{
	for (; from < run.count; from++) {
		const struct hc_site_frame *frame = hc_sites_frame_in(sites, run, from);
		if (!frame->is_runtime && !frame->is_library &&
		    !(frame->language ? is_evaluated : is_start_up)(sites, run, from))
			break;
	}
	return from;
}

// Many programs live in a library, and their executable only calls that. All their allocations
// would be one site. A caller with a line is taken to be the user's, and to matter however small.
static const struct hc_module *find_launched(const struct hc_sites *sites, struct hc_map *modules)
{
	HC_AUTO_MAP stacks_by_call = {0};
	const struct hc_module *busiest = NULL;
	uint64_t all = 0, most = 0;

	for (size_t i = 0; i < sites->tables->stacks.count; i++) {
		struct hc_frame_run run = sites->stacks[i].native;
		size_t own = hc_sites_first_own(sites, run, 0);
		all += run.count > 0;
		if (!own || own == run.count || hc_sites_frame_in(sites, run, own)->line ||
		    !hc_sites_frame_in(sites, run, own - 1)->is_library)
			continue;
		const struct hc_module *caller = hc_sites_code_in(sites, run, own)->module;
		if (*hc_map_at(modules, (uintptr_t)caller) / ONE_FRAME > FRAMES_OF_A_LAUNCHER)
			continue;
		uint64_t count = ++*hc_map_at(&stacks_by_call, hc_sites_index_in(sites, run, own));
		if (count > most) {
			most = count;
			busiest = hc_sites_code_in(sites, run, own - 1)->module;
		}
	}
	return most >= STACKS_OF_A_PROGRAM && most >= all / PART_OF_A_PROGRAM ? busiest : NULL;
}

void hc_sites_find_own_code(struct hc_sites *sites)
{
	const struct hc_module *program = NULL, *launched;
	HC_AUTO_MAP modules = {0};

	find_wrappers(sites);
	for (size_t i = 0; i < sites->frames.list.count; i++) {
		const struct hc_module *module = sites->frames.code.items[i].module;
		if (module && module->is_executable)
			program = module;
		uint64_t *known = hc_map_at(&modules, (uintptr_t)module);
		*known = (*known + ONE_FRAME) | (sites->frames.list.items[i].line ? HAS_LINES : 0);
	}
	mark_libraries(sites, &modules, program);
	for (int round = 0; round < MOST_LAUNCHED && (launched = find_launched(sites, &modules));
	     round++) {
		*hc_map_at(&modules, (uintptr_t)launched) |= IS_LAUNCHED;
		mark_libraries(sites, &modules, program);
	}
}
