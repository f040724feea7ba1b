#include "gdb.h"

#include <errno.h>
#include <stdlib.h>

#include "gdb_format.h"
#include "image.h"

struct jit_image {
	struct gdb_entry entry;
	size_t count;
	struct jit_function *functions[]; /* followed by the ELF file */
};

/*
 * gdb looks for __jit_debug_descriptor and __jit_debug_register_code in each loaded file. If the
 * library exported them plainly, the references of LLVM or another JIT would bind to them, and gdb
 * would miss that JIT's entries.
 *
 * So the shared library exports them under a symbol version that is not the default. Nothing binds
 * to such a version, and it survives strip. In the static library they are hidden. They are also
 * weak, so that a program that links another definition has a single list.
 */
#ifdef JIT_SHARED
#define DESCRIPTOR jit_gdb_descriptor
#define NOTIFY jit_gdb_notify
#define EXPORT(name, alias)                                                                        \
	__asm__(".globl " #name "_export\n.set " #name "_export, " #name "\n"                      \
		".symver " #name "_export, " #alias "@PROFKEEP_JIT_GDB")
EXPORT(jit_gdb_descriptor, __jit_debug_descriptor);
EXPORT(jit_gdb_notify, __jit_debug_register_code);
#else
#define DESCRIPTOR __jit_debug_descriptor
#define NOTIFY __jit_debug_register_code
#endif

__attribute__((weak)) struct gdb_descriptor DESCRIPTOR = {.version = 1};

/* gdb sets a breakpoint here. The empty asm keeps the compiler from dropping calls. */
__attribute__((weak, noinline)) void NOTIFY(void)
{
	__asm__ volatile("" ::: "memory");
}

static void notify(enum gdb_action action, struct gdb_entry *entry)
{
	DESCRIPTOR.action = action;
	DESCRIPTOR.relevant = entry;
	NOTIFY();
}

static struct jit_image *create(struct jit_function *const *functions, size_t count, size_t size)
{
	struct jit_image *image = malloc(sizeof(*image) + count * sizeof(*functions) + size);

	if (!image)
		return NULL;
	image->entry =
		(struct gdb_entry){.object = (uint8_t *)&image->functions[count], .size = size};
	image->count = count;
	memcpy(image->functions, functions, count * sizeof(*functions));
	return image;
}

static struct jit_image *build(struct jit_function *const *functions, size_t count)
{
	struct jit_writer out = {0};

	jit_image_put(&out, functions, count);

	struct jit_image *image = create(functions, count, out.size);

	if (image)
		jit_image_put(&(struct jit_writer){(uint8_t *)image->entry.object, 0}, functions,
			      count);
	return image;
}

/* Adds an image to the list. Takes NULL for an image that could not be allocated. */
static int publish(struct jit_image *image)
{
	if (!image)
		return -ENOMEM;
	for (size_t i = 0; i < image->count; i++)
		image->functions[i]->details->image = image;
	image->entry.next = DESCRIPTOR.first;
	if (DESCRIPTOR.first)
		DESCRIPTOR.first->previous = &image->entry;
	DESCRIPTOR.first = &image->entry;
	notify(GDB_REGISTER, &image->entry);
	return 0;
}

int jit_gdb_add_functions(struct jit_function *const *functions, size_t count)
{
	for (size_t done = 0, step; done < count; done += step) {
		step = count - done;
		if (step > JIT_IMAGE_MAX_FUNCTIONS)
			step = JIT_IMAGE_MAX_FUNCTIONS;

		int r = publish(build(functions + done, step));

		if (r < 0)
			return r;
	}
	return 0;
}

int jit_gdb_add_object(struct jit_function *owner, const void *object, size_t size)
{
	struct jit_image *image = create(&owner, 1, size);

	if (image)
		memcpy((void *)image->entry.object, object, size);
	return publish(image);
}

void jit_gdb_drop(struct jit_function *function)
{
	struct jit_image *image = function->details ? function->details->image : NULL;

	if (!image)
		return;

	struct gdb_entry *entry = &image->entry;

	if (entry->previous)
		entry->previous->next = entry->next;
	else
		DESCRIPTOR.first = entry->next;
	if (entry->next)
		entry->next->previous = entry->previous;
	notify(GDB_UNREGISTER, entry);
	for (size_t i = 0; i < image->count; i++)
		image->functions[i]->details->image = NULL;
	free(image);
}

int jit_gdb_update(struct jit_function *function, bool keep)
{
	struct jit_image *old = function->details ? function->details->image : NULL, *image = NULL;
	struct jit_function *functions[JIT_IMAGE_MAX_FUNCTIONS];
	size_t count = 0;

	for (size_t i = 0; old && i < old->count; i++)
		if (keep || old->functions[i] != function)
			functions[count++] = old->functions[i];
	if (count) {
		image = build(functions, count);
		if (!image)
			return -ENOMEM;
	}
	jit_gdb_drop(function);
	return image ? publish(image) : 0;
}
