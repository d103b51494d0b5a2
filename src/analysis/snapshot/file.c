// The saved form of a snapshot; docs/reference.md gives its fields. Every later release must read
// what this one writes.
#include <heapcore/analysis/snapshot.h>

#include <heapcore/util/files.h>
#include <heapcore/util/times.h>

#include <fcntl.h>
#include <json.h>
#include <unistd.h>

#define FORMAT "heapcore snapshot"
#define LARGEST_NUMBER (1LL << 56)
enum {
	LARGEST_FILE = 64 << 20
};

static const char *skip_to_json(const char *text)
{
	text += hc_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
	return text + strspn(text, " \t\r\n");
}

static bool is_utf16(const char *text)
{
	return hc_starts_with(text, "\xff\xfe") || hc_starts_with(text, "\xfe\xff");
}

bool hc_is_snapshot_file(const char *path)
{
	char start[256] = {0};
	int fd = hc_open_regular(path);
	bool is_read = fd >= 0 && read(fd, start, sizeof(start) - 1) > 0;

	if (fd >= 0)
		close(fd);
	return is_read &&
	       (*skip_to_json(start) == '{' || *skip_to_json(start) == '[' || is_utf16(start));
}

struct hc_origin *hc_origin_copy(const struct hc_origin *origin, struct hc_names *strings)
{
	struct hc_origin *copy = hc_alloc(1 + origin->rival_count, sizeof(*copy));

	for (size_t i = 0; i <= origin->rival_count; i++) {
		copy[i] = i ? origin->rivals[i - 1] : *origin;
		const char **texts[] = {&copy[i].function, &copy[i].module, &copy[i].file};
		for (size_t j = 0; j < HC_LENGTH(texts); j++)
			*texts[j] = *texts[j] ? hc_names_intern(strings, *texts[j]) : NULL;
	}
	copy->rivals = copy + 1;
	return copy;
}

static void add_text(json_object *object, const char *key, const char *text)
{
	if (*text)
		json_object_object_add(object, key, json_object_new_string(text));
}

static json_object *row_to_json(const struct hc_snapshot_row *row)
{
	json_object *object = json_object_new_object();

	add_text(object, "state", row->is_leaked ? "leaked" : "anchored");
	json_object_object_add(object, "size", json_object_new_uint64(row->size));
	add_text(object, row->is_guess ? "guess" : "type", row->type);
	add_text(object, "owner", row->owner);
	add_text(object, "root", strcmp(row->root, row->owner) ? row->root : "");
	add_text(object, "where", row->where);
	add_text(object, "contents", row->contents);
	add_text(object, "site", row->site);
	if (row->is_garbage)
		json_object_object_add(object, "garbage", json_object_new_boolean(true));
	if (row->is_in_runtime)
		json_object_object_add(object, "in_runtime", json_object_new_boolean(true));
	if (row->origin) {
		json_object *origin = json_object_new_object();
		add_text(origin, "function", row->origin->function ?: "");
		add_text(origin, "module", row->origin->module);
		json_object_object_add(origin, "offset",
				       json_object_new_uint64(row->origin->offset));
		json_object_object_add(object, "origin", origin);
	}
	return object;
}

static void write_json(json_object *object, FILE *file)
{
	fputs(json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE), file);
	json_object_put(object);
}

static void write_strings(const char *key, const hc_strs *strings, FILE *file)
{
	json_object *array = json_object_new_array();

	HC_EACH(text, strings)
		json_object_array_add(array, json_object_new_string(*text));
	fprintf(file, "\"%s\":", key);
	write_json(array, file);
	fputs(",\n", file);
}

// All on one line, since this much differs in every snapshot.
static void write_moment(const struct hc_moment *moment, FILE *file)
{
	json_object *object = json_object_new_object();

	add_text(object, "program", moment->program);
	json_object_object_add(object, "pid", json_object_new_uint64(moment->pid));
	if (moment->taken_at)
		add_text(object, moment->is_file_date ? "file_date" : "taken_at",
			 hc_iso_date(moment->taken_at).text);
	fputs("\"process\":", file);
	write_json(object, file);
	fputs(",\n", file);
}

static void write_outside(const struct hc_snapshot *snapshot, FILE *file)
{
	fprintf(file, "\"outside\":{\"runtime\":\"%s\"", snapshot->runtime);
	for (int use = 0; use < HC_OUTSIDE_USES; use++) {
		const struct hc_outside_figures *figures = &snapshot->outside[use];
		fprintf(file, ",\n\"%s\":{\"count\":%ju,\"bytes\":%ju,\"written\":%ju}",
			hc_outside_key(use), (uintmax_t)figures->total.count,
			(uintmax_t)figures->total.bytes, (uintmax_t)figures->written);
	}
	fputs("},\n", file);
}

// One row a line, sorted, so that a baseline under version control changes little. Rows that
// differ only in their fill become one.
static void write_rows(const struct hc_snapshot *snapshot, FILE *file)
{
	struct hc_names keys = {0};
	HC_FREE struct hc_total *totals = hc_alloc(snapshot->rows.count, sizeof(*totals));
	HC_FREE_VEC hc_strs sorted = {0};

	HC_EACH(row, &snapshot->rows) {
		json_object *object = row_to_json(row);
		hc_total_add(&totals[hc_names_add(&keys,
						  json_object_to_json_string_ext(
							  object, JSON_C_TO_STRING_NOSLASHESCAPE))],
			     row->total);
		json_object_put(object);
	}
	HC_EACH(key, &keys.list)
		HC_PUSH(&sorted, *key);
	HC_SORT(&sorted, hc_compare_strings);
	HC_EACH(key, &sorted) {
		struct hc_total total = totals[hc_names_add(&keys, *key)];
		fprintf(file, "%s\n%.*s,\"count\":%ju,\"bytes\":%ju}",
			key == sorted.items ? "" : ",", (int)strlen(*key) - 1, *key,
			(uintmax_t)total.count, (uintmax_t)total.bytes);
	}
	hc_names_deinit(&keys);
}

struct hc_error *hc_snapshot_save(const struct hc_snapshot *snapshot, const char *path)
{
	struct hc_new_file file;
	struct hc_error *error = hc_new_file_begin(&file, path);

	if (error)
		return error;
	fprintf(file.stream,
		"{\"format\":\"" FORMAT "\",\"version\":%d,\"build\":\"%s\",\"has_sites\":%s,\n",
		HC_SNAPSHOT_VERSION, snapshot->build, snapshot->has_sites ? "true" : "false");
	write_moment(&snapshot->moment, file.stream);
	write_strings("sources", &snapshot->sources, file.stream);
	write_strings("warnings", &snapshot->warnings, file.stream);
	if (snapshot->runtimes.count)
		write_strings("runtimes", &snapshot->runtimes, file.stream);
	write_outside(snapshot, file.stream);
	fputs("\"rows\":[", file.stream);
	write_rows(snapshot, file.stream);
	fputs("\n]}\n", file.stream);
	return hc_new_file_end(&file, NULL);
}

struct reader {
	struct hc_snapshot *snapshot;
	const char *bad_field; // the first
	struct hc_total sum;
};

static json_object *field(struct reader *reader, json_object *object, const char *key,
			  json_type type, bool is_needed)
{
	json_object *value = NULL;

	json_object_object_get_ex(object, key, &value);
	if (json_object_is_type(value, type))
		return value;
	if ((value || is_needed) && !reader->bad_field)
		reader->bad_field = key;
	return NULL;
}

static const char *text_field(struct reader *reader, json_object *object, const char *key)
{
	json_object *value = field(reader, object, key, json_type_string, false);

	return hc_names_intern(&reader->snapshot->strings,
			       value ? json_object_get_string(value) : "");
}

static uint64_t number_field(struct reader *reader, json_object *object, const char *key,
			     uint64_t so_far)
{
	int64_t number = json_object_get_int64(field(reader, object, key, json_type_int, true));

	if (number >= 0 && number < LARGEST_NUMBER && so_far < LARGEST_NUMBER)
		return number;
	reader->bad_field = key;
	return 0;
}

static void read_strings(struct reader *reader, json_object *object, const char *key, hc_strs *out)
{
	json_object *array = field(reader, object, key, json_type_array, true);

	for (size_t i = 0; array && i < json_object_array_length(array); i++) {
		json_object *item = json_object_array_get_idx(array, i);
		if (json_object_is_type(item, json_type_string))
			HC_PUSH(out, hc_names_intern(&reader->snapshot->strings,
						     json_object_get_string(item)));
		else
			reader->bad_field = key;
	}
}

static const struct hc_origin *read_origin(struct reader *reader, json_object *object)
{
	if (!object)
		return NULL;
	const char *function = text_field(reader, object, "function");
	struct hc_origin origin = {*function ? function : NULL,
				   text_field(reader, object, "module"),
				   .offset = number_field(reader, object, "offset", 0)};
	HC_PUSH(&reader->snapshot->origins, hc_origin_copy(&origin, &reader->snapshot->strings));
	return HC_LAST(&reader->snapshot->origins);
}

static void read_row(struct reader *reader, json_object *object)
{
	const char *state = text_field(reader, object, "state"),
		   *guess = text_field(reader, object, "guess");
	struct hc_snapshot_row row = {
		.is_leaked = !strcmp(state, "leaked"),
		.is_garbage = json_object_get_boolean(
			field(reader, object, "garbage", json_type_boolean, false)),
		.is_in_runtime = json_object_get_boolean(
			field(reader, object, "in_runtime", json_type_boolean, false)),
		.size = number_field(reader, object, "size", 0),
		.type = *guess ? guess : text_field(reader, object, "type"),
		.is_guess = *guess,
		.owner = text_field(reader, object, "owner"),
		.root = text_field(reader, object, "root"),
		.origin = read_origin(reader,
				      field(reader, object, "origin", json_type_object, false)),
		.where = text_field(reader, object, "where"),
		.contents = text_field(reader, object, "contents"),
		.site = text_field(reader, object, "site"),
		.total = {number_field(reader, object, "count", reader->sum.count),
			  number_field(reader, object, "bytes", reader->sum.bytes)},
	};

	row.root = *row.root ? row.root : row.owner;
	if (!row.is_leaked && strcmp(state, "anchored") != 0)
		reader->bad_field = "state";
	hc_total_add(&reader->sum, row.total);
	HC_PUSH(&reader->snapshot->rows, row);
}

static void read_moment(struct reader *reader, json_object *process)
{
	struct hc_moment *moment = &reader->snapshot->moment;

	moment->program = text_field(reader, process, "program");
	moment->pid = process ? number_field(reader, process, "pid", 0) : 0;
	moment->is_file_date = *text_field(reader, process, "file_date");
	const char *key = moment->is_file_date ? "file_date" : "taken_at";
	const char *date = text_field(reader, process, key);
	if (*date && !hc_parse_iso_date(date, &moment->taken_at))
		reader->bad_field = key;
}

static void read_outside(struct reader *reader, json_object *outside)
{
	struct hc_snapshot *snapshot = reader->snapshot;

	snapshot->has_outside = outside;
	snapshot->runtime = text_field(reader, outside, "runtime");
	for (int use = 0; outside && use < HC_OUTSIDE_USES; use++) {
		json_object *figures =
			field(reader, outside, hc_outside_key(use), json_type_object, true);
		snapshot->outside[use] =
			(struct hc_outside_figures){{number_field(reader, figures, "count", 0),
						     number_field(reader, figures, "bytes", 0)},
						    number_field(reader, figures, "written", 0)};
	}
}

static struct hc_error *read_document(json_object *document, struct hc_snapshot *snapshot)
{
	struct reader reader = {.snapshot = snapshot};

	if (strcmp(text_field(&reader, document, "format"), FORMAT) != 0)
		return hc_error_new("this JSON is no heapcore snapshot; write one with 'heapcore "
				    "--save FILE CORE'");
	uint64_t version = number_field(&reader, document, "version", 0);
	if (version > HC_SNAPSHOT_VERSION)
		return hc_error_new("a snapshot of version %ju, which is newer than this heapcore "
				    "reads; upgrade heapcore",
				    (uintmax_t)version);
	if (!version)
		reader.bad_field = "version";
	snapshot->build = text_field(&reader, document, "build");
	snapshot->has_sites = json_object_get_boolean(
		field(&reader, document, "has_sites", json_type_boolean, true));
	read_moment(&reader, field(&reader, document, "process", json_type_object, false));
	read_strings(&reader, document, "sources", &snapshot->sources);
	read_strings(&reader, document, "warnings", &snapshot->warnings);
	if (json_object_object_get_ex(document, "runtimes", NULL))
		read_strings(&reader, document, "runtimes", &snapshot->runtimes);
	read_outside(&reader, field(&reader, document, "outside", json_type_object, false));
	json_object *rows = field(&reader, document, "rows", json_type_array, true);
	for (size_t i = 0; rows && i < json_object_array_length(rows) && !reader.bad_field; i++)
		read_row(&reader, json_object_array_get_idx(rows, i));
	if (reader.bad_field)
		return hc_error_new(
			"the snapshot is damaged: '%s' is missing or wrong; save it again",
			reader.bad_field);
	return NULL;
}

static struct hc_error *read_text(const char *path, struct hc_text *text)
{
	char piece[1 << 16];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t count = -1;

	while (fd >= 0 && text->length <= LARGEST_FILE &&
	       (count = read(fd, piece, sizeof(piece))) > 0)
		hc_text_append(text, piece, count);
	struct hc_error *error = count < 0 ? hc_error_errno("cannot read it") : NULL;
	if (fd >= 0)
		close(fd);
	if (!error && text->length > LARGEST_FILE)
		return hc_error_new("larger than the limit of %d MiB for a snapshot; name one that "
				    "'save' wrote",
				    LARGEST_FILE >> 20);
	if (!error && is_utf16(hc_text_get(text)))
		return hc_error_new("the file is UTF-16; save it as UTF-8");
	return error;
}

struct hc_error *hc_snapshot_read(const char *path, struct hc_snapshot **out)
{
	HC_AUTO(hc_snapshot) *snapshot = HC_NEW(struct hc_snapshot);
	HC_AUTO_TEXT text = {0};
	struct hc_error *error = read_text(path, &text);

	if (error)
		return hc_error_wrap(error, "%s", path);
	const char *start = skip_to_json(hc_text_get(&text));
	json_tokener *tokener = json_tokener_new();
	json_object *document = json_tokener_parse_ex(tokener, start, -1);
	if (!document || *skip_to_json(start + json_tokener_get_parse_end(tokener)))
		error = hc_error_new("the snapshot is damaged or cut short: it is not valid JSON "
				     "at byte %zu; save it again",
				     json_tokener_get_parse_end(tokener));
	else
		error = read_document(document, snapshot);
	json_object_put(document);
	json_tokener_free(tokener);
	if (error)
		return hc_error_wrap(error, "%s", path);
	snapshot->moment.source = hc_names_intern(&snapshot->strings, path);
	*out = HC_TAKE(snapshot);
	return NULL;
}

void hc_snapshot_destroy(struct hc_snapshot *snapshot)
{
	if (!snapshot)
		return;
	free(snapshot->sources.items);
	free(snapshot->runtimes.items);
	free(snapshot->warnings.items);
	free(snapshot->rows.items);
	HC_EACH(origin, &snapshot->origins)
		free(*origin);
	free(snapshot->origins.items);
	hc_names_deinit(&snapshot->strings);
	free(snapshot);
}

void hc_snapshots_deinit(hc_snapshots *snapshots)
{
	HC_EACH(snapshot, snapshots)
		hc_snapshot_destroy(*snapshot);
	free(snapshots->items);
}
