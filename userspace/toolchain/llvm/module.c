#include "toolchain/llvm/module.h"

#include <errno.h>
#include <string.h>
#include <xxhash.h>

#include "toolchain/llvm/diagnosis.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/stock.h"
#include "toolchain/llvm/version.h"

/* Records may share counters, as weak definitions do, but never many times over. */
#define MAX_SHARING 16

DEFINE_CLEANUP(struct module *, llvm_module_destroy)

static int damaged(const struct elf_file *file, const char *what, struct error *error)
{
	return error_set(error, -EBADMSG, "%s has damaged profile metadata: %s", file->path, what);
}

struct llvm_span llvm_module_find_span(const struct elf_file *file, const char *name)
{
	uint64_t start = UINT64_MAX, end = 0;

	for (size_t i = 0; i < file->section_count; i++) {
		const struct elf_section *section = &file->sections[i];

		if (section->size && section->flags & SHF_ALLOC && !strcmp(section->name, name)) {
			start = MIN(start, section->address);
			end = MAX(end, section->address + section->size);
		}
	}
	return end > start ? (struct llvm_span){start, end - start} : (struct llvm_span){0};
}

/* Appends every section of this name, each at a multiple of `unit`. */
static int read_sections(const struct elf_file *file, const char *name, size_t unit,
			 struct buffer *out, struct error *error)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const struct elf_section *section = &file->sections[i];

		if (!section->size || strcmp(section->name, name) != 0)
			continue;
		if (out->size && out->size + section->size > MIN(file->size, ELF_MAX_SECTION_BYTES))
			return damaged(file, "its sections are too large", error);

		int r = elf_file_read_section(file, section, out, error);

		if (r < 0)
			return r;
		buffer_align(out, unit);
	}
	return out->failed ? error_no_memory(error) : 0;
}

static int read_version(struct llvm_module *module, const struct elf_file *file,
			struct error *error)
{
	struct llvm_version version;
	int r = llvm_version_read(file, &version, error);

	if (r == 0 && !version.word)
		r = llvm_version_infer(file, &module->records, module->counters, &version.word,
				       error);
	if (r < 0)
		return r;
	module->records.version_word = version.word;
	module->bias_address = version.bias_address;
	return llvm_version_check(file, version.word, error);
}

static int compare_functions(const void *left, const void *right)
{
	const struct llvm_function *a = left, *b = right;

	return COMPARE(a->first_counter, b->first_counter) ?: COMPARE(a->record, b->record);
}

/* Also finds the bitmaps, if a record has one, and says whether one has value sites. */
static int index_functions(struct llvm_module *module, const struct elf_file *file, bool *has_sites,
			   struct error *error)
{
	const struct llvm_records *records = &module->records;
	struct llvm_span bitmaps = llvm_module_find_span(file, "__llvm_prf_bits");
	unsigned shift = llvm_module_is_single_byte(module) ? 0 : 3;
	size_t count = llvm_records_count(records);
	uint64_t total = 0;
	bool sorted = true;

	module->base.counter_count = module->counters.size >> shift;
	if (module->base.counter_count > LLVM_MAX_COUNTERS)
		return error_set(error, -EFBIG, "%s has more counters than the limit of %llu",
				 file->path, LLVM_MAX_COUNTERS);
	if (records->bytes.size % llvm_records_unit(records))
		return damaged(file, "__llvm_prf_data is not a whole number of records", error);
	if (shift && (module->counters.address | module->counters.size) % 8)
		return damaged(file, "__llvm_prf_cnts is misaligned", error);
	module->functions = calloc(count, sizeof(*module->functions));
	if (!module->functions)
		return error_no_memory(error);
	for (size_t i = 0; i < count; i++) {
		struct llvm_record record = llvm_records_get(records, i);
		struct llvm_function *function = &module->functions[i];

		if (!llvm_records_fit(records, &record, module->counters))
			return damaged(file, "a function's counters are out of bounds", error);
		if (record.bitmap_bytes) {
			if (!llvm_span_holds(bitmaps, record.bitmap, record.bitmap_bytes))
				return damaged(file, "a function's bitmap is out of bounds", error);
			module->bitmaps = bitmaps;
		}
		*function = (struct llvm_function){
			.first_counter = (record.counters - module->counters.address) >> shift,
			.counter_count = record.counter_count,
			.record = i,
		};
		*has_sites |= record.site_count != 0;
		sorted &= !i || function[-1].first_counter <= function->first_counter;
		total += record.counter_count;
	}
	if (total > MAX_SHARING * module->base.counter_count)
		return damaged(file, "its functions' counters overlap", error);
	if (!sorted)
		qsort(module->functions, count, sizeof(*module->functions), compare_functions);
	module->function_count = count;
	return 0;
}

static int index_sites(struct llvm_module *module, const struct elf_file *file, struct error *error)
{
	size_t width = file->pointer_size;
	uint64_t total = 0;

	module->site_count = module->heads.size / width;
	module->site_kinds = malloc(module->site_count + 1);
	if (!module->site_kinds)
		return error_no_memory(error);
	memset(module->site_kinds, LLVM_NO_SITE, module->site_count);
	for (size_t i = 0; i < module->function_count; i++) {
		struct llvm_record record = llvm_records_get(&module->records, i);
		size_t site = (record.heads - module->heads.address) / width;

		total += record.site_count;
		if (total > MAX_SHARING * module->site_count + file->size)
			return damaged(file, "it has too many value sites", error);
		module->values_on_heap |= record.site_count && !record.heads;
		if (!record.site_count || !record.heads)
			continue;
		if ((record.heads | module->heads.address) % width ||
		    !llvm_span_holds(module->heads, record.heads, record.site_count * width))
			return damaged(file, "a function's value sites are out of bounds", error);
		for (unsigned kind = 0; kind < LLVM_VALUE_KINDS; site += record.sites[kind++])
			memset(module->site_kinds + site, kind, record.sites[kind]);
	}
	return 0;
}

/* Only value profiles need the pointers in the records, and so the relocations. */
static int read_value_sites(struct llvm_module *module, const struct elf_file *file,
			    struct error *error)
{
	struct llvm_records *records = &module->records;
	int r = elf_file_relocate(file, records->address, records->bytes.data, records->bytes.size,
				  error);

	if (r == 0)
		r = read_sections(file, "__llvm_prf_vtab", 8, &module->vtables, error);
	if (r == 0)
		r = read_sections(file, "__llvm_prf_vns", 1, &module->vtable_names, error);
	if (r == 0 && module->vtables.size)
		r = elf_file_relocate(file, llvm_module_find_span(file, "__llvm_prf_vtab").address,
				      module->vtables.data, module->vtables.size, error);
	return r ?: index_sites(module, file, error);
}

static int compare_sections(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/* Adds the words that hold `next`. A word shared with single-byte counters goes to those. */
static void add_section(struct module *module, struct section next)
{
	struct section *last =
		&module->sections[module->section_count ? module->section_count - 1 : 0];
	uint64_t start = ALIGN_DOWN(next.address, 8), end = ALIGN_UP(next.address + next.size, 8);

	if (module->section_count && start < last->address + last->size) {
		if (last->fill == next.fill) {
			last->size = end - last->address;
			return;
		}
		if (next.fill)
			last->size = start - last->address;
		else
			start = last->address + last->size;
		module->section_count -= !last->size;
	}
	if (start < end)
		module->sections[module->section_count++] =
			(struct section){start, end - start, next.fill};
}

static int list_sections(struct llvm_module *module, const struct elf_file *file,
			 struct error *error)
{
	struct section wanted[] = {
		{module->counters.address, module->counters.size,
		 llvm_module_is_single_byte(module) ? 0xff : 0},
		{module->bitmaps.address, module->bitmaps.size, 0},
		{module->heads.address, module->heads.size, 0},
		{module->nodes.address, module->nodes.size, 0},
		{module->bias_address, module->bias_address ? file->pointer_size : 0, 0},
	};
	struct module *base = &module->base;
	uint64_t end = 0, total = 0;

	qsort(wanted, ARRAY_SIZE(wanted), sizeof(*wanted), compare_sections);
	for (const struct section *next = wanted; next < wanted + ARRAY_SIZE(wanted); next++) {
		const Elf64_Phdr *segment = elf_file_segment(file, next->address, next->size);

		if (!next->size)
			continue;
		if (!segment || !(segment->p_flags & PF_W) || next->address < end ||
		    next->address + next->size > INT64_MAX)
			return damaged(file, "its counters are not in writable memory of their own",
				       error);
		end = next->address + next->size;
		total += ALIGN_UP(end, 8) - ALIGN_DOWN(next->address, 8);
		add_section(base, *next);
	}
	if (total > MODULE_MAX_COUNTER_BYTES)
		return error_set(error, -EFBIG, "%s has counters past the limit of %llu MiB",
				 file->path, MODULE_MAX_COUNTER_BYTES >> 20);
	module->part.address = base->sections[0].address;
	module->part.size = ALIGN_UP(end, 8) - module->part.address;
	base->parts = &module->part;
	base->part_count = 1;
	base->home = module->counters.address;
	return 0;
}

static struct llvm_span find_image(const struct elf_file *file)
{
	uint64_t start = UINT64_MAX, end = 0;

	for (size_t i = 0; i < file->segment_count; i++) {
		if (file->segments[i].p_type == PT_LOAD) {
			start = MIN(start, file->segments[i].p_vaddr);
			end = MAX(end, file->segments[i].p_vaddr + file->segments[i].p_memsz);
		}
	}
	return (struct llvm_span){start, end - start};
}

static const struct llvm_function *find_main(const struct llvm_module *module)
{
	uint64_t hash = llvm_names_hash("main", strlen("main"));
	const struct llvm_function *found = NULL;

	for (size_t i = 0; i < module->function_count; i++) {
		if (llvm_module_name_hash(module, i) != hash)
			continue;
		/* A weak main() has been overridden, and nothing says which record is which. */
		if (found)
			return NULL;
		found = &module->functions[i];
	}
	return found;
}

static int read_initial_counters(struct llvm_module *module, const struct elf_file *file,
				 struct error *error)
{
	module->initial_counters = malloc(module->counters.size);
	if (!module->initial_counters)
		return error_no_memory(error);
	return elf_file_read(file, module->counters.address, module->initial_counters,
			     module->counters.size, error);
}

/* Two programs can have like functions in different files, so the mappings count too. */
static void compute_id(struct llvm_module *module)
{
	const struct buffer *parts[] = {&module->records.bytes, &module->names,	 &module->build_id,
					&module->covfun,	&module->covmap, &module->vtables};
	struct {
		XXH128_hash_t parts[ARRAY_SIZE(parts)];
		struct llvm_span spans[4];
		uint64_t numbers[3];
	} all = {
		.spans = {module->counters, module->bitmaps, module->heads, module->nodes},
		.numbers = {module->records.version_word, module->records.address,
			    module->bias_address},
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		all.parts[i] = XXH3_128bits(parts[i]->data, parts[i]->size);

	XXH128_hash_t id = XXH3_128bits(&all, sizeof(all));

	_Static_assert(sizeof(id) == MODULE_ID_BYTES, "the digest is the id");
	memcpy(module->base.id, &id, sizeof(id));
}

static int read_module(struct llvm_module *module, const struct elf_file *file, struct error *error)
{
	bool has_sites = false;
	int r = read_sections(file, "__llvm_prf_data", 8, &module->records.bytes, error);

	r = r ?: read_version(module, file, error);
	r = r ?: index_functions(module, file, &has_sites, error);
	if (r == 0 && has_sites) {
		module->heads = llvm_module_find_span(file, "__llvm_prf_vals");
		module->nodes = llvm_module_find_span(file, "__llvm_prf_vnds");
	}
	r = r ?: list_sections(module, file, error);
	if (r == 0 && has_sites)
		r = read_value_sites(module, file, error);
	if (r == 0 && llvm_module_is_single_byte(module))
		r = read_initial_counters(module, file, error);
	r = r ?: read_sections(file, "__llvm_prf_names", 1, &module->names, error);
	r = r ?: read_sections(file, "__llvm_covfun", 8, &module->covfun, error);
	r = r ?: read_sections(file, "__llvm_covmap", 8, &module->covmap, error);
	r = r ?: elf_file_build_id(file, &module->build_id, error);
	if (r == 0 && !module->names.size)
		return damaged(file, "__llvm_prf_names is missing", error);
	return r;
}

/* Counters without records are either padding, or described somewhere that is not loaded. */
static int refuse_correlation(const struct elf_file *file, struct error *error)
{
	struct llvm_version version;
	int r = llvm_version_read(file, &version, error);

	if (r < 0)
		return r;
	if (version.word & LLVM_FLAG_CORRELATE || elf_file_section(file, "__llvm_covdata"))
		return llvm_version_check(file, LLVM_NEWEST_VERSION | LLVM_FLAG_CORRELATE, error);
	return 0;
}

int llvm_module_create(const struct elf_file *file, struct module **out, struct error *error)
{
	struct llvm_span data = llvm_module_find_span(file, "__llvm_prf_data");
	struct llvm_span counters = llvm_module_find_span(file, "__llvm_prf_cnts");

	*out = NULL;
	if (!file->has_section_headers)
		return llvm_diagnosis_check_headerless(file, error);
	if (!data.size)
		return counters.size ? refuse_correlation(file, error) : 0;

	struct llvm_module *module = calloc(1, sizeof(*module));

	if (!module)
		return error_no_memory(error);

	_cleanup_(llvm_module_destroy_p) struct module *owner = &module->base;

	module->base.toolchain = &toolchain_llvm;
	module->records.address = data.address;
	module->records.pointer_size = file->pointer_size;
	module->counters = counters;
	module->image = find_image(file);
	module->is_linked = elf_file_section(file, "__profkeep_guard");

	int r = read_module(module, file, error);

	if (r < 0)
		return llvm_diagnosis_explain(file, &module->records, counters, r, error);
	compute_id(module);
	if (elf_file_is_program(file))
		module->main_function = find_main(module);
	llvm_stock_read(module, file);
	*out = TAKE_PTR(owner);
	return 0;
}

void llvm_module_destroy(struct module *base)
{
	struct llvm_module *module = llvm_module_of(base);

	llvm_names_destroy(module->name_index);
	free(module->mapping_offsets);
	buffer_deinit(&module->records.bytes);
	buffer_deinit(&module->build_id);
	buffer_deinit(&module->names);
	buffer_deinit(&module->vtables);
	buffer_deinit(&module->vtable_names);
	buffer_deinit(&module->covfun);
	buffer_deinit(&module->covmap);
	free(module->built_in_path);
	free(module->functions);
	free(module->site_kinds);
	free(module->initial_counters);
	free(module);
}

struct word_role llvm_module_word_role(const struct module *base, uint64_t address)
{
	const struct llvm_module *module = llvm_module_of(base);

	if (llvm_span_holds(module->counters, address, 8))
		return (struct word_role){.part = 0, .grows = !llvm_module_is_single_byte(module)};
	for (size_t i = 0; i < base->section_count; i++)
		if (address - base->sections[i].address < base->sections[i].size)
			return (struct word_role){.part = 0};
	return (struct word_role){.part = -1};
}

size_t llvm_module_function_of(const struct module *base, uint64_t counter)
{
	const struct llvm_module *module = llvm_module_of(base);
	const struct llvm_function *found = module->functions;

	for (size_t left = module->function_count; left > 1; left -= left / 2)
		found += found[left / 2].first_counter <= counter ? left / 2 : 0;
	if (counter - found->first_counter >= found->counter_count)
		return module->function_count;
	return found - module->functions;
}

uint64_t llvm_module_name_hash(const struct llvm_module *module, size_t function)
{
	return llvm_records_hashes(&module->records, module->functions[function].record)[0];
}

uint64_t llvm_module_body_hash(const struct llvm_module *module, size_t function)
{
	return llvm_records_hashes(&module->records, module->functions[function].record)[1];
}

const char *llvm_module_kind(const struct llvm_module *module)
{
	if (module->records.version_word & LLVM_FLAG_IR)
		return "ir";
	return module->covfun.size ? "coverage" : "front-end";
}
