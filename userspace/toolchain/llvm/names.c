#include "toolchain/llvm/names.h"

#include <errno.h>
#include <md5.h>
#include <zlib.h>

#include "toolchain/llvm/lookup.h"

#define MAX_DEFLATE_RATIO 1032
#define SEPARATOR 1

struct llvm_names {
	struct buffer text; /* each name ends in NUL */
	/* For each function, 1 plus an offset in `text`, or 0. A guess until `exact`. */
	uint32_t *offsets;
	bool exact;
};

DEFINE_CLEANUP(struct llvm_names *, llvm_names_destroy)

uint64_t llvm_names_hash(const void *bytes, size_t size)
{
	uint8_t digest[MD5_DIGEST_LENGTH];
	uint64_t hash;
	MD5_CTX context;

	MD5Init(&context);
	MD5Update(&context, bytes, size);
	MD5Final(digest, &context);
	memcpy(&hash, digest, sizeof(hash));
	return hash;
}

int llvm_names_inflate(struct cursor *cursor, struct buffer *out)
{
	uLongf size = cursor_uleb(cursor);
	uint64_t deflated = cursor_uleb(cursor);
	const void *bytes = cursor_bytes(cursor, deflated ?: size);

	if (!bytes || size > LLVM_MAX_TEXT_BYTES || out->size + size > LLVM_MAX_TEXT_BYTES ||
	    (deflated && size / MAX_DEFLATE_RATIO > deflated))
		return -EBADMSG;
	if (!deflated) {
		buffer_bytes(out, bytes, size);
		return out->failed ? -ENOMEM : 0;
	}

	void *room = buffer_zeros(out, size);
	int status = room ? uncompress(room, &size, bytes, deflated) : Z_MEM_ERROR;

	return status == Z_OK ? 0 : status == Z_MEM_ERROR ? -ENOMEM : -EBADMSG;
}

/* Damage costs only the names from there on. */
static int read_text(const struct llvm_module *module, struct buffer *text)
{
	struct cursor cursor = cursor_make("names", module->names.data, module->names.size);

	while (cursor_left(&cursor)) {
		if (!cursor.data[cursor.offset]) { /* padding between objects */
			cursor_bytes(&cursor, 1);
			continue;
		}

		int r = llvm_names_inflate(&cursor, text);

		if (r == -ENOMEM || !buffer_zeros(text, 1))
			return -ENOMEM;
		if (r < 0)
			break;
	}
	for (size_t i = 0; i < text->size; i++)
		if (text->data[i] == SEPARATOR)
			text->data[i] = 0;
	return 0;
}

/* Names mostly come in the order of the functions, which saves hashing all to find a few. */
static struct llvm_names *names_create(const struct llvm_module *module)
{
	_cleanup_(llvm_names_destroy_p) struct llvm_names *names = calloc(1, sizeof(*names));

	if (!names)
		return NULL;
	names->offsets = calloc(module->function_count, sizeof(*names->offsets));
	if (!names->offsets || read_text(module, &names->text) < 0)
		return NULL;
	for (size_t i = 0, at = 0; i < module->function_count && at < names->text.size; i++) {
		names->offsets[i] = at + 1;
		at += strlen((char *)names->text.data + at) + 1;
	}
	return TAKE_PTR(names);
}

void llvm_names_destroy(struct llvm_names *names)
{
	if (!names)
		return;
	buffer_deinit(&names->text);
	free(names->offsets);
	free(names);
}

static int match_all(const struct llvm_module *module, struct llvm_names *names)
{
	_cleanup_(llvm_lookup_deinit) struct llvm_lookup lookup = {0};

	if (llvm_lookup_init(&lookup, module) < 0)
		return -ENOMEM;
	memset(names->offsets, 0, module->function_count * sizeof(*names->offsets));
	for (size_t at = 0, size; names->text.data && at < names->text.size; at += size + 1) {
		const char *name = (char *)names->text.data + at;

		size = strlen(name);
		if (!size)
			continue;
		for (struct llvm_search search = {.name_hash = llvm_names_hash(name, size)};
		     llvm_lookup_next(&lookup, &search);)
			names->offsets[search.function] = at + 1;
	}
	names->exact = true;
	return 0;
}

static const char *name_at(const struct llvm_names *names, size_t function)
{
	uint32_t offset = names->offsets[function];

	return offset ? (char *)names->text.data + offset - 1 : NULL;
}

const char *llvm_names_get(struct module *base, size_t function)
{
	struct llvm_module *module = llvm_module_of(base);

	if (function >= module->function_count)
		return NULL;
	if (!module->name_index)
		module->name_index = names_create(module);
	if (!module->name_index)
		return NULL;

	const char *name = name_at(module->name_index, function);

	if (module->name_index->exact || (name && llvm_names_hash(name, strlen(name)) ==
							  llvm_module_name_hash(module, function)))
		return name;
	return match_all(module, module->name_index) < 0 ? NULL
							 : name_at(module->name_index, function);
}
