#include "debuginfo/library_names.h"

#include <heapcore/util/text.h>

bool hc_is_library_name(const char *key, enum hc_language language)
{
	static const char *const rust[] = {"std::",
					   "core::",
					   "alloc::",
					   "hashbrown::",
					   "&",
					   "*",
					   "tokio::sync::mpsc::",
					   "tokio::loom::",
					   "tokio::util::cacheline::",
					   "crossbeam_channel::",
					   "crossbeam_utils::",
					   NULL};
	static const char *const cxx[] = {"std::", "__gnu_cxx::", NULL};

	for (const char *const *prefix = language == HC_LANGUAGE_RUST ? rust : cxx; *prefix;
	     prefix++)
		if (hc_starts_with(key, *prefix))
			return true;
	return false;
}
