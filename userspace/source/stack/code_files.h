/*
 * The files that stacks lead into, and the rules that have been found in them.
 *
 * Every process that ends is unwound, mostly through the same few addresses. So a rule is kept by
 * file and address, and using it again needs neither the file nor a system call. Only the latest
 * files stay open, and all rules are forgotten when there are too many.
 */
#pragma once

#include "collect/catalog.h"
#include "source/stack/rule.h"

#define CODE_FILES_MAX_OPEN 32

struct code_files;

/* NULL when out of memory. */
struct code_files *code_files_create(void);
void code_files_destroy(struct code_files *files);

/* Closes the files that were opened by path, and must not stay open. Call it after each walk. */
void code_files_rest(struct code_files *files);
/* Drops each binary that has `is_doomed`, and all rules. */
void code_files_forget_doomed(struct code_files *files);

/* In these, a NULL `binary` stands for the vDSO of 64-bit programs. */
void code_files_hold(struct code_files *files, const struct binary *binary, int fd);
/* The file's executable segments. None when it cannot be read. */
size_t code_files_segments(struct code_files *files, const struct binary *binary,
			   const Elf64_Phdr **out);
/*
 * Finds the rule as rule_search() does. It lives until `files` is next used. Returns 0, -ENOMEM, or
 * -ENOENT when the file cannot be read or has no code of this machine there.
 */
int code_files_find_rule(struct code_files *files, const struct binary *binary, uint16_t machine,
			 uint64_t pc, bool is_in_call, struct rule *out);
