// Large tables, which spill to a file where memory is short. The kernel can write such pages back
// and drop them, and they do not count against a limit on private memory.
#include <heapcore/util/files.h>
#include <heapcore/util/map.h>
#include <heapcore/util/work.h>

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	HUGE_PAGE = 2 << 20
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static HC_VEC(struct spilled {
	void *table;
	size_t size;
}) spilled_tables;

// The space is reserved at once, since a full disk would otherwise end the program at a write.
static void *map_temporary_file(size_t size)
{
	int fd = -1;
	HC_AUTO(hc_error) *error = hc_temporary_file(&fd);

	if (error)
		return NULL;
	void *table = posix_fallocate(fd, 0, (off_t)size)
			      ? MAP_FAILED
			      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (table == MAP_FAILED)
		return NULL;
	pthread_mutex_lock(&lock);
	HC_PUSH(&spilled_tables, {table, size});
	pthread_mutex_unlock(&lock);
	return table;
}

void *hc_alloc_huge(size_t count, size_t size)
{
	char *table = hc_alloc(count, size);
	size_t bytes = count * size, lead = -(uintptr_t)table % HUGE_PAGE;

	if (bytes >= lead + HUGE_PAGE)
		madvise(table + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
	return table;
}

void *hc_alloc_table(size_t count, size_t size)
{
	size_t bytes = 0;

	if (__builtin_mul_overflow(count, size, &bytes))
		hc_alloc_fail();
	char *table = bytes >= HUGE_PAGE && hc_memory_is_short_for(bytes)
			      ? map_temporary_file(bytes)
			      : NULL;
	return table ?: hc_alloc_huge(count, size);
}

void hc_free_table(void *table)
{
	size_t size = 0;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < spilled_tables.count && !size; i++) {
		if (spilled_tables.items[i].table != table)
			continue;
		size = spilled_tables.items[i].size;
		spilled_tables.items[i] = HC_POP(&spilled_tables);
	}
	pthread_mutex_unlock(&lock);
	if (size)
		munmap(table, size);
	else
		free(table);
}
