// SPDX-License-Identifier: MIT
// Keeps each line of a script, and each of its names, once. They are found by their contents and
// never by the interpreter's addresses, which it reuses for other code. Nothing takes a lock: two
// threads may add the same, and heapcore joins them.
#include "script.h"

enum {
	BUCKETS = 1 << 14,
	CACHE_SLOTS = 1 << 13,
	// In `writers_own`, with which texts and places both begin.
	NEXT = 0,
	HASH = 1,
};

static struct tables {
	uint64_t *buckets[BUCKETS];
	// A slot that two threads wrote at once matches neither key.
	struct slot {
		uint64_t key_and_value, value;
	} cache[CACHE_SLOTS];
} * tables;

_Static_assert(4 * HCR_LONGEST_PATH <= HCR_LONGEST_TEXT, "any path fits as UTF-8");

bool hcr_places_start(void)
{
	if (!tables)
		tables = hcr_memory_take(sizeof(*tables));
	return tables;
}

uint64_t hcr_places_recall(uint64_t key)
{
	const struct slot *slot = &tables->cache[key % CACHE_SLOTS];
	uint64_t value = HCR_LOAD(slot->value);

	return (HCR_LOAD(slot->key_and_value) ^ value) == key ? value : 0;
}

void hcr_places_remember(uint64_t key, uint64_t value)
{
	struct slot *slot = &tables->cache[key % CACHE_SLOTS];

	HCR_PUBLISH(slot->key_and_value, key ^ value);
	HCR_PUBLISH(slot->value, value);
}

uint64_t hcr_hash_bytes(uint64_t hash, const uint8_t *bytes, size_t size)
{
	uint64_t word = 0;

	hash = hcr_mix(hash, size);
	if (size < sizeof(word)) {
		for (size_t i = 0; i < size; i++)
			word = word << 8 | bytes[i];
		return hcr_mix(hash, word);
	}
	for (size_t at = 0; at + sizeof(word) < size; at += sizeof(word)) {
		memcpy(&word, bytes + at, sizeof(word));
		hash = hcr_mix(hash, word);
	}
	memcpy(&word, bytes + size - sizeof(word), sizeof(word));
	return hcr_mix(hash, word);
}

static uintptr_t find(uint64_t hash)
{
	const uint64_t *entry = HCR_LOAD(tables->buckets[hash % BUCKETS]);

	while (entry && entry[HASH] != hash)
		entry = HCR_AT(const uint64_t, entry[NEXT]);
	return (uintptr_t)entry;
}

static uintptr_t enter(uint64_t *entry, uint64_t hash)
{
	uint64_t **bucket = &tables->buckets[hash % BUCKETS], *first = HCR_LOAD(*bucket);

	entry[HASH] = hash;
	do
		entry[NEXT] = (uintptr_t)first;
	while (!__atomic_compare_exchange_n(bucket, &first, entry, false, __ATOMIC_RELEASE,
					    __ATOMIC_ACQUIRE));
	return (uintptr_t)entry;
}

// Gives the number of bytes, which is at most 4.
static unsigned write_utf8(uint32_t code, char *out)
{
	unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	out[0] = (char)(more ? 0xff80U >> more | code >> 6 * more : code);
	for (unsigned i = 1; i <= more; i++)
		out[i] = (char)(0x80 | (code >> 6 * (more - i) & 0x3f));
	return more + 1;
}

static uint64_t hash_text(const struct hcr_characters *text)
{
	return hcr_hash_bytes(text->width, text->start, hcr_characters_size(*text));
}

static uintptr_t keep_text(const struct hcr_characters *text)
{
	uint64_t hash = hash_text(text);
	uintptr_t known = find(hash);

	if (known)
		return known;
	// In UTF-8, a code point takes at most twice its width.
	size_t size = hcr_characters_size(*text), room = text->width ? 2 * size : size;
	struct hcr_text *kept = hcr_memory_take_share(sizeof(*kept) + room, HCR_SHARE_ALL_SCRIPTS);
	if (!kept)
		return 0;
	if (!text->width) {
		memcpy(kept->bytes, text->start, size);
		kept->size = size;
	}
	for (size_t at = 0; text->width && at < size; at += text->width) {
		uint32_t code = 0;
		for (unsigned i = text->width; i--;)
			code = code << 8 | text->start[at + i];
		kept->size += write_utf8(code, kept->bytes + kept->size);
	}
	return enter(kept->writers_own, hash);
}

HCR_RARE static uintptr_t add_place(struct hcr_place wanted, const struct hcr_characters *file,
				    const struct hcr_characters *function)
{
	wanted.file = keep_text(file);
	wanted.function = keep_text(function);
	struct hcr_place *place =
		wanted.file && wanted.function
			? hcr_memory_take_share(sizeof(*place), HCR_SHARE_ALL_SCRIPTS)
			: NULL;
	if (!place)
		return 0;
	*place = wanted;
	return enter(place->writers_own, wanted.writers_own[HASH]);
}

uint64_t hcr_places_find(enum hcr_language language, const struct hcr_characters *file,
			 const struct hcr_characters *function, unsigned line)
{
	uint64_t hash = hcr_mix(hcr_mix(hash_text(file), (uint64_t)language << 32 | line),
				hash_text(function));
	uintptr_t place = find(hash);

	if (!place)
		place = add_place((struct hcr_place){{0, hash}, .line = line, .language = language},
				  file, function);
	return place ? (uint64_t)HCR_TAG_PLACE << HCR_ADDRESS_BITS | place : 0;
}
