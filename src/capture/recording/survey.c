#include "capture/recording/survey.h"

#include "capture/proc.h"
#include "capture/refusal.h"
#include "capture/visitor.h"

#include <heapcore/core/mem.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define RECORDER_FILE "libheapcore-record.so"

enum {
	LARGEST_LOADER_STATE = 64 << 10
};

static struct hc_error *check_architecture(pid_t tid)
{
#ifdef __x86_64__
	int fd = hc_proc_open(tid, "exe");
	Elf64_Ehdr header;
	bool is_read = fd >= 0 && pread(fd, &header, sizeof(header), 0) == sizeof(header);

	if (fd >= 0)
		close(fd);
	if (is_read && (header.e_machine != EM_X86_64 || header.e_ident[EI_CLASS] != ELFCLASS64))
		return hc_error_new("it is an %s program, and the recorder attaches only to x86-64",
				    header.e_machine == EM_X86_64 ? "x32" : "i386");
	return NULL;
#else
	(void)tid;
	return hc_error_new("the recorder attaches only on x86-64");
#endif
}

// Where a program was started by naming the loader, that counts as the program.
static uint64_t loader_header(const struct hc_survey *survey)
{
	HC_AUTO_TEXT auxv = {0};
	uint64_t base = 0, headers = 0;

	hc_proc_read(survey->reader.tid, "auxv", &auxv);
	for (size_t at = 0; at + 16 <= auxv.length; at += 16) {
		const uint8_t *pair = (const uint8_t *)auxv.chars + at;
		base = hc_load(pair, 8) == AT_BASE ? hc_load(pair + 8, 8) : base;
		headers = hc_load(pair, 8) == AT_PHDR ? hc_load(pair + 8, 8) : headers;
	}
	return base ? base : hc_align_down(headers, HC_PAGE);
}

static struct hc_error *check_loader(const struct hc_survey *survey)
{
	const struct hc_loaded_library *loader = &survey->loader;
	HC_FREE char *program = hc_proc_link(survey->reader.tid, "exe");

	if (hc_loaded_symbol(loader, "_r_debug") && hc_loaded_symbol(loader, "_rtld_global"))
		return NULL;
	if (hc_loaded_symbol(loader, "_dl_debug_addr"))
		return hc_error_new("it runs on musl, and the recorder needs glibc");
	if (program && loader->file && strcmp(program, loader->file) != 0)
		return hc_error_new("its loader %s is not glibc's, which the recorder needs",
				    loader->file);
	return hc_error_new("it is a static program, which can load no library; link it "
			    "dynamically");
}

static const struct hc_loaded_library *find_recorder(const hc_loaded_libraries *libraries)
{
	HC_EACH(library, libraries)
		if (hc_loaded_symbol(library, HCR_ATTACHMENT_SYMBOL) ||
		    hc_starts_with(hc_base_name(library->file), RECORDER_FILE))
			return library;
	return NULL;
}

static struct hc_error *check_recorder(struct hc_survey *survey)
{
	uint64_t address = hc_loaded_range(survey->recorder, HCR_ATTACHMENT_SYMBOL).start;
	struct hcr_attachment shared = {0};

	if (address)
		hc_reader_read(&survey->reader, address, &shared,
			       offsetof(struct hcr_attachment, state));
	survey->has_preloaded_recorder = survey->recorder && !shared.is_loaded_late;
	if (shared.is_loaded_late && shared.version != HCR_ATTACHMENT_VERSION)
		return hc_error_new(
			"it holds the recorder of another release of heapcore; use that "
			"release");
	return NULL;
}

static struct hc_error *find_parts(struct hc_survey *survey)
{
	survey->libc = hc_loaded_definer(&survey->libraries, "gnu_get_libc_version");
	survey->allocator = hc_loaded_definer(&survey->libraries, "malloc");
	survey->recorder = find_recorder(&survey->libraries);
	if (!survey->libc || !survey->allocator)
		return NULL; // it is still starting, or has no C library at all
	survey->is_complete = true;
	struct hc_error *error = check_recorder(survey);
	if (error || survey->has_preloaded_recorder)
		return error;
	return hc_entry_points_find(&survey->libraries, survey->libc, survey->allocator,
				    &survey->entry_points);
}

struct hc_error *hc_survey_take(pid_t pid, struct hc_survey *out)
{
	pid_t tid = hc_visitor_living_thread(pid);
	HC_FREE char *memory = hc_format("/proc/%d/mem", tid);

	*out = (struct hc_survey){.pid = pid, .reader = {tid, open(memory, O_RDWR | O_CLOEXEC)}};
	if (out->reader.fd < 0)
		return errno == ENOENT || errno == ESRCH ? hc_capture_error_gone()
							 : hc_refusal_error(tid, errno);
	struct hc_error *error = check_architecture(tid);
	if (error || (error = hc_areas_outline(tid, &out->areas)))
		return error;
	uint64_t header = loader_header(out), word;
	hc_loaded_library_at(&out->reader, &out->areas, header, &out->loader);
	if (!hc_reader_read(&out->reader, header, &word, sizeof(word)) ||
	    !HC_RANGE_FIND(&out->areas, header))
		return NULL; // it is in the middle of an exec
	if ((error = check_loader(out)))
		return error;
	return hc_loaded_libraries_read(&out->reader, &out->areas,
					hc_loaded_range(&out->loader, "_r_debug").start,
					&out->libraries)
		       ? find_parts(out)
		       : NULL;
}

void hc_survey_deinit(struct hc_survey *survey)
{
	if (survey->reader.fd >= 0)
		close(survey->reader.fd);
	hc_areas_deinit(&survey->areas);
	hc_loaded_library_deinit(&survey->loader);
	hc_loaded_libraries_deinit(&survey->libraries);
	free(survey->entry_points.items);
}

struct hc_range hc_survey_libc_function(const struct hc_survey *survey, const char *name)
{
	HC_EACH(library, &survey->libraries)
		if (hc_is_part_of_libc(library->file) && hc_loaded_symbol(library, name))
			return hc_loaded_range(library, name);
	return hc_loaded_range(survey->libc, name);
}

bool hc_survey_is_system_file(const struct hc_survey *survey, const char *file)
{
	return !strcmp(file, survey->libc->file) || !strcmp(file, survey->loader.file) ||
	       !strcmp(file, survey->allocator->file) || !strcmp(file, "[vdso]") ||
	       hc_is_part_of_libc(file) || hc_starts_with(hc_base_name(file), RECORDER_FILE);
}

// The loader's locks move with each release, but they are its only recursive mutexes. One can stay
// held for good, in a child that was forked while another thread had it.
bool hc_survey_loader_is_idle(const struct hc_survey *survey)
{
	struct hc_range state = hc_loaded_range(&survey->loader, "_rtld_global");
	size_t size = HC_MIN(hc_range_size(state), LARGEST_LOADER_STATE);
	HC_FREE uint8_t *bytes = hc_alloc(size + 1, 1);
	struct {
		uint32_t lock, count, owner, users, kind;
	} mutex;

	if (!hc_reader_read(&survey->reader, state.start, bytes, size))
		return false;
	for (size_t at = 0; at + sizeof(mutex) <= size; at += 8) {
		memcpy(&mutex, bytes + at, sizeof(mutex));
		if (mutex.kind == PTHREAD_MUTEX_RECURSIVE && (mutex.lock == 1 || mutex.lock == 2) &&
		    mutex.count && mutex.owner && mutex.users == 1)
			return false;
	}
	return hc_loaded_libraries_are_settled(&survey->reader,
					       hc_loaded_range(&survey->loader, "_r_debug").start);
}

bool hc_survey_write(const struct hc_survey *survey, uint64_t address, const void *bytes,
		     size_t size)
{
	return pwrite(survey->reader.fd, bytes, size, (off_t)address) == (ssize_t)size;
}
