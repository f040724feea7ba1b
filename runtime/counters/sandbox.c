#include "counters/sandbox.h"

#include <errno.h>
#include <link.h>
#include <sys/prctl.h>

#include "counters/status.h"
#include "counters/sys.h"

/*
 * Each module has its own copy of the runtime, but all must learn of a filter. They agree on the
 * flag of the main program, which they find through this ELF note: a symbol would have to be
 * exported.
 */
__attribute__((used)) int profkeep_sandbox_flag;
__asm__(".pushsection .note.profkeep, \"a\", %note\n"
	".balign 4\n"
	".long 9, 4, 1\n"
	".asciz \"profkeep\"\n"
	".balign 4\n"
	".long profkeep_sandbox_flag - .\n"
	".popsection");

static int *entered = &profkeep_sandbox_flag;
static unsigned filters_at_start;

static int adopt_flag_of_main_program(struct dl_phdr_info *main_program, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (int i = 0; i < main_program->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &main_program->dlpi_phdr[i];
		char *at = (char *)(main_program->dlpi_addr + segment->p_vaddr);
		char *end = at + segment->p_memsz;

		while (segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end) {
			const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
			char *name = at + sizeof(*note);
			char *content = name + ROUND_UP((size_t)note->n_namesz, 4);

			at = content + ROUND_UP((size_t)note->n_descsz, 4);
			if (at <= end && note->n_type == 1 && note->n_namesz == 9 &&
			    text_after(name, "profkeep"))
				entered = (int *)(content + *(int32_t *)content);
		}
	}
	return 1;
}

unsigned profkeep_sandbox_start(void)
{
	struct process_status status;

	dl_iterate_phdr(adopt_flag_of_main_program, NULL);
	if (__atomic_load_n(entered, __ATOMIC_RELAXED))
		return -1U;
	/* Reading a file is what the dynamic loader has just done, and so is safer than prctl. */
	if (profkeep_status_read(0, &status) == 0)
		filters_at_start = status.seccomp_filters;
	else
		filters_at_start = sys(prctl, PR_GET_SECCOMP) > 0;
	return filters_at_start;
}

bool profkeep_sandbox_is_new(void)
{
	struct process_status status;

	if (__atomic_load_n(entered, __ATOMIC_RELAXED))
		return true;

	long mode = sys(prctl, PR_GET_SECCOMP);

	if (mode == 0)
		return false;
	/* EINVAL comes from a kernel without seccomp, and from qemu-user. */
	return (!filters_at_start && mode != -EINVAL) || profkeep_status_read(0, &status) < 0 ||
	       status.seccomp_filters != filters_at_start;
}

void profkeep_sandbox_entered(void)
{
	__atomic_store_n(entered, 1, __ATOMIC_RELAXED);
}
