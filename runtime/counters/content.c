#include "counters/content.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "counters/channel.h"
#include "counters/sys.h"

#define PAGES_PER_QUERY 512
/* Up to this many pages, looking at them is cheaper than asking the kernel which were written. */
#define FEW_PAGES 16
#define LINE_WORDS 8

#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE (1ULL << 61)

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

void profkeep_content_plan(struct region *region)
{
	struct region_span *end = region->spans + region->span_count;
	size_t offset = sizeof(struct protocol_header), baseline_bytes = 0;

	region->page_size = getauxval(AT_PAGESZ);
	region->message.note_offset = offset;
	offset += ROUND_UP(region->note_capacity, 64);
	for (struct region_span *span = region->spans; span < end; span++) {
		if (span->has_baseline)
			baseline_bytes = span->size / 8 * sizeof(struct protocol_word);
		if (span->is_shadow) {
			span->offset = offset;
			offset += ROUND_UP(span->size, 64);
		}
	}
	region->message.baseline_offset = offset;
	region->window_size = offset = ROUND_UP(offset + baseline_bytes, region->page_size);
	for (struct region_span *span = region->spans; span < end; span++) {
		if (!span->is_shadow) {
			span->offset = offset;
			offset += ROUND_UP(span->size, region->page_size);
		}
	}
	region->file_size = offset;
}

static int borrow_memfd(const struct region *region)
{
	size_t bytes = 0;

	for (size_t i = 0; i < region->span_count; i++)
		bytes += region->spans[i].size;
	if (region->kind == REGION_NAMED || bytes < PROTOCOL_MIN_LENT_BYTES ||
	    bytes > PROTOCOL_MAX_LENT_BYTES)
		return -ENOENT;

	int fd = profkeep_channel_borrow(&region->message);

	if (fd < 0 || sys(lseek, fd, 0, SEEK_END) == (long)region->file_size)
		return fd;
	sys_close(&fd);
	return -ENOENT;
}

/* A memfd, and not a file in /dev/shm, where a full tmpfs would mean SIGBUS. */
static int create_memfd(const struct region *region, bool *is_lent)
{
	struct rlimit limit = {0};

	/* Growing a file past this limit raises SIGXFSZ. */
	if (sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) < 0 || limit.rlim_cur < region->file_size)
		return -EFBIG;

	int fd = is_lent ? borrow_memfd(region) : -ENOENT;

	if (fd >= 0) {
		*is_lent = true;
		return fd;
	}
	fd = sys(memfd_create, "profkeep", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return fd;

	int r = sys_retry(ftruncate, fd, region->file_size)
			?: sys(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);

	if (r < 0)
		sys_close(&fd);
	return r < 0 ? r : fd;
}

static bool is_zero(const char *bytes, size_t size)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) word;
	uint64_t any = 0;
	size_t i = 0;

	for (; i + sizeof(word) <= size; i += sizeof(word))
		any |= *(const word *)(bytes + i);
	for (; i < size; i++)
		any |= bytes[i];
	return !any;
}

/*
 * Copies what was counted before the constructor ran, which is mostly nothing. A page that the
 * process has not written is still zero, and asking for those keeps the cost off the module's size.
 */
static int copy_written_pages(const struct region *region, const struct region_span *span, int fd)
{
	uintptr_t start = (uintptr_t)span->start, end = start + span->size;
	size_t page_size = region->page_size, first = start / page_size;
	size_t count = ROUND_UP(end, page_size) / page_size - first;
	_cleanup_close_ int pagemap = count > FEW_PAGES ? sys_open("/proc/self/pagemap") : -1;
	uint64_t entries[PAGES_PER_QUERY] = {0};
	bool known = false;

	for (size_t i = 0; i < count; i++) {
		long bytes = smaller(count - i, PAGES_PER_QUERY) * sizeof(entries[0]);

		if (pagemap >= 0 && i % PAGES_PER_QUERY == 0)
			known = sys_read_at(pagemap, entries, bytes,
					    (first + i) * sizeof(entries[0])) == bytes;

		uint64_t entry = entries[i % PAGES_PER_QUERY];
		uintptr_t from = i ? (first + i) * page_size : start;
		size_t size = smaller(end, (first + i + 1) * page_size) - from;

		if (known && !(entry & PAGEMAP_SWAPPED) &&
		    (entry & (PAGEMAP_PRESENT | PAGEMAP_FILE)) != PAGEMAP_PRESENT)
			continue;

		int r = is_zero((char *)from, size)
				? 0
				: sys_write_at(fd, (char *)from, size, span->offset + from - start);

		if (r < 0)
			return r;
	}
	return 0;
}

static int copy_span(const struct region *region, const struct region_span *span, int fd,
		     bool is_first)
{
	const char *end = (char *)span->start + span->size;
	size_t rest = span->is_shadow ? 0 : ROUND_UP(span->size, region->page_size) - span->size;
	int r = 0;

	if (span->is_inherited)
		r = sys_write_at(fd, span->start, span->size, span->offset);
	else if (is_first && span->start)
		r = copy_written_pages(region, span, fd);
	/* The bystanders. */
	if (r == 0 && !is_zero(end, rest))
		r = sys_write_at(fd, end, rest, span->offset + span->size);
	return r;
}

/* `is_lent` is NULL for a sequel, which starts in the middle of a program and touches little. */
static int create(const struct region *region, bool *is_lent)
{
	int fd = create_memfd(region, is_lent), r = fd < 0 ? fd : 0;
	bool is_first = is_lent;

	for (size_t i = 0; r == 0 && i < region->span_count; i++)
		r = copy_span(region, &region->spans[i], fd, is_first);
	if (r == 0 && !is_first && region->note_is_inherited) {
		struct protocol_header header = {
			.note_size = smaller(region->header->note_size, region->note_capacity)};

		r = sys_write_at(fd, &header, sizeof(header), 0)
			    ?: sys_write_at(fd, profkeep_region_note(region), header.note_size,
					    region->message.note_offset);
	}
	if (r < 0)
		sys_close(&fd);
	return r < 0 ? r : fd;
}

int profkeep_content_first(const struct region *region, bool *is_lent)
{
	return create(region, is_lent);
}

int profkeep_content_sequel(const struct region *region)
{
	return create(region, NULL);
}

/* Merges this process's counters into the baseline that it inherited. */
struct baseline_writer {
	int fd;
	int result;
	uint64_t offset;
	const struct protocol_word *inherited, *inherited_end;
	size_t count;
	struct protocol_word words[256];
};

static void flush(struct baseline_writer *writer)
{
	size_t size = writer->count * sizeof(writer->words[0]);

	writer->result =
		writer->result ?: sys_write_at(writer->fd, writer->words, size, writer->offset);
	writer->offset += size;
	writer->count = 0;
}

static void put(struct baseline_writer *writer, struct protocol_word word)
{
	writer->words[writer->count++] = word;
	if (writer->count == sizeof(writer->words) / sizeof(writer->words[0]))
		flush(writer);
}

static void put_inherited_below(struct baseline_writer *writer, uint64_t address)
{
	while (writer->inherited < writer->inherited_end && writer->inherited->address < address)
		put(writer, *writer->inherited++);
}

static void put_counters(struct baseline_writer *writer, const uint64_t *counters, size_t count,
			 uint64_t address)
{
	for (size_t line = 0; line < count; line += LINE_WORDS) {
		size_t end = smaller(line + LINE_WORDS, count);
		const uint64_t *at = counters + line;

		if (end - line == LINE_WORDS &&
		    !(at[0] | at[1] | at[2] | at[3] | at[4] | at[5] | at[6] | at[7]))
			continue;
		for (size_t i = line; i < end; i++) {
			struct protocol_word word = {
				address + i * 8, __atomic_load_n(&counters[i], __ATOMIC_RELAXED)};

			if (!word.value)
				continue;
			put_inherited_below(writer, word.address);
			if (writer->inherited < writer->inherited_end &&
			    writer->inherited->address == word.address)
				word.value += writer->inherited++->value;
			put(writer, word);
		}
	}
}

/* Reading a page of a memfd allocates it, so only those in memory are looked at. */
static void put_touched_pages(struct baseline_writer *writer, const struct region *region,
			      const struct region_span *span, uint64_t address)
{
	unsigned char resident[PAGES_PER_QUERY] = {0};
	size_t page_size = region->page_size;
	char *start = span->start;

	for (size_t at = 0; at < span->size; at += page_size) {
		size_t page = at / page_size % PAGES_PER_QUERY, left = span->size - at;

		if (!page)
			writer->result = writer->result
						 ?: sys(mincore, start + at,
							smaller(left, PAGES_PER_QUERY * page_size),
							resident);
		if (resident[page] & 1)
			put_counters(writer, (uint64_t *)(start + at), smaller(left, page_size) / 8,
				     address + at);
	}
}

int profkeep_content_write_baseline(const struct region *region, int fd, uint64_t *count)
{
	const struct protocol_message *message = &region->message;
	const struct protocol_word *inherited =
		(void *)((char *)region->header + message->baseline_offset);
	struct baseline_writer writer;

	writer.fd = fd;
	writer.result = 0;
	writer.offset = message->baseline_offset;
	writer.inherited = inherited;
	writer.inherited_end = inherited + (region->holds_baseline ? 0 : message->baseline_count);
	writer.count = 0;
	for (size_t i = 0; i < region->span_count; i++) {
		const struct region_span *span = &region->spans[i];

		if (span->has_baseline && span->is_shadow)
			put_counters(&writer, span->shadow, span->size / 8,
				     message->spans[i].address);
		else if (span->has_baseline)
			put_touched_pages(&writer, region, span, message->spans[i].address);
	}
	put_inherited_below(&writer, UINT64_MAX);
	flush(&writer);
	*count = (writer.offset - message->baseline_offset) / sizeof(struct protocol_word);
	return writer.result;
}
