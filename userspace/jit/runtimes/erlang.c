/*
 * Erlang's row. An emulator without the JIT exits when it is given +JPperf, and so does any release
 * before OTP 24. So the flag does not go into ERL_FLAGS, which every Erlang reads. It goes into
 * ERL_OTPnn_FLAGS, for each release nn that can be found and is seen to have the JIT. erl reads
 * that variable first, so all of the user's flags override it.
 */
#include <glob.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/mapped_file.h"
#include "base/path.h"
#include "base/text.h"
#include "jit/runtimes/setup.h"

#define FLAG "JPperf"
/* The emulator has its own version: that of OTP 25 is in the folder erts-13.N. */
#define RELEASE_MINUS_EMULATOR_VERSION 12
#define MAX_RELEASE 63

/* Sets of releases, a bit for each. */
struct releases {
	uint64_t with_jit;
	uint64_t without_jit;
};

static bool knows_flag(const char *emulator)
{
	static const char message[] = "bad +" FLAG;
	_cleanup_(mapped_file_deinit) struct mapped_file file = {0};
	struct error ignored;

	return mapped_file_init(&file, emulator, &ignored) == 0 && file.size &&
	       memmem(file.data, file.size, message, strlen(message));
}

static void add_emulator(struct releases *releases, const char *emulator)
{
	const char *folder = NULL;

	for (const char *at = emulator; (at = strstr(at, "/erts-")); at++)
		folder = at;

	long version = folder ? strtol(folder + strlen("/erts-"), NULL, 10) : 0;

	if (version <= 0 || version > MAX_RELEASE - RELEASE_MINUS_EMULATOR_VERSION)
		return;

	uint64_t bit = 1ULL << (version + RELEASE_MINUS_EMULATOR_VERSION);

	if (knows_flag(emulator))
		releases->with_jit |= bit;
	else
		releases->without_jit |= bit;
}

static void add_matches(struct releases *releases, const char *root, const char *pattern)
{
	_cleanup_free_ char *whole = text_format("%s/%serts-*/bin/beam.smp", root, pattern);
	glob_t found;

	if (!whole || glob(whole, GLOB_NOESCAPE, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		add_emulator(releases, found.gl_pathv[i]);
	globfree(&found);
}

/* ROOT/bin has erl, or the start script of an application that comes with its own emulator. */
static void add_near_program(struct releases *releases, const char *name)
{
	_cleanup_free_ char *program = setup_find_program(name);
	_cleanup_free_ char *root = program ? path_join(program, "../..") : NULL;

	if (!root)
		return;
	add_matches(releases, root, "");
	/* A version manager, such as asdf, has only a script in ROOT/shims. */
	add_matches(releases, root, "installs/erlang/*/");
}

/* Whether the user has said how to write for perf, or may have chosen the emulator without JIT. */
static bool is_users_choice(const char *flags)
{
	return strstr(flags, FLAG " ") || strstr(flags, "-emu_flavor") ||
	       strstr(flags, "-emu_type");
}

/* If it could not write a file, Erlang would say so on the program's standard output. */
static const char *choose_flag(const struct setup *setup)
{
	if (!setup->can_write_map)
		return "+" FLAG " dump";
	return setup->can_write_dump ? "+" FLAG " true" : "+" FLAG " map";
}

enum setting_state erlang_switch_on(struct setup *setup)
{
	struct releases releases = {0};

	if (is_users_choice(setup_get("ERL_FLAGS")) || is_users_choice(setup_get("ERL_AFLAGS")) ||
	    is_users_choice(setup_get("ERL_ZFLAGS")) || is_users_choice(setup->command_line))
		return SETTING_IS_USERS;
	if (!setup->can_write_map && !setup->can_write_dump)
		return SETTING_NO_MAP;
	add_near_program(&releases, "erl");
	add_near_program(&releases, setup->program);

	uint64_t usable = releases.with_jit & ~releases.without_jit;
	enum setting_state state = SETTING_IS_USERS;

	if (!usable || !setup_can_generate_code())
		return SETTING_UNSUPPORTED;
	for (int release = 0; release <= MAX_RELEASE; release++) {
		char name[32];

		snprintf(name, sizeof(name), "ERL_OTP%d_FLAGS", release);
		if (!(usable >> release & 1) || is_users_choice(setup_get(name)))
			continue;
		setup_append(setup, name, choose_flag(setup));
		state = setup->can_write_map ? SETTING_MADE : SETTING_NO_MAP;
	}
	return state;
}
