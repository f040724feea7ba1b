/* The process tree as text, as JSON and as a trace. Each printer is made for outfile_print(). */
#pragma once

#include <stdio.h>

#include "report/outline.h"

struct tree_view {
	const struct processes *processes;
	const struct outline *outline; /* must not be folded for JSON or a trace */
	bool complete;
	bool full_commands;
};

bool tree_view_print_text(const void *tree_view, FILE *out);
bool tree_view_print_json(const void *tree_view, FILE *out);
/* In Chrome's JSON trace format, which Perfetto opens. */
bool tree_view_print_trace(const void *tree_view, FILE *out);
