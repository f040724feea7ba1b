/*
 * What an unlinked module's counters hold besides the counts that are still to be collected.
 *
 * They can hold what a child inherited at a fork, what the stock runtime added in from a file, and
 * what an earlier snapshot has delivered already. That is the baseline, and a sample is a snapshot
 * less the baseline. This file keeps baselines and makes samples; when a baseline changes is
 * decided in resets.c and merges.c.
 */
#pragma once

#include "source/kernel/capture.h"

#define WHOLE_MODULE (-1) /* in place of the index of a part */

enum baseline_origin {
	BASELINE_NONE,
	BASELINE_INHERITED,
	BASELINE_MERGED,    /* the stock runtime has added its file in */
	BASELINE_COMMITTED, /* a reset might have followed, so the counts were taken early */
};

struct baseline {
	struct snapshot words;
	enum baseline_origin origin;
	bool is_in_memory; /* no reset has taken `words` out of the counters */
	bool is_unknown;   /* nothing counted on top of it can be trusted */
};

/* One module in one address space. */
struct instance {
	struct instance *next;
	uint64_t bias;
	struct contribution contribution;
	bool is_forked;
	struct baseline whole;
	struct baseline *parts; /* instead of `whole`, once a part has been dumped */

	/* For resets.c. */
	enum {
		RESET_NOT_EXPECTED,
		RESET_DONE_BY_FORK, /* unless the child died first */
		RESET_IF_UNDUMPED,  /* libgcov has dumped, and a reset would clear that flag */
		RESET_IN_DOUBT,	    /* a wrapper may have reset it, and only a fall can show that */
	} expected_reset;
	bool resets_after_writing;
	bool has_begun_dump;
};

enum trend {
	TREND_SAME,
	TREND_ROSE,
	TREND_FELL, /* some counter that only a reset can lower */
};

/* Finds or adds the capture's instance. NULL when out of memory. */
struct instance *instance_get(struct instance **list, const struct capture *capture);
void instance_destroy(struct instance *instance);

/* Where a part's baseline is; until a part has been dumped, that is the whole module's. */
struct baseline *instance_baseline(struct instance *instance, int part);
/* How a part, or the whole module, compares with what its baselines say is in memory. */
enum trend instance_trend(struct instance *instance, const struct capture *capture, int part);
/* Whether some baseline in memory has a count. */
bool instance_has_baseline(struct instance *instance, int part);

/* These return 0 or -ENOMEM. */

/* Notes that a reset has taken the baseline of a part, or every baseline, out of memory. */
int instance_reset(struct instance *instance, int part);
/* Makes the capture the baseline. Without a capture, the baseline is unknown. */
int instance_rebase(struct instance *instance, const struct capture *capture, int part,
		    enum baseline_origin origin);

/* A sample to be made. */
struct submission {
	const struct capture_set *set;
	const struct capture *capture;
	int part;
	enum sample_fate fate; /* SAMPLE_STOCK_MAY_WRITE goes into the view; the others are final */
	bool is_reset;	       /* for a view: the baseline has been reset away */
};

int instance_submit(struct instance *instance, struct collection *collection,
		    struct submission submission);
/* Gives each part a baseline of its own. */
int instance_split(struct instance *instance);

/* Replaces `out` with the words of one part. */
int part_extract(const struct module *module, int part, const struct snapshot *whole,
		 struct snapshot *out);
bool same_words(const struct snapshot *a, const struct snapshot *b);
