// The message that glibc leaves before it aborts: a private mapping that libc's data points at,
// with its own size in 32 bits and then the text.
#include "glibc/malloc.h"

#include <heapcore/util/text.h>

#include <ctype.h>

// The first row whose text occurs in the message.
static const struct {
	const char *text;
	enum hc_damage_kind kind;
	enum hc_block_state state;
	const char *meaning;
} meanings[] = {
	{"double free detected in tcache", HC_DAMAGE_DOUBLE_FREE, HC_BLOCK_CACHED,
	 "free() got a block that was already in this thread's cache"},
	{"(fasttop)", HC_DAMAGE_DOUBLE_FREE, HC_BLOCK_IN_FAST_BIN,
	 "free() got the block that was freed last in its size"},
	{"(!prev)", HC_DAMAGE_DOUBLE_FREE, HC_BLOCK_FREE,
	 "free() got a block that the next header calls free: it was freed twice, or it "
	 "overflowed"},
	{"(top)", HC_DAMAGE_DOUBLE_FREE, HC_BLOCK_FREE,
	 "free() got a block that had already merged with the free end of the heap"},
	{"(out)", HC_DAMAGE_INVALID_FREE, HC_BLOCK_INSIDE,
	 "free() got a block that reaches past the heap: it is not from malloc, or its size was "
	 "overwritten"},
	{"invalid pointer", HC_DAMAGE_INVALID_FREE, HC_BLOCK_INSIDE,
	 "the pointer is not one that malloc returned, or the header before it was overwritten"},
	{"invalid old size", HC_DAMAGE_INVALID_FREE, HC_BLOCK_INSIDE,
	 "realloc() got a pointer that malloc did not return, or its header was overwritten"},
	{"free(): invalid size", HC_DAMAGE_INVALID_FREE, HC_BLOCK_INSIDE,
	 "free() got a pointer that malloc did not return, or its header was overwritten"},
	{"invalid next size", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "the header after a block was overwritten, most often by an overflow of that block"},
	{"corrupted top size", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "the last block of the heap overflowed into the free space after it"},
	{"old_top", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "the last block of the heap overflowed into the free space after it"},
	{"prev_size", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "a free chunk's size and its footer disagree: an overflow, often of one byte, changed a "
	 "header"},
	{"too many chunks", HC_DAMAGE_DOUBLE_FREE, HC_BLOCK_UNKNOWN,
	 "a list in the thread's cache has become a ring: a block was freed twice"},
	{"unaligned", HC_DAMAGE_WRITE_AFTER_FREE, HC_BLOCK_UNKNOWN,
	 "the link in the first word of a free chunk was overwritten after free()"},
	{"linked list", HC_DAMAGE_WRITE_AFTER_FREE, HC_BLOCK_UNKNOWN,
	 "the links in a free chunk were overwritten, after free() or by an overflow"},
	{"corrupted unsorted", HC_DAMAGE_WRITE_AFTER_FREE, HC_BLOCK_UNKNOWN,
	 "the links in a free chunk were overwritten, after free() or by an overflow"},
	{"smallbin corrupted", HC_DAMAGE_WRITE_AFTER_FREE, HC_BLOCK_UNKNOWN,
	 "the links in a free chunk were overwritten, after free() or by an overflow"},
	{"fastbin", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "a chunk in a fast bin has the wrong size: its header or a link to it was overwritten"},
	{"invalid chunk size", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "a chunk in a fast bin has the wrong size: its header or a link to it was overwritten"},
	{"memory corruption", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "a free chunk's size was overwritten, most often by an overflow of the block before it"},
	{"(unsorted)", HC_DAMAGE_OVERFLOW, HC_BLOCK_UNKNOWN,
	 "a header beside a free chunk was overwritten, most often by an overflow"},
	{"break adjusted", HC_DAMAGE_WILD_WRITE, HC_BLOCK_UNKNOWN,
	 "something else moved the program's break below the end of the heap"},
	{"malloc.c:", HC_DAMAGE_WILD_WRITE, HC_BLOCK_UNKNOWN,
	 "one of malloc's checks of its own state failed"},
	{"malloc assertion", HC_DAMAGE_WILD_WRITE, HC_BLOCK_UNKNOWN,
	 "one of malloc's checks of its own state failed"},
};

static char *read_message(const struct hc_mem *mem, uint64_t page)
{
	enum {
		LONGEST = 1024,
		LARGEST_MAPPING = 1 << 20,
		SHORTEST = 8
	};
	uint32_t size = page % HC_PAGE ? 0 : hc_mem_peek32(mem, page);
	HC_FREE char *text = size && size % HC_PAGE == 0 && size <= LARGEST_MAPPING
				     ? hc_mem_string(mem, page + 4, LONGEST)
				     : NULL;

	for (size_t i = 0; text && i < SHORTEST; i++)
		if (!isprint((unsigned char)text[i]))
			return NULL;
	for (size_t length = text ? strlen(text) : 0; length && text[length - 1] == '\n';)
		text[--length] = '\0';
	return HC_TAKE(text);
}

// A failed assert() leaves its text in the same place, and may quote anything.
static bool is_from_malloc(const char *message)
{
	return !strstr(message, "Assertion") || strstr(message, "malloc.c:") ||
	       strstr(message, "malloc assertion");
}

// To 2.25 a message ends with ": 0x000055d90dacc2a0 ***".
static uint64_t pointer_in(const char *message)
{
	const char *last_colon = strrchr(message, ':');

	return last_colon && hc_starts_with(last_colon, ": 0x") ? strtoull(last_colon + 2, NULL, 16)
								: 0;
}

void hc_glibc_read_abort_message(struct hc_glibc *glibc)
{
	struct hc_glibc_abort *record = &glibc->abort;

	HC_EACH(arena, &glibc->arenas) {
		struct hc_words words = {.mem = glibc->mem, .rest = arena->data};
		while (!record->message && hc_words_next(&words))
			if (words.value)
				record->message = read_message(glibc->mem, words.value);
	}
	if (!record->message || !is_from_malloc(record->message))
		return;
	// To 2.25 the program's path comes first, and may hold any word.
	const char *after_path = strstr(record->message, "': ");
	for (size_t i = 0; i < HC_LENGTH(meanings); i++) {
		if (strstr(after_path ? after_path : record->message, meanings[i].text)) {
			record->meaning = meanings[i].meaning;
			record->kind = meanings[i].kind;
			record->state = meanings[i].state;
			record->pointer = pointer_in(record->message);
			break;
		}
	}
}
