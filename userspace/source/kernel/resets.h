/*
 * Deciding whether an unlinked module's counters have been zeroed since its baseline was taken.
 *
 * A reset makes no system call, and a counter that has not fallen proves nothing: the process may
 * have counted the same again. So each way to reset has its own evidence.
 *
 *   GCC's fork wrapper     the stack at the fork; see forks.h
 *   GCC's exec wrappers    they reset if the exec fails. The counts are taken at the call of exec,
 *                          and libgcov's flag "dumped" later shows whether the reset came
 *   clang's fork wrapper   the stack at the fork, and then a counter that has fallen
 *   clang's exec wrappers  the stack at the dump before the exec, the exec's return, and then a
 *                          counter that has fallen. If none has, that is a loss
 *   the program itself     none. If its file refers to a reset function, that is a loss, unless a
 *                          counter that is raised only once still stands
 *
 * A counter that falls when none of these explains it is a loss too.
 *
 * To judge is to decide whether a reset has happened. To settle is to judge, and then to note in
 * the baselines that the reset has taken them out of the counters.
 */
#pragma once

#include "source/kernel/baselines.h"
#include "source/kernel/forks.h"

extern const struct cause cause_unseen_reset;

/* Functions that return an int return 0 or -ENOMEM. Losses go into `findings`. */

/* Applies the fork's effect. Call once the child's first snapshot is the instance's baseline. */
int resets_at_birth(struct instance *instance, const struct capture *capture,
		    enum fork_effect effect, struct findings *findings);
/* Reports a loss for a child that enters a signal handler within the fork wrapper. */
void resets_at_early_signal(const struct instance *instance, struct findings *findings);
/* Whether a child died within the fork wrapper, so that its counters hold nothing of its own. */
bool resets_left_nothing(struct instance *instance, const struct capture *capture,
			 enum fork_progress progress, struct findings *findings);

/* Whether a snapshot of the whole module comes after a reset. It changes no baseline. */
bool resets_judge(struct instance *instance, const struct capture_set *set,
		  const struct capture *capture, struct findings *findings);
/* Judges, and brings the baselines up to date. */
int resets_settle(struct instance *instance, const struct capture_set *set,
		  const struct capture *capture, struct findings *findings);
/* As resets_settle(), when libgcov begins a dump and before it can set the flag "dumped" again. */
int resets_settle_dump(struct instance *instance, const struct capture_set *set,
		       const struct capture *capture, struct findings *findings);
/* Call after resets_settle_dump() for each part that is dumped, with the capture from before. */
int resets_settle_part(struct instance *instance, const struct capture *capture, int part,
		       struct findings *findings);

/*
 * At a call of exec, after settling: whether a wrapper may reset the module if the exec fails. If
 * so, the instance expects that reset from now on.
 */
bool resets_expect_after_exec(struct instance *instance, const struct capture_set *set,
			      const struct capture *capture);
