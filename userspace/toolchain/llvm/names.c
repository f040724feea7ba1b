#include "toolchain/llvm/names.h"

#include <errno.h>
#include <md5.h>
#include <zlib.h>

#include "base/array.h"
#include "toolchain/llvm/lookup.h"

/* The most that zlib can compress. A block that claims more is damaged. */
#define MAX_DEFLATE_RATIO 1032
/* The byte between two names of a block. */
#define SEPARATOR 1

struct llvm_names {
	struct buffer text; /* each name ends in NUL */
	uint32_t *offsets;  /* of each name in `text` */
	size_t count;
	size_t capacity;
	struct llvm_lookup by_hash; /* empty until a name is needed that is out of order */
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
	const void *bytes = cursor_bytes(cursor, deflated ? deflated : size);

	if (!bytes || size > LLVM_MAX_TEXT_BYTES || out->size + size > LLVM_MAX_TEXT_BYTES ||
	    (deflated && size / MAX_DEFLATE_RATIO > deflated))
		return -EBADMSG;
	if (!deflated) {
		buffer_bytes(out, bytes, size);
		return out->failed ? -ENOMEM : 0;
	}

	void *room = buffer_zeros(out, size);
	int status = room ? uncompress(room, &size, bytes, deflated) : Z_MEM_ERROR;

	if (status == Z_MEM_ERROR)
		return -ENOMEM;
	return status == Z_OK ? 0 : -EBADMSG;
}

/* Inflates each object file's names. After a damaged place, the rest of the names are left out. */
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

static struct llvm_names *names_create(const struct llvm_module *module)
{
	_cleanup_(llvm_names_destroy_p) struct llvm_names *names = calloc(1, sizeof(*names));

	if (!names || read_text(module, &names->text) < 0)
		return NULL;
	for (size_t at = 0; at < names->text.size; at++) {
		if (!names->text.data[at])
			continue;
		if (ARRAY_RESERVE(names->offsets, names->capacity, names->count + 1) < 0)
			return NULL;
		names->offsets[names->count++] = at;
		at += strlen((char *)names->text.data + at);
	}
	return TAKE_PTR(names);
}

void llvm_names_destroy(struct llvm_names *names)
{
	if (!names)
		return;
	buffer_deinit(&names->text);
	llvm_lookup_deinit(&names->by_hash);
	free(names->offsets);
	free(names);
}

/* NULL when out of memory. */
static struct llvm_names *names_of(struct llvm_module *module)
{
	if (!module->name_index)
		module->name_index = names_create(module);
	return module->name_index;
}

static const char *name_at(const struct llvm_names *names, size_t index)
{
	return (char *)names->text.data + names->offsets[index];
}

static uint64_t hash_at(const struct llvm_names *names, size_t index)
{
	return llvm_names_hash(name_at(names, index), strlen(name_at(names, index)));
}

const struct llvm_lookup *llvm_names_by_hash(struct llvm_module *module)
{
	struct llvm_names *names = names_of(module);

	if (!names)
		return NULL;
	if (!names->by_hash.items) {
		if (llvm_lookup_init(&names->by_hash, names->count) < 0)
			return NULL;
		for (size_t i = 0; i < names->count; i++)
			llvm_lookup_add(&names->by_hash, hash_at(names, i));
	}
	return &names->by_hash;
}

int llvm_names_find(struct llvm_module *module, uint64_t hash, const char **name)
{
	const struct llvm_lookup *by_hash = llvm_names_by_hash(module);
	struct llvm_search search = {.key = hash};

	if (!by_hash)
		return -ENOMEM;
	*name = NULL;
	if (llvm_lookup_next(by_hash, &search))
		*name = name_at(module->name_index, search.item);
	return 0;
}

const char *llvm_names_get(struct module *base, size_t function)
{
	struct llvm_module *module = llvm_module_of(base);
	const char *name = NULL;

	if (function >= module->function_count || !names_of(module))
		return NULL;

	const struct llvm_names *names = module->name_index;
	uint64_t hash = llvm_module_name_hash(module, function);

	/*
	 * Names mostly come in the order of the functions. Trying that position first avoids
	 * hashing every name to find a few.
	 */
	if (!names->by_hash.items && function < names->count && hash_at(names, function) == hash)
		return name_at(names, function);
	llvm_names_find(module, hash, &name);
	return name;
}

const char *llvm_names_without_file(const char *name)
{
	const char *end = name + strlen(name);

	/* An Objective-C method, "-[Class selector:]", has colons of its own. */
	if (end > name && end[-1] == ']' && strrchr(name, '['))
		end = strrchr(name, '[');
	while (end > name && end[-1] != ':' && end[-1] != ';')
		end--;
	return *end ? end : name;
}
