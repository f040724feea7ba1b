#include "toolchain/llvm/objects.h"

#include <errno.h>
#include <xxhash.h>

#include "toolchain/llvm/definitions.h"
#include "toolchain/llvm/evaluation.h"
#include "toolchain/llvm/lines_file.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/sources.h"

/* Bitcode has the names of its symbols as plain text, and this one is for __llvm_covmap. */
#define MAPPING_SYMBOL "__llvm_coverage_mapping"
#define FUNCTION_SYMBOL "__covrec_"

static const struct {
	const char *name;
	size_t alignment;
	size_t member; /* the offset of its buffer in struct llvm_module */
} SECTIONS[] = {
	{"__llvm_covmap", 8, offsetof(struct llvm_module, covmap)},
	{"__llvm_covfun", 8, offsetof(struct llvm_module, covfun)},
	{"__llvm_prf_names", 1, offsetof(struct llvm_module, names)},
};

/* What the set of known code has of one entry of __llvm_covfun. */
struct entry_keys {
	/*
	 * These two are known only for a real mapping. A header's static function has another name
	 * in each unit, so it goes by the extent of its body.
	 */
	uint64_t function; /* its name and its file */
	uint64_t body;	   /* its file and that extent; the same as `function` if there is none */
	uint64_t mapping;  /* its name, all its files, and its regions */
};

static struct buffer *section_of(struct llvm_module *module, size_t index)
{
	return (struct buffer *)((char *)module + SECTIONS[index].member);
}

static int pack(struct llvm_module *module, struct buffer *bytes)
{
	bytes->size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(SECTIONS); i++) {
		const struct buffer *section = section_of(module, i);

		if (section->failed)
			return -ENOMEM;
		buffer_uint(bytes, section->size, sizeof(uint64_t));
		buffer_bytes(bytes, section->data, section->size);
	}
	return bytes->failed ? -ENOMEM : 0;
}

/* Makes a module that has mappings and no counters. Destroy *out after a failure too. */
static int unpack(const struct object_tables *tables, struct module **out, struct error *error)
{
	struct cursor cursor = cursor_make(tables->path, tables->bytes.data, tables->bytes.size);
	struct llvm_module *module = calloc(1, sizeof(*module));

	if (!module)
		return error_no_memory(error);
	*out = &module->base;
	module->base = (struct module){.toolchain = &toolchain_llvm, .path = tables->path};
	for (size_t i = 0; i < ARRAY_SIZE(SECTIONS); i++) {
		uint64_t size = cursor_u64(&cursor);
		const void *data = cursor_bytes(&cursor, size);

		if (!data || size > ELF_MAX_SECTION_BYTES)
			return cursor_fail(&cursor, error, "its line tables are damaged");
		buffer_bytes(section_of(module, i), data, size);
		if (section_of(module, i)->failed)
			return error_no_memory(error);
	}
	return llvm_sources_load(module, error);
}

static int check_bitcode(const struct object_file *file, struct error *error)
{
	if (!memmem(file->data, file->size, MAPPING_SYMBOL, strlen(MAPPING_SYMBOL)) &&
	    !memmem(file->data, file->size, FUNCTION_SYMBOL, strlen(FUNCTION_SYMBOL)))
		return 0;
	return error_set(error, -ENOTSUP,
			 "%s holds bitcode, whose line tables appear only once it is linked; build "
			 "without link-time optimisation, or name the linked program",
			 file->path);
}

static int read_file(const struct object_file *file, struct tables_sink *sink, struct error *error)
{
	if (file->kind == OBJECT_BITCODE)
		return check_bitcode(file, error);

	struct llvm_module *module = calloc(1, sizeof(*module));

	if (!module)
		return error_no_memory(error);

	_cleanup_(llvm_module_destroy_p) struct module *owner _unused_ = &module->base;
	_cleanup_(object_tables_deinit) struct object_tables tables = {.toolchain =
									       &toolchain_llvm};

	for (size_t i = 0; i < file->section_count; i++) {
		for (size_t kind = 0; kind < ARRAY_SIZE(SECTIONS); kind++) {
			if (strcmp(file->sections[i].name, SECTIONS[kind].name) != 0)
				continue;
			buffer_bytes(section_of(module, kind), file->sections[i].data,
				     file->sections[i].size);
			buffer_align(section_of(module, kind), SECTIONS[kind].alignment);
		}
	}
	tables.path = strdup(file->path);
	if (!tables.path || pack(module, &tables.bytes) < 0)
		return error_no_memory(error);
	if (!module->covfun.size)
		return module->covmap.size != 0;

	int r = sink->add(sink, &tables, error);

	return r < 0 ? r : 1;
}

static uint64_t mix(uint64_t key, uint64_t value)
{
	return XXH3_64bits_withSeed(&value, sizeof(value), key);
}

/*
 * A key for the extent of the first region in `file`, from the part of a mapping after its files. 0
 * for an extent of one line, which several functions may share, as those of one macro do.
 */
static uint64_t key_of_body(struct cursor encoded, uint64_t file)
{
	uint64_t extent[4]; /* a line, a column, how many lines further it ends, and a column */

	for (uint64_t terms = 2 * cursor_uleb(&encoded); terms && !encoded.failed; terms--)
		cursor_uleb(&encoded);
	cursor_uleb(&encoded); /* the number of regions */
	cursor_uleb(&encoded); /* the first one's term */
	for (size_t i = 0; i < ARRAY_SIZE(extent); i++)
		extent[i] = cursor_uleb(&encoded);
	return extent[2] ? XXH3_64bits_withSeed(extent, sizeof(extent), file) : 0;
}

/* A mapping numbers its files within its unit, so the keys take their paths instead. */
static int find_keys(struct llvm_module *module, const struct llvm_covfun_entry *entry,
		     struct entry_keys *keys)
{
	struct llvm_search search = {.key = entry->unit_hash};
	struct cursor encoded = entry->encoded;
	uint64_t file_count = cursor_uleb(&encoded);

	if (!file_count || !llvm_lookup_next(&module->sources->unit_by_hash, &search))
		return -EBADMSG;

	const struct llvm_unit *unit = &module->sources->units[search.item];

	uint64_t first_file = 0;

	keys->mapping = entry->name_hash;
	for (uint64_t i = 0; i < file_count; i++) {
		uint64_t index = cursor_uleb(&encoded), identity;

		if (encoded.failed || index >= unit->source_count)
			return -EBADMSG;
		if (llvm_sources_identity(module->sources, unit->first_source + index, &identity) <
		    0)
			return -ENOMEM;
		keys->mapping = mix(keys->mapping, identity);
		if (i == 0)
			first_file = identity;
	}
	keys->function = mix(first_file, entry->name_hash);
	keys->body = key_of_body(encoded, first_file);
	if (!keys->body)
		keys->body = keys->function;
	keys->mapping = XXH3_64bits_withSeed(encoded.data + encoded.offset, cursor_left(&encoded),
					     keys->mapping);
	return 0;
}

static bool has_function(const struct key_set *known, const struct entry_keys *keys)
{
	return key_set_has(known, keys->function) || key_set_has(known, keys->body);
}

int llvm_objects_has_real_mapping(struct llvm_module *module, const struct llvm_covfun_entry *entry,
				  const struct key_set *known)
{
	struct entry_keys keys = {0};
	int r = find_keys(module, entry, &keys);

	if (r < 0)
		return r == -ENOMEM ? r : 0;
	return has_function(known, &keys);
}

static int add_keys(struct key_set *known, const struct llvm_covfun_entry *entry,
		    const struct entry_keys *keys, bool for_trimming)
{
	if (!llvm_covfun_is_placeholder(entry) &&
	    (key_set_add(known, keys->function) < 0 || key_set_add(known, keys->body) < 0))
		return -ENOMEM;
	return for_trimming && key_set_add(known, keys->mapping) < 0 ? -ENOMEM : 0;
}

/*
 * The linker keeps one mapping for all functions of a name, and the counts of the others are lost;
 * see namesakes.h. An object still has such a mapping, but its function must not show as never run.
 * So these names are known, and so are the units that were linked. 0 or -ENOMEM.
 */
static int add_namesakes(struct llvm_module *module, struct key_set *known)
{
	const struct llvm_lookup *units = &module->sources->unit_by_hash;

	for (size_t i = 0; i < module->definitions->count; i++) {
		const struct llvm_definition *definition = &module->definitions->items[i];

		if (definition->has_namesake &&
		    key_set_add(known, llvm_covfun_entry_at(module, definition->offset).name_hash) <
			    0)
			return -ENOMEM;
	}
	for (size_t i = 0; i < units->count; i++)
		if (key_set_add(known, units->items[i].key) < 0)
			return -ENOMEM;
	return 0;
}

static int add_known(const struct stored_module *stored, bool for_trimming, struct key_set *known,
		     struct error *error)
{
	_cleanup_(llvm_module_destroy_p) struct module *owner = NULL;
	int r = llvm_lines_file_load(stored, false, &owner, error);

	if (r < 0)
		return r;

	struct llvm_module *module = llvm_module_of(owner);

	owner->path = json_get_text(stored->entry, "path");
	r = for_trimming ? llvm_definitions_load(module, error) : llvm_sources_load(module, error);
	if (r < 0)
		return r;
	for (struct cursor covfun = llvm_covfun_cursor(module);
	     r != -ENOMEM && cursor_left(&covfun);) {
		struct llvm_covfun_entry entry = llvm_covfun_next(&covfun);
		struct entry_keys keys = {0};

		r = find_keys(module, &entry, &keys);
		if (r == 0)
			r = add_keys(known, &entry, &keys, for_trimming);
	}
	if (r == -ENOMEM || (for_trimming && add_namesakes(module, known) < 0))
		return error_no_memory(error);
	return 0;
}

static bool is_known(const struct key_set *known, const struct llvm_covfun_entry *entry,
		     const struct entry_keys *keys)
{
	return key_set_has(known, keys->mapping) ||
	       (llvm_covfun_is_placeholder(entry) && has_function(known, keys)) ||
	       (key_set_has(known, entry->name_hash) && key_set_has(known, entry->unit_hash));
}

static int trim(struct object_tables *tables, struct key_set *known, bool makes_known,
		struct error *error)
{
	_cleanup_(llvm_module_destroy_p) struct module *owner = NULL;
	int r = unpack(tables, &owner, error);

	if (r < 0)
		return r;

	struct llvm_module *module = llvm_module_of(owner);
	size_t kept = 0;

	for (struct cursor covfun = llvm_covfun_cursor(module); cursor_left(&covfun);) {
		size_t start = covfun.offset;
		struct llvm_covfun_entry entry = llvm_covfun_next(&covfun);
		struct entry_keys keys = {0};

		r = covfun.failed ? -EBADMSG : find_keys(module, &entry, &keys);
		if (r == -EBADMSG)
			return error_set(error, r, "the coverage mappings of %s are damaged",
					 tables->path);
		if (r == 0 && is_known(known, &entry, &keys))
			continue;
		if (r < 0 || (makes_known && add_keys(known, &entry, &keys, true) < 0))
			return error_no_memory(error);
		memmove(module->covfun.data + kept, module->covfun.data + start,
			covfun.offset - start);
		kept += covfun.offset - start;
	}
	module->covfun.size = kept;
	buffer_deinit(&tables->bytes);
	return kept && pack(module, &tables->bytes) < 0 ? error_no_memory(error) : 0;
}

static int evaluate(const struct object_tables *tables, struct coverage_sink *sink,
		    struct error *error)
{
	_cleanup_(llvm_module_destroy_p) struct module *owner = NULL;
	int r = unpack(tables, &owner, error);

	if (r < 0)
		return r;

	/* No function reads these, but without bitmaps there would be no MC/DC conditions. */
	struct counts none = {0};
	struct llvm_evaluation_input input = {.module = llvm_module_of(owner),
					      .bitmaps = (const uint8_t *)"",
					      .counts = &none,
					      .adjustments = &none};

	r = llvm_definitions_load(input.module, error);
	if (r < 0)
		return r;
	return llvm_evaluation_run(&input, sink, error);
}

const struct toolchain_objects llvm_objects = {
	.has_placeholders = true,
	.read = read_file,
	.add_known = add_known,
	.trim = trim,
	.evaluate = evaluate,
};
