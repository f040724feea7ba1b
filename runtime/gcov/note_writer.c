#include "gcov/note_writer.h"

#include <limits.h>

#include "counters/sys.h"

#define ENVIRONMENT_BYTES (16 << 10)
#define VALUE_BYTES_PER_FUNCTION 2048
#define VALUE_BYTES_BESIDES (1 << 20)

typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

struct writer {
	char *next, *end;
	bool is_full;
};

size_t profkeep_gcov_note_capacity(const struct gcov_info *objects)
{
	size_t bytes = 0;

	for (const struct gcov_info *info = objects; info; info = info->next)
		if (gcov_has_sites(info))
			bytes += gcov_functions_of(info)->count * (size_t)VALUE_BYTES_PER_FUNCTION;
	bytes += ENVIRONMENT_BYTES + (bytes ? VALUE_BYTES_BESIDES : 0);
	return bytes < PROTOCOL_MAX_NOTE_BYTES ? bytes : PROTOCOL_MAX_NOTE_BYTES;
}

static void put_setting(struct writer *writer, const char *name, const char *value)
{
	if (value &&
	    text_length(name) + text_length(value) + 2 <= (size_t)(writer->end - writer->next))
		writer->next = text_put(text_put(text_put(writer->next, name), "="), value) + 1;
}

static bool has_setting(const char *settings, const char *end, const char *name)
{
	for (; settings < end; settings += text_length(settings) + 1)
		if (text_after(settings, name))
			return true;
	return false;
}

/* Adds a setting for each reference %q{NAME} in `path`, unless `settings` has it already. */
static void put_references(struct writer *writer, const char *settings, const char *path)
{
	char reference[NAME_MAX];

	for (; path && *path; path++) {
		size_t length = 0;

		if (*path != '%' || !text_after(path, "%q{"))
			continue;
		for (; path[length] && path[length] != '}' && length < NAME_MAX - 2; length++)
			reference[length] = path[length];
		reference[length] = '\0';

		const char *value = environment_value(reference + text_length("%q{"));

		text_put(reference + length, "}");
		if (!has_setting(settings, writer->next, reference))
			put_setting(writer, reference, value ? value : "");
	}
}

static void put_directory(struct writer *writer)
{
	char *path = text_put(writer->next, "PWD=");
	long size = sys(getcwd, path, PATH_MAX);

	/* Even an empty PWD tells the agent that there is an environment here. */
	if (size <= 0)
		*path = '\0';
	writer->next = path + text_length(path) + 1;
}

void profkeep_gcov_note_begin(struct region *region, const struct gcov_info *objects,
			      uint32_t flags)
{
	struct gcov_note_header *header = (void *)profkeep_region_note(region);
	char *settings = (char *)(header + 1);
	struct writer writer = {.next = settings, .end = (char *)header + ENVIRONMENT_BYTES};
	const char *prefix = environment_value("GCOV_PREFIX");
	uint32_t pid = header->pid;

	profkeep_region_publish_note(region, 0);
	put_directory(&writer);
	put_setting(&writer, "GCOV_PREFIX", prefix);
	put_setting(&writer, "GCOV_PREFIX_STRIP", environment_value("GCOV_PREFIX_STRIP"));
	put_references(&writer, settings, prefix);
	for (const struct gcov_info *info = objects; info; info = info->next)
		put_references(&writer, settings, info->filename);
	*header = (struct gcov_note_header){
		.version = GCOV_NOTE_VERSION,
		.flags = flags,
		.pid = pid ? pid : sys(getpid),
		.environment_bytes = writer.next - settings,
	};
	profkeep_region_publish_note(region, writer.next - (char *)header);
}

/*
 * Calls `visit` for each value-profile site of the object that was reached. A function has counters
 * only for the kinds that have a merge function, so the index of a kind must be counted.
 */
static void for_each_site(const struct gcov_info *info,
			  void (*visit)(uint64_t *site, struct writer *writer),
			  struct writer *writer)
{
	uint32_t first = 0,
		 count = !!info->merge[GCOV_TOP_VALUES] + !!info->merge[GCOV_INDIRECT_CALLS];

	for (int kind = 0; kind < GCOV_TOP_VALUES; kind++)
		first += !!info->merge[kind];
	for (uint32_t i = 0; count && i < gcov_functions_of(info)->count; i++) {
		const struct gcov_fn_info *function = gcov_function_at(info, i);

		for (uint32_t kind = first; function && kind < first + count; kind++) {
			const struct gcov_counters *sites = &function->counters[kind];

			for (uint32_t at = 0; at < sites->count; at += GCOV_SITE_WORDS)
				if (sites->values[at])
					visit(sites->values + at, writer);
		}
	}
}

/* Appends a site in the format of note.h. Sets `is_full` if the longest list would not fit. */
static void put_site(uint64_t *site, struct writer *writer)
{
	unaligned_word *words = (unaligned_word *)writer->next, *pair = words + 3;
	uint64_t length = 0;

	writer->is_full |= writer->end - writer->next < (3 + 2 * GCOV_MAX_VALUES) * 8L;
	if (writer->is_full)
		return;
	for (const struct gcov_node *node = (void *)site[2]; node && length < GCOV_MAX_VALUES;
	     node = node->next, length++) {
		*pair++ = node->value;
		*pair++ = node->count;
	}
	words[0] = (uintptr_t)site;
	words[1] = site[0];
	words[2] = length;
	writer->next = (char *)pair;
}

void profkeep_gcov_note_values(struct region *region, const struct gcov_info *objects)
{
	char *note = profkeep_region_note(region);
	struct gcov_note_header *header = (void *)note;
	struct writer writer = {.next = (char *)(header + 1) + header->environment_bytes,
				.end = note + region->note_capacity};

	profkeep_region_publish_note(region, writer.next - note);
	for (const struct gcov_info *info = objects; info; info = info->next)
		for_each_site(info, put_site, &writer);
	header->flags = (header->flags & ~GCOV_NOTE_HAS_VALUES) |
			(writer.is_full ? 0 : GCOV_NOTE_HAS_VALUES);
	profkeep_region_publish_note(region, writer.next - note);
}

static void clear_site(uint64_t *site, struct writer *writer)
{
	(void)writer;
	site[0] = site[1] = site[2] = 0;
}

void profkeep_gcov_forget_values(const struct gcov_info *objects)
{
	for (const struct gcov_info *info = objects; info; info = info->next)
		for_each_site(info, clear_site, NULL);
}
