#include "wrapper/build_log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "wrapper/variables.h"

/* The number is the format's version. */
#define LOG_NAME "built-1"
#define MAX_LOG_BYTES (4ULL << 30)
#define TIDY_ABOVE_BYTES (1 << 20)

enum field {
	FIELD_END = 0,
	FIELD_PADDING = '\n',
	FIELD_KIND = 'K', /* begins a record */
	FIELD_TIME = 'T',
	FIELD_PLACE = 'P',
	FIELD_DIRECTORY = 'D',
	FIELD_FILE = 'F',
	FIELD_VARIANT = 'V',
	FIELD_SOURCE = 'S',
	FIELD_INPUT = 'I',
};

void paths_add_real(struct buffer *paths, const char *name)
{
	_cleanup_free_ char *path = realpath(name, NULL);

	if (!path) {
		_cleanup_free_ char *copy = strdup(name);
		_cleanup_free_ char *folder = copy ? realpath(dirname(copy), NULL) : NULL;

		path = folder ? path_join(folder, path_base_name(name)) : NULL;
	}
	if (path)
		buffer_string(paths, path);
}

static void add_field(struct buffer *out, enum field field, const char *value)
{
	buffer_uint(out, field, 1);
	buffer_string(out, value);
}

static void encode(struct buffer *out, const struct build_record *record)
{
	char time[24];

	snprintf(time, sizeof(time), "%" PRIu64, record->time_ns);
	/* This ends the last field of an earlier record that a full disk has cut short. */
	add_field(out, FIELD_PADDING, "");
	add_field(out, FIELD_KIND, (char[]){record->kind, 0});
	add_field(out, FIELD_TIME, time);
	add_field(out, FIELD_PLACE, record->place);
	add_field(out, FIELD_DIRECTORY, record->directory);
	add_field(out, FIELD_FILE, record->file);
	if (record->variant)
		add_field(out, FIELD_VARIANT, record->variant);
	BUFFER_FOR_EACH_STRING(source, &record->sources)
		add_field(out, FIELD_SOURCE, source);
	BUFFER_FOR_EACH_STRING(input, &record->inputs)
		add_field(out, FIELD_INPUT, input);
	buffer_uint(out, FIELD_END, 1);
}

/* Appenders share the lock, and a reader, which may rewrite the file, has it alone. */
static int open_log(const char *state, int lock)
{
	_cleanup_free_ char *path = text_format("%s/" LOG_NAME, state);

	if (!path)
		return -ENOMEM;

	int fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	TEMP_FAILURE_RETRY(flock(fd, lock));
	return fd;
}

uint64_t build_log_now_ns(void)
{
	return clock_read_ns(CLOCK_REALTIME_COARSE);
}

void build_log_append(const char *state, struct build_record record)
{
	_cleanup_(buffer_deinit) struct buffer path = {0}, out = {0};
	_cleanup_free_ char *here = getcwd(NULL, 0);
	const char *place = getenv(PLACE_VARIABLE);

	paths_add_real(&path, record.file);
	if (!path.size || !here)
		return;
	record.time_ns = build_log_now_ns();
	record.place = place ? place : "";
	record.directory = here;
	record.file = (char *)path.data;
	encode(&out, &record);

	_cleanup_close_ int fd = open_log(state, LOCK_SH);

	if (fd >= 0 && !out.failed)
		file_write(fd, out.data, out.size);
}

static void record_destroy(struct build_record *record)
{
	buffer_deinit(&record->sources);
	buffer_deinit(&record->inputs);
	free(record);
}

DEFINE_CLEANUP(struct build_record *, record_destroy)

struct build_record *build_log_find(const struct build_log *log, const char *file)
{
	struct build_record *record;

	HASH_FIND_STR(log->records, file, record);
	return record;
}

/* Takes over `record`, which replaces an earlier one for its file. */
static int keep(struct build_log *log, struct build_record *record)
{
	_cleanup_(record_destroy_p) struct build_record *unwanted = record;

	if (!record->file || !record->place || !record->directory)
		return 0;
	if (record->sources.failed || record->inputs.failed)
		return -ENOMEM;
	unwanted = build_log_find(log, record->file);
	if (unwanted)
		HASH_DEL(log->records, unwanted);
	HASH_ADD_KEYPTR(hh, log->records, record->file, strlen(record->file), record);
	if (!HASH_ADD_FAILED(record))
		return 0;
	record_destroy(record);
	return -ENOMEM;
}

static void take_field(struct build_record *record, enum field field, const char *value)
{
	if (field == FIELD_KIND)
		record->kind = (unsigned char)*value;
	else if (field == FIELD_TIME)
		record->time_ns = strtoull(value, NULL, 10);
	else if (field == FIELD_PLACE)
		record->place = value;
	else if (field == FIELD_DIRECTORY)
		record->directory = value;
	else if (field == FIELD_VARIANT)
		record->variant = value;
	else if (field == FIELD_FILE && *value == '/')
		record->file = value;
	else if (field == FIELD_SOURCE && *value == '/')
		buffer_string(&record->sources, value);
	else if (field == FIELD_INPUT && *value == '/')
		buffer_string(&record->inputs, value);
}

static int parse(struct build_log *log)
{
	_cleanup_(record_destroy_p) struct build_record *record = NULL;

	BUFFER_FOR_EACH_STRING(field, &log->text) {
		if (*field == FIELD_KIND) {
			record_destroy_p(&record);
			record = calloc(1, sizeof(*record));
			if (!record)
				return -ENOMEM;
		}
		if (record && *field != FIELD_END)
			take_field(record, (unsigned char)*field, field + 1);
		else if (record && keep(log, TAKE_PTR(record)) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* The build may have moved a file that is gone, so its record matters while its source is there. */
static bool still_matters(const struct build_record *record)
{
	if (access(record->file, F_OK) == 0)
		return true;
	return record->sources.size && access((char *)record->sources.data, F_OK) == 0 &&
	       access(record->directory, F_OK) == 0;
}

/* The file is rewritten in place, since wrappers may have it open while they wait for the lock. */
static void tidy(const struct build_log *log, int fd)
{
	_cleanup_(buffer_deinit) struct buffer out = {0};

	for (struct build_record *record = log->records; record; record = record->hh.next)
		if (still_matters(record))
			encode(&out, record);
	if (!out.failed && out.size < log->text.size / 2 && ftruncate(fd, 0) == 0)
		file_write(fd, out.data, out.size);
}

int build_log_init(struct build_log *log, const char *state)
{
	_cleanup_close_ int fd = open_log(state, LOCK_EX);

	*log = (struct build_log){0};
	if (fd < 0)
		return fd;

	int r = file_read_rest(fd, MAX_LOG_BYTES, &log->text);

	if (r == 0)
		r = parse(log);
	if (r == 0 && log->text.size > TIDY_ABOVE_BYTES)
		tidy(log, fd);
	return r;
}

void build_log_deinit(struct build_log *log)
{
	HASH_DESTROY(log->records, record_destroy);
	buffer_deinit(&log->text);
}
