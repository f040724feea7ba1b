/*
 * Linked into a module without instrumentation. After the module's own destructors, it writes the
 * file `memory` and ends the process. The file has lines of hexadecimal numbers: first the load
 * bias and the end of the module, and then the address and value of each writable word that is not
 * zero.
 */
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define WORD_BYTES 8

static void dump_segment(FILE *out, uintptr_t bias, const ElfW(Phdr) * segment)
{
	uintptr_t end = segment->p_vaddr + segment->p_memsz;

	for (uintptr_t at = segment->p_vaddr & -WORD_BYTES; at < end; at += WORD_BYTES) {
		unsigned long long value = *(const uint64_t *)(bias + at);

		if (value)
			fprintf(out, "%zx %llx\n", (size_t)at, value);
	}
}

static int dump_module(struct dl_phdr_info *module, size_t size, void *out)
{
	uintptr_t own = (uintptr_t)dump_module - module->dlpi_addr, start = UINTPTR_MAX, end = 0;

	(void)size;
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		if (segment->p_type != PT_LOAD)
			continue;
		if (segment->p_vaddr < start)
			start = segment->p_vaddr;
		end = segment->p_vaddr + segment->p_memsz;
	}
	if (own < start || own >= end)
		return 0;
	fprintf(out, "%zx %zx\n", (size_t)module->dlpi_addr, (size_t)end);
	for (int i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_LOAD && module->dlpi_phdr[i].p_flags & PF_W)
			dump_segment(out, module->dlpi_addr, &module->dlpi_phdr[i]);
	return 1;
}

__attribute__((destructor(101))) static void dump(void)
{
	FILE *out = fopen("memory", "w");

	_exit(!out || !dl_iterate_phdr(dump_module, out) || fclose(out) != 0);
}
