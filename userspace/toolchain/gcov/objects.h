/*
 * The tables of an object are its notes, which lie in a .gcno file beside it. An object or a
 * program leads to them by the path of each .gcda file, which it has as a string. An object for
 * link-time optimisation shows no strings, and leads to them by its own name.
 *
 * Code is known object by object, by the checksum of the notes that run.json has.
 */
#pragma once

#include "toolchain/objects.h"

extern const struct toolchain_objects gcov_objects;
