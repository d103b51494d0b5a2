#include "capture/dump.h"

#include "capture/copy.h"
#include "capture/describe.h"
#include "capture/elf_writer.h"
#include "capture/freeze.h"

#include <heapcore/util/files.h>
#include <heapcore/util/work.h>

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

struct hc_dump {
	int fd;
	char *save_path;
	char *draft; // the file's name so far, if it has one
	struct hc_plan plan;
	struct hc_text front;
	struct hc_copy *copy;
	unsigned threads;
};

static char *draft_name(const char *path)
{
	return hc_format("%s.%d.part", path, getpid());
}

static struct hc_error *create_draft(struct hc_dump *dump)
{
	HC_FREE char *path = hc_strdup(dump->save_path);
	struct stat status;

	if (!lstat(path, &status) && !S_ISREG(status.st_mode))
		return hc_error_new("cannot write %s: not a plain file; name a new one", path);
	// A file with no name leaves nothing behind if heapcore is killed.
	dump->fd = open(dirname(path), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (dump->fd >= 0)
		return NULL;
	HC_FREE char *draft = draft_name(dump->save_path);
	dump->fd = open(draft, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (dump->fd < 0)
		return hc_error_errno("cannot write %s", dump->save_path);
	dump->draft = HC_TAKE(draft);
	return NULL;
}

static struct hc_error *publish(struct hc_dump *dump)
{
	if (!dump->draft) {
		HC_FREE char *nameless = hc_format("/proc/self/fd/%d", dump->fd);
		HC_FREE char *draft = draft_name(dump->save_path);
		if (linkat(AT_FDCWD, nameless, AT_FDCWD, draft, AT_SYMLINK_FOLLOW))
			return hc_error_errno("cannot write %s", dump->save_path);
		dump->draft = HC_TAKE(draft);
	}
	if (rename(dump->draft, dump->save_path))
		return hc_error_errno("cannot write %s", dump->save_path);
	free(HC_TAKE(dump->draft));
	return NULL;
}

struct hc_error *hc_dump_create(const char *save_path, uint64_t staged, struct hc_dump **out)
{
	HC_AUTO(hc_dump) *dump = HC_NEW(struct hc_dump);

	dump->fd = -1;
	dump->save_path = save_path ? hc_strdup(save_path) : NULL;
	struct hc_error *error = save_path ? create_draft(dump) : hc_temporary_file(&dump->fd);
	if (error)
		return error;
	dump->copy = hc_copy_create(staged);
	*out = HC_TAKE(dump);
	return NULL;
}

static struct hc_error *set_size(int fd, uint64_t size)
{
	struct rlimit limit;

	// Going past the limit would end this process with SIGXFSZ.
	if (!getrlimit(RLIMIT_FSIZE, &limit) && size > limit.rlim_cur)
		return hc_error_new("its core would exceed the limit on file size; raise that with "
				    "'ulimit -f unlimited'");
	return ftruncate(fd, (off_t)size) ? hc_copy_write_error(errno) : NULL;
}

static struct hc_error *take(struct hc_dump *dump, const struct hc_subject *subject,
			     const struct hc_reader *reader)
{
	const struct hc_machine *machine = hc_machine_of(reader->tid);
	__attribute__((cleanup(hc_areas_deinit))) hc_areas areas = {0};
	HC_AUTO_TEXT notes = {0};

	if (!machine)
		return hc_error_new("it is not an x86-64, i386 or aarch64 process");
	struct hc_error *error = hc_areas_read(reader->tid, &areas);
	if (!error)
		error = hc_plan_make(reader, &areas, &dump->plan);
	if (!error)
		error = hc_describe(subject, machine, &areas, &dump->plan, &notes);
	if (error)
		return error;

	uint64_t base =
		hc_elf_write_front(hc_machine_arch(machine), &dump->plan, &notes, &dump->front);
	error = set_size(dump->fd, base + dump->plan.size);
	return error ? error : hc_copy_read(dump->copy, reader, &dump->plan, dump->fd, base);
}

struct hc_error *hc_dump_take(struct hc_dump *dump, const struct hc_subject *subject)
{
	if (!subject->threads.count)
		return hc_capture_error_gone();
	pid_t tid = subject->threads.items[0];
	struct hc_reader reader = {tid, hc_proc_open(tid, "mem")};
	if (reader.fd < 0)
		return errno == EACCES
			       ? hc_error_new("it is not dumpable, so its memory is closed; "
					      "run heapcore with sudo")
			       : hc_error_errno("cannot read its memory");
	struct hc_error *error = take(dump, subject, &reader);
	close(reader.fd);
	dump->threads = subject->threads.count;
	// The kernel may have taken memory from a process that was killed meanwhile.
	return error || hc_is_stopped(tid) ? error : hc_capture_error_gone();
}

struct hc_error *hc_dump_finish(struct hc_dump *dump, struct hc_capture *capture)
{
	struct hc_error *error = hc_copy_flush(dump->copy);

	if (!error &&
	    !hc_write_sparse(dump->fd, (const uint8_t *)dump->front.chars, dump->front.length, 0))
		error = hc_copy_write_error(errno);
	if (!error && dump->save_path)
		error = publish(dump);
	if (error)
		return error;
	capture->fd = dump->fd;
	capture->bytes = dump->plan.bytes;
	capture->threads = dump->threads;
	dump->fd = -1;
	return NULL;
}

void hc_dump_destroy(struct hc_dump *dump)
{
	if (!dump)
		return;
	if (dump->fd >= 0)
		close(dump->fd);
	if (dump->draft)
		unlink(dump->draft);
	hc_copy_destroy(dump->copy);
	hc_plan_deinit(&dump->plan);
	free(dump->front.chars);
	free(dump->draft);
	free(dump->save_path);
	free(dump);
}
