#include "debuginfo/definitions.h"

#include <heapcore/util/text.h>

#include <ctype.h>

// A hash that "Box<long int const, 3>" shares with "Box<const long, 3ul>".
static uint64_t loose_key(const char *name)
{
	HC_FREE char *simple = hc_simplify_name(name, HC_LANGUAGE_CXX);
	uint64_t hash = 1;
	bool in_number = false;

	for (const char *at = simple; *at; at++) {
		bool starts_word =
			at == simple || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');
		if (starts_word && hc_starts_with(at, "const") && !isalnum((unsigned char)at[5]) &&
		    at[5] != '_') {
			at += strlen("const") - 1;
			continue;
		}
		if (starts_word)
			in_number = isdigit((unsigned char)*at);
		if (*at != ' ' && !(in_number && isalpha((unsigned char)*at)))
			hash = hc_hash_mix(hash, (unsigned char)*at);
	}
	return hash | 1;
}

static const char *last_part(const char *name)
{
	const char *part = name;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
		if (!depth && at[0] == ':' && at[1] == ':')
			part = at + 2;
	}
	return part;
}

struct hc_definition *hc_next_definition(struct hc_index *index, const char *name,
					 const struct hc_definition *previous)
{
	const uint64_t *first = hc_map_find(&index->by_name, hc_index_name_hash(last_part(name)));
	uint64_t wanted = first ? loose_key(name) : 0;

	for (uint32_t next = previous ? previous->next : first ? *first : 0; next;) {
		struct hc_definition *entry = &index->definitions.items[next - 1];
		if (!entry->loose_key) {
			HC_FREE char *full = hc_format("%s%s", entry->scope, entry->name);
			entry->loose_key = loose_key(full);
		}
		if (entry->loose_key == wanted)
			return entry;
		next = entry->next;
	}
	return NULL;
}
