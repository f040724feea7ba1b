#include "toolchain/llvm/module.h"

#include <errno.h>
#include <string.h>

#include "toolchain/llvm/covfun.h"
#include "toolchain/llvm/definitions.h"
#include "toolchain/llvm/diagnosis.h"
#include "toolchain/llvm/layout.h"
#include "toolchain/llvm/llvm.h"
#include "toolchain/llvm/names.h"
#include "toolchain/llvm/sources.h"
#include "toolchain/llvm/spill.h"
#include "toolchain/llvm/stock.h"
#include "toolchain/llvm/version.h"

/* Each spill holds a descriptor, so there must not be thousands. */
#define MIN_SPILLED_BYTES (2 << 20)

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
			return llvm_layout_damaged(file->path, "its sections are too large", error);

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
	if (r < 0)
		return r;
	return llvm_layout_index_sites(module, file->path, file->size, error);
}

static int compare_sections(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

/*
 * Appends `next` to the sections to snapshot, widened to whole 8-byte words. It may then share a
 * word with the section before. Two such sections with the same initial value are merged. Otherwise
 * the shared word goes to the section of single-byte counters, whose initial value is not 0.
 */
static void add_section(struct module *module, struct section next)
{
	struct section *last =
		&module->sections[module->section_count ? module->section_count - 1 : 0];
	uint64_t start = ALIGN_DOWN(next.address, 8), end = ALIGN_UP(next.address + next.size, 8);

	if (module->section_count && start < last->address + last->size) {
		if (last->fill == next.fill) {
			last->size = end - last->address;
			last->has_links |= next.has_links;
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
			(struct section){start, end - start, next.fill, next.has_links};
}

/* Fills in the sections to snapshot, and the module's one part. */
static int list_sections(struct llvm_module *module, const struct elf_file *file,
			 struct error *error)
{
	struct section wanted[] = {
		{module->counters.address, module->counters.size,
		 .fill = llvm_module_is_single_byte(module) ? 0xff : 0},
		{module->bitmaps.address, module->bitmaps.size, .fill = 0},
		{module->heads.address, module->heads.size, .has_links = true},
		{module->nodes.address, module->nodes.size, .has_links = true},
		{module->bias_address, module->bias_address ? file->pointer_size : 0, .fill = 0},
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
			return llvm_layout_damaged(
				file->path, "its counters are not in writable memory of their own",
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
	if (!llvm_module_is_single_byte(module))
		base->plain =
			(struct section){.address = base->home, .size = module->counters.size};
	return 0;
}

/* The span of all the loaded segments. */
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
		/* A second main() overrides a weak one, and nothing says which record is which. */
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

/* Reads the records and the version, and works out where counters, bitmaps and value sites are. */
static int read_layout(struct llvm_module *module, const struct elf_file *file, struct error *error)
{
	bool has_sites = false;
	int r = read_sections(file, "__llvm_prf_data", 8, &module->records.bytes, error);

	if (r < 0)
		return r;
	r = read_version(module, file, error);
	if (r < 0)
		return r;
	module->bitmaps = llvm_module_find_span(file, "__llvm_prf_bits");
	r = llvm_layout_index_functions(module, file->path, &has_sites, error);
	if (r < 0)
		return r;
	if (has_sites) {
		module->heads = llvm_module_find_span(file, "__llvm_prf_vals");
		module->nodes = llvm_module_find_span(file, "__llvm_prf_vnds");
	}
	r = list_sections(module, file, error);
	if (r == 0 && has_sites)
		r = read_value_sites(module, file, error);
	if (r == 0 && llvm_module_is_single_byte(module))
		r = read_initial_counters(module, file, error);
	return r;
}

/* The file's one section of this name, if that is sound and is worth a spill; or NULL. */
static const struct elf_section *find_large_section(const struct elf_file *file, const char *name)
{
	const struct elf_section *found = elf_file_section(file, name);

	if (!found || found->type == SHT_NOBITS || found->size < MIN_SPILLED_BYTES ||
	    found->size > MIN(file->size, ELF_MAX_SECTION_BYTES) ||
	    found->offset > file->size - found->size)
		return NULL;
	for (size_t i = found - file->sections + 1; i < file->section_count; i++)
		if (!strcmp(file->sections[i].name, name))
			return NULL;
	return found;
}

static int read_covfun(struct llvm_module *module, const struct elf_file *file, struct error *error)
{
	const struct elf_section *large = find_large_section(file, "__llvm_covfun");

	if (!large || !file->allows_deferring)
		return read_sections(file, "__llvm_covfun", 8, &module->covfun, error);
	module->covfun.size = ALIGN_UP(large->size, 8);
	return llvm_spill_create(file, large, &module->spill, error);
}

/* Reads the names, the coverage mappings, the compiler's version and the build id. */
static int read_descriptions(struct llvm_module *module, const struct elf_file *file,
			     struct error *error)
{
	struct llvm_compilers compilers;
	int r = read_sections(file, "__llvm_prf_names", 1, &module->names, error);

	if (r < 0)
		return r;
	if (!module->names.size)
		return llvm_layout_damaged(file->path, "__llvm_prf_names is missing", error);
	r = read_covfun(module, file, error);
	if (r < 0)
		return r;
	module->base.lacks_lines = !module->covfun.size;
	r = read_sections(file, "__llvm_covmap", 8, &module->covmap, error);
	if (r < 0)
		return r;
	/*
	 * The compiler is only a hint for choosing llvm-profdata, so a damaged .comment is no
	 * fault.
	 */
	if (llvm_version_compilers(file, &compilers, error) == -ENOMEM)
		return -ENOMEM;
	module->is_rustc = compilers.rustc_minor;
	if (compilers.clang_majors && !module->is_rustc)
		module->clang_major = 63 - __builtin_clzll(compilers.clang_majors);
	return elf_file_build_id(file, &module->build_id, error);
}

/*
 * For a file with counters but no records. Either the counters are only padding, and the result is
 * 0; or the file was built for profile correlation, which keeps the records out of memory, and the
 * file is refused.
 */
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

	int r = read_layout(module, file, error);

	if (r == 0)
		r = read_descriptions(module, file, error);
	if (r < 0)
		return llvm_diagnosis_explain(file, &module->records, counters, r, error);
	r = llvm_diagnosis_check_bitmaps(file, &module->records, error);
	if (r < 0)
		return r;
	llvm_layout_compute_id(module);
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
	llvm_sources_destroy(module->sources);
	llvm_definitions_destroy(module->definitions);
	llvm_spill_destroy(module->spill);
	llvm_covfun_index_destroy(module->covfun_index);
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
