/*
 * The few kernel types that a BPF object uses, as BTF of their own. libbpf searches all of the
 * kernel's 150,000 types once for each of ours, which is a quarter of the time that loading takes.
 */
#pragma once

#include <bpf/btf.h>

/* Fills `fd` with the structs that share a name with one in `wanted`, where a flavor such as
 * inode___6_6 must have its plain struct too. Needs Linux 6.16. */
int kernel_types_write(const struct btf *wanted, int fd);
