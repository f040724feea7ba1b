#include "source/kernel/kernel_types.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"

#define MAX_WANTED 128
/* Members deeper than this are left out; no access goes there. */
#define MAX_DEPTH 4

DEFINE_CLEANUP(struct btf *, btf__free)

/* Reads the kernel's BTF in place, which spares the two copies that libbpf would make. */
struct extraction {
	const char *strings;
	const struct btf_type **types; /* by id */
	size_t count, capacity;
	uint32_t *named; /* the ids of the structs, typedefs and enums, about a tenth of all */
	size_t named_count, named_capacity;
	struct btf *out;
};

/* The bytes that follow a type's header; -1 for a kind that is newer than this code. */
static long extra_bytes(const struct btf_type *type)
{
	static const int8_t fixed[] = {[BTF_KIND_INT] = 4,
				       [BTF_KIND_ARRAY] = sizeof(struct btf_array),
				       [BTF_KIND_VAR] = sizeof(struct btf_var),
				       [BTF_KIND_DECL_TAG] = sizeof(struct btf_decl_tag),
				       [BTF_KIND_ENUM64] = 0};
	static const int8_t each[] = {[BTF_KIND_STRUCT] = sizeof(struct btf_member),
				      [BTF_KIND_UNION] = sizeof(struct btf_member),
				      [BTF_KIND_ENUM] = sizeof(struct btf_enum),
				      [BTF_KIND_FUNC_PROTO] = sizeof(struct btf_param),
				      [BTF_KIND_DATASEC] = sizeof(struct btf_var_secinfo),
				      [BTF_KIND_ENUM64] = sizeof(struct btf_enum64)};
	size_t kind = btf_kind(type);

	return kind < ARRAY_SIZE(each) ? fixed[kind] + each[kind] * btf_vlen(type) : -1;
}

static int index_types(struct extraction *all, const struct btf_header *header)
{
	const char *start = (const char *)header + header->hdr_len;
	const char *at = start + header->type_off, *end = at + header->type_len;

	all->strings = start + header->str_off;
	for (all->count = 1; at < end; all->count++) {
		const struct btf_type *type = (const void *)at;

		if (extra_bytes(type) < 0)
			return -ENOTSUP;
		if (ARRAY_RESERVE(all->types, all->capacity, all->count + 1) < 0)
			return -ENOMEM;
		all->types[all->count] = type;
		if (type->name_off &&
		    (btf_is_struct(type) || btf_is_typedef(type) || btf_is_enum(type))) {
			if (ARRAY_RESERVE(all->named, all->named_capacity, all->named_count + 1) <
			    0)
				return -ENOMEM;
			all->named[all->named_count++] = all->count;
		}
		at += sizeof(*type) + extra_bytes(type);
	}
	return 0;
}

static int copy_type(struct extraction *all, uint32_t id, int depth);

static int copy_members(struct extraction *all, const struct btf_type *type, int depth)
{
	const struct btf_member *members = btf_members(type);
	size_t count = depth < MAX_DEPTH ? btf_vlen(type) : 0;
	_cleanup_free_ int *ids = calloc(count + 1, sizeof(*ids));
	/* A nested struct gets no name, or libbpf would find two structs of that name. */
	const char *name = depth ? NULL : all->strings + type->name_off;
	int r = ids ? 0 : -ENOMEM;

	for (size_t i = 0; r >= 0 && i < count; i++)
		r = ids[i] = copy_type(all, members[i].type, depth + 1);
	if (r < 0)
		return r;

	int id;

	if (btf_is_union(type))
		id = btf__add_union(all->out, name, type->size);
	else
		id = btf__add_struct(all->out, name, type->size);
	for (size_t i = 0; id >= 0 && r >= 0 && i < count; i++)
		r = btf__add_field(all->out, all->strings + members[i].name_off, ids[i],
				   btf_member_bit_offset(type, i),
				   btf_member_bitfield_size(type, i));
	return r < 0 ? r : id;
}

/*
 * Copies a type in a simplified form, and returns its new id. libbpf's relocation tells apart only
 * the kinds below, and never looks behind a pointer.
 */
static int copy_type(struct extraction *all, uint32_t id, int depth)
{
	const struct btf_type *type = all->types[id];

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = all->types[type->type];
	if (btf_is_ptr(type))
		return btf__add_ptr(all->out, 0);
	if (btf_is_composite(type))
		return copy_members(all, type, depth);
	if (!btf_is_array(type))
		return btf__add_int(all->out, "int", type->size,
				    btf_is_int(type) ? btf_int_encoding(type) : 0);

	int element = copy_type(all, btf_array(type)->type, depth);

	if (element < 0)
		return element;
	return btf__add_array(all->out, 1, element, btf_array(type)->nelems);
}

/* Type 1: the index of every array, and what tells libbpf the size of a pointer. */
static int add_first_type(struct btf *out)
{
	return btf__add_int(out, "long int", 8, BTF_INT_SIGNED);
}

static int copy_enum(struct extraction *all, const struct btf_type *type)
{
	const struct btf_enum *values = btf_enum(type);
	int r = btf__add_enum(all->out, all->strings + type->name_off, type->size);

	for (size_t i = 0; r >= 0 && i < btf_vlen(type); i++)
		r = btf__add_enum_value(all->out, all->strings + values[i].name_off, values[i].val);
	return r;
}

static int copy_wanted(struct extraction *all, const struct btf *wanted)
{
	const char *names[MAX_WANTED];
	size_t count = 0;
	int r = add_first_type(all->out);

	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
		const struct btf_type *type = btf__type_by_id(wanted, id);

		if (btf_is_struct(type) && type->name_off && count == MAX_WANTED)
			return -E2BIG;
		if (btf_is_struct(type) && type->name_off)
			names[count++] = btf__name_by_offset(wanted, type->name_off);
	}
	for (size_t named = 0; r >= 0 && named < all->named_count; named++) {
		uint32_t id = all->named[named];
		const char *name = all->strings + all->types[id]->name_off;

		/* The one enum whose values the programs use. */
		if (btf_is_enum(all->types[id]) && !strcmp(name, "pageflags"))
			r = copy_enum(all, all->types[id]);
		for (size_t i = 0; r >= 0 && btf_is_struct(all->types[id]) && i < count; i++)
			if (*name == *names[i] && !strcmp(name, names[i]))
				r = copy_type(all, id, 0);
	}
	return MIN(r, 0);
}

static int find_typedef(const struct extraction *all, const char *name)
{
	for (size_t i = 0; i < all->named_count; i++) {
		const struct btf_type *type = all->types[all->named[i]];

		if (btf_is_typedef(type) && !strcmp(all->strings + type->name_off, name))
			return (int)all->named[i];
	}
	return 0;
}

static int write_types(const struct btf *types, int fd)
{
	uint32_t size;
	const void *data = btf__raw_data(types, &size);

	return data ? file_write(fd, data, size) : -ENOMEM;
}

int kernel_types_write_none(int fd)
{
	_cleanup_(btf__free_p) struct btf *out = btf__new_empty();
	int r = out ? add_first_type(out) : -ENOMEM;

	return r < 0 ? r : write_types(out, fd);
}

int kernel_types_write(const struct btf *wanted, const char *sought, int fd)
{
	_cleanup_close_ int source = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
	_cleanup_(btf__free_p) struct btf *out = btf__new_empty();
	struct extraction all = {.out = out};
	struct stat status;

	if (!out || fstat(source, &status) < 0)
		return -errno;

	void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, source, 0);

	if (mapped == MAP_FAILED)
		return -errno;

	int r = index_types(&all, mapped);

	if (r == 0)
		r = copy_wanted(&all, wanted);

	int sought_id = r == 0 ? find_typedef(&all, sought) : 0;

	munmap(mapped, status.st_size);
	free(all.types);
	free(all.named);
	if (r == 0)
		r = write_types(out, fd);
	return r < 0 ? r : sought_id;
}
