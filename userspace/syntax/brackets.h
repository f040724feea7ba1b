/* Pairs the brackets among a source's tokens. */
#pragma once

#include "syntax/tokens.h"

/*
 * Sets each token's `nesting`, `partner` and `parent`. Where `#if` and `#else` each open a bracket
 * that is closed once, after them, only the first counts.
 */
void brackets_pair(struct tokens *tokens);
