/*
 * What an unlinked module's counters hold besides the counts that are still to be collected.
 *
 * The counters can hold what a child inherited at a fork, what the stock runtime added in from a
 * file, and what an earlier snapshot has delivered already. That is the baseline, and a sample is a
 * snapshot less the baseline. This file keeps baselines and makes samples. spaces.c, resets.c and
 * merges.c decide when a baseline changes.
 *
 * libgcov dumps a module one part at a time, where a part is the counters of one object. So from
 * the first dump on, each part has a baseline of its own.
 */
#pragma once

#include "source/kernel/capture.h"

#define WHOLE_MODULE (-1) /* in place of the index of a part */

enum baseline_origin {
	BASELINE_NONE,
	BASELINE_INHERITED, /* a child had these counts from its parent at the fork */
	BASELINE_MERGED,    /* the stock runtime has added its file in */
	BASELINE_COMMITTED, /* a reset might have followed, so the counts were taken early */
};

struct baseline {
	struct snapshot words;
	struct packed bulk; /* as in a packed capture */
	enum baseline_origin origin;
	bool is_in_memory; /* no reset has taken `words` out of the counters */
	bool is_unknown;   /* nothing counted on top of it can be trusted */
};

/* One module in one address space. */
struct instance {
	struct instance *next;
	uint64_t bias;
	struct contribution contribution;
	bool is_forked;	  /* the address space has the module from a parent, through a fork */
	bool is_unpacked; /* its baselines have no bulk, so its captures must have none either */
	struct baseline whole;
	struct baseline *parts; /* instead of `whole`, once a part has been dumped */
	size_t next_word;	/* a hint: where the latest part ended in a capture's words */

	/* For resets.c. */
	enum {
		RESET_NOT_EXPECTED,
		RESET_DONE_BY_FORK,  /* the fork wrapper resets it, unless the child dies first */
		RESET_IF_UNDUMPED,   /* a reset would show by clearing libgcov's flag "dumped" */
		RESET_IN_DOUBT,	     /* a wrapper may have reset it; only a lower count can tell */
		RESET_IF_EXEC_FAILS, /* a wrapper without flags has called exec */
	} expected_reset;
	bool is_dumping_for_exec;  /* such a wrapper has begun a dump, and will call exec next */
	uint64_t exec_stack;	   /* the stack pointer at that wrapper's call of exec */
	bool resets_after_writing; /* a reset has followed a BASELINE_COMMITTED before */
	bool has_begun_dump;	   /* the agent has seen libgcov begin a dump of the module */
};

/* How the counters compare with their baseline. Code takes the highest of several values. */
enum trend {
	TREND_SAME,
	TREND_ROSE,
	TREND_FELL, /* a counter fell that only a reset can lower */
};

/* Finds or adds the capture's instance. NULL when out of memory. */
struct instance *instance_get(struct instance **list, const struct capture *capture);
void instance_destroy(struct instance *instance);

/* Returns a part's baseline. Until some part has been dumped, that is the whole module's. */
struct baseline *instance_baseline(struct instance *instance, int part);
/* How a part, or the whole module, compares with what its baselines say is in memory. */
enum trend instance_trend(struct instance *instance, const struct capture *capture, int part);
/* Whether a baseline that is still in the counters has any count above zero. */
bool instance_has_baseline(struct instance *instance, int part);

/* The functions below that return an int return 0 or -ENOMEM. */

/*
 * Call before an instance meets a capture. Unless both are packed, this unpacks both. With
 * `needs_words`, it does so anyway.
 */
int instance_match(struct instance *instance, struct capture *capture, bool needs_words);
/* Notes that a reset has taken the baseline of a part, or every baseline, out of memory. */
int instance_reset(struct instance *instance, int part);
/* Makes the capture the baseline. Without a capture, the baseline is unknown. */
int instance_rebase(struct instance *instance, const struct capture *capture, int part,
		    enum baseline_origin origin);
/* As instance_rebase() for a part, but quicker, and it may leave the capture without words. */
int instance_take_part(struct instance *instance, struct capture *capture, int part,
		       enum baseline_origin origin);

/* A sample to be made. */
struct submission {
	const struct capture_set *set;
	const struct capture *capture;
	int part;
	enum sample_fate fate; /* SAMPLE_STOCK_MAY_WRITE goes into the view; the others are final */
	bool is_reset;	       /* for a view: the baseline has been reset away */
};

/*
 * Hands the capture, less its baseline, to the collection as a sample. Nothing is handed over where
 * the baseline is unknown. The baseline stays as it is.
 */
int instance_submit(struct instance *instance, struct collection *collection,
		    struct submission submission);
/* Gives each part a baseline of its own. */
int instance_split(struct instance *instance);

/* Replaces `out` with the words of one part. */
int part_extract(const struct module *module, int part, const struct snapshot *whole,
		 struct snapshot *out);
/* Compares only the counters that cannot fall without a reset, and only those in `part`. */
enum trend words_trend(const struct module *module, int part, struct snapshot before,
		       struct snapshot now);
bool same_words(const struct snapshot *a, const struct snapshot *b);
