#include "counters/released.h"

#include <link.h>

#include "counters/sys.h"

#define NOTE_TYPE 1
#define NOTE_NAME "profkeep"

/* The loaded segment that holds all of these bytes, or NULL. */
static const ElfW(Phdr) *
	segment_of(const struct dl_phdr_info *module, uintptr_t address, size_t size)
{
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		uintptr_t offset = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && offset < segment->p_memsz &&
		    size <= segment->p_memsz - offset)
			return segment;
	}
	return NULL;
}

/* A linker puts notes in a read-only segment, and patchelf moves them to a writable segment. */
static bool is_where_it_was_linked(const struct dl_phdr_info *module, const ElfW(Phdr) * notes)
{
	const ElfW(Phdr) *segment = segment_of(module, notes->p_vaddr, notes->p_memsz);

	return segment && (segment->p_flags & (PF_R | PF_W)) == PF_R;
}

static bool is_in_bss(const struct dl_phdr_info *module, const int *flag)
{
	uintptr_t address = (uintptr_t)flag - module->dlpi_addr;
	const ElfW(Phdr) *segment = segment_of(module, address, sizeof(*flag));

	return segment && (segment->p_flags & PF_W) &&
	       address - segment->p_vaddr >= segment->p_filesz;
}

static int *flag_in_notes(char *at, const char *end)
{
	while (at + sizeof(ElfW(Nhdr)) <= end) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
		char *name = at + sizeof(*note);
		char *content = name + ROUND_UP((size_t)note->n_namesz, 4);

		at = content + ROUND_UP((size_t)note->n_descsz, 4);
		if (at <= end && note->n_type == NOTE_TYPE && note->n_namesz == sizeof(NOTE_NAME) &&
		    note->n_descsz == sizeof(int32_t) && text_after(name, NOTE_NAME))
			return (int *)(content + *(int32_t *)content);
	}
	return NULL;
}

static int *flag_of(const struct dl_phdr_info *module)
{
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *notes = &module->dlpi_phdr[i];

		if (notes->p_type != PT_NOTE || !is_where_it_was_linked(module, notes))
			continue;

		char *start = (char *)(module->dlpi_addr + notes->p_vaddr);
		int *flag = flag_in_notes(start, start + notes->p_memsz);

		if (flag && is_in_bss(module, flag))
			return flag;
	}
	return NULL;
}

static int take_first_flag(struct dl_phdr_info *module, size_t size, void *flag)
{
	(void)size;
	*(int **)flag = flag_of(module);
	return 1;
}

const int *profkeep_released_flag_of_program(void)
{
	int *flag = NULL;

	dl_iterate_phdr(take_first_flag, &flag);
	return flag;
}

static int set_flag(struct dl_phdr_info *module, size_t size, void *unused)
{
	int *flag = flag_of(module);

	(void)size, (void)unused;
	if (flag)
		__atomic_store_n(flag, 1, __ATOMIC_RELAXED);
	return 0;
}

void profkeep_released_set_flags(void)
{
	dl_iterate_phdr(set_flag, NULL);
}
