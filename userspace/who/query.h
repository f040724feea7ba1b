/* `profkeep who`: which labels reached the code that a question is about. */
#pragma once

#include "report/labels.h"
#include "who/question.h"

struct query {
	struct labels *labels;
	struct module_set *modules;
	struct source_names *names;
	struct question *question;

	/* The results, which start zeroed. */
	bool has_code;	    /* some module has a part of what was asked about */
	bool lacks_modules; /* some labels' counts were left out, for want of a binary */
};

/*
 * Sets `is_named` in the labels that reached the code, and sorts the labels by name. Sets the
 * results in the question's spots.
 */
int query_run(struct query *query, struct error *error);
