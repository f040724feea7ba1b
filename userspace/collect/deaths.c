#include "collect/deaths.h"

#include <fnmatch.h>

#include "base/path.h"
#include "toolchain/code/symbol_name.h"
#include "toolchain/source_path.h"

#define MAX_KNOWN_FRAMES 65536

/* Headers that source_path_is_foreign() would know only once symbolic links are followed. */
static const char *const LIBRARY_HEADERS[] = {
	"*/include/c++/*",
	"*/lib/gcc/*/include/*",
	"*/lib/clang/*/include/*",
};

enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_FOREIGN,
	FRAME_OWN,
};

struct death_frame {
	struct death_key {
		const struct binary *binary;
		uint64_t address;
	} key;
	enum frame_kind kind;
	struct death_place place;
	UT_hash_handle hh;
};

static void death_frame_destroy(struct death_frame *frame)
{
	free(frame->place.file);
	free(frame->place.function);
	free(frame);
}

void death_places_deinit(struct death_places *places)
{
	HASH_DESTROY(places->frames, death_frame_destroy);
}

static bool is_own(const struct source_position *position)
{
	_cleanup_free_ char *path = path_join(position->directory, position->file);

	for (size_t i = 0; path && i < ARRAY_SIZE(LIBRARY_HEADERS); i++)
		if (fnmatch(LIBRARY_HEADERS[i], path, 0) == 0)
			return false;
	return path && !source_path_is_foreign(path);
}

/* Fills in `frame` from the best of its positions, if any has a file. */
static void choose_position(struct death_frame *frame, const struct source_position *positions,
			    size_t count)
{
	const struct source_position *chosen = NULL;

	for (size_t i = 0; i < count && frame->kind != FRAME_OWN; i++) {
		if (!positions[i].file)
			continue;

		enum frame_kind kind = is_own(&positions[i]) ? FRAME_OWN : FRAME_FOREIGN;

		if (kind > frame->kind) {
			frame->kind = kind;
			chosen = &positions[i];
		}
	}
	if (!chosen)
		return;
	/* Code that the optimiser has merged belongs to no one line, but still to its function. */
	if (chosen->line) {
		frame->place.file = source_path_recorded(&(struct source_name){
			.directory = chosen->directory, .path = chosen->file});
		frame->place.line = chosen->line;
	}
	if (chosen->function)
		frame->place.function = strdup(chosen->function);
}

static void describe(struct code_cache *code, struct death_frame *frame)
{
	const struct binary *binary = frame->key.binary;
	uint64_t address = frame->key.address;
	struct source_position positions[DEBUG_MAX_POSITIONS];
	size_t count = debug_info_find(code_cache_debug_info(code, binary), address, positions);

	for (size_t i = 0; i < ARRAY_SIZE(binary->tracked) && !frame->place.module; i++)
		if (binary->tracked[i])
			frame->place.module = binary->tracked[i]->module;
	choose_position(frame, positions, count);
	/* Only its counters tell the program's function from that of a library linked into it. */
	if (frame->kind == FRAME_UNKNOWN && code_cache_is_counting(code, binary, address))
		frame->kind = FRAME_OWN;
	/* A symbol would not name a function that was inlined. */
	if (frame->kind == FRAME_UNKNOWN || frame->place.function || count > 1)
		return;

	const struct elf_file *file = code_cache_file(code, binary);

	frame->place.function = file ? symbol_name_find(file, address) : NULL;
}

/* NULL when out of memory, or past the limit. */
static const struct death_frame *get_frame(struct collection *collection,
					   const struct open_call *call)
{
	struct death_places *places = &collection->death_places;
	struct death_key key = {call->binary, call->address};
	struct death_frame *frame;

	HASH_FIND(hh, places->frames, &key, sizeof(key), frame);
	if (frame || HASH_COUNT(places->frames) >= MAX_KNOWN_FRAMES)
		return frame;
	frame = calloc(1, sizeof(*frame));
	if (!frame)
		return NULL;
	frame->key = key;
	describe(&collection->catalog.code, frame);
	HASH_ADD(hh, places->frames, key, sizeof(key), frame);
	if (!HASH_ADD_FAILED(frame))
		return frame;
	death_frame_destroy(frame);
	return NULL;
}

void deaths_note(struct collection *collection, struct process *process,
		 const struct open_call *frames, size_t count)
{
	const struct death_frame *best = NULL;

	if (!process || process->death_place)
		return;
	for (size_t i = 0; i < count && (!best || best->kind != FRAME_OWN); i++) {
		const struct death_frame *frame = get_frame(collection, &frames[i]);

		if (!frame)
			break;
		if (frame->kind > (best ? best->kind : FRAME_UNKNOWN))
			best = frame;
	}
	if (best && (best->place.file || best->place.function))
		process->death_place = &best->place;
	code_cache_rest(&collection->catalog.code);
}
