#include "toolchain/llvm/stock_runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "toolchain/llvm/records.h"

#define NOWHERE "/dev/null"
#define STOCK_FILE "kept.profraw"
/*
 * %m is the module's signature. The runtime makes that folder as it starts, so even a process that
 * is killed leaves a trace.
 */
#define STOCK_PATH LLVM_STOCK_FOLDER "/%m/" STOCK_FILE

const struct cause cause_continuous_mode = {
	.id = "continuous-mode",
	.is_loss = true,
	.fix = "build without -fprofile-continuous, and leave %c out of LLVM_PROFILE_FILE: "
	       "profkeep does the job of continuous mode",
};

static void set_variable(struct buffer *environment, const char *directory, const char *path)
{
	buffer_bytes(environment, LLVM_PROFILE_VARIABLE "=", strlen(LLVM_PROFILE_VARIABLE "="));
	if (directory) {
		buffer_bytes(environment, directory, strlen(directory));
		buffer_bytes(environment, "/", 1);
	}
	buffer_bytes(environment, path, strlen(path) + 1);
}

static void redirect(const char *directory, bool has_outer_run, struct buffer *environment)
{
	const char *inherited = getenv(LLVM_PROFILE_VARIABLE);

	/*
	 * With no `directory`, the stock files are not wanted. Without the variable, a program
	 * would litter its working directory with default.profraw. An inherited value is kept: it
	 * does not disturb BPF, and an outer run may depend on the files that it leads to.
	 */
	if (!directory) {
		if (!inherited)
			set_variable(environment, NULL, NOWHERE);
		return;
	}

	bool is_from_outer_run =
		inherited && has_outer_run &&
		(!strcmp(inherited, NOWHERE) || text_ends_with(inherited, STOCK_PATH));

	/* The runtime would take a percent sign in the directory's name for a pattern. */
	if ((!inherited || is_from_outer_run) && !strchr(directory, '%'))
		set_variable(environment, directory, STOCK_PATH);
}

static void gather(int dir_fd, unsigned run, void (*found)(void *context, const char *name),
		   void *context)
{
	struct dirent **entries = NULL;
	int count = scandirat(dir_fd, LLVM_STOCK_FOLDER, &entries, NULL, alphasort);

	for (int i = 0; i < count; free(entries[i++])) {
		const char *signature = entries[i]->d_name;
		char folder[NAME_MAX + 16], from[NAME_MAX + 32], to[NAME_MAX + 32];

		if (*signature == '.')
			continue;
		snprintf(folder, sizeof(folder), LLVM_STOCK_FOLDER "/%s", signature);
		snprintf(from, sizeof(from), "%s/" STOCK_FILE, folder);
		snprintf(to, sizeof(to), "stock-%u-%s.profraw", run, signature);
		found(context, renameat(dir_fd, from, dir_fd, to) == 0 ? to : NULL);
		unlinkat(dir_fd, folder, AT_REMOVEDIR);
	}
	free(entries);
	unlinkat(dir_fd, LLVM_STOCK_FOLDER, AT_REMOVEDIR);
}

static const struct stock_merge raw_profile = {
	.suffix = ".profraw",
	/* "\xfflprofr\x81", with 'R' for the last 'r' in a 32-bit program. */
	.magic = 0xff6c70726f667281ULL,
	.variable_bits = ('r' ^ 'R') << 8,
	.least_bytes = 88,
	.version_offset = 8,
	.foreign_bits = ~(LLVM_SUPPORTED_FLAGS | UINT32_MAX),
	.oldest_version = LLVM_OLDEST_VERSION,
	/* NamesDelta, the address of the functions' names. */
	.address_offsets = {9 * 8, 12 * 8, 12 * 8, 15 * 8},
	.counts_in_file = &cause_continuous_mode,
};

const struct stock_runtime llvm_stock_runtime = {
	.name = "LLVM's runtime",
	.merge = &raw_profile,
	.redirect = redirect,
	.gather = gather,
};
