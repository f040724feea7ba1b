#include "counters/image.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "counters/sys.h"

#define HEADERS_PER_READ 16

struct search {
	struct dl_phdr_info found;
	/* The module's place in the loader's list. The main program is at 0. */
	unsigned position;
};

/* A callback of dl_iterate_phdr(), which stops at the module that holds this very function. */
static int find_own_module(struct dl_phdr_info *module, size_t size, void *data)
{
	struct search *search = data;
	uintptr_t self = (uintptr_t)find_own_module - module->dlpi_addr;

	(void)size;
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && self - segment->p_vaddr < segment->p_memsz) {
			search->found.dlpi_addr = module->dlpi_addr;
			search->found.dlpi_name = module->dlpi_name;
			search->found.dlpi_phdr = module->dlpi_phdr;
			search->found.dlpi_phnum = module->dlpi_phnum;
			search->found.dlpi_adds = module->dlpi_adds;
			return 1;
		}
	}
	search->position++;
	return 0;
}

/*
 * Buffers that the kernel fills are left uninitialized: to clear one, the compiler may call
 * memset(). NOLINTBEGIN(clang-analyzer-core.Undefined*)
 */
static int describe(int fd, const struct dl_phdr_info *module, struct image *image)
{
	ElfW(Phdr) segments[HEADERS_PER_READ];
	size_t count =
		module->dlpi_phnum < HEADERS_PER_READ ? module->dlpi_phnum : HEADERS_PER_READ;
	long size = count * sizeof(segments[0]);
	ElfW(Ehdr) header = {0};
	struct stat status;

	if (sys(fstat, fd, &status) < 0 ||
	    sys_read_at(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    sys_read_at(fd, segments, size, header.e_phoff) != size)
		return -ESTALE;
	for (size_t i = 0; i < count; i++)
		if (segments[i].p_vaddr != module->dlpi_phdr[i].p_vaddr ||
		    segments[i].p_memsz != module->dlpi_phdr[i].p_memsz)
			return -ESTALE;
	image->file = (struct protocol_file){
		.device = status.st_dev,
		.inode = status.st_ino,
		.size = status.st_size,
		.modified_ns = status.st_mtim.tv_sec * 1000000000ULL + status.st_mtim.tv_nsec,
	};
	image->section_table = header.e_shoff;
	image->section_count = header.e_shnum;
	return 0;
}

static int try_path(const char *path, const struct dl_phdr_info *module, struct image *image)
{
	int fd = path ? sys_open(path) : -ENOENT;
	int r = fd < 0 ? fd : describe(fd, module, image);

	if (r < 0)
		sys_close(&fd);
	else
		image->fd = fd;
	return r;
}

bool profkeep_image_is_permanent(void)
{
#ifdef PROFKEEP_SHARED
	return true; /* it is linked with -z nodelete */
#else
	struct search search = {.position = 0};

	return dl_iterate_phdr(find_own_module, &search) && search.position == 0;
#endif
}

static bool is_loaded(const struct dl_phdr_info *module, const ElfW(Phdr) * part)
{
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
		    part->p_vaddr >= segment->p_vaddr &&
		    part->p_vaddr + part->p_memsz <= segment->p_vaddr + segment->p_filesz)
			return true;
	}
	return false;
}

static uint32_t digest_in_notes(const char *at, const char *end)
{
	while (at + sizeof(ElfW(Nhdr)) <= end) {
		const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
		const char *name = at + sizeof(*note);
		const char *content = name + ROUND_UP((size_t)note->n_namesz, 4);

		at = content + ROUND_UP((size_t)note->n_descsz, 4);
		if (at <= end && note->n_type == NT_GNU_BUILD_ID &&
		    note->n_namesz == sizeof("GNU") && text_after(name, "GNU"))
			return protocol_digest((const uint8_t *)content, note->n_descsz);
	}
	return 0;
}

uint32_t profkeep_image_digest(const struct dl_phdr_info *module)
{
	uint32_t digest = 0;

	for (int i = 0; !digest && i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *notes = &module->dlpi_phdr[i];
		const char *start = (const char *)(module->dlpi_addr + notes->p_vaddr);

		if (notes->p_type == PT_NOTE && is_loaded(module, notes))
			digest = digest_in_notes(start, start + notes->p_memsz);
	}
	return digest;
}

struct image_range profkeep_image_code(const struct dl_phdr_info *module)
{
	struct image_range code = {NULL, NULL};

	/* The segments are listed by rising address. */
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
		const char *start = (const char *)(module->dlpi_addr + segment->p_vaddr);

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (!code.end)
			code.start = start;
		code.end = start + segment->p_memsz;
	}
	return code;
}

int profkeep_image_open(struct image *image)
{
	struct search search = {.position = 0};
	const struct dl_phdr_info *module = &search.found;

	image->fd = -1;
	if (!dl_iterate_phdr(find_own_module, &search))
		return -ENOENT;
	image->bias = module->dlpi_addr;
	image->code = profkeep_image_code(module);
	image->load_count = module->dlpi_adds;
	image->build_digest = profkeep_image_digest(module);
	if (search.position != 0)
		return try_path(module->dlpi_name, module, image);
	/* There may be no /proc, or the dynamic loader may have been run by hand. */
	if (try_path("/proc/self/exe", module, image) == 0)
		return 0;
	return try_path((const char *)getauxval(AT_EXECFN), module, image);
}

static bool is_allowed(uintptr_t start, uintptr_t end, const struct image_range *allowed,
		       size_t allowed_count)
{
	for (size_t i = 0; i < allowed_count; i++)
		if (start >= (uintptr_t)allowed[i].start && end <= (uintptr_t)allowed[i].end)
			return true;
	return false;
}

bool profkeep_image_holds_only(const struct image *image, struct image_range pages,
			       const struct image_range *allowed, size_t allowed_count)
{
	ElfW(Shdr) sections[HEADERS_PER_READ];

	for (unsigned first = 0; first < image->section_count; first += HEADERS_PER_READ) {
		unsigned left = image->section_count - first;
		unsigned count = left < HEADERS_PER_READ ? left : HEADERS_PER_READ;
		long size = count * sizeof(sections[0]);

		if (sys_read_at(image->fd, sections, size,
				image->section_table + first * sizeof(sections[0])) != size)
			return false;
		for (const ElfW(Shdr) *section = sections; section < sections + count; section++) {
			uintptr_t start = image->bias + section->sh_addr;
			uintptr_t end = start + section->sh_size;

			/* A thread-local section's address is only that of a template. */
			if ((section->sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
			    start < end && start < (uintptr_t)pages.end &&
			    end > (uintptr_t)pages.start &&
			    !is_allowed(start, end, allowed, allowed_count))
				return false;
		}
	}
	return image->section_count > 0;
}
/* NOLINTEND(clang-analyzer-core.Undefined*) */
