#include "report/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdio.h>

#include "base/array.h"
#include "base/log.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/module.h"
#include "toolchain/llvm/version.h"

static const struct toolchain *const TOOLCHAINS[] = {&toolchain_llvm, &toolchain_gcov};

struct subject *subjects_find(const struct subjects *subjects, const uint8_t *id)
{
	struct subject *subject;

	HASH_FIND(hh, subjects->all, id, MODULE_ID_BYTES, subject);
	return subject;
}

static struct subject *find_or_add(struct subjects *subjects, const uint8_t *id,
				   const struct toolchain *toolchain)
{
	struct subject *subject = subjects_find(subjects, id);

	if (subject || !(subject = calloc(1, sizeof(*subject))))
		return subject;
	memcpy(subject->id, id, MODULE_ID_BYTES);
	subject->toolchain = toolchain;
	subject->compiler.is_gcc = toolchain == &toolchain_gcov;
	HASH_ADD(hh, subjects->all, id, MODULE_ID_BYTES, subject);
	if (HASH_ADD_FAILED(subject))
		free(TAKE_PTR(subject));
	return subject;
}

static void describe(struct subject *subject, json_object *entry)
{
	const char *kind = json_get_text(entry, "kind") ?: "";

	subject->compiler.major = json_get_u64(entry, "gcc_major");
	subject->compiler.raw_version = json_get_u64(entry, "raw_version");
	subject->is_ir = !strcmp(kind, "ir");
	subject->has_coverage |= !strcmp(kind, "coverage");
	JSON_FOR_EACH(object, entry, "objects")
		subject->has_coverage |= json_get_text(object, "notes") != NULL;
}

static int add_entry(struct subjects *subjects, struct appearance appearance, struct error *error)
{
	const char *name = json_get_text(appearance.entry, "toolchain");
	const char *hex = json_get_text(appearance.entry, "id");
	uint8_t id[MODULE_ID_BYTES];
	size_t at = 0;

	while (strcmp(TOOLCHAINS[at]->name, name) != 0)
		if (++at == ARRAY_SIZE(TOOLCHAINS))
			return error_set(
				error, -ENOTSUP,
				"%s has a module of the unknown toolchain '%s'; upgrade profkeep",
				appearance.dir->name, name);
	for (size_t i = 0; i < sizeof(id); i++)
		id[i] = strtoul((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);

	struct subject *subject = find_or_add(subjects, id, TOOLCHAINS[at]);

	if (!subject || ARRAY_RESERVE(subject->appearances, subject->appearance_capacity,
				      subject->appearance_count + 1) < 0)
		return error_no_memory(error);
	subject->appearances[subject->appearance_count++] = appearance;
	describe(subject, appearance.entry);
	return 0;
}

int subjects_add_runs(struct subjects *subjects, const struct run_dirs *dirs, struct error *error)
{
	int r = 0;

	for (const struct run_dir *dir = dirs->items; dir < dirs->items + dirs->count; dir++) {
		/* A module whose files could not be written is among the run's losses. */
		JSON_FOR_EACH(entry, dir->json, "modules")
			if (r == 0 && json_get_length(entry, "files"))
				r = add_entry(subjects, (struct appearance){dir, entry}, error);
	}
	return r;
}

/* Sets *module to NULL when the file has none of this toolchain's instrumentation. */
static int read_binary(const char *path, const struct toolchain *toolchain, struct module **module,
		       struct llvm_compilers *compilers, struct error *error)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;

	*module = NULL;
	if (fd < 0)
		return error_system(error, -errno, "cannot open %s", path);

	int r = elf_file_create(fd, path, &file, error);

	r = r ?: llvm_version_compilers(file, compilers, error);
	return r ?: toolchain->module_create(file, module, error);
}

/* Takes over `module`. */
static int adopt(struct subject *subject, struct module *module, const char *path,
		 struct llvm_compilers compilers, struct error *error)
{
	char *absolute = realpath(path, NULL);

	subject_unload(subject);
	subject->module = module;
	if (!absolute)
		return error_system(error, -errno, "cannot find %s", path);
	free(subject->path);
	module->path = subject->path = absolute;
	module->name = "module";
	if (subject->compiler.is_gcc) {
		for (size_t i = 0; i < subject->appearance_count; i++)
			gcov_use_stored_notes(module, subject->appearances[i].dir->fd,
					      subject->appearances[i].entry);
		subject->has_coverage |= !subject->appearance_count;
		return 0;
	}

	const struct llvm_module *llvm = llvm_module_of(module);

	subject->has_coverage = llvm->covfun.size;
	subject->compiler.raw_version = LLVM_VERSION(llvm->records.version_word);
	subject->compiler.is_rustc = compilers.rustc_minor;
	if (compilers.clang_majors && !compilers.rustc_minor)
		subject->compiler.major = 63 - __builtin_clzll(compilers.clang_majors);
	return 0;
}

int subjects_add_binary(struct subjects *subjects, const char *path, bool is_required,
			struct error *error)
{
	bool any = false;

	for (size_t i = 0; i < ARRAY_SIZE(TOOLCHAINS); i++) {
		struct llvm_compilers compilers;
		struct module *module;
		int r = read_binary(path, TOOLCHAINS[i], &module, &compilers, error);

		if (r < 0)
			return r;
		if (!module)
			continue;

		struct subject *subject = find_or_add(subjects, module->id, TOOLCHAINS[i]);

		if (!subject) {
			TOOLCHAINS[i]->module_destroy(module);
			return error_no_memory(error);
		}
		subject->is_required |= is_required;
		r = adopt(subject, module, path, compilers, error);
		subject_unload(subject);
		if (r < 0)
			return r;
		any = true;
	}
	return any ? 0 : error_set(error, -EINVAL, "%s is not instrumented", path);
}

/* 1 when `path` is the subject's binary. 0, with the reason in `error`, when it is not. */
static int try_path(struct subject *subject, const char *path, struct error *error)
{
	struct llvm_compilers compilers;
	struct module *module;
	int r = read_binary(path, subject->toolchain, &module, &compilers, error);

	if (r == -ENOENT)
		return error_set(error, 0, "%s is gone", path);
	if (r < 0 && r != -ENOEXEC)
		return r == -ENOMEM ? r : 0;
	if (module && !memcmp(module->id, subject->id, MODULE_ID_BYTES))
		return adopt(subject, module, path, compilers, error) ?: 1;
	if (module)
		subject->toolchain->module_destroy(module);
	return error_set(error, 0, "%s has been rebuilt since it ran", path);
}

/* As try_path(), for each file of the same name under a folder. */
static int try_folder(struct subject *subject, const char *folder, struct error *error)
{
	FTS *walk = fts_open((char *[]){(char *)folder, NULL},
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	const char *name = basename(subject_name(subject));
	struct error reason;
	int r = 0;

	if (!walk)
		return error_system(error, -errno, "cannot search %s", folder);
	for (const FTSENT *found; r == 0 && (found = fts_read(walk));)
		if (!strcmp(basename(found->fts_path), name))
			r = try_path(subject, found->fts_path, &reason);
	fts_close(walk);
	if (r < 0)
		*error = reason;
	return r;
}

int subject_load(const struct subjects *subjects, struct subject *subject, struct error *error)
{
	const struct binary_rules *rules = subjects->rules;
	int r = subject->module ? 1 : subject->path ? try_path(subject, subject->path, error) : 0;

	for (size_t i = 0; r == 0 && i < subject->appearance_count; i++) {
		const char *path = json_get_text(subject->appearances[i].entry, "path");
		_cleanup_free_ char *mapped = source_rules_map(rules->sources, path);

		r = mapped ? try_path(subject, path, error) : error_no_memory(error);
		if (r == 0 && strcmp(mapped, path) != 0)
			r = try_path(subject, mapped, error);
	}
	for (size_t i = 0; r == 0 && i < rules->folders.count; i++)
		r = try_folder(subject, rules->folders.items[i], error);
	return r ? MIN(r, 0) : -ESTALE;
}

/* Build tools delete these as soon as they have run, so no copy can be asked for. */
static bool is_throwaway(const char *path)
{
	static const char *const patterns[] = {"*/rustdoctest*/*", "*/conftest", "*/cmTC_*"};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], path, 0) == 0)
			return true;
	return false;
}

int subject_require(const struct subjects *subjects, struct subject *subject, struct error *error)
{
	int r = subject_load(subjects, subject, error);

	if (r != -ESTALE)
		return r;
	if (!subjects->rules->ignore_missing && !is_throwaway(subject_name(subject)))
		return error_set(
			error, r,
			"%s, and its counts mean nothing without it. Run the tests again, say "
			"where a copy is with --binaries, or leave it out with --ignore-missing",
			error->text);
	log_message("%s; leaving it out", error->text);
	return 0;
}

void subject_unload(struct subject *subject)
{
	if (subject->module)
		subject->toolchain->module_destroy(TAKE_PTR(subject->module));
}

const char *subject_name(const struct subject *subject)
{
	if (subject->path || !subject->appearance_count)
		return subject->path ?: "a binary";
	return json_get_text(subject->appearances->entry, "path");
}

static void subject_destroy(struct subject *subject)
{
	subject_unload(subject);
	free(subject->appearances);
	free(subject->counts.items);
	free(subject->path);
	free(subject);
}

void subjects_deinit(struct subjects *subjects)
{
	HASH_DESTROY(subjects->all, subject_destroy);
}
