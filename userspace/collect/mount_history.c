#include "collect/mount_history.h"

#include <string.h>

void mount_history_deinit(struct mount_history *history)
{
	for (size_t i = 0; i < MOUNT_HISTORY_LENGTH; i++)
		mounts_release(TAKE_PTR(history->periods[i].mounts));
}

void mount_history_add(struct mount_history *history, struct mounts *mounts, uint64_t since_ns)
{
	struct mount_period *periods = history->periods;

	if (mounts == periods[0].mounts)
		return;
	mounts_hold(mounts);
	mounts_release(periods[MOUNT_HISTORY_LENGTH - 1].mounts);
	memmove(periods + 1, periods, (MOUNT_HISTORY_LENGTH - 1) * sizeof(*periods));
	periods[0] = (struct mount_period){mounts, since_ns};
}

struct mounts *mount_history_at(const struct mount_history *history, uint64_t time_ns)
{
	for (size_t i = 0; i < MOUNT_HISTORY_LENGTH; i++)
		if (history->periods[i].since_ns <= time_ns)
			return history->periods[i].mounts;
	return &mounts_unknown;
}
