#include "toolchain/code/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/macros.h"
#include "toolchain/code/dwarf_file.h"

#define MAX_NESTING 200 /* of namespaces, classes and functions */

/*
 * libdw's own search by address needs .debug_aranges, which clang does not write, and reads a whole
 * unit for each question. So this file keeps two indexes: of units, and of each unit's functions.
 */
struct span {
	uint64_t start, end;
	Dwarf_Die die;
};

struct span_index {
	struct span *items; /* by rising start */
	size_t count, capacity;
};

struct unit {
	Dwarf_CU *key;
	struct span_index functions;
	UT_hash_handle hh;
};

struct debug_info {
	const struct elf_file *file;
	Elf *elf;
	Dwarf *dwarf;
	struct span_index units;
	struct unit *indexed;
};

DEFINE_CLEANUP(struct debug_info *, debug_info_destroy)

static void unit_destroy(struct unit *unit)
{
	free(unit->functions.items);
	free(unit);
}

void debug_info_destroy(struct debug_info *info)
{
	if (!info)
		return;
	HASH_DESTROY(info->indexed, unit_destroy);
	free(info->units.items);
	dwarf_end(info->dwarf);
	elf_end(info->elf);
	free(info);
}

/* Linkers give discarded code an address near 0, or near the highest. */
static bool is_code(const struct debug_info *info, uint64_t start, uint64_t end)
{
	const Elf64_Phdr *segment =
		start && start < end ? elf_file_segment(info->file, start, 1) : NULL;

	return segment && segment->p_flags & PF_X;
}

static int add_spans(const struct debug_info *info, struct span_index *index, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		if (!is_code(info, start, end))
			continue;
		if (ARRAY_RESERVE(index->items, index->capacity, index->count + 1) < 0)
			return -ENOMEM;
		index->items[index->count++] = (struct span){start, end, *die};
	}
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

static void sort_spans(struct span_index *index)
{
	if (index->count)
		qsort(index->items, index->count, sizeof(*index->items), compare_spans);
}

static struct span *find_span(const struct span_index *index, uint64_t address)
{
	size_t low = 0, high = index->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < index->items[low - 1].end ? &index->items[low - 1] : NULL;
}

/* After dwz, some names and entries are in a file that several programs share. */
static bool needs_other_file(Dwarf *dwarf)
{
	const char *name;
	const void *build_id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &build_id) != 0;
}

int debug_info_create(const struct elf_file *file, struct debug_info **out)
{
	*out = NULL;
	if (!elf_file_section(file, ".debug_line") && !elf_file_section(file, ".zdebug_line"))
		return 0;

	_cleanup_(debug_info_destroy_p) struct debug_info *info = calloc(1, sizeof(*info));
	Dwarf_Die die;
	uint8_t type;

	if (!info)
		return -ENOMEM;
	info->file = file;
	elf_version(EV_CURRENT);
	/* Not mapped, since a file that shrinks would then kill the agent with SIGBUS. */
	info->elf = elf_begin(file->fd, ELF_C_READ, NULL);
	if (!info->elf || dwarf_file_bytes(file, info->elf) > DEBUG_MAX_BYTES)
		return 0;
	info->dwarf = dwarf_file_begin(file, info->elf);
	if (!info->dwarf || needs_other_file(info->dwarf))
		return 0;
	/* A skeleton's inlined calls are in its .dwo file, and without them its lines mislead. */
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;)
		if (die.addr && type != DW_UT_skeleton && add_spans(info, &info->units, &die) < 0)
			return -ENOMEM;
	sort_spans(&info->units);
	*out = info->units.count ? TAKE_PTR(info) : NULL;
	return 0;
}

static bool can_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block;
}

static int index_functions(const struct debug_info *info, struct span_index *index,
			   Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return 0;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && add_spans(info, index, &die) < 0)
			return -ENOMEM;
		if (can_hold_functions(tag) && index_functions(info, index, &die, depth + 1) < 0)
			return -ENOMEM;
	} while (dwarf_siblingof(&die, &die) == 0);
	return 0;
}

/* NULL when out of memory. */
static struct unit *get_unit(struct debug_info *info, Dwarf_Die *die)
{
	struct unit *unit;

	HASH_FIND_PTR(info->indexed, &die->cu, unit);
	if (unit)
		return unit;
	unit = calloc(1, sizeof(*unit));
	if (!unit)
		return NULL;
	unit->key = die->cu;
	if (index_functions(info, &unit->functions, die, 0) == 0) {
		sort_spans(&unit->functions);
		HASH_ADD_PTR(info->indexed, key, unit);
	}
	if (!HASH_ADD_FAILED(unit))
		return unit;
	unit_destroy(unit);
	return NULL;
}

/* Moves `scope` to its child that holds the address. False if there is none. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die die;

	if (dwarf_child(scope, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
		     tag == DW_TAG_try_block || tag == DW_TAG_catch_block) &&
		    dwarf_haspc(&die, address) > 0) {
			*scope = die;
			return true;
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

/* Lists the function at an address, and then each call that is inlined there, outermost first. */
static size_t find_calls(const struct unit *unit, uint64_t address,
			 Dwarf_Die calls[DEBUG_MAX_POSITIONS], bool *is_whole)
{
	const struct span *function = find_span(&unit->functions, address);
	size_t count = 0;

	*is_whole = true;
	if (!function)
		return 0;
	calls[count++] = function->die;
	for (Dwarf_Die scope = function->die; enter_scope(&scope, address);) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		*is_whole = count < DEBUG_MAX_POSITIONS;
		if (!*is_whole)
			break;
		calls[count++] = scope;
	}
	return count;
}

static const char *name_of(Dwarf_Die *function)
{
	static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
	Dwarf_Attribute attribute;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (dwarf_attr_integrate(function, names[i], &attribute))
			return dwarf_formstring(&attribute);
	return NULL;
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
	return number;
}

static void place_instruction(Dwarf_Die *unit, uint64_t address, struct source_position *out)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line = 0, column = 0;

	if (!row)
		return;
	dwarf_lineno(row, &line);
	dwarf_linecol(row, &column);
	out->file = dwarf_linesrc(row, NULL, NULL);
	out->line = line;
	out->column = column;
}

static void place_inlined_call(Dwarf_Die *unit, Dwarf_Die *call, struct source_position *out)
{
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
		out->file = dwarf_filesrc(files, number_of(call, DW_AT_call_file), NULL, NULL);
	out->line = number_of(call, DW_AT_call_line);
	out->column = number_of(call, DW_AT_call_column);
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
		       struct source_position out[DEBUG_MAX_POSITIONS])
{
	struct span *span = info ? find_span(&info->units, address) : NULL;
	const struct unit *unit = span ? get_unit(info, &span->die) : NULL;
	Dwarf_Die calls[DEBUG_MAX_POSITIONS];
	Dwarf_Attribute attribute;
	bool is_whole;

	if (!unit)
		return 0;

	const char *directory =
		dwarf_formstring(dwarf_attr(&span->die, DW_AT_comp_dir, &attribute));
	size_t count = find_calls(unit, address, calls, &is_whole);

	out[0] = (struct source_position){.directory = directory};
	if (is_whole)
		place_instruction(&span->die, address, &out[0]);
	/* With -gline-tables-only, clang describes only the functions that have inlined calls. */
	if (!count)
		return out[0].file ? 1 : 0;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Die *call = &calls[count - 1 - i];

		if (i) {
			out[i] = (struct source_position){.directory = directory};
			place_inlined_call(&span->die, call + 1, &out[i]);
		}
		out[i].function = name_of(call);
		out[i].copy = dwarf_dieoffset(call);
	}
	return count;
}
