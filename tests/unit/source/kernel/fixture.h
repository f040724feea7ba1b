/* A program that GCC has built with its fork wrapper, and snapshots of it as BPF would take them.
 */
#pragma once

#include "source/kernel/spaces.h"
#include "toolchain/gcov/fixture.h"

#define BIAS 0x555500000000ULL

struct scene {
	struct collection collection;
	struct spaces spaces;
	const struct binary *binary;
	struct tracked_module *tracked;
	uint64_t counter; /* the address of hit()'s */
	uint64_t last_serial;
};

extern struct scene scene;

/* For the group, and for each test. */
int scene_build(void **state);
int scene_begin(void **state);
int scene_end(void **state);

/* The program in an address space, with this count of hit() and these `enum stock_dump_flags`. */
struct capture_set scene_snapshot(uint64_t space, enum moment moment, uint64_t hits,
				  int dump_flags);
/* Applies the set, and frees it. */
void scene_apply(struct capture_set set);

/* The run's count of hit(), and how much of it the agent has to add to the .gcda file. */
uint64_t scene_total(void);
int64_t scene_pending(void);
/* Asserts that this is the one loss, or for NULL that there is none. */
void scene_assert_loss(const char *cause);
