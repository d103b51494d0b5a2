// Allocation that never returns NULL, and scope-exit cleanup.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define HC_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define HC_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define HC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HC_MAX(a, b) ((a) > (b) ? (a) : (b))
// Negative, zero or positive, for qsort.
#define HC_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Called, from any thread, when memory runs out. It must not return; the default aborts.
void hc_alloc_on_failure(void (*handler)(void));

// Gives up as if memory had run out.
__attribute__((noreturn)) void hc_alloc_fail(void);

// Zeroed; release with free().
__attribute__((returns_nonnull)) void *hc_alloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *hc_realloc(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) char *hc_strdup(const char *text);
__attribute__((returns_nonnull)) char *hc_strndup(const char *text, size_t length);
__attribute__((returns_nonnull)) HC_PRINTF(1, 2) char *hc_format(const char *format, ...);
__attribute__((returns_nonnull)) HC_PRINTF(1, 0) char *hc_vformat(const char *format, va_list args);
#define HC_NEW(type) ((type *)hc_alloc(1, sizeof(type)))

// As hc_alloc, with huge pages, for what is large and read at random.
__attribute__((returns_nonnull)) void *hc_alloc_huge(size_t count, size_t size);
// The same for tables with an entry for each allocation. Where memory is short, they lie in a
// temporary file instead.
__attribute__((returns_nonnull)) void *hc_alloc_table(size_t count, size_t size);
// The only way to release one. Accepts NULL.
void hc_free_table(void *table);
#define HC_FREE_TABLE __attribute__((cleanup(hc_free_table_owner)))
static inline void hc_free_table_owner(void *owner)
{
	hc_free_table(*(void **)owner);
}

// `HC_AUTO(hc_core) *core = ...;` calls hc_core_destroy() when the scope ends. A type opts in
// with HC_DEFINE_AUTO, and its destructor accepts NULL.
#define HC_AUTO(type) __attribute__((cleanup(type##_cleanup))) struct type
#define HC_DEFINE_AUTO(type)                                   \
	static inline void type##_cleanup(struct type **owner) \
	{                                                      \
		type##_destroy(*owner);                        \
	}

// `HC_FREE char *text = ...;` calls free() when the scope ends.
#define HC_FREE __attribute__((cleanup(hc_free_owner)))
static inline void hc_free_owner(void *owner)
{
	free(*(void **)owner);
}

// Hands a pointer over, so that its scope no longer cleans it up.
#define HC_TAKE(owner)                              \
	({                                          \
		__typeof__(owner) taken_ = (owner); \
		(owner) = NULL;                     \
		taken_;                             \
	})
