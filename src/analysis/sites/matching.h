// Tries a text against a list. NULL matches nothing.
#pragma once

#include <heapcore/util/text.h>

#include <string.h>

#define STARTS_WITH_ANY(text, list) matches_any(text, list, HC_LENGTH(list), hc_starts_with)
#define CONTAINS_ANY(text, list) matches_any(text, list, HC_LENGTH(list), contains)

static inline bool contains(const char *text, const char *part)
{
	return strstr(text, part);
}

static inline bool matches_any(const char *text, const char *const *list, size_t count,
			       bool (*matches)(const char *, const char *))
{
	for (size_t i = 0; text && i < count; i++)
		if (matches(text, list[i]))
			return true;
	return false;
}
