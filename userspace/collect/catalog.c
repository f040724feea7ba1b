#include "collect/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/text.h"
#include "toolchain/tally_files.h"

#define NAME_MAX_STEM 100

const struct cause cause_binary_gone = {
	.id = "binary-gone",
	.is_loss = true,
	.fix = "if it was instrumented, keep it a moment longer; or link it with "
	       "'profkeep flags', and replace it by rename",
};
const struct cause cause_unreadable_module = {
	.id = "unreadable-module",
	.is_loss = true,
	.fix = "make sure that the file is whole, and readable by the user",
};

static void tracked_module_destroy(struct tracked_module *tracked)
{
	struct module *module = tracked->module;

	if (tracked->ledger)
		module->toolchain->delivery->ledger_destroy(tracked->ledger);
	if (tracked->view)
		tally_destroy(tracked->view);
	if (tracked->tally)
		tally_destroy(tracked->tally);
	json_object_put(tracked->description);
	json_object_put(tracked->entry);
	free((char *)module->path);
	free((char *)module->name);
	module->toolchain->module_destroy(module);
	free(tracked);
}
DEFINE_CLEANUP(struct tracked_module *, tracked_module_destroy)

static void binary_destroy(struct binary *binary)
{
	for (size_t i = 0; toolchains[i]; i++)
		if (binary->modules[i])
			toolchains[i]->module_destroy(binary->modules[i]);
	for (size_t i = 0; i < MAX_MODULES_PER_FILE; i++)
		free(binary->placements[i]);
	free(binary->segments);
	free(binary->path);
	free(binary);
}
DEFINE_CLEANUP(struct binary *, binary_destroy)

void catalog_deinit(struct catalog *catalog)
{
	struct binary *binary, *next;

	code_cache_deinit(&catalog->code);
	HASH_DESTROY(catalog->binaries, binary_destroy);
	LL_FOREACH_SAFE(catalog->retired, binary, next)
		binary_destroy(binary);
	catalog->retired = NULL;
	HASH_DESTROY(catalog->tracked, tracked_module_destroy);
}

char *catalog_path_of(int fd)
{
	char link[32], path[PATH_MAX] = "?";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, sizeof(path) - 1);

	if (length > 0)
		path[length] = '\0';
	proc_path_trim_deleted(path);
	return strdup(path);
}

/* Makes a module's `name`: its file's base name, made safe, and 12 digits of its id. */
static char *make_name(const char *path, const char *id)
{
	char *name = text_format("%.*s-%.12s", NAME_MAX_STEM, path_base_name(path), id);
	static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				   "0123456789_.+-";

	/* A leading dot hides a name from a shell's *, and a leading dash makes it an option. */
	for (char *at = name; at && *at; at++)
		if (!strchr(safe, *at) || (at == name && strchr(".-", *at)))
			*at = '_';
	return name;
}

static json_object *describe(const struct tracked_module *tracked, const struct elf_file *elf,
			     const struct protocol_file *file)
{
	_cleanup_json_ json_object *object = json_object_new_object();
	_cleanup_(buffer_deinit) struct buffer build_id = {0};
	const struct module *module = tracked->module;
	json_object *content = json_object_new_object();
	char hex[129] = "";
	struct error ignored;

	if (elf_file_build_id(elf, &build_id, &ignored) == 0)
		text_to_hex(build_id.data, MIN(build_id.size, sizeof(hex) / 2), hex);

	bool ok = json_set_text(object, "path", module->path) &&
		  json_set_text(object, "name", module->name) &&
		  json_set_text(object, "id", tracked->id) &&
		  json_set_text(object, "toolchain", module->toolchain->name);

	ok = json_set(object, "content", content) && ok &&
	     json_set_u64(content, "size", file->size) &&
	     json_set_u64(content, "modified_ns", file->modified_ns) &&
	     json_set_text(content, "build_id", hex);
	return ok ? TAKE_PTR(object) : NULL;
}

/* Finds or adds the tracked module that has the id of `module`. Takes over `module`. */
static int track_module(struct catalog *catalog, struct module *module, const struct elf_file *elf,
			const struct protocol_file *file, struct tracked_module **out,
			struct error *error)
{
	_cleanup_(tracked_module_destroy_p) struct tracked_module *tracked =
		calloc(1, sizeof(*tracked));
	const struct toolchain *toolchain = module->toolchain;

	if (!tracked) {
		toolchain->module_destroy(module);
		return error_no_memory(error);
	}
	tracked->module = module;
	tracked->is_stale = true;
	text_to_hex(module->id, MODULE_ID_BYTES, tracked->id);
	HASH_FIND_STR(catalog->tracked, tracked->id, *out);
	if (*out)
		return 0;
	if (HASH_COUNT(catalog->tracked) >= CATALOG_MAX_MODULES)
		return error_set(error, -E2BIG, "the run has reached the limit of %d modules",
				 CATALOG_MAX_MODULES);

	json_object *earlier = json_get(catalog->earlier, tracked->id, json_type_object);
	const char *earlier_path = json_get_text(earlier, "path");

	module->path = strdup(elf->path);
	module->name = make_name(earlier_path ? earlier_path : elf->path, tracked->id);
	if (!module->path || !module->name ||
	    !(tracked->description = describe(tracked, elf, file)))
		return error_no_memory(error);

	int r = toolchain->tally_create(module, catalog->mend, &tracked->tally, error);

	if (r == 0 && toolchain->delivery)
		r = toolchain->delivery->ledger_create(module, catalog->mend, &tracked->ledger,
						       error);
	if (r == 0 && toolchain->module_keep)
		r = toolchain->module_keep(module, elf, catalog->dir_fd, error);
	if (r == 0 && earlier)
		r = tally_load(tracked->tally, catalog->dir_fd, earlier, error);
	if (r < 0)
		return r;
	HASH_ADD_STR(catalog->tracked, id, tracked);
	if (HASH_ADD_FAILED(tracked))
		return error_no_memory(error);
	/* Until the module is written again, the earlier entry describes its files. */
	tracked->entry = json_object_get(earlier);
	if (earlier)
		json_object_object_del(catalog->earlier, tracked->id);
	*out = TAKE_PTR(tracked);
	return 0;
}

/* Finds the addresses by which BPF places the file in memory; see enum anchor_kind. */
static void find_anchors(const struct elf_file *elf, struct binary *binary)
{
	uint64_t *anchors = binary->anchors;

	binary->first_address = anchors[ANCHOR_PROGRAM] = anchors[ANCHOR_LIBRARY] = UINT64_MAX;
	for (const Elf64_Phdr *segment = elf->segments;
	     segment < elf->segments + elf->segment_count; segment++) {
		uint64_t page = ALIGN_DOWN(segment->p_vaddr, getpagesize());

		if (segment->p_type != PT_LOAD)
			continue;
		binary->first_address = MIN(binary->first_address, page);
		if (segment->p_flags & PF_X)
			anchors[ANCHOR_PROGRAM] = MIN(anchors[ANCHOR_PROGRAM], segment->p_vaddr);
		if (segment->p_flags & PF_W)
			anchors[ANCHOR_LIBRARY] = MIN(anchors[ANCHOR_LIBRARY], page);
	}
	anchors[ANCHOR_CODE] = ALIGN_DOWN(anchors[ANCHOR_PROGRAM], getpagesize());
}

static int keep_segments(struct binary *binary, const struct elf_file *elf, struct error *error)
{
	if (binary->segments || !elf->segment_count)
		return 0;
	binary->segments = calloc(elf->segment_count, sizeof(*binary->segments));
	if (!binary->segments)
		return error_no_memory(error);
	memcpy(binary->segments, elf->segments, elf->segment_count * sizeof(*binary->segments));
	binary->segment_count = elf->segment_count;
	return 0;
}

static int keep_placement(struct binary *binary, size_t index, const struct module *module,
			  struct error *error)
{
	struct placement *placement = binary->placements[index];

	if (!placement)
		placement = malloc(sizeof(*placement));
	if (!placement)
		return error_no_memory(error);
	placement->stock = module->stock;
	memcpy(placement->sections, module->sections, sizeof(placement->sections));
	placement->section_count = module->section_count;
	binary->placements[index] = placement;
	return 0;
}

/* Marks a binary as unusable. That is a loss only if the binary is being collected. */
static void reject(struct catalog *catalog, struct binary *binary, int code,
		   const struct error *error)
{
	const struct cause *cause = &cause_unreadable_module;

	if (code == -ENOTSUP)
		cause = &cause_unsupported_module;
	else if (code == -ESTALE)
		cause = &cause_binary_gone;
	binary->is_unusable = true;
	binary->is_overwritten |= code == -ESTALE;
	if (binary->is_collected && !(binary->is_overwritten && binary->hides_overwriting))
		findings_add(catalog->findings, cause, binary->path, "%s", error->text);
}

/*
 * Whether the file is as it was before it was parsed. If a file was overwritten in place, the old
 * program's counts would be read with the new program's metadata.
 */
static bool is_unchanged(int fd, const struct identity *before, const char *path_before)
{
	struct identity now;

	if (!identity_read(fd, &now) ||
	    memcmp(&now.key.file, &before->key.file, sizeof(now.key.file)) != 0)
		return false;
	if (now.key.changed_ns == before->key.changed_ns)
		return true;

	_cleanup_free_ char *path = catalog_path_of(fd);

	/* An unlink, a link, a chmod, a chown or a rename explains the new change time. */
	return now.link_count != before->link_count || now.mode != before->mode ||
	       now.owner != before->owner || (path && strcmp(path, path_before) != 0);
}

static int overwritten(struct error *error)
{
	return error_set(error, -ESTALE, "it was overwritten before the agent had read it");
}

/* Reads the module of the toolchain at `index`, if the file has one. */
static int read_module(struct catalog *catalog, struct binary *binary, size_t index,
		       const struct elf_file *elf, const struct identity *identity,
		       struct error *error)
{
	const struct toolchain *toolchain = toolchains[index];
	struct module *module = TAKE_PTR(binary->modules[index]);
	int r = module ? 0 : toolchain->module_create(elf, &module, error);

	binary->has_module[index] = module || r == -ENOTSUP;
	if (!is_unchanged(elf->fd, identity, elf->path))
		r = overwritten(error);
	if (r == 0 && module)
		r = keep_segments(binary, elf, error);
	if (r == 0 && module)
		r = keep_placement(binary, index, module, error);
	if (!module)
		return r;
	binary->homes[index] = module->home;
	binary->has_runtime &= !module->lacks_runtime;
	if (r == 0 && binary->is_collected) {
		r = track_module(catalog, module, elf, &binary->file, &binary->tracked[index],
				 error);
		if (r == 0)
			binary->tracked[index]->has_runtime = binary->has_runtime;
	} else if (r == 0 && binary->has_runtime) {
		/* Keep the module: its region is about to come, and parsing again is slow. */
		binary->modules[index] = module;
	} else {
		toolchain->module_destroy(module);
	}
	return r;
}

/* A module that dumps has its own facts about resets, whichever toolchain's functions it names. */
static bool resets_others(const struct binary *binary, const struct elf_file *elf)
{
	for (size_t i = 0; toolchains[i]; i++)
		if (binary->has_module[i] && toolchains[i]->stock_runtime->dump)
			return false;
	for (size_t i = 0; toolchains[i]; i++)
		if (toolchains[i]->resets_others && toolchains[i]->resets_others(elf))
			return true;
	return false;
}

static void read_modules(struct catalog *catalog, struct binary *binary, int fd,
			 const struct identity *identity)
{
	_cleanup_free_ char *path = binary->is_copy ? strdup(binary->path) : catalog_path_of(fd);
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	struct error error;

	/*
	 * Leave the access time alone, since identity_is_as_run() uses it as evidence. The kernel
	 * allows O_NOATIME only to the file's owner, or with CAP_FOWNER.
	 */
	fcntl(fd, F_SETFL, O_NOATIME);

	int r = path ? elf_file_create(fd, path, &elf, &error) : error_no_memory(&error);

	if (r < 0) {
		if (path && !is_unchanged(fd, identity, path))
			r = overwritten(&error);
		if (r != -ENOEXEC)
			reject(catalog, binary, r, &error);
		return;
	}
	elf->allows_deferring = true;
	find_anchors(elf, binary);
	binary->has_runtime = elf_file_section(elf, ".note.profkeep");
	for (size_t i = 0; toolchains[i]; i++) {
		r = read_module(catalog, binary, i, elf, identity, &error);
		if (r < 0)
			reject(catalog, binary, r, &error);
	}
	if (resets_others(binary, elf))
		catalog->resetter = binary;
	if (binary_needs_stacks(binary))
		code_cache_hold(&catalog->code, binary, fd, catalog->dir_fd);
}

/* The binary with this key, or NULL. A binary whose key cannot be trusted is retired instead. */
static struct binary *find_binary(struct catalog *catalog, const struct identity_key *key)
{
	struct binary *binary;

	HASH_FIND(hh, catalog->binaries, key, sizeof(*key), binary);
	if (!binary || !binary->is_fresh)
		return binary;
	/* The file may have changed again, within the clock tick in which it was read. */
	HASH_DEL(catalog->binaries, binary);
	LL_PREPEND(catalog->retired, binary);
	return NULL;
}

static struct binary *add_binary(struct catalog *catalog, int fd, const char *original_path,
				 const struct identity *identity)
{
	_cleanup_(binary_destroy_p) struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary)
		return NULL;
	binary->file = identity->key.file;
	binary->key = identity->key;
	binary->is_fresh = identity->is_fresh;
	binary->is_copy = original_path;
	binary->path = original_path ? strdup(original_path) : catalog_path_of(fd);
	if (!binary->path)
		return NULL;
	HASH_ADD(hh, catalog->binaries, key, sizeof(binary->key), binary);
	return HASH_ADD_FAILED(binary) ? NULL : TAKE_PTR(binary);
}

/* How to collect a file. All but `fd` may be 0. */
struct reading {
	int fd;
	int open_error;		   /* a negative errno when `fd` is only an O_PATH descriptor */
	const char *original_path; /* when `fd` is a copy */
	bool hides_overwriting;
};

static struct binary *collect(struct catalog *catalog, struct reading reading,
			      const struct identity *identity)
{
	struct binary *binary = find_binary(catalog, &identity->key);
	struct error error;

	if (!binary)
		binary = add_binary(catalog, reading.fd, reading.original_path, identity);
	if (!binary || binary->is_collected)
		return binary;
	binary->is_collected = true;
	binary->is_unusable = binary->is_overwritten = false;
	binary->hides_overwriting = reading.hides_overwriting;
	if (reading.open_error) {
		error_write(&error, reading.open_error,
			    "cannot read it to see whether it is instrumented");
		reject(catalog, binary, reading.open_error, &error);
	} else {
		read_modules(catalog, binary, reading.fd, identity);
	}
	return binary;
}

/* Accepts NULL. */
static struct binary *make_lasting(struct binary *binary)
{
	if (binary)
		binary->is_lasting = true;
	return binary;
}

struct binary *catalog_read(struct catalog *catalog, int fd)
{
	return make_lasting(catalog_read_copy(catalog, fd, NULL));
}

struct binary *catalog_read_copy(struct catalog *catalog, int fd, const char *path)
{
	struct identity identity;

	if (!identity_read(fd, &identity))
		return NULL;
	return collect(catalog, (struct reading){.fd = fd, .original_path = path}, &identity);
}

int catalog_read_version(struct catalog *catalog, int path_fd, const struct file_key *key,
			 struct binary **out)
{
	struct identity identity;

	*out = NULL;
	/* Opening a FIFO or a device could wait, or do harm. */
	if (!identity_read(path_fd, &identity))
		return 0;

	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);
	struct reading reading = {
		.fd = fd < 0 ? path_fd : fd, .open_error = MIN(fd, 0), .hides_overwriting = key};

	if (!identity_read(reading.fd, &identity))
		return 0;
	if (key && (identity.key.file.size != key->size ||
		    identity.key.file.modified_ns != key->modified_ns))
		return -ESTALE;
	*out = collect(catalog, reading, &identity);
	return key && *out && (*out)->is_overwritten ? -ESTALE : 0;
}

struct binary *catalog_read_path(struct catalog *catalog, int path_fd)
{
	struct binary *binary;

	catalog_read_version(catalog, path_fd, NULL, &binary);
	return make_lasting(binary);
}

const struct binary *catalog_inspect(struct catalog *catalog, int fd)
{
	struct identity identity;

	if (!identity_read(fd, &identity))
		return NULL;

	struct binary *binary = find_binary(catalog, &identity.key);

	if (binary)
		return make_lasting(binary);
	binary = add_binary(catalog, fd, NULL, &identity);
	if (binary)
		read_modules(catalog, binary, fd, &identity);
	return make_lasting(binary);
}

void catalog_read_deferred_facts(struct catalog *catalog, const struct binary *binary)
{
	for (size_t i = 0; toolchains[i]; i++) {
		if (!binary->tracked[i] || !binary->placements[i]->stock.is_deferred)
			continue;

		struct stock_facts *facts = &binary->placements[i]->stock;
		const struct elf_file *elf = code_cache_file(&catalog->code, binary);
		struct stock_facts found;

		facts->is_deferred = false;
		if (!elf)
			continue;
		toolchains[i]->read_deferred_facts(binary->tracked[i]->module, elf, &found);
		found.run_once_candidate = facts->run_once_candidate;
		/* This checks that the file has not been overwritten meanwhile. */
		if (code_cache_file(&catalog->code, binary))
			*facts = found;
		code_cache_rest(&catalog->code);
	}
}

bool catalog_may_forget(const struct catalog *catalog, const struct binary *binary)
{
	return !binary->is_lasting && binary != catalog->resetter &&
	       !binary_is_instrumented(binary);
}

void catalog_forget_doomed(struct catalog *catalog)
{
	struct binary *binary, *next;

	HASH_ITER(hh, catalog->binaries, binary, next) {
		if (!binary->is_doomed)
			continue;
		HASH_DEL(catalog->binaries, binary); /* NOLINT: the table has the binary */
		binary_destroy(binary);
	}
	for (struct binary **link = &catalog->retired; *link;) {
		binary = *link;
		if (binary->is_doomed) {
			*link = binary->next;
			binary_destroy(binary);
		} else {
			link = &binary->next;
		}
	}
}

bool binary_is_instrumented(const struct binary *binary)
{
	for (size_t i = 0; toolchains[i]; i++)
		if (binary->has_module[i])
			return true;
	return false;
}

bool binary_needs_stacks(const struct binary *binary)
{
	for (size_t i = 0; toolchains[i]; i++)
		if (binary->tracked[i] && toolchains[i]->explain_call)
			return true;
	return false;
}

const Elf64_Phdr *binary_find_code(const struct binary *binary, uint64_t offset, uint64_t address,
				   uint64_t *bias)
{
	for (size_t i = 0; i < binary->segment_count; i++) {
		const Elf64_Phdr *segment = &binary->segments[i];

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) ||
		    offset < ALIGN_DOWN(segment->p_offset, getpagesize()) ||
		    offset >= segment->p_offset + segment->p_filesz)
			continue;
		*bias = address - (segment->p_vaddr - segment->p_offset + offset);
		return segment;
	}
	return NULL;
}
