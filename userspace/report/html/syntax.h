/* Finds the comments, strings, numbers and keywords of a source in C, C++ or Rust. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum syntax_style {
	SYNTAX_PLAIN,
	SYNTAX_COMMENT,
	SYNTAX_KEYWORD,
	SYNTAX_TYPE, /* one that is built in */
	SYNTAX_STRING,
	SYNTAX_NUMBER,
	SYNTAX_DIRECTIVE, /* for the preprocessor; in Rust, an attribute or the name of a macro */
};

/*
 * Sets an enum syntax_style for each of the `size` bytes of `text`, in `styles`, which must start
 * zeroed. The language goes by the suffix of `path`; the source of an unknown one stays plain.
 */
void syntax_find_styles(const char *path, const char *text, size_t size, uint8_t *styles);
