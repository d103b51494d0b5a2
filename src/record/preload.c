#include <heapcore/record/preload.h>
#include <heapcore/util/text.h>

#include <string.h>

#define LIBRARY "libheapcore-record.so"
#define PRELOAD "LD_PRELOAD="
// From the executable's folder; the build knows better where the system has another layout.
#ifndef HC_RECORDER_FOLDER
#define HC_RECORDER_FOLDER "../lib/heapcore"
#endif

// NULL where it is in neither place.
static char *find_library(const char *folder)
{
	static const char *const places[] = {".", HC_RECORDER_FOLDER};
	char *found = NULL;

	for (size_t i = 0; !found && i < HC_LENGTH(places); i++) {
		HC_FREE char *path = hc_format("%s/%s/" LIBRARY, folder, places[i]);
		found = realpath(path, NULL);
	}
	return found;
}

static const char *value_of(char *const *environment, const char *prefix)
{
	for (; *environment; environment++)
		if (hc_starts_with(*environment, prefix))
			return *environment + strlen(prefix);
	return "";
}

static char *prepend(char *const *environment, const char *prefix, const char *item)
{
	const char *rest = value_of(environment, prefix);

	return hc_format("%s%s%s%s", prefix, item, *rest ? ":" : "", rest);
}

static char **pack(const hc_strs *variables)
{
	size_t size = (variables->count + 1) * sizeof(char *);

	HC_EACH(variable, variables)
		size += strlen(*variable) + 1;
	char **packed = hc_alloc(1, size), *text = (char *)(packed + variables->count + 1);
	for (size_t i = 0; i < variables->count; i++) {
		packed[i] = text;
		text = stpcpy(text, variables->items[i]) + 1;
	}
	return packed;
}

static char *own_folder(void)
{
	char *path = realpath("/proc/self/exe", NULL);

	if (path)
		*strrchr(path, '/') = '\0';
	return path;
}

struct hc_error *hc_record_advise(const char *problem)
{
	HC_FREE char *home = own_folder();
	HC_FREE char *library = home ? find_library(home) : NULL;

	return hc_error_new("%s; add `--record --for 60s` to --pid, or run the program with "
			    "`heapcore --record --run -- PROGRAM`, or with " PRELOAD
			    "%s, and take its core again",
			    problem, library ? library : LIBRARY);
}

struct hc_error *hc_record_library(char **path)
{
	HC_FREE char *home = own_folder();

	if (!home)
		return hc_error_errno("cannot find " LIBRARY ": /proc/self/exe");
	*path = find_library(home);
	if (!*path)
		return hc_error_new(LIBRARY " is neither in %s nor in %s/" HC_RECORDER_FOLDER
					    "; install it with heapcore",
				    home, home);
	return NULL;
}

struct hc_error *hc_record_environment(char *const *environment, char ***out)
{
	static const char search[] = "LD_LIBRARY_PATH=";
	HC_FREE char *library = NULL;
	struct hc_error *error = hc_record_library(&library);

	if (!library)
		return error;
	if (strpbrk(library, ":;"))
		return hc_error_new("%s cannot be preloaded from a path with ':' or ';'; move it",
				    library);

	// The loader splits LD_PRELOAD at blanks too, but not its search path.
	bool by_search = strchr(library, ' ');
	HC_FREE char *preload = prepend(environment, PRELOAD, by_search ? LIBRARY : library);
	library[hc_base_name(library) - library - 1] = '\0';
	HC_FREE char *folders = prepend(environment, search, library);
	HC_FREE_VEC hc_strs variables = {0};

	for (; *environment; environment++)
		if (!hc_starts_with(*environment, PRELOAD) &&
		    !(by_search && hc_starts_with(*environment, search)))
			HC_PUSH(&variables, *environment);
	HC_PUSH(&variables, preload);
	if (by_search)
		HC_PUSH(&variables, folders);
	*out = pack(&variables);
	return NULL;
}
