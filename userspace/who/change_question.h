/* `who --diff`: from a change to a question about the version of each source that ran. */
#pragma once

#include "diff/patch.h"
#include "report/change/run_sources.h"
#include "who/doubts.h"
#include "who/question.h"

struct change_question {
	const struct patch *patch; /* placed; it must outlive the question and the doubts */
	const char *tree;	   /* where its paths start */
	const struct run_sources *sources;
	const struct path_rules *rules; /* its excludes are the patterns of --skip */
	unsigned told_sides;		/* the bit 1 << side of --run-of, or 0 */
	struct question *question;
	struct doubts *doubts;
};

/* Fills in the question, and adds the doubts that show before any module is read. */
int change_question_ask(const struct change_question *change, struct error *error);
/* Adds the doubts that the query has found. 0 or -ENOMEM. */
int change_question_conclude(const struct question *question, struct doubts *doubts);
