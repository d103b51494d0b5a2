// Turns a compressed core, a crash report or a stream into a sparse temporary file.
#include "core/apport.h"
#include "core/decoder.h"
#include "core/loader.h"

#include <heapcore/util/files.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <elf.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	BUFFER_SIZE = 1 << 20,
	SNIFFED = 16
};
#define DEFAULT_LIMIT (256ULL << 30)

struct unpacker {
	int from, to;
	bool is_report;
	struct hc_apport apport;
	struct hc_bytes input; // what is left in `packed`
	bool at_end;
	uint64_t written, limit;
	uint8_t packed[BUFFER_SIZE], plain[BUFFER_SIZE];
};

// Reads until at least SNIFFED bytes of input are at hand, or there is no more.
static struct hc_error *refill(struct unpacker *unpacker)
{
	size_t size = unpacker->input.size;

	memmove(unpacker->packed, unpacker->input.data, size);
	while (size < SNIFFED && !unpacker->at_end) {
		ssize_t count = read(unpacker->from, unpacker->packed + size, BUFFER_SIZE - size);
		if (hc_cancelled())
			return hc_error_cancelled();
		if (count < 0 && errno == EINTR)
			continue;
		if (count < 0)
			return hc_error_errno("cannot read it");
		hc_progress_add(count);
		size += unpacker->is_report ? hc_apport_filter(&unpacker->apport,
							       unpacker->packed + size, count)
					    : (size_t)count;
		unpacker->at_end = !count || unpacker->apport.stage == HC_APPORT_DONE;
	}
	unpacker->input = (struct hc_bytes){unpacker->packed, size};
	return NULL;
}

static struct hc_error *cannot_write(void)
{
	return hc_error_new("cannot unpack it into %s: %s; set TMPDIR to a folder with more room",
			    hc_temporary_folder(), strerror(errno));
}

static struct hc_error *store(struct unpacker *unpacker, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size && unpacker->written + i < SELFMAG; i++)
		if (bytes[i] != (uint8_t)ELFMAG[unpacker->written + i])
			return hc_error_new(
				"it holds no ELF core; name a core, plain or packed with "
				"zstd, lz4, xz or gzip");
	if (size > unpacker->limit - unpacker->written)
		return hc_error_new("it unpacks to more than the limit of %s bytes; raise "
				    "HEAPCORE_UNPACK_LIMIT, or unpack it yourself",
				    hc_grouped(unpacker->limit).text);
	if (!hc_write_sparse(unpacker->to, bytes, size, unpacker->written))
		return cannot_write();
	unpacker->written += size;
	return hc_cancelled() ? hc_error_cancelled() : NULL;
}

static struct hc_error *copy(struct unpacker *unpacker)
{
	struct hc_error *error = NULL;

	while (!error && unpacker->input.size) {
		error = store(unpacker, unpacker->input.data, unpacker->input.size);
		unpacker->input.size = 0;
		if (!error)
			error = refill(unpacker);
	}
	return error;
}

static struct hc_error *decode(struct unpacker *unpacker, const struct hc_decoder *decoder,
			       void *state, bool *complete)
{
	for (struct hc_error *error = NULL;;) {
		struct hc_bytes *input = &unpacker->input;
		// Zeros may pad the space between frames.
		for (; *complete && input->size && !*input->data; input->size--)
			input->data++;
		if (!input->size && !unpacker->at_end) {
			if ((error = refill(unpacker)))
				return error;
			continue;
		}
		if (!input->size && *complete)
			return NULL;
		size_t size = BUFFER_SIZE, before = input->size;
		const char *fault = decoder->step(state, input, unpacker->plain, &size, complete);
		if (fault)
			return hc_error_new("its %s data is damaged (%s); copy the file again",
					    decoder->name, fault);
		if ((error = store(unpacker, unpacker->plain, size)))
			return error;
		if (!size && input->size == before)
			return NULL;
	}
}

static struct hc_error *open_report(struct unpacker *unpacker)
{
	unpacker->is_report = true;
	unpacker->input.size =
		hc_apport_filter(&unpacker->apport, unpacker->packed, unpacker->input.size);
	struct hc_error *error = refill(unpacker);
	if (!error && !unpacker->input.size)
		return hc_error_new("this crash report has no CoreDump field; apport leaves it out "
				    "of reports on interpreted programs and of those already sent");
	return error;
}

static struct hc_error *unpack(struct unpacker *unpacker, struct hc_caveats *caveats)
{
	struct hc_error *error = refill(unpacker);
	bool complete = false;

	if (!error && hc_apport_is_report(unpacker->input))
		error = open_report(unpacker);
	if (error)
		return error;
	const struct hc_decoder *decoder = hc_decoder_for(unpacker->input);
	if (!decoder)
		return copy(unpacker);
	void *state = decoder->create();
	if (!state)
		return hc_error_new("out of memory for its %s data", decoder->name);
	error = decode(unpacker, decoder, state, &complete);
	decoder->destroy(state);
	if (error || complete)
		return error;
	if (!unpacker->written)
		return hc_error_new("its %s data is cut short before any of the core; copy the "
				    "file again",
				    decoder->name);
	hc_caveats_gap(
		caveats,
		"the core is cut short: its %s data ends early, after %s; copy the file again",
		decoder->name, hc_human_size(unpacker->written).text);
	return NULL;
}

static bool needs_unpacking(int fd, const struct stat *status)
{
	uint8_t start[SNIFFED];

	if (!S_ISREG(status->st_mode))
		return true;
	ssize_t count = pread(fd, start, sizeof(start), 0);
	struct hc_bytes sniffed = {start, HC_MAX(count, 0)};
	return hc_decoder_for(sniffed) || hc_apport_is_report(sniffed);
}

struct hc_error *hc_core_unpack(int *fd, struct hc_caveats *caveats)
{
	const char *limit = getenv("HEAPCORE_UNPACK_LIMIT");
	struct stat status;

	if (fstat(*fd, &status))
		return hc_error_errno("cannot read it");
	if (!needs_unpacking(*fd, &status))
		return NULL;

	HC_FREE struct unpacker *unpacker = HC_NEW(struct unpacker);
	unpacker->from = *fd;
	unpacker->input.data = unpacker->packed;
	unpacker->limit = DEFAULT_LIMIT;
	if (limit && !hc_parse_number(limit, 10, &unpacker->limit))
		return hc_error_new("HEAPCORE_UNPACK_LIMIT is '%s'; give a size such as 512G",
				    limit);
	struct hc_error *error = hc_temporary_file(&unpacker->to);
	if (error)
		return error;
	hc_progress_begin("unpacking the core", S_ISREG(status.st_mode) ? status.st_size : 0);
	error = unpack(unpacker, caveats);
	if (!error && ftruncate(unpacker->to, (off_t)unpacker->written))
		error = cannot_write();
	close(*fd);
	*fd = unpacker->to;
	return error;
}
