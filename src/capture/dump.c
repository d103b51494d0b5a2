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
	struct hc_elf_frame frame;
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

// For the steps that may hang, which the pause runs on another thread.
struct taking {
	struct hc_dump *dump;
	const struct hc_subject *subject;
	const struct hc_reader *reader;
	uint64_t base; // of the memory in the file
};

static struct hc_error *make_plan(void *context)
{
	const struct taking *taking = context;

	return hc_plan_make(taking->reader, hc_pause_limit(taking->subject->pause),
			    taking->subject->is_last_of_run, &taking->dump->plan);
}

static struct hc_error *copy_memory(void *context)
{
	const struct taking *taking = context;
	struct hc_dump *dump = taking->dump;
	struct hc_error *error = set_size(dump->fd, taking->base + dump->plan.size);
	struct hc_copy_task task = {taking->reader, hc_pause_limit(taking->subject->pause),
				    &dump->plan, dump->fd, taking->base};

	return error ? error : hc_copy_read(dump->copy, task);
}

static struct hc_error *take(struct hc_dump *dump, const struct hc_subject *subject,
			     const struct hc_reader *reader)
{
	const struct hc_machine *machine = hc_machine_of(reader->tid);
	struct taking taking = {dump, subject, reader, 0};
	HC_FREE_VEC hc_ranges unread = {0};
	HC_AUTO_TEXT notes = {0};

	if (!machine)
		return hc_error_new("it is not an x86-64, i386 or aarch64 process");
	struct hc_error *error = hc_pause_run(subject->pause, make_plan, &taking);
	if (!error)
		error = hc_describe(subject, machine, &dump->plan, &notes);
	taking.base = hc_elf_memory_offset(&dump->plan, notes.length);
	if (!error)
		error = hc_pause_run(subject->pause, copy_memory, &taking);
	if (!error)
		error = hc_copy_read_refused(dump->copy, &unread);
	if (error)
		return error;
	if (unread.count)
		hc_plan_withdraw(&dump->plan, &unread);
	hc_describe_unread(&dump->plan, &notes);
	dump->frame = hc_elf_frame(hc_machine_arch(machine), &dump->plan, &notes, taking.base);
	return set_size(dump->fd, HC_MAX(taking.base + dump->plan.size,
					 dump->frame.tables_at + dump->frame.tables.length));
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

static bool write_text(int fd, const struct hc_text *text, uint64_t offset)
{
	return hc_write_sparse(fd, (const uint8_t *)text->chars, text->length, offset);
}

struct hc_error *hc_dump_finish(struct hc_dump *dump, struct hc_capture *capture)
{
	struct hc_error *error = hc_copy_flush(dump->copy);

	if (!error && !(write_text(dump->fd, &dump->frame.header, 0) &&
			write_text(dump->fd, &dump->frame.tables, dump->frame.tables_at)))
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
	hc_elf_frame_deinit(&dump->frame);
	free(dump->draft);
	free(dump->save_path);
	free(dump);
}
