#include "collect/identity.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>

#include "base/clock.h"

/* File times come from a clock that ticks at least a hundred times a second, and can be late. */
#define LONGEST_TICK_NS (20 * NS_PER_MS)

static uint64_t to_ns(struct statx_timestamp time)
{
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

bool identity_read(int fd, struct identity *identity)
{
	uint64_t tick_ns = clock_read_ns(CLOCK_REALTIME_COARSE);
	struct statx status;
	long generation = 0;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) < 0 ||
	    !S_ISREG(status.stx_mode))
		return false;
	if (ioctl(fd, FS_IOC_GETVERSION, &generation) < 0)
		generation = 0;

	uint64_t changed_ns = to_ns(status.stx_ctime);

	*identity = (struct identity){
		.key.file.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.key.file.inode = status.stx_ino,
		.key.file.size = status.stx_size,
		.key.file.modified_ns = to_ns(status.stx_mtime),
		.key.generation = (uint32_t)generation,
		.key.changed_ns = changed_ns,
		.accessed_ns = to_ns(status.stx_atime),
		.born_ns = status.stx_mask & STATX_BTIME ? to_ns(status.stx_btime) : 0,
		.link_count = status.stx_nlink,
		.mode = status.stx_mode,
		.owner = status.stx_uid,
		.is_fresh = changed_ns >= tick_ns && changed_ns < tick_ns + LONGEST_TICK_NS,
	};
	return true;
}

/*
 * Whether a file's time, which is on the real-time clock, is later than `monotonic_ns`. A time in
 * the future comes from another clock and says nothing, so it gives false.
 */
static bool is_since(uint64_t file_time_ns, uint64_t monotonic_ns)
{
	uint64_t monotonic_now_ns = clock_now_ns();
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);

	return file_time_ns <= now_ns && monotonic_ns < monotonic_now_ns &&
	       now_ns - file_time_ns < monotonic_now_ns - monotonic_ns;
}

/*
 * Whether the file's access time is evidence. With the mount option relatime, the first read after
 * each change sets the access time, and later reads do not.
 */
static bool records_first_reads(int fd, const struct identity *identity)
{
	struct statvfs system;

	/* File systems that are served from elsewhere keep neither birth nor generation. */
	return identity->born_ns && identity->key.generation && fstatvfs(fd, &system) == 0 &&
	       (system.f_flag & (ST_RELATIME | ST_RDONLY)) == ST_RELATIME;
}

bool identity_may_have_changed(const struct identity *identity, uint64_t run_ns)
{
	return is_since(identity->key.changed_ns, run_ns - LONGEST_TICK_NS);
}

bool identity_is_as_run(int fd, const struct identity *identity, uint64_t run_ns)
{
	uint64_t changed_ns = identity->key.changed_ns;

	if (!identity_may_have_changed(identity, run_ns))
		return true;

	bool has_reads = records_first_reads(fd, identity);

	/*
	 * The unlink hides the time of any earlier change. But a copy that keeps the times brings
	 * an older access time along, and running that copy sets a later access time.
	 */
	if (!identity->link_count)
		return !has_reads || (identity->accessed_ns >= identity->born_ns &&
				      !is_since(identity->accessed_ns, run_ns));
	if (is_since(changed_ns, run_ns))
		return false;
	/*
	 * The change was within a tick of the run. If the change came first, the process's read has
	 * set the access time since.
	 */
	return !has_reads || identity->accessed_ns >= changed_ns;
}

bool identity_is_written_since(const struct identity *identity, uint64_t time_ns)
{
	return is_since(identity->key.file.modified_ns, time_ns);
}
