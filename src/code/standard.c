// The functions whose meaning is taken from their names: the entry points of the C library, of
// C++, of Rust and of the other allocators, and a few standard functions that never return or that
// fill memory. Everything else is worked out from its code.
#include "code/summary.h"

#include <heapcore/util/text.h>

enum {
	NONE = -1
};

struct entry_point {
	const char *name;
	int size, count; // the arguments; their product is the size
	unsigned flags;
	int through;
};

// Each also goes by the prefixes below.
static const struct entry_point of_c[] = {
	{"malloc", 0, NONE, 0, NONE},
	{"calloc", 0, 1, HC_MAKES_ZEROS, NONE},
	{"realloc", 1, NONE, 0, NONE},
	{"reallocarray", 1, 2, 0, NONE},
	{"memalign", 1, NONE, 0, NONE},
	{"aligned_alloc", 1, NONE, 0, NONE},
	{"posix_memalign", 2, NONE, 0, 0},
	{"valloc", 0, NONE, 0, NONE},
	{"strdup", NONE, NONE, HC_MAKES_TEXT, NONE},
	{"strndup", NONE, NONE, HC_MAKES_TEXT, NONE},
	{"asprintf", NONE, NONE, HC_MAKES_TEXT, 0},
	{"vasprintf", NONE, NONE, HC_MAKES_TEXT, 0},
	{"mallocx", 0, NONE, 0, NONE},
	{"rallocx", 1, NONE, 0, NONE},
};
static const char *const prefixes[] = {"", "__", "__libc_", "je_", "_rjem_", "tc_", "mi_"};

static const struct entry_point others[] = {
	{"__asprintf_chk", NONE, NONE, HC_MAKES_TEXT, 0},
	{"__vasprintf_chk", NONE, NONE, HC_MAKES_TEXT, 0},
	{"__rust_alloc", 0, NONE, 0, NONE},
	{"__rust_alloc_zeroed", 0, NONE, HC_MAKES_ZEROS, NONE},
	{"__rust_realloc", 3, NONE, 0, NONE},
	{"tc_new", 0, NONE, 0, NONE},
	{"tc_new_nothrow", 0, NONE, 0, NONE},
	{"tc_new_aligned", 0, NONE, 0, NONE},
	{"tc_newarray", 0, NONE, 0, NONE},
	{"tc_newarray_nothrow", 0, NONE, 0, NONE},
	{"tc_newarray_aligned", 0, NONE, 0, NONE},
	{"tc_malloc_skip_new_handler", 0, NONE, 0, NONE},
	{"mi_new", 0, NONE, 0, NONE},
	{"mi_new_nothrow", 0, NONE, 0, NONE},
	{"mi_new_aligned", 0, NONE, 0, NONE},
	{"mi_new_n", 0, 1, 0, NONE},
	{"mi_mallocn", 0, 1, 0, NONE},
	{"mi_malloc_small", 0, NONE, 0, NONE},
	{"mi_malloc_aligned", 0, NONE, 0, NONE},
	{"mi_zalloc", 0, NONE, HC_MAKES_ZEROS, NONE},
	{"mi_zalloc_small", 0, NONE, HC_MAKES_ZEROS, NONE},
	{"mi_zalloc_aligned", 0, NONE, HC_MAKES_ZEROS, NONE},
	{"mi_heap_malloc", 1, NONE, 0, NONE},
	{"mi_heap_zalloc", 1, NONE, HC_MAKES_ZEROS, NONE},
	{"mi_heap_calloc", 1, 2, HC_MAKES_ZEROS, NONE},
	{"mi_heap_realloc", 2, NONE, 0, NONE},
};

// operator new and new[], where size_t has 64 or 32 bits.
static const char *const new_stems[] = {"_Znwm", "_Znam", "_Znwj", "_Znaj"};
static const char *const new_endings[] = {"", "RKSt9nothrow_t", "St11align_val_t",
					  "St11align_val_tRKSt9nothrow_t"};

static const char *const never_returning[] = {
	"abort",	 "exit",	  "_exit",	   "__stack_chk_fail",
	"__assert_fail", "longjmp",	  "__longjmp_chk", "_Unwind_Resume",
	"__cxa_throw",	 "__cxa_rethrow", "siglongjmp",
};

static const struct {
	const char *name;
	unsigned flags;
} returning_first_argument[] = {
	{"memset", HC_IS_MEMSET}, {"__memset_chk", HC_IS_MEMSET},
	{"strcpy", HC_IS_STRCPY}, {"__strcpy_chk", HC_IS_STRCPY},
	{"memcpy", HC_IS_MEMCPY}, {"__memcpy_chk", HC_IS_MEMCPY},
	{"memmove", 0},		  {"strncpy", 0},
};

static void add_entry_point(const char *prefix, struct entry_point entry, hc_shared_summaries *out)
{
	HC_FREE char *name = hc_format("%s%s", prefix, entry.name);
	struct hc_summary summary = {.block = {.maker = HC_NO_INDEX, .flags = entry.flags},
				     .flags = HC_GIVES_BLOCK | HC_IS_WRAPPER};
	struct hc_value *size = summary.block.sizes;

	if (entry.size != NONE)
		*size = hc_value_argument(entry.size);
	if (entry.count != NONE)
		*size = hc_value_multiply(*size, hc_value_argument(entry.count));
	if (entry.through == NONE) {
		summary.result.kind = HC_VALUE_FRESH;
	} else {
		summary.flags |= HC_GIVES_THROUGH;
		summary.through = entry.through;
	}
	HC_PUSH(out, {hc_hash_text(name), summary});
}

void hc_summaries_of_standard_functions(hc_shared_summaries *out)
{
	for (size_t i = 0; i < HC_LENGTH(prefixes); i++)
		for (size_t j = 0; j < HC_LENGTH(of_c); j++)
			add_entry_point(prefixes[i], of_c[j], out);
	for (size_t i = 0; i < HC_LENGTH(others); i++)
		add_entry_point("", others[i], out);
	for (size_t i = 0; i < HC_LENGTH(new_stems); i++)
		for (size_t j = 0; j < HC_LENGTH(new_endings); j++)
			add_entry_point(new_stems[i],
					(struct entry_point){new_endings[j], 0, NONE, 0, NONE},
					out);
	HC_PUSH(out, {hc_hash_text("strlen"), {.flags = HC_IS_STRLEN}});
	for (size_t i = 0; i < HC_LENGTH(never_returning); i++)
		HC_PUSH(out, {hc_hash_text(never_returning[i]), {.flags = HC_NEVER_RETURNS}});
	for (size_t i = 0; i < HC_LENGTH(returning_first_argument); i++)
		HC_PUSH(out, {hc_hash_text(returning_first_argument[i].name),
			      {.result = hc_value_argument(0),
			       .flags = returning_first_argument[i].flags}});
}
