#include "capture/copy.h"

#include "capture/backing.h"
#include "capture/proc.h"

#include <heapcore/util/files.h>
#include <heapcore/util/work.h>

#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	// One system call's worth: it stays in the processor's cache on its way to the file.
	BATCH = 512 << 10,
	// One task's worth: a huge page of the staging area, so that no two threads fault it in.
	BATCHES_IN_TASK = 4,
	TASK = BATCH * BATCHES_IN_TASK
};

// The pieces, laid end to end, form a stream that is cut into batches.
struct batch {
	size_t first_piece;
	uint64_t skipped; // of that piece
};

struct parts {
	size_t count, size;
	struct iovec runs[BATCH / HC_PAGE];
	uint64_t offsets[BATCH / HC_PAGE];
	const struct hc_piece *pieces[BATCH / HC_PAGE];
};

// Pages that a worker could not read, and for which it left zeros.
struct refusal {
	struct hc_range range;
	const struct hc_piece *piece;
};

struct worker {
	uint8_t *buffer;
	HC_VEC(struct refusal) refusals;
};

struct hc_copy {
	const struct hc_plan *plan;
	const struct hc_reader *reader;
	const struct hc_limit *limit;
	int fd;
	uint64_t base;
	HC_VEC(struct batch) batches;
	size_t staged_tasks;
	uint8_t *mapping, *staging;
	struct worker workers[HC_MAX_THREADS];
	atomic_int read_error, write_error;
};

static size_t tasks_for(uint64_t bytes)
{
	return (bytes + TASK - 1) / TASK;
}

static size_t mapping_size(const struct hc_copy *copy)
{
	return (copy->staged_tasks + 1) * TASK;
}

static void map_staging(struct hc_copy *copy)
{
	void *mapping = mmap(NULL, mapping_size(copy), PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapping == MAP_FAILED) {
		copy->staged_tasks = 0;
		return;
	}
	madvise(mapping, mapping_size(copy), MADV_HUGEPAGE);
	copy->mapping = mapping;
	copy->staging = copy->mapping + -(uintptr_t)mapping % TASK;
}

static void fault_in(void *context, size_t task, unsigned worker)
{
	struct hc_copy *copy = context;

	(void)worker;
	for (size_t at = 0; at < TASK; at += HC_PAGE)
		copy->staging[task * TASK + at] = 0;
}

struct hc_copy *hc_copy_create(uint64_t expected)
{
	struct hc_copy *copy = HC_NEW(struct hc_copy);

	// Half of the spare memory is left alone: the process must not be killed for want of it.
	copy->staged_tasks = expected ? tasks_for(HC_MIN(expected, hc_memory_available() / 2)) : 0;
	if (copy->staged_tasks)
		map_staging(copy);
	hc_parallel(copy->staged_tasks, fault_in, copy);
	return copy;
}

static void cut_batches(struct hc_copy *copy)
{
	uint64_t skipped = 0;

	for (size_t i = 0; i < copy->plan->pieces.count; i++) {
		uint64_t size = hc_range_size(copy->plan->pieces.items[i].range);
		for (; skipped < size; skipped += BATCH)
			HC_PUSH(&copy->batches, {i, skipped});
		skipped -= size;
	}
}

static void list_parts(const struct hc_copy *copy, size_t batch, struct parts *out)
{
	uint64_t skipped = copy->batches.items[batch].skipped;

	out->count = out->size = 0;
	for (size_t i = copy->batches.items[batch].first_piece;
	     i < copy->plan->pieces.count && out->size < BATCH; i++, skipped = 0) {
		const struct hc_piece *piece = &copy->plan->pieces.items[i];
		size_t size = HC_MIN(hc_range_size(piece->range) - skipped, BATCH - out->size);
		out->runs[out->count] =
			(struct iovec){(void *)(uintptr_t)(piece->range.start + skipped), size};
		out->pieces[out->count] = piece;
		out->offsets[out->count++] = copy->base + piece->offset + skipped;
		out->size += size;
	}
}

static void write_parts(struct hc_copy *copy, const struct parts *parts, const uint8_t *bytes)
{
	for (size_t i = 0; i < parts->count && !copy->write_error;
	     bytes += parts->runs[i++].iov_len)
		if (!hc_write_sparse(copy->fd, bytes, parts->runs[i].iov_len, parts->offsets[i]))
			copy->write_error = errno;
}

static bool has_batch(const struct hc_copy *copy, size_t task, size_t batch)
{
	return batch < HC_MIN((task + 1) * BATCHES_IN_TASK, copy->batches.count) &&
	       !copy->read_error && !copy->write_error;
}

static void refuse(struct worker *worker, const struct hc_piece *piece, struct hc_range range)
{
	if (worker->refusals.count && HC_LAST(&worker->refusals).piece == piece &&
	    HC_LAST(&worker->refusals).range.end == range.start)
		range.start = HC_POP(&worker->refusals).range.start;
	HC_PUSH(&worker->refusals, {range, piece});
}

static void read_from_backing(struct worker *worker, const struct hc_piece *piece,
			      struct hc_range range, uint8_t *out)
{
	const uint8_t *vdso = piece->area->is_vdso ? hc_backing_own_vdso(piece->area) : NULL;

	if (vdso) {
		memcpy(out, vdso + (range.start - piece->area->range.start), hc_range_size(range));
		return;
	}
	int fd = hc_backing_open(piece->area);
	if (fd < 0 || !hc_backing_read(fd, piece->area, range.start, out, hc_range_size(range))) {
		memset(out, 0, hc_range_size(range));
		refuse(worker, piece, range);
	}
	if (fd >= 0)
		close(fd);
}

static void read_from_process(struct hc_copy *copy, struct worker *worker,
			      const struct hc_piece *piece, struct hc_range range, uint8_t *out)
{
	while (hc_range_size(range)) {
		ssize_t got =
			hc_reader_read_some(copy->reader, range.start, out, hc_range_size(range));
		if (got < 0) {
			copy->read_error = errno;
			return;
		}
		if (!got) {
			got = HC_PAGE;
			memset(out, 0, got);
			refuse(worker, piece, (struct hc_range){range.start, range.start + got});
		}
		range.start += got;
		out += got;
	}
}

static bool may_gather(const struct hc_piece *piece)
{
	const struct hc_area *area = piece->area;

	return !piece->is_from_backing && area->flags & HC_READ && !area->has_fault_handler &&
	       (area->is_shared || !area->has_common_pages);
}

// Gathers the parts from `first` on for as long as that is harmless. Returns the bytes read.
static size_t gather(const struct hc_copy *copy, const struct parts *parts, size_t first,
		     uint8_t *out)
{
	size_t count = 0, size = 0;

	for (; first + count < parts->count && may_gather(parts->pieces[first + count]); count++)
		size += parts->runs[first + count].iov_len;
	return count ? hc_reader_gather(copy->reader, parts->runs + first, count, out, size) : 0;
}

static void read_parts(struct hc_copy *copy, struct worker *worker, const struct parts *parts,
		       uint8_t *out)
{
	size_t gathered = 0;

	for (size_t i = 0; i < parts->count; out += parts->runs[i++].iov_len) {
		uint64_t start = (uintptr_t)parts->runs[i].iov_base, size = parts->runs[i].iov_len;
		if (!gathered)
			gathered = gather(copy, parts, i, out);
		size_t done = HC_MIN(gathered, size);
		struct hc_range rest = {start + done, start + size};
		gathered -= done;
		if (parts->pieces[i]->is_from_backing)
			read_from_backing(worker, parts->pieces[i], rest, out);
		else
			read_from_process(copy, worker, parts->pieces[i], rest, out + done);
	}
}

static void read_task(void *context, size_t task, unsigned index)
{
	struct hc_copy *copy = context;
	struct worker *worker = &copy->workers[index];
	bool is_staged = task < copy->staged_tasks;
	struct parts parts;

	if (!is_staged && !worker->buffer)
		worker->buffer = hc_alloc(1, BATCH);
	for (size_t batch = task * BATCHES_IN_TASK;
	     has_batch(copy, task, batch) && !hc_limit_is_reached(copy->limit); batch++) {
		uint8_t *bytes = is_staged ? copy->staging + batch * BATCH : worker->buffer;
		list_parts(copy, batch, &parts);
		read_parts(copy, worker, &parts, bytes);
		if (!is_staged && !copy->read_error)
			write_parts(copy, &parts, bytes);
	}
}

static void flush_task(void *context, size_t task, unsigned worker)
{
	struct hc_copy *copy = context;
	struct parts parts;

	(void)worker;
	for (size_t batch = task * BATCHES_IN_TASK; has_batch(copy, task, batch); batch++) {
		list_parts(copy, batch, &parts);
		write_parts(copy, &parts, copy->staging + batch * BATCH);
	}
	madvise(copy->staging + task * TASK, TASK, MADV_DONTNEED); // makes room for the file
}

struct hc_error *hc_copy_write_error(int number)
{
	return hc_error_new("cannot write its core: %s; choose a folder with room for it, with "
			    "TMPDIR or --save-core",
			    strerror(number));
}

static struct hc_error *outcome(const struct hc_copy *copy)
{
	if (hc_cancelled())
		return hc_error_cancelled();
	if (copy->read_error == ESRCH)
		return hc_capture_error_gone();
	if (copy->read_error)
		return hc_error_new("cannot read its memory: %s", strerror(copy->read_error));
	return copy->write_error ? hc_copy_write_error(copy->write_error) : NULL;
}

static struct hc_error *outcome_in_pause(const struct hc_copy *copy)
{
	struct hc_error *error = hc_limit_error(copy->limit);

	return error ? error : outcome(copy);
}

struct hc_error *hc_copy_read(struct hc_copy *copy, struct hc_copy_task task)
{
	copy->reader = task.reader;
	copy->limit = task.limit;
	copy->plan = task.plan;
	copy->fd = task.fd;
	copy->base = task.base;
	cut_batches(copy);
	hc_parallel(tasks_for(copy->plan->bytes), read_task, copy);
	return outcome_in_pause(copy);
}

// The page tables list a guard region as they do a page in swap. Where that cannot be read even by
// force, the process cannot read it either, so it holds nothing.
static bool is_guard(const struct hc_plan *plan, const struct hc_piece *piece, uint64_t page)
{
	return !piece->is_from_backing && !piece->area->has_fault_handler &&
	       !HC_RANGE_FIND(&plan->resident, page);
}

// Writes straight to the file. The zeros that wait in the staging area will not be written over it.
static void retry(struct hc_copy *copy, const struct refusal *refusal, hc_ranges *unread)
{
	const struct hc_piece *piece = refusal->piece;
	uint8_t bytes[HC_PAGE];

	for (uint64_t page = refusal->range.start;
	     page < refusal->range.end && !copy->write_error && !hc_limit_is_reached(copy->limit);
	     page += HC_PAGE) {
		uint64_t offset = copy->base + piece->offset + (page - piece->range.start);
		if (!piece->is_from_backing &&
		    hc_reader_force(copy->reader, page, bytes, HC_PAGE)) {
			if (!hc_write_sparse(copy->fd, bytes, HC_PAGE, offset))
				copy->write_error = errno;
		} else if (!is_guard(copy->plan, piece, page)) {
			HC_PUSH(unread, {page, page + HC_PAGE});
		}
	}
}

struct hc_error *hc_copy_read_refused(struct hc_copy *copy, hc_ranges *unread)
{
	for (size_t i = 0; i < HC_MAX_THREADS; i++)
		HC_EACH(refusal, &copy->workers[i].refusals)
			retry(copy, refusal, unread);
	hc_ranges_normalize(unread);
	return outcome_in_pause(copy);
}

struct hc_error *hc_copy_flush(struct hc_copy *copy)
{
	hc_parallel(copy->staged_tasks, flush_task, copy);
	return outcome(copy);
}

void hc_copy_destroy(struct hc_copy *copy)
{
	if (!copy)
		return;
	if (copy->mapping)
		munmap(copy->mapping, mapping_size(copy));
	for (size_t i = 0; i < HC_MAX_THREADS; i++) {
		free(copy->workers[i].buffer);
		free(copy->workers[i].refusals.items);
	}
	free(copy->batches.items);
	free(copy);
}
