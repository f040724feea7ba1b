#include "collect/deaths.h"

#include <fnmatch.h>
#include <signal.h>

#include "base/path.h"
#include "toolchain/code/symbol_name.h"
#include "toolchain/source_path.h"

#define MAX_KNOWN_FRAMES 65536
/* From an instruction without a line to one that lends it its own. */
#define MAX_DISTANCE_BYTES 128

/* Headers that source_path_is_foreign() would know only once symbolic links are followed. */
static const char *const LIBRARY_HEADERS[] = {
	"*/include/c++/*",
	"*/lib/gcc/*/include/*",
	"*/lib/clang/*/include/*",
};

/* A higher kind is a better place. */
enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_FOREIGN,
	FRAME_UNCOUNTED, /* such as a test harness that is linked into the program */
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

	for (size_t i = 0; i < count && frame->kind != FRAME_UNCOUNTED; i++) {
		if (!positions[i].file)
			continue;

		enum frame_kind kind = is_own(&positions[i]) ? FRAME_UNCOUNTED : FRAME_FOREIGN;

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

/*
 * A counter's increment has no line, and a busy loop spends much of its time in those. So this
 * takes the line of the code just after such an instruction, or failing that just before it.
 */
static void borrow_line(struct debug_info *debug, uint64_t address, struct source_position *own)
{
	struct source_position near[DEBUG_MAX_POSITIONS];

	for (int64_t step = 1; step >= -1; step -= 2) {
		for (int64_t distance = 1; distance <= MAX_DISTANCE_BYTES; distance++) {
			if (debug_info_find(debug, address + step * distance, near) && near->line &&
			    near->copy == own->copy) {
				*own = *near;
				return;
			}
		}
	}
}

static void describe(struct code_cache *code, struct death_frame *frame, bool is_in_call)
{
	const struct binary *binary = frame->key.binary;
	uint64_t address = frame->key.address;
	struct source_position positions[DEBUG_MAX_POSITIONS];
	struct debug_info *debug = code_cache_debug_info(code, binary);
	size_t count = debug_info_find(debug, address, positions);

	if (count && !positions->line && !is_in_call)
		borrow_line(debug, address, positions);
	for (size_t i = 0; i < ARRAY_SIZE(binary->tracked) && !frame->place.module; i++)
		if (binary->tracked[i])
			frame->place.module = binary->tracked[i]->module;
	choose_position(frame, positions, count);
	/* Only its counters tell the program's function from that of a library linked into it. */
	if (frame->kind != FRAME_FOREIGN && code_cache_is_counting(code, binary, address))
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

	/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): no padding */
	HASH_FIND(hh, places->frames, &key, sizeof(key), frame);
	if (frame || HASH_COUNT(places->frames) >= MAX_KNOWN_FRAMES)
		return frame;
	frame = calloc(1, sizeof(*frame));
	if (!frame)
		return NULL;
	frame->key = key;
	describe(&collection->catalog.code, frame, call->is_in_call);
	HASH_ADD(hh, places->frames, key, sizeof(key), frame);
	if (!HASH_ADD_FAILED(frame))
		return frame;
	death_frame_destroy(frame);
	return NULL;
}

/* The innermost frame of the best kind; NULL if it says nothing. */
static const struct death_frame *choose_frame(struct collection *collection,
					      const struct dying_thread *thread)
{
	const struct death_frame *best = NULL;

	for (size_t i = 0; i < thread->count && (!best || best->kind != FRAME_OWN); i++) {
		const struct death_frame *frame = get_frame(collection, &thread->frames[i]);

		if (!frame)
			return NULL;
		if (frame->kind > (best ? best->kind : FRAME_UNKNOWN))
			best = frame;
	}
	return best && (best->place.file || best->place.function) ? best : NULL;
}

void deaths_note(struct collection *collection, struct process *process,
		 const struct dying_thread *thread)
{
	if (!process)
		return;

	struct death_choice *choice = &process->death;
	const struct death_frame *frame = choose_frame(collection, thread);
	unsigned score = frame ? 2 * frame->kind + thread->is_main : 0;

	code_cache_rest(&collection->catalog.code);
	if (thread->took_signal) {
		choice->has_signalled_thread = true;
		choice->signalled = frame ? &frame->place : NULL;
	}
	if (frame && score > choice->best_score) {
		choice->best = &frame->place;
		choice->best_score = score;
	}
}

/* Whether a thread brings this signal on itself. Any other goes to whichever thread is handy. */
static bool is_crash(int signal)
{
	static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGILL,	SIGFPE, SIGABRT,
				      SIGTRAP, SIGSYS, SIGPIPE, SIGXFSZ};

	for (size_t i = 0; i < ARRAY_SIZE(CRASHES); i++)
		if (signal == CRASHES[i])
			return true;
	return false;
}

const struct death_place *death_choice_get(const struct death_choice *choice, int signal)
{
	return choice->has_signalled_thread && is_crash(signal) ? choice->signalled : choice->best;
}
