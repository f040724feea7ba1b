#include "collect/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "toolchain/gcov/gcov.h"
#include "toolchain/llvm/llvm.h"

#define NAME_MAX_STEM 100

const struct toolchain *const toolchains[] = {&toolchain_llvm, &toolchain_gcov, NULL};
_Static_assert(ARRAY_SIZE(toolchains) <= MAX_MODULES_PER_FILE + 1, "BPF has a bit for each");

const struct cause cause_binary_gone = {
	"binary-gone", true,
	"if it was instrumented, keep it a moment longer; or link it with 'profkeep flags', and "
	"replace it by rename"};
static const struct cause unsupported = {
	"unsupported-module", true,
	"build it with a supported compiler and options, or keep what its own runtime writes "
	"(for LLVM, by setting LLVM_PROFILE_FILE)"};
static const struct cause unreadable = {
	"unreadable-module", true, "make sure that the file is whole, and readable by the user"};

static void account_destroy(struct account *account)
{
	struct module *module = account->module;

	if (account->view)
		module->toolchain->tally_destroy(account->view);
	if (account->tally)
		module->toolchain->tally_destroy(account->tally);
	json_object_put(account->description);
	json_object_put(account->entry);
	free((char *)module->path);
	free((char *)module->name);
	module->toolchain->module_destroy(module);
	free(account);
}
DEFINE_CLEANUP(struct account *, account_destroy)

void catalog_deinit(struct catalog *catalog)
{
	HASH_DESTROY(catalog->binaries, free);
	HASH_DESTROY(catalog->sighted, free);
	HASH_DESTROY(catalog->accounts, account_destroy);
}

struct binary *catalog_find(const struct catalog *catalog, const struct protocol_file *file)
{
	struct binary *binary;

	HASH_FIND(hh, catalog->binaries, file, sizeof(*file), binary);
	return binary;
}

char *catalog_path_of(int fd)
{
	static const char deleted[] = " (deleted)";
	char link[32], path[PATH_MAX] = "?";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, sizeof(path) - 1);

	if (length > 0)
		path[length] = '\0';
	if (text_ends_with(path, deleted))
		path[strlen(path) - strlen(deleted)] = '\0';
	return strdup(path);
}

static void put_hex(char *out, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sprintf(out + 2 * i, "%02x", bytes[i]);
}

static char *make_name(const char *path, const char *id)
{
	const char *slash = strrchr(path, '/');
	char *name = text_format("%.*s-%.12s", NAME_MAX_STEM, slash ? slash + 1 : path, id);
	static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				   "0123456789_.+-";

	/* A leading dot would hide it from *.profraw, and a leading dash make it an option. */
	for (char *at = name; at && *at; at++)
		if (!strchr(safe, *at) || (at == name && strchr(".-", *at)))
			*at = '_';
	return name;
}

static json_object *describe(const struct account *account, const struct elf_file *elf,
			     const struct protocol_file *file)
{
	_cleanup_json_ json_object *object = json_object_new_object();
	_cleanup_(buffer_deinit) struct buffer build_id = {0};
	const struct module *module = account->module;
	json_object *content = json_object_new_object();
	char hex[129] = "";
	struct error ignored;

	if (elf_file_build_id(elf, &build_id, &ignored) == 0)
		put_hex(hex, build_id.data, MIN(build_id.size, sizeof(hex) / 2));

	bool ok = json_set_text(object, "path", module->path) &&
		  json_set_text(object, "name", module->name) &&
		  json_set_text(object, "id", account->id) &&
		  json_set_text(object, "toolchain", module->toolchain->name);

	ok = json_set(object, "content", content) && ok &&
	     json_set_u64(content, "size", file->size) &&
	     json_set_u64(content, "modified_ns", file->modified_ns) &&
	     json_set_text(content, "build_id", hex);
	return ok ? TAKE_PTR(object) : NULL;
}

/* Takes over `module`. */
static int open_account(struct catalog *catalog, struct module *module, const struct elf_file *elf,
			const struct protocol_file *file, struct account **out, struct error *error)
{
	_cleanup_(account_destroy_p) struct account *account = calloc(1, sizeof(*account));
	const struct toolchain *toolchain = module->toolchain;

	if (!account) {
		toolchain->module_destroy(module);
		return error_no_memory(error);
	}
	account->module = module;
	account->is_stale = true;
	put_hex(account->id, module->id, MODULE_ID_BYTES);
	HASH_FIND_STR(catalog->accounts, account->id, *out);
	if (*out)
		return 0;
	if (HASH_COUNT(catalog->accounts) >= CATALOG_MAX_MODULES)
		return error_set(error, -E2BIG, "the run has reached the limit of %d modules",
				 CATALOG_MAX_MODULES);

	json_object *earlier = json_get(catalog->earlier, account->id, json_type_object);

	module->path = strdup(elf->path);
	module->name = make_name(json_get_text(earlier, "path") ?: elf->path, account->id);
	if (!module->path || !module->name ||
	    !(account->description = describe(account, elf, file)))
		return error_no_memory(error);

	int r = toolchain->tally_create(module, catalog->mend, &account->tally, error);

	if (r == 0 && earlier)
		r = toolchain->tally_load(account->tally, catalog->dir_fd, earlier, error);
	if (r < 0)
		return r;
	HASH_ADD_STR(catalog->accounts, id, account);
	if (HASH_ADD_FAILED(account))
		return error_no_memory(error);
	/* Until it is written again, the earlier entry is what describes its files. */
	account->entry = json_object_get(earlier);
	if (earlier)
		json_object_object_del(catalog->earlier, account->id);
	*out = TAKE_PTR(account);
	return 0;
}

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
}

static void reject(struct catalog *catalog, struct binary *binary, const char *path, int code,
		   const struct error *error)
{
	binary->is_unusable = true;
	findings_add(catalog->findings,
		     code == -ENOTSUP  ? &unsupported
		     : code == -ESTALE ? &cause_binary_gone
				       : &unreadable,
		     path, "%s", error->text);
}

static bool identify(int fd, struct protocol_file *file)
{
	struct stat status;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return false;
	*file = (struct protocol_file){
		.device = status.st_dev,
		.inode = status.st_ino,
		.size = status.st_size,
		.modified_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec,
	};
	return true;
}

/* A file that is overwritten in place would lend its new metadata to the old program's counts. */
static int check_unchanged(int fd, const struct binary *binary, struct error *error)
{
	struct protocol_file now;

	if (identify(fd, &now) && !memcmp(&now, &binary->file, sizeof(now)))
		return 0;
	return error_set(error, -ESTALE, "it was overwritten before the agent had read it");
}

static void read_modules(struct catalog *catalog, struct binary *binary, int fd)
{
	_cleanup_free_ char *path = catalog_path_of(fd);
	_cleanup_(elf_file_destroy_p) struct elf_file *elf = NULL;
	struct error error;
	int r = path ? elf_file_create(fd, path, &elf, &error) : error_no_memory(&error);

	if (r < 0) {
		r = check_unchanged(fd, binary, &error) ?: r;
		if (r != -ENOEXEC)
			reject(catalog, binary, path, r, &error);
		return;
	}
	find_anchors(elf, binary);
	binary->has_runtime = elf_file_section(elf, ".note.profkeep");
	for (size_t i = 0; toolchains[i]; i++) {
		struct module *module = NULL;

		r = toolchains[i]->module_create(elf, &module, &error);
		r = check_unchanged(fd, binary, &error) ?: r;
		if (r < 0 && module)
			toolchains[i]->module_destroy(module);
		if (r == 0 && module)
			r = open_account(catalog, module, elf, &binary->file, &binary->accounts[i],
					 &error);
		if (r < 0)
			reject(catalog, binary, path, r, &error);
	}
}

static struct binary *add_binary(struct catalog *catalog, const struct protocol_file *file)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary)
		return NULL;
	binary->file = *file;
	HASH_ADD(hh, catalog->binaries, file, sizeof(*file), binary);
	if (HASH_ADD_FAILED(binary))
		free(TAKE_PTR(binary));
	return binary;
}

struct binary *catalog_read(struct catalog *catalog, int fd, const struct protocol_file *file)
{
	struct binary *binary = file ? catalog_find(catalog, file) : NULL;
	struct protocol_file actual;

	if (binary || !identify(fd, &actual))
		return binary;
	binary = catalog_find(catalog, file ?: &actual);
	if (!binary && (binary = add_binary(catalog, file ?: &actual)))
		read_modules(catalog, binary, fd);
	return binary;
}

struct binary *catalog_read_path(struct catalog *catalog, int path_fd)
{
	struct protocol_file file;

	if (!identify(path_fd, &file))
		return NULL;

	struct binary *binary = catalog_find(catalog, &file);

	if (binary || !(binary = add_binary(catalog, &file)))
		return binary;

	_cleanup_close_ int fd = file_reopen(path_fd, O_RDONLY);

	if (fd >= 0) {
		read_modules(catalog, binary, fd);
		return binary;
	}

	_cleanup_free_ char *path = catalog_path_of(path_fd);
	struct error error;

	reject(catalog, binary, path,
	       error_system(&error, fd, "cannot read it to see whether it is instrumented"),
	       &error);
	return binary;
}
