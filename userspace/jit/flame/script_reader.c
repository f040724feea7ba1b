#include "jit/flame/script_reader.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS "0123456789abcdef"
#define UNKNOWN "[unknown]"
/* perf prints a time as "%5lu.%09llu: ". That is too wide for a thread's name to imitate. */
#define SECONDS_WIDTH 5
#define NANOSECONDS_WIDTH 9
/* A heading or a frame with more newlines than this is taken for something else. */
#define MAX_LINES 256

void script_reader_deinit(struct script_reader *reader)
{
	free(reader->line);
	buffer_deinit(&reader->heading);
	buffer_deinit(&reader->frame);
}

static char *text_of(const struct buffer *buffer)
{
	return (char *)buffer->data;
}

/* Adds the next line to the string in `text`, with its newline. 1, 0 at the end, or an errno. */
static int append_line(struct script_reader *reader, struct buffer *text, struct error *error)
{
	if (getline(&reader->line, &reader->line_capacity, reader->input) < 0)
		return feof(reader->input) ? 0 : error_system(error, -errno, "cannot read stacks");
	if (text->size)
		text->size--; /* the NUL */
	buffer_string(text, reader->line);
	return text->failed ? error_no_memory(error) : 1;
}

static int refuse(const struct buffer *text, struct error *error)
{
	return error_set(error, -EBADMSG, "cannot understand what `perf script` printed: %.200s",
			 text_of(text));
}

/* If `dot` is in the time of a heading, fills in the sample and returns what follows the event. */
static char *split_heading(char *heading, char *dot, struct script_sample *sample)
{
	if (dot - heading <= SECONDS_WIDTH || !strchr(DIGITS, dot[-1]) ||
	    strspn(dot + 1, DIGITS) != NANOSECONDS_WIDTH ||
	    !text_starts_with(dot + 1 + NANOSECONDS_WIDTH, ": "))
		return NULL;

	char *period = dot + 1 + NANOSECONDS_WIDTH + 1;

	period += strspn(period, " ");

	char *event = period + strspn(period, DIGITS);
	char *event_end = event > period && *event == ' ' ? strstr(event, ": ") : NULL;
	char *thread_end = dot;

	if (!event_end)
		return NULL;
	while (thread_end > heading && strchr(DIGITS, thread_end[-1]))
		thread_end--;
	while (thread_end > heading && thread_end[-1] == ' ')
		thread_end--;
	sample->period = strtoull(period, NULL, 10);
	sample->event = event + strspn(event, " ");
	*thread_end = *event_end = 0;
	sample->thread = heading + strspn(heading, " ");
	return event_end + strlen(": ");
}

int script_reader_next_sample(struct script_reader *reader, struct script_sample *sample,
			      struct error *error)
{
	struct buffer *heading = &reader->heading;
	char *rest = NULL;

	heading->size = 0;
	for (int lines = 0; !rest; lines++) {
		int r = append_line(reader, heading, error);

		if (r < 0 || (r == 0 && !lines))
			return r;
		if (r == 0 || lines == MAX_LINES)
			return refuse(heading, error);
		for (char *dot = text_of(heading); !rest && (dot = strchr(dot, '.')); dot++)
			rest = split_heading(text_of(heading), dot, sample);
	}
	reader->state = rest[strspn(rest, " \n")] ? SCRIPT_AT_ONLY_FRAME : SCRIPT_IN_STACK;
	reader->frame.size = 0;
	buffer_string(&reader->frame, rest);
	return reader->frame.failed ? error_no_memory(error) : 1;
}

/* Finds the last "+0x1f (" in `text`. Returns the place of the "+", or NULL. */
static char *find_offset(char *text)
{
	char *found = NULL;

	for (char *at = text; (at = strstr(at, "+0x")); at++) {
		size_t digits = strspn(at + strlen("+0x"), HEX_DIGITS);

		if (digits && text_starts_with(at + strlen("+0x") + digits, " ("))
			found = at;
	}
	return found;
}

/* Whether `text`, which ends a line, is only the start of a path. */
static bool is_cut_path(const struct script_reader *reader, const char *text)
{
	BUFFER_FOR_EACH_STRING(path, reader->multiline_paths)
		if (text_starts_with(path, text))
			return true;
	return false;
}

/* Takes "ADDRESS SYMBOL+0xOFFSET (FILE)" apart. False, with no change, if it is not whole yet. */
static bool split_frame(struct script_reader *reader, struct script_frame *frame)
{
	char *text = text_of(&reader->frame);
	char *address = text + strspn(text, " \t");
	char *symbol = address + strspn(address, HEX_DIGITS);

	if (symbol == address || *symbol != ' ' || !text_ends_with(symbol, ")\n"))
		return false;
	symbol++;

	bool is_named = !text_starts_with(symbol, UNKNOWN " (");
	char *symbol_end = is_named ? find_offset(symbol) : symbol;

	if (!symbol_end)
		return false;

	char *file = strchr(symbol_end, '(') + 1;

	if (is_cut_path(reader, file))
		return false;
	file[strlen(file) - strlen(")\n")] = 0;
	*symbol_end = 0;
	frame->address = strtoull(address, NULL, 16);
	frame->symbol = is_named ? symbol : NULL;
	frame->file = strcmp(file, UNKNOWN) != 0 ? file : NULL;
	return true;
}

/* Reads the line that starts the next frame of a stack. 1, 0 if the stack ends, or an errno. */
static int start_frame(struct script_reader *reader, struct error *error)
{
	reader->frame.size = 0;

	int r = append_line(reader, &reader->frame, error);

	return r <= 0 ? r : strcmp(text_of(&reader->frame), "\n") != 0;
}

int script_reader_next_frame(struct script_reader *reader, struct script_frame *frame,
			     struct error *error)
{
	int r = 1;

	if (reader->state == SCRIPT_BETWEEN_SAMPLES)
		return 0;
	if (reader->state == SCRIPT_IN_STACK)
		r = start_frame(reader, error);
	if (r <= 0 || reader->state == SCRIPT_AT_ONLY_FRAME)
		reader->state = SCRIPT_BETWEEN_SAMPLES;
	if (r <= 0)
		return r;
	for (int lines = 0; !split_frame(reader, frame); lines++) {
		r = append_line(reader, &reader->frame, error);
		if (r < 0)
			return r;
		if (r == 0 || lines == MAX_LINES)
			return refuse(&reader->frame, error);
	}
	return 1;
}
