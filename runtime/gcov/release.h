/* The releases of GCC and clang whose layouts are known, to the runtime and the agent alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define GCOV_OLDEST_MAJOR 11
#define GCOV_NEWEST_MAJOR 16

#define GCOV_SITE_WORDS 3  /* a value-profile site: its total, and its list's length and head */
#define GCOV_MAX_VALUES 32 /* the most values in a site's list */

/* In the order of GCC's gcov-counter.def, to which releases only append. */
enum gcov_kind {
	GCOV_ARCS,
	GCOV_INTERVAL,
	GCOV_POW2,
	GCOV_TOP_VALUES,
	GCOV_INDIRECT_CALLS,
	GCOV_AVERAGE,
	GCOV_IOR,
	GCOV_FIRST_RUN,
	GCOV_CONDITIONS, /* since GCC 14 */
	GCOV_PATHS,	 /* since GCC 15 */
	GCOV_KINDS,
};

/* Since GCC 7 a version is four characters, such as "B22*" for 12.2. */
static inline unsigned gcov_release_major(uint32_t version)
{
	return ((version >> 24) - 'A') * 10 + ((version >> 16 & 0xff) - '0');
}

static inline bool gcov_release_is_known(uint32_t version)
{
	unsigned major = gcov_release_major(version);

	/* X.0 is the trunk on its way to release X.1, and changes its layouts as it goes. */
	return major >= GCOV_OLDEST_MAJOR && major <= GCOV_NEWEST_MAJOR &&
	       (version >> 8 & 0xff) != '0';
}

/* clang gives the version of the GCC that it imitates: 4.8 at first, and 11.1 in later releases. */
#define GCOV_OLD_CLANG_VERSION 0x3430382aU /* "408*" */
#define GCOV_NEW_CLANG_VERSION 0x4231312aU /* "B11*" */

static inline bool gcov_release_is_clangs(uint32_t version)
{
	return version == GCOV_OLD_CLANG_VERSION || version == GCOV_NEW_CLANG_VERSION;
}

/* How many of the kinds in `enum gcov_kind` this release has. */
static inline unsigned gcov_release_kinds(uint32_t version)
{
	unsigned major = gcov_release_major(version);

	return GCOV_CONDITIONS + (major >= 14) + (major >= 15);
}
