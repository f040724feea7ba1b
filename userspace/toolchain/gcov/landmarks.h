/*
 * The nearest landmarks before and after a place, in the machine code and in the notes' graph.
 *
 * Several blocks can lie between the same counters and on the same line, as the start, the test and
 * the step of a `for` loop do. But one ends at a join, the next at a branch, and the last at a
 * counter. Unless an optimizer has reshaped the code, the machine code has the same landmarks.
 */
#pragma once

#include "toolchain/gcov/residents.h"

enum gcov_landmark {
	GCOV_LANDMARK_COUNTER, /* or the function's entry or exit */
	GCOV_LANDMARK_BRANCH,
	GCOV_LANDMARK_JOIN,
};

struct gcov_landmarks {
	enum gcov_landmark before, after;
};

struct gcov_landmarks gcov_landmarks_of_site(const struct call_site *site,
					     const struct gcov_resident *resident);
/* `is_past_counter` says that clang has already counted the block's exit; see fit.h. */
struct gcov_landmarks gcov_landmarks_of_block(const struct gcov_flow *flow, uint32_t block,
					      bool is_past_counter);
