/*
 * Adapts the ELF file that `perf inject` makes for a function to a perf that unwinds with libdw.
 *
 * The file's one segment is the code, which comes after the headers. perf tells libdw that the
 * first segment lies at the mapping's address minus the mapping's file offset. That is too low by
 * the size of the headers, so libdw finds no file at the sample's address, and perf shows no stack.
 * (perf corrects this only for paths that begin with /tmp/jitted-.) A segment that took in the
 * headers would overlap the function before it. So the code is declared to be at offset 0 instead.
 *
 * libunwind reads the unwind table by its true offset, and cannot use a file that was adapted.
 */
#pragma once

#include "source/process/perf_records.h"

/*
 * Changes the file and its mapping. Leaves both alone if the file is missing or has another layout.
 * Returns 0 or a negative errno.
 */
int function_file_adapt(const char *path, struct perf_mapping *mapping);
