#include "debuginfo/library_names.h"

#include <heapcore/util/text.h>

#include <string.h>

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
	static const char *const cxx[] = {
		"std::",  "__gnu_cxx::", "absl::", "boost::multi_index::", "QVector<",
		"QList<", "QHash<",	 "QMap<",  "QArrayDataPointer<",   NULL};

	for (const char *const *prefix = language == HC_LANGUAGE_RUST ? rust : cxx; *prefix;
	     prefix++)
		if (hc_starts_with(key, *prefix))
			return true;
	return !strcmp(key, "QString") || !strcmp(key, "QByteArray");
}

const char *hc_without_abi_namespace(const char *scope, size_t *kept)
{
	static const char *const prefixes[][2] = {{"std::", "__1::"},
						  {"std::", "__ndk1::"},
						  {"absl::", "lts_2"},
						  {"absl::", "debian"}};

	for (size_t i = 0; i < HC_LENGTH(prefixes); i++) {
		*kept = strlen(prefixes[i][0]);
		const char *end = hc_starts_with(scope, prefixes[i][0]) &&
						  hc_starts_with(scope + *kept, prefixes[i][1])
					  ? strstr(scope + *kept, "::")
					  : NULL;
		if (end)
			return end + strlen("::");
	}
	*kept = 0;
	return scope;
}
