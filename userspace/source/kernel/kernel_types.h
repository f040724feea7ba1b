/*
 * Extracting the few kernel types that a BPF object uses, as a small file of BTF (the kernel's
 * format for describing types). Otherwise libbpf searches all of the kernel's 150,000 types once
 * for each type in the object, which is a quarter of the time that loading takes.
 */
#pragma once

#include <bpf/btf.h>

/*
 * Fills `fd` with the kernel's structs that have the name of a struct in `wanted`. For a flavor,
 * which is a struct's layout in other kernels such as inode___6_6, `wanted` must have the plain
 * struct too. Returns the kernel's id of the typedef `sought`, or 0 if there is none; or a negative
 * errno. Needs Linux 6.16.
 */
int kernel_types_write(const struct btf *wanted, const char *sought, int fd);

/* Fills `fd` with BTF that has no struct. libbpf then finds no field, and spends no time on it. */
int kernel_types_write_none(int fd);
