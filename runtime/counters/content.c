#include "counters/content.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "counters/baseline.h"
#include "counters/channel.h"
#include "counters/hub.h"
#include "counters/sys.h"

#define PAGES_PER_QUERY (HUB_SCRATCH_BYTES / 8)
/* Up to this many pages, looking at them is cheaper than asking the kernel which were written. */
#define FEW_PAGES 16

#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_FILE (1ULL << 61)

#define STACKS_BYTES (STACK_SLOTS * PROTOCOL_STACK_SLOT_BYTES)
_Static_assert(STACKS_BYTES % REGION_ALIGNMENT == 0, "the spans that follow start on pages");

/* A process without a token learns what the agent wants only after it has sent a region. */
static bool may_need_stacks(const struct region *region)
{
	const struct channel *agent = &profkeep_hub()->channel;

	return region->kind != REGION_NAMED && !region->lacks_lines &&
	       (agent->flags & AGENT_WANTS_STACKS || !agent->token);
}

void profkeep_content_plan(struct region *region)
{
	struct region_span *end = region->spans + region->span_count;
	size_t offset = sizeof(struct protocol_header);
	size_t baseline_bytes = profkeep_baseline_max_bytes(region);

	region->page_size = getauxval(AT_PAGESZ);
	region->message.note_offset = offset;
	offset += ROUND_UP(region->note_capacity, 64);
	for (struct region_span *span = region->spans; span < end; span++) {
		if (span->is_shadow) {
			span->offset = offset;
			offset += ROUND_UP(span->size, 64);
		}
	}
	region->message.baseline_offset = offset;
	offset = ROUND_UP(offset + baseline_bytes, region->page_size);
	region->stacks_offset = 0;
	if (may_need_stacks(region)) {
		region->stacks_offset = offset;
		offset += STACKS_BYTES;
	}
	region->window_size = offset;
	for (struct region_span *span = region->spans; span < end; span++) {
		if (!span->is_shadow) {
			span->offset = offset;
			offset += ROUND_UP(span->size, region->page_size);
		}
	}
	region->file_size = offset;
}

/* Growing or writing a file past RLIMIT_FSIZE raises SIGXFSZ, which would kill the program. */
static bool is_within_file_limit(size_t size)
{
	struct rlimit limit = {0};

	return sys(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit) == 0 && size <= limit.rlim_cur;
}

/* The counters come first: gives up the room for stacks, if that is over the limit. */
static void fit_file_limit(struct region *region)
{
	if (!region->stacks_offset || is_within_file_limit(region->file_size))
		return;
	if (region->header)
		sys(munmap, (char *)region->header + region->stacks_offset, STACKS_BYTES);
	for (size_t i = 0; i < region->span_count; i++)
		if (!region->spans[i].is_shadow)
			region->message.spans[i].offset = region->spans[i].offset -= STACKS_BYTES;
	region->window_size -= STACKS_BYTES;
	region->file_size -= STACKS_BYTES;
	region->stacks_offset = 0;
}

/* Returns a used memfd of exactly the region's size from the agent, or a negative errno. */
static int borrow_memfd(const struct region *region)
{
	size_t bytes = 0;

	for (size_t i = 0; i < region->span_count; i++)
		bytes += region->spans[i].size;
	if (region->kind == REGION_NAMED || bytes < PROTOCOL_MIN_LENT_BYTES ||
	    bytes > PROTOCOL_MAX_LENT_BYTES || !is_within_file_limit(region->file_size))
		return -ENOENT;

	int fd = profkeep_channel_borrow(&region->message, bytes);

	if (fd < 0 || sys(lseek, fd, 0, SEEK_END) == (long)region->file_size)
		return fd;
	sys_close(&fd);
	return -ENOENT;
}

/* A memfd, and not a file in /dev/shm, where a full tmpfs would mean SIGBUS. */
int profkeep_content_memfd(const char *name, size_t size)
{
	if (!is_within_file_limit(size))
		return -EFBIG;

	int fd = sys(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return fd;

	int r = sys_retry(ftruncate, fd, size);

	if (r == 0)
		r = sys(fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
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
 * process has not written is still zero. Asking the kernel which pages were written avoids reading
 * all of a large module.
 */
static int copy_written_pages(const struct region *region, const struct region_span *span, int fd,
			      bool *had_counts)
{
	uintptr_t start = (uintptr_t)span->start, end = start + span->size;
	size_t page_size = region->page_size, first = start / page_size;
	size_t count = ROUND_UP(end, page_size) / page_size - first;
	_cleanup_close_ int pagemap = count > FEW_PAGES ? sys_open("/proc/self/pagemap") : -1;
	uint64_t *entries = profkeep_hub()->scratch;
	bool known = false;

	for (size_t i = 0; i < count; i++) {
		long bytes = smaller(count - i, PAGES_PER_QUERY) * sizeof(entries[0]);

		if (pagemap >= 0 && i % PAGES_PER_QUERY == 0)
			known = sys_read_at(pagemap, entries, bytes,
					    (first + i) * sizeof(entries[0])) == bytes;

		uint64_t entry = entries[i % PAGES_PER_QUERY];
		uintptr_t from = i ? (first + i) * page_size : start;
		size_t size = smaller(end, (first + i + 1) * page_size) - from;

		/* A page that was written is either swapped out, or present and anonymous. */
		if (known && !(entry & PAGEMAP_SWAPPED) &&
		    (entry & (PAGEMAP_PRESENT | PAGEMAP_FILE)) != PAGEMAP_PRESENT)
			continue;
		if (is_zero((char *)from, size))
			continue;
		*had_counts = true;

		int r = sys_write_at(fd, (char *)from, size, span->offset + from - start);

		if (r < 0)
			return r;
	}
	return 0;
}

/* Writes a span's initial content to the memfd `fd`. `origin` is NULL for a sequel. */
static int copy_span(const struct region *region, const struct region_span *span, int fd,
		     struct content_origin *origin)
{
	const char *end = (char *)span->start + span->size;
	size_t rest = span->is_shadow ? 0 : ROUND_UP(span->size, region->page_size) - span->size;
	int r = 0;

	if (span->is_inherited)
		r = sys_write_at(fd, span->start, span->size, span->offset);
	else if (origin && span->start)
		r = copy_written_pages(region, span, fd, &origin->had_counts);
	/* Other sections may share the span's last page, and must keep their content. */
	if (r == 0 && !is_zero(end, rest))
		r = sys_write_at(fd, end, rest, span->offset + span->size);
	return r;
}

static int copy_note(const struct region *region, int fd)
{
	uint64_t size = region->note_size;
	int r = sys_write_at(fd, &size, sizeof(size), offsetof(struct protocol_header, note_size));

	if (r < 0)
		return r;
	return sys_write_at(fd, profkeep_region_note(region), size, region->message.note_offset);
}

/*
 * Writes what a new memfd starts with. Returns `fd`, or closes it and returns a negative errno.
 * `fd` may itself be a negative errno. `origin` is NULL for a sequel.
 */
static int fill(const struct region *region, int fd, struct content_origin *origin)
{
	int r = fd < 0 ? fd : 0;

	for (size_t i = 0; r == 0 && i < region->span_count; i++)
		r = copy_span(region, &region->spans[i], fd, origin);
	if (r == 0 && !origin && region->note_is_inherited)
		r = copy_note(region, fd);
	if (r < 0)
		sys_close(&fd);
	return r < 0 ? r : fd;
}

int profkeep_content_first(struct region *region, struct content_origin *origin)
{
	fit_file_limit(region);

	int fd = borrow_memfd(region);

	*origin = (struct content_origin){.is_lent = fd >= 0};
	if (fd < 0)
		fd = profkeep_content_memfd("profkeep", region->file_size);
	return fill(region, fd, origin);
}

/* A sequel is never borrowed: it starts in the middle of a program, and touches few pages. */
int profkeep_content_sequel(struct region *region)
{
	fit_file_limit(region);
	return fill(region, profkeep_content_memfd("profkeep", region->file_size), NULL);
}
