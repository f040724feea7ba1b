#include "counters/code_list.h"

#include <link.h>
#include <sys/auxv.h>

#include "counters/image.h"
#include "counters/sys.h"

/* A line without its path. */
#define MAX_FIELDS_BYTES 96

struct loader_reader {
	struct hub *hub;
	uintptr_t vdso;
	bool has_seen_program;
};

static void put_line(struct hub *hub, struct image_range code, uintptr_t bias, uint32_t digest,
		     const char *path)
{
	char *end = hub->code_list + hub->code_list_bytes;

	end = text_put(text_put_number(end, (uintptr_t)code.start, 16, 1), "-");
	end = text_put(text_put_number(end, (uintptr_t)code.end, 16, 1), " r-xp ");
	end = text_put(text_put_number(end, (uintptr_t)code.start - bias, 16, 1), " 00:00 ");
	end = text_put(text_put_number(end, digest, 10, 1), " ");
	hub->code_list_bytes = text_put(text_put(end, path), "\n") - hub->code_list;
}

/* A callback of dl_iterate_phdr(), which returns 1 if the file cannot be listed. */
static int list_loaded(struct dl_phdr_info *file, size_t size, void *context)
{
	struct loader_reader *reader = context;
	struct hub *hub = reader->hub;
	struct image_range code = profkeep_image_code(file);
	uintptr_t start = (uintptr_t)code.start, bytes = (uintptr_t)code.end - start;

	(void)size;
	hub->listed_load_count = file->dlpi_adds;
	/* The program has no name here. It needs none if it is the module that the agent is sent.
	 */
	if (!reader->has_seen_program) {
		reader->has_seen_program = true;
		return (uintptr_t)list_loaded - start >= bytes;
	}
	if (hub->code_list_bytes + MAX_FIELDS_BYTES + text_length(file->dlpi_name) >
	    sizeof(hub->code_list))
		return 1;
	if (start == reader->vdso) {
		put_line(hub, code, start, 0, "[vdso]");
		return 0;
	}

	uint32_t digest = profkeep_image_digest(file);

	if (!digest || file->dlpi_name[0] != '/')
		return 1;
	put_line(hub, code, file->dlpi_addr, digest, file->dlpi_name);
	return 0;
}

void profkeep_code_list_start(struct hub *hub)
{
	int saved_errno = errno;
	struct loader_reader reader = {.hub = hub, .vdso = getauxval(AT_SYSINFO_EHDR)};

	if (dl_iterate_phdr(list_loaded, &reader))
		hub->code_list_bytes = 0;
	errno = saved_errno;
}

/* Takes /proc/self/maps a byte at a time. Each line is written to the list's end, and may stay. */
struct maps_reader {
	struct hub *hub;
	uintptr_t address;     /* whose mapping is wanted */
	uintptr_t mapping_end; /* of that mapping; 0 when there is none */
	size_t line_bytes;
	char line_start[40]; /* "START-END rwxp" */
};

static void end_line(struct maps_reader *reader)
{
	struct hub *hub = reader->hub;
	const char *text = reader->line_start;
	uintptr_t start = text_take_number(&text, 16);

	text++;

	uintptr_t end = text_take_number(&text, 16);

	if (start <= reader->address && reader->address < end)
		reader->mapping_end = end;
	if (text[3] == 'x' && hub->code_list_bytes + reader->line_bytes <= sizeof(hub->code_list))
		hub->code_list_bytes += reader->line_bytes;
	reader->line_bytes = 0;
}

static void take_byte(struct maps_reader *reader, char byte)
{
	size_t at = reader->hub->code_list_bytes + reader->line_bytes;

	if (at < sizeof(reader->hub->code_list))
		reader->hub->code_list[at] = byte;
	if (reader->line_bytes < sizeof(reader->line_start) - 1)
		reader->line_start[reader->line_bytes] = byte;
	reader->line_bytes++;
	if (byte == '\n')
		end_line(reader);
}

uintptr_t profkeep_code_list_read(uintptr_t address)
{
	_cleanup_close_ int fd = sys_open("/proc/self/maps");
	struct maps_reader reader = {.hub = profkeep_hub(), .address = address};
	char *bytes = (char *)reader.hub->scratch;

	if (fd < 0)
		return 0;
	reader.hub->code_list_bytes = 0;
	for (long got; (got = sys_retry(read, fd, bytes, HUB_SCRATCH_BYTES)) > 0;)
		for (long i = 0; i < got; i++)
			take_byte(&reader, bytes[i]);
	return reader.mapping_end;
}
