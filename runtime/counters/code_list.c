#include "counters/code_list.h"

#include "counters/hub.h"
#include "counters/sys.h"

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
