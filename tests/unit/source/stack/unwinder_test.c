#include "source/stack/unwinder.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include "base/file.h"
#include "base/text.h"
#include "source/stack/code_files.h"
#include "source/stack/mapped_code.h"
#include "unit.h"

#define MAX_FRAMES 64

static struct collection collection;
static struct unwinder unwinder;
static struct walk walk;
static int memory_fd;
/* Memory at or above this address counts as not copied. */
static uint64_t copy_end = UINT64_MAX;

static bool read_own(void *context _unused_, uint64_t address, void *out, size_t size)
{
	return address < copy_end && file_read_at(memory_fd, out, size, address) == 0;
}

static struct registers registers_of(const ucontext_t *context)
{
	struct registers registers;
#ifdef __x86_64__
	const greg_t *saved = context->uc_mcontext.gregs;
	const uint64_t words[21] = {
		saved[REG_R15], saved[REG_R14], saved[REG_R13],	       saved[REG_R12],
		saved[REG_RBP], saved[REG_RBX], [16] = saved[REG_RIP], [19] = saved[REG_RSP]};
#else
	const uint64_t *words = (const uint64_t *)context->uc_mcontext.regs;
#endif

	registers_from_kernel(&registers, words);
	return registers;
}

static void walk_own(struct thread_stack stack)
{
	_cleanup_(proc_maps_deinit) struct proc_maps maps = {0};
	struct mapped_code code = {.unwinder = &unwinder,
				   .catalog = &collection.catalog,
				   .pid = getpid(),
				   .maps = &maps};

	stack.read = read_own;
	assert_int_equal(proc_maps_read(getpid(), &maps), 0);
	assert_int_equal(unwinder_walk(&unwinder, &stack,
				       &(struct code_finder){mapped_code_find, &code, NULL}, &walk),
			 0);
}

static void walk_from_here(void)
{
	ucontext_t context = {0};

	getcontext(&context);
	walk_own((struct thread_stack){.registers = registers_of(&context), .is_in_call = true});
}

static char *path_of(const char *name)
{
	_cleanup_free_ char *test = realpath("/proc/self/exe", NULL);

	return text_format("%s/%s.so", dirname(test), name);
}

static size_t frames_in(const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < walk.count; i++)
		count += walk.frames[i].binary && strstr(walk.frames[i].binary->path, name);
	return count;
}

static void *load(const char *name, const char *symbol)
{
	_cleanup_free_ char *path = path_of(name);
	void *library = dlopen(path, RTLD_LAZY);

	assert_non_null(library);
	return dlsym(library, symbol);
}

static void call_through(const char *name, void (*innermost)(void))
{
	((int (*)(void (*)(void)))load(name, "chain_outer"))(innermost);
}

static void *expected[MAX_FRAMES];
static int expected_count;

static void handle_signal(int number _unused_)
{
	expected_count = backtrace(expected, MAX_FRAMES);
	walk_from_here();
}

static void raise_signal(void)
{
	raise(SIGUSR1);
}

TEST(a_walk_through_a_signal_and_a_stripped_file_agrees_with_libgcc)
{
	static char own_stack[1 << 18];
	struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_ONSTACK};
	stack_t before;
	size_t interrupted = 0;

	sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof(own_stack)}, &before);
	sigaction(SIGUSR1, &action, NULL);
	call_through("stripped", raise_signal);
	sigaltstack(&before, NULL);
	assert_int_equal(walk.end, WALK_WHOLE);
	assert_int_equal(frames_in("stripped.so"), 2);
	while (interrupted < walk.count && walk.frames[interrupted].is_in_call)
		interrupted++;
	assert_in_range(walk.count - interrupted, 6, expected_count);
	for (size_t i = interrupted; i < walk.count; i++) {
		uintptr_t address = (uintptr_t)expected[expected_count - (walk.count - i)];

		/* A bias is a whole number of pages. */
		assert_int_equal((walk.frames[i].address + walk.frames[i].is_in_call) % 4096,
				 address % 4096);
	}
}

TEST(debug_frame_and_a_proven_frame_pointer_stand_in_for_eh_frame)
{
	call_through("debug_frame", walk_from_here);
	assert_int_equal(walk.end, WALK_WHOLE);
	assert_int_equal(frames_in("debug_frame.so"), 2);
	call_through("frame_pointer", walk_from_here);
	assert_int_equal(walk.end, WALK_WHOLE);
	assert_int_equal(frames_in("frame_pointer.so"), 2);
}

TEST(code_without_any_rule_ends_the_walk)
{
#ifndef __x86_64__
	skip(); /* Elsewhere every function that calls has a frame pointer. */
#endif
	call_through("nothing", walk_from_here);
	assert_int_equal(walk.end, WALK_NO_RULE);
	assert_int_equal(frames_in("nothing.so"), 1);
	assert_int_equal(walk.frames[walk.count - 1].cfa, 0);
}

static void walk_whole_and_cut(void)
{
	walk_from_here();

	struct frame third = walk.frames[2];

	copy_end = walk.frames[1].cfa;
	walk_from_here();
	copy_end = UINT64_MAX;
	assert_int_equal(walk.end, WALK_CUT_SHORT);
	assert_int_equal(walk.count, 3);
	assert_int_equal(walk.frames[2].address, third.address);
	assert_int_equal(walk.reach, third.cfa);
}

TEST(a_copy_that_is_cut_short_gives_the_frames_that_it_holds)
{
	call_through("stripped", walk_whole_and_cut);
}

static uint64_t leaf_pc;

/* Walks as if the caller had just called `leaf_pc`. */
static void walk_from_leaf(void)
{
	ucontext_t context = {0};

	getcontext(&context);

	struct thread_stack stack = {.registers = registers_of(&context)};
	uint64_t return_address = stack.registers.pc;

#ifdef __x86_64__
	stack.registers.values[7] -= 8;
	stack.pieces[stack.piece_count++] =
		(struct stack_piece){stack.registers.values[7], &return_address, 8};
#else
	stack.registers.values[30] = return_address;
#endif
	stack.registers.pc = leaf_pc;
	walk_own(stack);
}

static uint64_t section_address(const char *name, const char *section)
{
	_cleanup_free_ char *path = path_of(name);
	_cleanup_close_ int fd = open(path, O_RDONLY);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct error error;
	Dl_info library;

	assert_int_equal(elf_file_create(fd, path, &file, &error), 0);
	assert_true(dladdr(load(name, "chain_outer"), &library));
	return (uint64_t)library.dli_fbase + elf_file_section(file, section)->address;
}

TEST(a_walk_can_begin_in_the_plt_in_the_vdso_or_at_a_null_pointer)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	void *in_vdso = dlsym(vdso, "__vdso_clock_gettime");
	const uint64_t starts[] = {
		section_address("lld", ".plt") + 32, 0,
		(uint64_t)(in_vdso ? in_vdso : dlsym(vdso, "__kernel_clock_gettime"))};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		leaf_pc = starts[i];
		call_through("stripped", walk_from_leaf);
		assert_int_equal(walk.end, WALK_WHOLE);
		assert_int_equal(frames_in("stripped.so"), 2);
	}
	assert_null(walk.frames[0].binary);
}

static bool find_in_one_file(void *context, uint64_t address, struct code_place *out)
{
	*out = (struct code_place){.binary = context};
	return unwinder_has_code(&unwinder, context, address);
}

TEST(arm64_frames_are_found_through_signatures_and_signals)
{
	const char *const names[] = {"entry", "plain", "signer", "leaf", "trampoline"};
	enum {
		ENTRY,
		PLAIN,
		SIGNER,
		LEAF,
		TRAMPOLINE
	};
	_cleanup_free_ char *path = path_of("arm64");
	_cleanup_close_ int fd = open(path, O_RDONLY);
	_cleanup_(elf_file_destroy_p) struct elf_file *file = NULL;
	struct code_finder finder = {find_in_one_file, catalog_read(&collection.catalog, fd), NULL};
	uint64_t at[ARRAY_SIZE(names)];
	struct error error;

	assert_int_equal(elf_file_create(fd, path, &file, &error), 0);
	assert_int_equal(elf_file_symbols(file, names, at, ARRAY_SIZE(names), &error), 0);

	/* The handler is leaf(), and has interrupted leaf(). */
	const uint64_t signal_frame[72] = {[39 + 30] = at[SIGNER] + 12, [70] = 0x7000, at[LEAF]};
	uint64_t frames[10] = {0x7030, (at[PLAIN] + 16) | 0x2bULL << 48, [7] = at[ENTRY] + 4};
	struct thread_stack stack = {
		.registers = {EM_AARCH64, at[LEAF], {[30] = at[TRAMPOLINE], 0x9000}, UINT32_MAX},
		.pieces = {{0x9000, signal_frame, sizeof(signal_frame)},
			   {0x7000, frames, sizeof(frames)}},
		.piece_count = 2,
	};
	const uint64_t addresses[] = {at[LEAF], at[LEAF], at[SIGNER] + 11, at[PLAIN] + 15,
				      at[ENTRY] + 3};

	assert_int_equal(unwinder_walk(&unwinder, &stack, &finder, &walk), 0);
	assert_int_equal(walk.end, WALK_WHOLE);
	assert_int_equal(walk.count, ARRAY_SIZE(addresses));
	for (size_t i = 0; i < walk.count; i++) {
		assert_int_equal(walk.frames[i].address, addresses[i]);
		assert_int_equal(walk.frames[i].is_in_call, i >= 2);
	}
	assert_int_equal(walk.reach, 0x7050);

	/* An address that follows no call is no frame, though it has a rule. */
	frames[7] = at[SIGNER] + 8;
	assert_int_equal(unwinder_walk(&unwinder, &stack, &finder, &walk), 0);
	assert_int_equal(walk.end, WALK_NO_RULE);
	assert_int_equal(walk.count, 4);
}

static int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < 1024; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

TEST(few_files_stay_open_and_a_closed_one_is_found_by_its_path)
{
	const size_t count = 4UL * CODE_FILES_MAX_OPEN;
	static struct binary
		*binaries; /* the unwinder refers to them until the last test has run */
	_cleanup_free_ char *path = path_of("stripped");
	_cleanup_close_ int fd = open(path, O_RDONLY);
	const struct binary *binary = catalog_read(&collection.catalog, fd);
	void *function = load("stripped", "chain_outer");
	Dl_info library;
	int before = count_descriptors();

	binaries = calloc(count, sizeof(*binaries));
	assert_non_null(binaries);
	for (size_t i = 0; i < count; i++) {
		binaries[i] = *binary;
		unwinder_hold(&unwinder, &binaries[i], fd);
	}
	assert_in_range(count_descriptors() - before, 1, CODE_FILES_MAX_OPEN);
	assert_true(dladdr(function, &library));

	uint64_t address = (char *)function - (char *)library.dli_fbase;

	binaries[1].file.inode++;
	assert_true(unwinder_has_code(&unwinder, &binaries[0], address));
	assert_false(unwinder_has_code(&unwinder, &binaries[1], address));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_walk_through_a_signal_and_a_stripped_file_agrees_with_libgcc),
		cmocka_unit_test(debug_frame_and_a_proven_frame_pointer_stand_in_for_eh_frame),
		cmocka_unit_test(code_without_any_rule_ends_the_walk),
		cmocka_unit_test(a_copy_that_is_cut_short_gives_the_frames_that_it_holds),
		cmocka_unit_test(a_walk_can_begin_in_the_plt_in_the_vdso_or_at_a_null_pointer),
		cmocka_unit_test(arm64_frames_are_found_through_signatures_and_signals),
		cmocka_unit_test(few_files_stay_open_and_a_closed_one_is_found_by_its_path),
	};

	collection_init(&collection, true, NULL);
	memory_fd = open("/proc/self/mem", O_RDONLY);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	walk_deinit(&walk);
	unwinder_deinit(&unwinder);
	collection_deinit(&collection);
	return failures;
}
