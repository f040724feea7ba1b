/* Gives each byte of a source in C, C++ or Rust a style. Any other language is taken for C. */
#pragma once

#include "diff/patch.h"

enum syntax_style {
	SYNTAX_PLAIN,
	SYNTAX_COMMENT,
	SYNTAX_KEYWORD,
	SYNTAX_TYPE, /* one that is built in, or a lifetime */
	SYNTAX_STRING,
	SYNTAX_NUMBER,
	SYNTAX_DIRECTIVE, /* for the preprocessor; in Rust, an attribute or the name of a macro */
};

/*
 * The texts of the file's lines must lie in order in one block, which starts at `text`. `styles`
 * has an item for each byte of that block, and must start zeroed. 0 or -ENOMEM.
 */
int highlight_source(const struct patch_file *file, const char *text, uint8_t *styles);
