#include "jit/files/perf_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"

#define BUFFER_BYTES (256 << 10)

static void put(struct perf_writer *writer, const void *bytes, size_t size)
{
	if (size && !writer->failure && fwrite_unlocked(bytes, size, 1, writer->file) != 1)
		writer->failure = -errno;
}

static void put_header(struct perf_writer *writer, struct perf_event_header header)
{
	put(writer, &header, sizeof(header));
	writer->records_size += header.size;
}

int perf_writer_init(struct perf_writer *writer, const struct perf_data *model, const char *path,
		     struct error *error)
{
	_cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_system(error, -errno, "cannot create %s", path);
	*writer = (struct perf_writer){.model = model, .path = path};
	writer->file_buffer = malloc(BUFFER_BYTES);
	writer->file = writer->file_buffer ? fdopen(fd, "w") : NULL;
	if (!writer->file)
		return error_no_memory(error);
	TAKE_FD(fd);
	setvbuf(writer->file, writer->file_buffer, _IOFBF, BUFFER_BYTES);
	put(writer, model->file.data, model->header.data.offset);
	return 0;
}

void perf_writer_deinit(struct perf_writer *writer)
{
	if (writer->file)
		fclose(writer->file);
	free(writer->file_buffer);
	buffer_deinit(&writer->build_ids);
}

void perf_writer_copy(struct perf_writer *writer, const struct perf_record *record)
{
	put_header(writer, record->header);
	put(writer, record->body.data + record->body.offset, cursor_left(&record->body));
}

/*
 * Writes `fields`, and `text` unless that is NULL. The record ends with the ids that the first
 * event asks for. Those after the time stay 0, which perf takes for that event.
 */
static void put_record(struct perf_writer *writer, struct perf_event_header header,
		       struct iovec fields, const char *text, const struct perf_origin *origin)
{
	static const uint64_t zeros[4];
	const uint64_t after_time =
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	size_t zeros_size = __builtin_popcountll(writer->model->events->sample_type & after_time) *
			    sizeof(*zeros);
	size_t length = text ? strnlen(text, PATH_MAX - 1) : 0;
	size_t text_size = text ? ALIGN_UP(length + 1, 8) : 0;

	header.size = sizeof(header) + fields.iov_len + text_size + sizeof(*origin) + zeros_size;
	put_header(writer, header);
	put(writer, fields.iov_base, fields.iov_len);
	put(writer, text, length);
	put(writer, zeros, text_size - length);
	put(writer, origin, sizeof(*origin));
	put(writer, zeros, zeros_size);
}

void perf_writer_put_mapping(struct perf_writer *writer, const struct perf_mapping_record *mapping,
			     const struct perf_origin *origin)
{
	struct perf_event_header header = {.type = PERF_RECORD_MMAP2, .misc = mapping->misc};
	struct perf_mapping fields = mapping->fields;

	put_record(writer, header, (struct iovec){&fields, sizeof(fields)}, mapping->path, origin);
}

void perf_writer_put_thread(struct perf_writer *writer, const char *name,
			    const struct perf_origin *origin)
{
	struct perf_event_header fork = {.type = PERF_RECORD_FORK,
					 .misc = PERF_DATA_MISC_MADE_UP_FORK};
	struct perf_event_header naming = {.type = PERF_RECORD_COMM};
	struct perf_task task = {origin->pid, origin->pid, origin->tid, origin->pid,
				 origin->time_ns};
	uint32_t ids[] = {origin->pid, origin->tid};

	if (origin->tid != origin->pid)
		put_record(writer, fork, (struct iovec){&task, sizeof(task)}, NULL, origin);
	put_record(writer, naming, (struct iovec){ids, sizeof(ids)}, name, origin);
}

void perf_writer_end_round(struct perf_writer *writer)
{
	struct perf_event_header header = {PERF_DATA_FINISHED_ROUND, 0, sizeof(header)};

	put_header(writer, header);
}

/* The cursor has failed for a feature that the file is not to have, or that the model has lost. */
static struct cursor feature_content(const struct perf_writer *writer, unsigned feature)
{
	struct cursor own = cursor_make("", writer->build_ids.data, writer->build_ids.size);

	own.failed = !own.end;
	return feature == PERF_FEATURE_BUILD_IDS ? own : perf_data_feature(writer->model, feature);
}

/* After the records comes a table of the features' places, and then the features. */
static void put_features(struct perf_writer *writer, struct perf_data_header *header)
{
	struct cursor contents[PERF_FEATURE_LIMIT];
	size_t count = 0;

	memset(header->features, 0, sizeof(header->features));
	for (unsigned feature = 0; feature < PERF_FEATURE_LIMIT; feature++) {
		contents[count] = feature_content(writer, feature);
		if (!contents[count].failed) {
			header->features[feature / 64] |= 1ULL << feature % 64;
			count++;
		}
	}

	struct perf_data_section section = {.offset = header->data.offset + header->data.size +
						      count * sizeof(section)};

	for (size_t i = 0; i < count; i++) {
		section.offset += section.size;
		section.size = cursor_left(&contents[i]);
		put(writer, &section, sizeof(section));
	}
	for (size_t i = 0; i < count; i++)
		put(writer, contents[i].data + contents[i].offset, cursor_left(&contents[i]));
}

int perf_writer_finish(struct perf_writer *writer, struct error *error)
{
	struct perf_data_header header = writer->model->header;

	if (writer->build_ids.failed)
		return error_no_memory(error);
	header.data.size = writer->records_size;
	put_features(writer, &header);
	if (!writer->failure && fseek(writer->file, 0, SEEK_SET) < 0)
		writer->failure = -errno;
	put(writer, &header, sizeof(header));

	int r = file_close_stream(TAKE_PTR(writer->file));

	if (writer->failure)
		r = writer->failure;
	return r < 0 ? error_system(error, r, "cannot write %s", writer->path) : 0;
}
