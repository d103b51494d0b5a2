// A file is a header and then the arrays as they lie in memory. Only the build of heapcore that
// wrote it reads it. Writers rename a finished draft, so readers see one whole file or another.
#include "code/cache.h"

#include <heapcore/util/files.h>
#include <heapcore/util/text.h>

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define ENDING ".code"

enum {
	ARRAYS = 6,
	LONGEST_BUILD_ID = 64,
	KEPT_SECONDS = 60 * 24 * 3600,
};

struct header {
	uint64_t stamp;
	uint64_t counts[ARRAYS];
	uint64_t checksum;
};

// Every array, in the order of the file.
#define EACH_ARRAY(code, visit)                                                                  \
	(visit(&(code)->functions, 0) && visit(&(code)->callees, 1) &&                           \
	 visit(&(code)->makers, 2) && visit(&(code)->stores, 3) && visit(&(code)->exports, 4) && \
	 visit(&(code)->summaries, 5))

char *hc_code_cache_folder(void)
{
	const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (base && *base == '/')
		return hc_format("%s/heapcore", base);
	return home && *home == '/' ? hc_format("%s/.cache/heapcore", home) : NULL;
}

static char *path_for(const char *folder, Elf *elf)
{
	const void *id;
	ssize_t size = folder ? dwelf_elf_gnu_build_id(elf, &id) : 0;
	struct hc_text path = {0};

	if (size <= 0 || size > LONGEST_BUILD_ID)
		return NULL;
	hc_text_printf(&path, "%s/", folder);
	for (ssize_t i = 0; i < size; i++)
		hc_text_printf(&path, "%02x", ((const uint8_t *)id)[i]);
	hc_text_add(&path, ENDING);
	return hc_text_take(&path);
}

static uint64_t stamp_of(uint64_t context)
{
	struct stat self = {0};
	uint64_t stamp = hc_hash_mix(hc_hash_text(HC_VERSION), context);

	if (stat("/proc/self/exe", &self))
		return stamp;
	return hc_hash_mix(hc_hash_mix(stamp, self.st_size), self.st_mtime);
}

static bool value_is_sound(struct hc_value value)
{
	if (value.kind == HC_VALUE_PRODUCT && (uint32_t)value.detail >= HC_MOST_ARGUMENTS)
		return false;
	if (hc_value_depends_on_arguments(value))
		return value.index < HC_MOST_ARGUMENTS &&
		       (value.kind != HC_VALUE_ARGUMENT || value.detail > 0);
	return value.kind <= HC_VALUE_NUMBER || value.kind == HC_VALUE_FRESH ||
	       (value.kind == HC_VALUE_OPAQUE && value.detail > 0);
}

bool hc_module_code_is_sound(const struct hc_module_code *code)
{
	size_t functions = code->functions.count;
	bool is_sound = true;

	HC_EACH(function, &code->functions)
		is_sound &= (uint64_t)function->first_callee + function->callee_count <=
			    code->callees.count;
	HC_EACH(callee, &code->callees)
		is_sound &= *callee < functions;
	HC_EACH(maker, &code->makers)
		is_sound &= maker->function < functions && maker->user < functions &&
			    (uint64_t)maker->first + maker->count <= code->stores.count;
	HC_EACH(store, &code->stores)
		is_sound &= store->kind <= HC_STORED_CHILD && store->width && store->width <= 8 &&
			    (store->maker == HC_NO_INDEX || store->maker < code->makers.count);
	HC_EACH(export, &code->exports)
		is_sound &= export->function < functions;
	HC_EACH(shared, &code->summaries) {
		const struct hc_summary *summary = &shared->summary;
		is_sound &= !summary->effect_count && summary->through < HC_MOST_ARGUMENTS &&
			    value_is_sound(summary->result) &&
			    (!(summary->flags & HC_GIVES_BLOCK) ||
			     (summary->block.is_foreign && summary->block.maker == HC_NO_INDEX));
		for (unsigned i = 0; i < HC_SIZE_CANDIDATES; i++)
			is_sound &= value_is_sound(summary->block.sizes[i]);
	}
	return is_sound;
}

struct transfer {
	FILE *stream;
	struct header header;
	uint64_t left, checksum;
};

static void add_to_checksum(struct transfer *file, const void *items, size_t count, size_t size)
{
	file->checksum = crc32_z(file->checksum, (const Bytef *)&count, sizeof(count));
	if (count)
		file->checksum = crc32_z(file->checksum, items, count * size);
}

// NULL where the file does not have that much.
static void *read_array(struct transfer *file, unsigned number, size_t size, size_t *count)
{
	if (file->header.counts[number] > file->left / size)
		return NULL;
	size_t wanted = file->header.counts[number];
	HC_FREE void *items = hc_alloc(wanted + 1, size);
	if (fread(items, size, wanted, file->stream) != wanted)
		return NULL;
	file->left -= wanted * size;
	add_to_checksum(file, items, wanted, size);
	*count = wanted;
	return HC_TAKE(items);
}

bool hc_code_cache_load(const char *folder, Elf *elf, uint64_t context, struct hc_module_code *code)
{
	HC_FREE char *path = path_for(folder, elf);
	int fd = path ? hc_open_regular(path) : -1;
	struct transfer file = {.stream = fd < 0 ? NULL : fdopen(fd, "r")};
	struct stat status;

	if (!file.stream) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	bool is_good = !fstat(fd, &status) && status.st_uid == geteuid() &&
		       fread(&file.header, sizeof(file.header), 1, file.stream) == 1 &&
		       file.header.stamp == stamp_of(context);
	file.left = is_good ? status.st_size : 0;
#define READ(vec, number) \
	((vec)->items = read_array(&file, number, sizeof(*(vec)->items), &(vec)->count))
	is_good = is_good && EACH_ARRAY(code, READ);
	fclose(file.stream);
	return is_good && file.checksum == file.header.checksum && hc_module_code_is_sound(code);
}

static bool write_array(struct transfer *file, unsigned number, const void *items, size_t count,
			size_t size)
{
	file->header.counts[number] = count;
	add_to_checksum(file, items, count, size);
	return !count || fwrite(items, size, count, file->stream) == count;
}

// Under sudo, the home may be someone else's, who could not remove what is left there.
static bool make_folder(const char *folder)
{
	HC_FREE char *path = hc_format("%s/", folder);
	bool is_own = false;
	struct stat status;

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (stat(path, &status) && (!is_own || (mkdir(path, 0700), stat(path, &status))))
			return false;
		is_own = status.st_uid == geteuid() || status.st_mode & S_ISVTX;
		*slash = '/';
	}
	return is_own;
}

// Each upgrade of a library leaves a file behind, and a writer that is killed leaves a draft.
static void remove_old_files(const char *folder)
{
	DIR *listing = opendir(folder);
	struct stat status;

	if (!listing)
		return;
	for (const struct dirent *entry; (entry = readdir(listing));) {
		size_t digits = strspn(entry->d_name, "0123456789abcdef");
		if (digits && hc_starts_with(entry->d_name + digits, ENDING) &&
		    !fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) &&
		    status.st_mtime < time(NULL) - KEPT_SECONDS)
			unlinkat(dirfd(listing), entry->d_name, 0);
	}
	closedir(listing);
}

void hc_code_cache_save(const char *folder, Elf *elf, uint64_t context,
			const struct hc_module_code *code)
{
	HC_FREE char *path = path_for(folder, elf);
	HC_FREE char *draft = path && make_folder(folder) ? hc_format("%s.XXXXXX", path) : NULL;
	int fd = draft ? mkostemp(draft, O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	struct transfer file = {.stream = fdopen(fd, "w"), .header.stamp = stamp_of(context)};
#define WRITE(vec, number) \
	write_array(&file, number, (vec)->items, (vec)->count, sizeof(*(vec)->items))
	bool is_good = file.stream && !fseek(file.stream, sizeof(file.header), SEEK_SET) &&
		       EACH_ARRAY(code, WRITE) && !fseek(file.stream, 0, SEEK_SET);
	file.header.checksum = file.checksum;
	is_good = is_good && fwrite(&file.header, sizeof(file.header), 1, file.stream) == 1;
	if ((file.stream ? fclose(file.stream) : close(fd)) || !is_good || rename(draft, path))
		unlink(draft);
	remove_old_files(folder);
}
