/* `profkeep who`, from output directories and a question to the printed answer. */
#pragma once

#include "report/report.h"

struct who_request {
	const struct report_options *options;
	const char *place;   /* a function or lines; NULL to ask about `options->diff` */
	unsigned told_sides; /* the bit 1 << side of --run-of, or 0 */
};

/*
 * Prints the labels on stdout, and on stderr why some may be missing. Returns 1 if the answer is
 * whole, 0 if it is not, or a negative errno.
 */
int answer_print(const struct who_request *request, const struct run_dirs *dirs,
		 struct error *error);
