/*
 * Usage: check FILE BIAS < TRACE
 *
 * Follows a trace of QEMU's, with one line for each instruction that ran in FILE, through the
 * graphs of FILE's functions. It prints lines of a word and hexadecimal numbers:
 *
 *   no_graph ADDRESS         code ran whose function could not be decoded
 *   no_edge FROM TO          control went where the graph has no edge
 *   no_entry ADDRESS         control came into a function where its graph has no way in
 *   no_path ADDRESS          a call ran, and no path leads to it
 *   selector CALLEE WAYS     a call that ran has a selector, which chooses among so many paths
 *   word WORD SUM UNKNOWN    the known amounts added to a word, and its stores of unknown amounts
 *   edges COUNT              how many different edges were taken
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <uthash.h>

#include "toolchain/code/graph.h"

#define SELECTOR_VALUES_TRIED 8

struct word {
	uint64_t address, sum, unknown;
	UT_hash_handle hh;
};

struct known_function {
	struct graph *graph;
	bool is_decoded;
	uint32_t *runs;	 /* of each instruction */
	bool *is_taken;	 /* for each edge */
	bool *has_fault; /* for each instruction, so that it is printed once */
};

/* An instruction that ran. */
struct position {
	struct known_function *function;
	const struct graph_block *block;
	uint32_t index;
};

static struct code code;
static struct known_function *functions;
static struct word *words;
static uint64_t edge_count;

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count + 1, size);

	if (!memory)
		abort();
	return memory;
}

static struct known_function *slot_of(uint64_t address)
{
	size_t low = 0, high = code.function_count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (code.functions[middle].start <= address)
			low = middle;
		else
			high = middle;
	}
	return function_holds(code.functions[low], address) ? &functions[low] : NULL;
}

/* A cold part is decoded from its own address too, and must lead to the hot part's graph. */
static struct known_function *function_at(uint64_t address)
{
	struct known_function *function = slot_of(address);

	/* The PLT is one function to the unwind tables, with a way in for each import. */
	if (!function || code_is_in_section(&code, address, ".plt"))
		return NULL;
	if (!TAKE(function->is_decoded, true)) {
		if (graph_create(&code, address, &function->graph) < 0) {
			printf("no_graph %" PRIx64 "\n", address);
			return NULL;
		}
		function->runs = allocate(function->graph->instruction_count, sizeof(uint32_t));
		function->has_fault = allocate(function->graph->instruction_count, sizeof(bool));
		function->is_taken = allocate(function->graph->edge_count, sizeof(bool));
	}
	if (!function->graph)
		return NULL;
	function = slot_of(function->graph->blocks[function->graph->entry].start);
	return function->graph ? function : NULL;
}

static struct position position_of(uint64_t address)
{
	struct known_function *function = function_at(address);
	uint32_t block = function ? graph_block_at(function->graph, address) : GRAPH_NONE;

	if (block == GRAPH_NONE)
		return (struct position){0};

	struct position at = {function, &function->graph->blocks[block], 0};

	at.index = at.block->first_instruction;
	while (at.index + 1 < function->graph->instruction_count &&
	       function->graph->instructions[at.index].address < address)
		at.index++;
	return at;
}

static uint64_t address_of(struct position at)
{
	return at.function->graph->instructions[at.index].address;
}

static bool is_last(struct position at)
{
	return at.index + 1 == at.block->first_instruction + at.block->instruction_count;
}

/* Whether `to` can come right after `from`, within one call of their function. */
static bool follows(struct position from, struct position to)
{
	const struct graph *graph = from.function->graph;

	if (from.function != to.function)
		return false;
	if (!is_last(from))
		return to.index == from.index + 1;
	for (uint32_t i = 0; i < from.block->edge_count; i++) {
		uint32_t edge = from.block->first_edge + i;

		if (graph->blocks[graph->edges[edge].to].start == address_of(to)) {
			edge_count += !TAKE(from.function->is_taken[edge], true);
			return true;
		}
	}
	return false;
}

/* Whether a function can be entered here: by a call, or by coming back from one that ran. */
static bool can_enter(struct position to)
{
	const struct graph *graph = to.function->graph;

	if (address_of(to) == graph->blocks[graph->entry].start)
		return true;
	if (to.index != to.block->first_instruction)
		return graph->instructions[to.index - 1].is_call;
	for (const struct graph_block *block = graph->blocks;
	     block < graph->blocks + graph->block_count; block++) {
		struct position call = {to.function, block,
					block->first_instruction + block->instruction_count - 1};

		if (graph->instructions[call.index].is_call && to.function->runs[call.index] &&
		    follows(call, to))
			return true;
	}
	return false;
}

static void check_step(struct position from, struct position to)
{
	if (from.function && to.function && follows(from, to))
		return;
	if (from.function && !from.function->graph->instructions[from.index].is_call &&
	    !(is_last(from) && from.block->exits)) {
		if (!TAKE(from.function->has_fault[from.index], true))
			printf("no_edge %" PRIx64 " %" PRIx64 "\n", address_of(from),
			       to.function ? address_of(to) : 0);
	} else if (to.function && !can_enter(to) && !TAKE(to.function->has_fault[to.index], true)) {
		printf("no_entry %" PRIx64 "\n", address_of(to));
	}
}

/* i386 code calls `mov (%esp), REGISTER; ret` to learn its address. To a graph that is no call. */
static bool is_in_thunk(uint64_t address)
{
	const uint32_t thunk = 0xc324048b, register_bits = 0x3800;
	const unsigned move_bytes = 3;

	if (code.file->machine != EM_386)
		return false;
	code.budget_bytes = UINT64_MAX;
	return (code_read_uint(&code, address, 4) & ~register_bits) == thunk ||
	       (code_read_uint(&code, address - move_bytes, 4) & ~register_bits) == thunk;
}

static void follow_trace(uint64_t bias)
{
	struct position last = {0};
	uint64_t last_address = 0;
	char line[4096];

	while (fgets(line, sizeof(line), stdin)) {
		const char *field = strchr(line, '/');

		if (strncmp(line, "Trace ", strlen("Trace ")) != 0 || !field)
			continue;

		uint64_t address = strtoull(field + 1, NULL, 16) - bias;

		/* An instruction with `rep` has a line for each round. */
		if (address == TAKE(last_address, address) || is_in_thunk(address))
			continue;

		struct position next = position_of(address);

		check_step(last, next);
		if (next.function)
			next.function->runs[next.index]++;
		last = next;
	}
}

static void add_increment(const struct graph_increment *increment, uint64_t runs)
{
	struct word *word;

	HASH_FIND(hh, words, &increment->word, sizeof(increment->word), word);
	if (!word) {
		word = allocate(1, sizeof(*word));
		word->address = increment->word;
		HASH_ADD(hh, words, address, sizeof(word->address), word);
	}
	word->sum += runs * increment->amount;
	word->unknown += increment->amount ? 0 : runs;
}

static void check_call(const struct graph *graph, const struct graph_instruction *call)
{
	_cleanup_(graph_path_deinit) struct graph_path path = {0};
	struct graph_selector selector;
	unsigned ways = 0;

	if (graph_find_path(graph, call->address, &path) < 0)
		printf("no_path %" PRIx64 "\n", call->address);
	if (graph_find_selector(graph, call->address, &selector) < 0)
		abort();
	if (selector.kind == SELECTOR_NONE)
		return;
	for (unsigned value = 0; value < SELECTOR_VALUES_TRIED; value++)
		ways += graph_find_selected_path(graph, call->address, &selector, value, &path) ==
			0;
	printf("selector %" PRIx64 " %x\n", call->target, ways);
}

static void sum_up(const struct known_function *function)
{
	const struct graph *graph = function->graph;
	size_t next = 0;

	for (size_t i = 0; i < graph->instruction_count; i++) {
		uint64_t address = graph->instructions[i].address;

		for (; next < graph->increment_count && graph->increments[next].address == address;
		     next++)
			add_increment(&graph->increments[next], function->runs[i]);
		if (function->runs[i] && graph->instructions[i].is_call)
			check_call(graph, &graph->instructions[i]);
	}
}

int main(int argc, char **argv)
{
	int fd = argc == 3 ? open(argv[1], O_RDONLY | O_CLOEXEC) : -1;
	struct elf_file *file;
	struct error error;

	if (fd < 0 || elf_file_create(fd, argv[1], &file, &error) < 0)
		return 2;
	code_init(&code, file);
	if (!code.function_count)
		return 2;
	functions = allocate(code.function_count, sizeof(*functions));
	follow_trace(strtoull(argv[2], NULL, 16));
	for (size_t i = 0; i < code.function_count; i++)
		if (functions[i].graph)
			sum_up(&functions[i]);
	for (const struct word *word = words; word; word = word->hh.next)
		printf("word %" PRIx64 " %" PRIx64 " %" PRIx64 "\n", word->address, word->sum,
		       word->unknown);
	printf("edges %" PRIx64 "\n", edge_count);
	return 0;
}
