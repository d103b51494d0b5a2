// A message is its fields in any order, so each is appended as it comes, and the table of strings
// last.
#include <heapcore/output/pprof.h>

#include <heapcore/util/files.h>

#define ZLIB_CONST
#include <zlib.h>

#include <string.h>
#include <unistd.h>

// The numbers of fields, by message.
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	PROFILE_COMMENT = 13,
	PROFILE_DEFAULT_SAMPLE_TYPE = 14,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	SAMPLE_LABEL = 3,

	ID = 1, // of a mapping, a location or a function
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7, // then files and lines
	MAPPING_HAS_INLINE_FRAMES = 10,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

enum {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2,
	ONLY_MAPPING = 1,
	GZIP_WINDOW = 15 + 16,
	ZLIB_MEMORY_LEVEL = 8
};

// In the comment of the gzip header, which begins this far into the file.
static const char signature[] = "heap profile by heapcore";
enum {
	SIGNATURE_AT = 10
};

static void add_varint(struct hc_text *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		hc_text_append(out, &(char){(char)(value | 0x80)}, 1);
	hc_text_append(out, &(char){(char)value}, 1);
}

static void add_number(struct hc_text *out, unsigned field, uint64_t value)
{
	add_varint(out, field << 3 | WIRE_NUMBER);
	add_varint(out, value);
}

static void add_bytes(struct hc_text *out, unsigned field, const char *bytes, size_t length)
{
	add_varint(out, field << 3 | WIRE_BYTES);
	add_varint(out, length);
	hc_text_append(out, bytes, length);
}

// Empties `inner`.
static void add_nested(struct hc_text *out, unsigned field, struct hc_text *inner)
{
	add_bytes(out, field, hc_text_get(inner), inner->length);
	hc_text_truncate(inner, 0);
}

// pprof prints names as they are, so they are escaped as for a terminal.
static uint32_t string_index(struct hc_pprof *profile, const char *text)
{
	HC_AUTO_TEXT escaped = {0};

	hc_names_add(&profile->strings, ""); // must be the first
	hc_escape(text ? text : "", &escaped);
	return hc_names_add(&profile->strings, hc_text_get(&escaped));
}

// A type and its unit, or a tag and its value.
static void add_pair(struct hc_pprof *profile, struct hc_text *out, unsigned field,
		     const char *first, const char *second)
{
	HC_AUTO_TEXT pair = {0};

	add_number(&pair, 1, string_index(profile, first));
	add_number(&pair, 2, string_index(profile, second));
	add_nested(out, field, &pair);
}

static uint64_t function_id(struct hc_pprof *profile, const char *name, const char *file)
{
	uint64_t name_index = string_index(profile, name), file_index = string_index(profile, file);
	uint64_t *id = hc_map_at(&profile->functions, name_index << 32 | file_index);
	HC_AUTO_TEXT function = {0};

	if (*id)
		return *id;
	*id = profile->functions.count;
	add_number(&function, ID, *id);
	add_number(&function, FUNCTION_NAME, name_index);
	add_number(&function, FUNCTION_FILE, file_index);
	add_nested(&profile->fields, PROFILE_FUNCTION, &function);
	return *id;
}

uint32_t hc_pprof_frame(struct hc_pprof *profile, const char *name, const char *file, unsigned line)
{
	uint64_t function = function_id(profile, name, file);
	uint64_t *id = hc_map_at(&profile->locations, function << 32 | line);
	HC_AUTO_TEXT location = {0};
	HC_AUTO_TEXT place = {0};

	if (*id)
		return *id;
	*id = profile->locations.count;
	add_number(&place, LINE_FUNCTION, function);
	add_number(&place, LINE_NUMBER, line);
	add_number(&location, ID, *id);
	add_number(&location, LOCATION_MAPPING, ONLY_MAPPING);
	add_nested(&location, LOCATION_LINE, &place);
	add_nested(&profile->fields, PROFILE_LOCATION, &location);
	return *id;
}

void hc_pprof_add(struct hc_pprof *profile, struct hc_pprof_sample sample)
{
	HC_AUTO_TEXT message = {0};
	HC_AUTO_TEXT packed = {0};

	if (!sample.total.count && !sample.total.bytes)
		return;
	HC_EACH(frame, sample.frames)
		add_varint(&packed, *frame);
	add_nested(&message, SAMPLE_LOCATIONS, &packed);
	add_varint(&packed, sample.total.count);
	add_varint(&packed, sample.total.bytes);
	add_nested(&message, SAMPLE_VALUES, &packed);
	if (sample.state)
		add_pair(profile, &message, SAMPLE_LABEL, "state", sample.state);
	if (sample.origin)
		add_pair(profile, &message, SAMPLE_LABEL, "origin", sample.origin);
	add_nested(&profile->fields, PROFILE_SAMPLE, &message);
}

void hc_pprof_comment(struct hc_pprof *profile, const char *text)
{
	add_number(&profile->fields, PROFILE_COMMENT, string_index(profile, text));
}

// The names are those of Go's heap profiles, by which profile servers know the kind.
static void add_description(struct hc_pprof *profile, const char *program, uint64_t taken_at)
{
	struct hc_text *fields = &profile->fields;
	HC_AUTO_TEXT mapping = {0};

	add_pair(profile, fields, PROFILE_SAMPLE_TYPE, "inuse_objects", "count");
	add_pair(profile, fields, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
	add_number(fields, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(profile, "inuse_space"));
	add_pair(profile, fields, PROFILE_PERIOD_TYPE, "space", "bytes");
	add_number(fields, PROFILE_PERIOD, 1);
	add_number(fields, PROFILE_TIME, taken_at * 1000 * 1000);
	// A mapping that has all its names keeps pprof from looking for the binary.
	add_number(&mapping, ID, ONLY_MAPPING);
	add_number(&mapping, MAPPING_FILE, string_index(profile, program));
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
		add_number(&mapping, field, true);
	add_nested(fields, PROFILE_MAPPING, &mapping);
}

static void write_gzipped(const struct hc_text *text, struct hc_out *out)
{
	z_stream stream = {.next_in = (const Bytef *)text->chars, .avail_in = text->length};
	gz_header header = {.comment = (Bytef *)signature};
	Bytef piece[1 << 14];

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, ZLIB_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		hc_alloc_fail();
	deflateSetHeader(&stream, &header);
	for (int result = Z_OK; result == Z_OK;) {
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		result = deflate(&stream, Z_FINISH);
		hc_out_raw(out, (const char *)piece, sizeof(piece) - stream.avail_out);
	}
	deflateEnd(&stream);
}

void hc_pprof_write(struct hc_pprof *profile, const char *program, uint64_t taken_at,
		    struct hc_out *out)
{
	add_description(profile, program, taken_at);
	HC_EACH(text, &profile->strings.list)
		add_bytes(&profile->fields, PROFILE_STRING, *text, strlen(*text));
	write_gzipped(&profile->fields, out);
	free(profile->fields.chars);
	hc_names_deinit(&profile->strings);
	hc_map_deinit(&profile->functions);
	hc_map_deinit(&profile->locations);
	*profile = (struct hc_pprof){0};
}

bool hc_pprof_is_own_file(const char *path)
{
	char found[sizeof(signature)];
	int fd = hc_open_regular(path);
	bool is_read = fd >= 0 && pread(fd, found, sizeof(found), SIGNATURE_AT) == sizeof(found);

	if (fd >= 0)
		close(fd);
	return is_read && !memcmp(found, signature, sizeof(found));
}
