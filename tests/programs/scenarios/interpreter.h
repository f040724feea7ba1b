/*
 * The program of every scenario:
 *
 *	program FOLDER SLOT LEDGER STEP...
 *
 * A step is one word, such as count:main:a:5, and some take a block of steps between "[" and "]".
 * tests/scenarios/scenario.py lists them, and rules.py there keeps out what could not work.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "part.h"

#define MODULE_COUNT 4
#define HEADER_WORDS 4
#define STEP_FAILED 99

/* The true counts, in a file that all processes of the scenario map. */
struct ledger {
	uint64_t failed_steps;
	uint64_t child_statuses; /* the sum of the children's statuses, as a shell has them */
	uint64_t calls[MODULE_COUNT][LEAF_COUNT];
};

struct step {
	char name[32];
	char operands[3][64];
	char **block; /* its first word, or NULL */
	char **next;
};

extern struct ledger *ledger;
extern char **header_words;

/* interpreter.c */
int interpret(int count, char **words);
/* Runs steps up to the end of their block, or up to the step `return`. */
void run_steps(char **words);
/* Ends the process, and marks the scenario as broken, unless the condition holds. */
void require(bool condition, const char *what);
bool is(const char *word, const char *other);
/* A path under FOLDER, which is good until this thread's next call. */
const char *path_of(const char *folder, const char *name);

/* modules.c */
void modules_start(void);
const struct calls *module_calls(const char *module);
void module_count(const char *module, const char *leaf, long times);
bool module_step(const struct step *step);

/* Each of these *_step() functions returns false for a step that is not one of its own. */
bool thread_step(const struct step *step);
/* In a forked child, this makes the step's block the next step. */
bool process_step(struct step *step);
void surroundings_start(void);
bool surroundings_step(const struct step *step);
void die(const char *how);
