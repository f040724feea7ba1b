/*
 * One function's machine code as a graph of blocks, with the places where it raises counters.
 *
 * A block is a straight run of instructions. A call ends its block only if it cannot return, or if
 * an exception from it has a landing pad. graph/flow.h says how the graph is found.
 */
#pragma once

#include "toolchain/code/code.h"

#define GRAPH_NONE UINT32_MAX
#define GRAPH_MAX_FUNCTION_BYTES (1 << 20)

struct graph_instruction {
	uint64_t address;
	bool is_call;
	uint64_t target; /* of a direct call or jump; otherwise 0 */
};

/*
 * An instruction that may store a higher value into a 64-bit word at a fixed address. The word can
 * be a counter, or one of the program's own variables.
 */
struct graph_increment {
	uint64_t address; /* of the instruction that stores */
	uint64_t word;	  /* the word's address; a vector store gives one increment for each word */
	uint64_t amount;  /* 0 when the amount, or whether this word is the one, depends on data */
	bool is_atomic;
	bool is_choice; /* the amount is one of a few, as where a sum stands in for a branch */
};

struct graph_edge {
	uint32_t to;
	bool is_exception; /* from a call to its landing pad */
	/* It follows a call that may never return, to a block that has other ways in. */
	bool is_doubtful;
};

struct graph_block {
	uint64_t start, end;
	uint64_t callee; /* of the call that ends it, if that is a function of this file; or 0 */
	/* Ranges of the graph's arrays, each in the order of the code. */
	uint32_t first_instruction, instruction_count;
	uint32_t first_increment, increment_count;
	uint32_t first_edge, edge_count;
	/* Control can leave the function: by a return, a tail call, a trap or a noreturn call. */
	bool exits;
	bool returns; /* it leaves by one of the first two */
	/* It ends in a jump whose targets were not found. */
	bool has_unknown_edges;
};

struct graph {
	const struct elf_file *file;
	struct graph_block *blocks; /* by rising address, with those of the function's cold part */
	size_t block_count;
	uint32_t entry;
	struct graph_instruction *instructions;
	struct graph_increment *increments;
	struct graph_edge *edges;
	size_t instruction_count, increment_count, edge_count;
	struct flow *flow; /* private: the decoded instructions, for graph_find_path() */
};

/* Blocks in the order in which they run. */
struct graph_path {
	uint32_t *blocks;
	size_t count, capacity;
	/*
	 * What a run along these blocks raises below the address, in order. This knows more than
	 * the blocks' own increments: where branches share one store, the path decides its word and
	 * its amount, and a counter that was promoted out of a loop rises by that one round.
	 */
	struct graph_increment *increments;
	size_t increment_count, increment_capacity;
};

/*
 * Several ways through the source can share code, and note in a variable where to go on afterwards.
 * So do a `return` and the end of a block, which both run the block's destructors. That variable is
 * the selector of an address in the shared code. Its lowest byte tells the ways apart.
 */
struct graph_selector {
	enum {
		SELECTOR_NONE,
		SELECTOR_IN_REGISTER,
		SELECTOR_ON_STACK
	} kind;
	/* The register's number in DWARF, or the distance from the canonical frame address. */
	int32_t number;
	int32_t place; /* private */
};

/*
 * Decodes the function that holds `address`. -ENOENT when no function does, -ENOTSUP for another
 * machine, -E2BIG past a limit, -EBADMSG or -ENOMEM. The graph borrows `code`.
 */
int graph_create(struct code *code, uint64_t address, struct graph **out);
void graph_destroy(struct graph *graph);
DEFINE_CLEANUP(struct graph *, graph_destroy)

/* The block that holds an address, or GRAPH_NONE. */
uint32_t graph_block_at(const struct graph *graph, uint64_t address);

/*
 * Finds a way from the entry to the block that holds `address`, with no block twice. It takes an
 * exception, or an increment of an unknown amount, only where it must, and it avoids branches
 * that contradict constants set earlier on the way. `path` starts zeroed, and can be used again.
 * 0, -ENOENT, -E2BIG or -ENOMEM.
 */
int graph_find_path(const struct graph *graph, uint64_t address, struct graph_path *path);
/* The same, for a way that leaves `value` in the selector. */
int graph_find_selected_path(const struct graph *graph, uint64_t address,
			     const struct graph_selector *selector, uint8_t value,
			     struct graph_path *path);
/* Finds the selector of an address, if it has one. 0 or -ENOMEM. */
int graph_find_selector(const struct graph *graph, uint64_t address, struct graph_selector *out);
void graph_path_deinit(struct graph_path *path);
