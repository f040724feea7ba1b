/* Registering, moving and unregistering: each feeds the outputs that are switched on. */
#include <sys/uio.h>

#include "gdb.h"
#include "object.h"
#include "session.h"

/* A function that is being registered, with the parts of its description that are not kept. */
struct new_function {
	struct jit_function *function;
	const void *code;
	uint64_t time_ns;
	size_t position; /* in the caller's array */
};

static uint64_t last_order;

/* Whether session `a` writes a jitdump for the same process as session `b`. */
static bool shares_process(const struct profkeep_jit *a, const struct profkeep_jit *b)
{
	return a->pid == b->pid && a->flags & PROFKEEP_JIT_DUMP;
}

/* Puts the functions that are registered so far in the session's layout. */
static int start_layout(struct profkeep_jit *jit)
{
	struct jit_function **functions;
	size_t count, done = 0;
	int r = jit_session_list(jit, &functions, &count);

	if (r < 0)
		return r;
	while (!r && done < count)
		r = jit_layout_add(&jit->layout, functions[done++]);
	while (r < 0 && done)
		jit_layout_remove(&jit->layout, functions[--done]);
	jit->has_layout = !r;
	free(functions);
	return r;
}

/* Whether no session of the same process has a function in this range. */
static bool is_free(void *session, uint64_t address, uint32_t size)
{
	for (struct profkeep_jit *jit = jit_sessions; jit; jit = jit->next)
		if (shares_process(jit, session) &&
		    !jit_layout_is_free(&jit->layout, address, size))
			return false;
	return true;
}

/* Chooses where perf is told that the functions' unwind tables lie; see layout.h. */
static int place_tables(struct profkeep_jit *jit, struct jit_function *const *functions,
			size_t count)
{
	bool has_frames = false;

	for (size_t i = 0; i < count; i++)
		has_frames |= jit_function_has_frame(functions[i]);
	if (!has_frames)
		return 0;
	for (struct profkeep_jit *other = jit_sessions; other; other = other->next) {
		int r = shares_process(other, jit) && !other->has_layout ? start_layout(other) : 0;

		if (r < 0)
			return r;
	}
	jit_layout_place_tables(functions, count, is_free, jit);
	return 0;
}

static int dump_new_function(struct profkeep_jit *jit, const struct new_function *item)
{
	struct jit_function *function = item->function;
	void *address = (void *)function->address, *copy = NULL;
	const void *code = item->code ? item->code : address;
	int r = 0;

	if (jit->pid && !item->code) {
		copy = malloc(function->size);
		if (!copy)
			return -ENOMEM;

		ssize_t got = process_vm_readv(jit->pid, &(struct iovec){copy, function->size}, 1,
					       &(struct iovec){address, function->size}, 1, 0);

		if (got != function->size)
			r = got < 0 ? -errno : -EFAULT;
		code = copy;
	}
	if (!r)
		r = jit_dump_load(&jit->dump, function, code, item->time_ns,
				  &function->dump_offset);
	free(copy);
	return r;
}

static int compare_new_functions(const void *left, const void *right)
{
	const struct new_function *a = left, *b = right;

	if (a->function->address != b->function->address)
		return a->function->address < b->function->address ? -1 : 1;
	return a->position < b->position ? -1 : 1;
}

/* Describes new functions to each output. The two arrays have the same order, by address. */
static int announce(struct profkeep_jit *jit, const struct new_function *batch,
		    struct jit_function *const *functions, size_t count, bool tells_gdb)
{
	int r = tells_gdb ? jit_gdb_add_functions(functions, count) : 0;

	if (!r && jit->flags & PROFKEEP_JIT_DUMP)
		r = place_tables(jit, functions, count);
	for (size_t i = 0; !r && i < count; i++) {
		functions[i]->order = ++last_order;
		if (jit->flags & PROFKEEP_JIT_DUMP)
			r = dump_new_function(jit, &batch[i]);
		if (!r && jit->flags & PROFKEEP_JIT_MAP)
			r = jit_map_add(&jit->map, functions[i]);
		if (!r && jit->has_layout)
			r = jit_layout_add(&jit->layout, functions[i]);
	}
	return r;
}

/* Checks and copies the caller's description. */
static int copy_description(struct profkeep_jit *jit, const struct profkeep_jit_function *given,
			    bool tells_gdb, struct new_function *item)
{
	struct profkeep_jit_function copy;

	if (given->struct_size != sizeof(copy)) {
		int r = jit_copy_struct(&copy, sizeof(copy), given);

		if (r < 0)
			return r;
		given = &copy;
	}
	item->code = given->code;
	item->time_ns = given->time_ns;
	return jit_function_create(&jit->pool, given, tells_gdb, &item->function);
}

/*
 * Registers all of the functions or none. After a failure, the records written so far stay in the
 * files: they describe real code, and the formats have no record that undoes them.
 */
static int add_functions(struct profkeep_jit *jit, const struct profkeep_jit_function *given,
			 size_t count, bool tells_gdb, profkeep_jit_handle *handles)
{
	struct new_function one, *batch = &one;
	struct jit_function **functions = &one.function;
	size_t made = 0;
	int r = jit->needs_files ? jit_session_open_files(jit) : 0;

	/* One more handle, for the object that these functions may belong to. */
	if (!r)
		r = count < UINT32_MAX ? jit_handles_reserve(&jit->handles, count + 1) : -E2BIG;
	if (r < 0 || !count)
		return r;
	if (count > 1) {
		batch = malloc(count * (sizeof(*batch) + sizeof(*functions)));
		if (!batch)
			return -ENOMEM;
		functions = (struct jit_function **)(batch + count);
	}
	for (; made < count; made++) {
		const struct profkeep_jit_function *next =
			(const void *)((const char *)given + made * given->struct_size);

		batch[made].position = made;
		if (next->struct_size == given->struct_size)
			r = copy_description(jit, next, tells_gdb, &batch[made]);
		else
			r = -EINVAL;
		if (r < 0)
			break;
	}
	if (!r && count > 1) {
		qsort(batch, count, sizeof(*batch), compare_new_functions);
		for (size_t i = 0; i < count; i++)
			functions[i] = batch[i].function;
	}
	if (!r)
		r = announce(jit, batch, functions, count, tells_gdb);
	for (size_t i = 0; i < made; i++) {
		if (r < 0) {
			jit_session_release(jit, batch[i].function);
			continue;
		}

		profkeep_jit_handle handle = jit_handles_add(&jit->handles, batch[i].function);

		if (handles)
			handles[batch[i].position] = handle;
	}
	if (batch != &one)
		free(batch);
	return r;
}

/* An object's handle leads to `owner`, which has no code and lists the object's functions. */
static int add_object(struct profkeep_jit *jit, const void *object, size_t size,
		      profkeep_jit_handle *handle)
{
	struct profkeep_jit_function *functions;
	size_t count;
	int r = jit_object_functions(object, size, &functions, &count);

	if (r < 0)
		return r;

	struct jit_function *owner = calloc(1, sizeof(*owner) + sizeof(*owner->details));

	if (!owner) {
		free(functions);
		return -ENOMEM;
	}
	owner->details = (struct jit_details *)(owner + 1);
	owner->details->members = calloc(count + 1, sizeof(profkeep_jit_handle));
	owner->details->member_count = count;
	r = owner->details->members ? 0 : -ENOMEM;
	if (!r && jit->flags & PROFKEEP_JIT_GDB)
		r = jit_gdb_add_object(owner, object, size);
	if (!r)
		r = add_functions(jit, functions, count, false, owner->details->members);
	free(functions);
	if (r < 0) {
		jit_session_release(jit, owner);
		return r;
	}
	owner->order = ++last_order;

	profkeep_jit_handle added = jit_handles_add(&jit->handles, owner);

	if (handle)
		*handle = added;
	return 0;
}

static int announce_move(struct profkeep_jit *jit, struct jit_function *function,
			 uint64_t old_address)
{
	int r = jit->flags & PROFKEEP_JIT_MAP ? jit_map_add(&jit->map, function) : 0;

	if (r < 0 || !(jit->flags & PROFKEEP_JIT_DUMP))
		return r;
	/* A move record maps only the code, so a function with an unwind table is loaded again. */
	if (function->dump_offset && !jit_function_has_frame(function))
		return jit_dump_move(&jit->dump, function, old_address);
	r = place_tables(jit, &function, 1);
	if (r < 0)
		return r;
	return jit_dump_reload(&jit->dump, function, &jit->dump, &function->dump_offset);
}

static int move(struct profkeep_jit *jit, profkeep_jit_handle handle, uint64_t address)
{
	struct jit_function *function = jit_handles_find(&jit->handles, handle);

	if (!function)
		return -ENOENT;
	if (!function->size)
		return -ENOTSUP;
	if (!address || address + function->size < address)
		return -EINVAL;

	uint64_t old_address = function->address;
	int r = jit->needs_files ? jit_session_open_files(jit) : 0;

	if (r < 0)
		return r;
	/*
	 * The code has really moved, so keep the new address even if an output fails below. The
	 * caller can then repeat the call.
	 */
	if (jit->has_layout)
		jit_layout_remove(&jit->layout, function);
	function->address = address;
	function->order = ++last_order;
	r = jit_gdb_update(function, true);
	if (!r)
		r = announce_move(jit, function, old_address);
	if (!r && jit->has_layout)
		r = jit_layout_add(&jit->layout, function);
	return r;
}

static void release(struct profkeep_jit *jit, profkeep_jit_handle handle)
{
	struct jit_function *function = jit_handles_find(&jit->handles, handle);

	if (!function)
		return;
	jit_handles_remove(&jit->handles, handle);
	jit_session_release(jit, function);
}

static int unregister(struct profkeep_jit *jit, profkeep_jit_handle handle)
{
	struct jit_function *function = jit_handles_find(&jit->handles, handle);
	int r = function ? jit_gdb_update(function, false) : -ENOENT;

	if (r < 0)
		return r;
	for (size_t i = 0; function->details && i < function->details->member_count; i++)
		release(jit, function->details->members[i]);
	release(jit, handle);
	return 0;
}

static int register_functions(struct profkeep_jit *jit,
			      const struct profkeep_jit_function *functions, size_t count,
			      profkeep_jit_handle *handles)
{
	if (!jit || (count && !functions))
		return -EINVAL;

	int saved_errno = jit_lock();
	bool tells_gdb = jit->flags & PROFKEEP_JIT_GDB;

	return jit_unlock(saved_errno, add_functions(jit, functions, count, tells_gdb, handles));
}

int profkeep_jit_register(struct profkeep_jit *jit, const struct profkeep_jit_function *function,
			  profkeep_jit_handle *handle)
{
	return register_functions(jit, function, 1, handle);
}

int profkeep_jit_register_batch(struct profkeep_jit *jit,
				const struct profkeep_jit_function *functions, size_t count,
				profkeep_jit_handle *handles)
{
	return register_functions(jit, functions, count, handles);
}

int profkeep_jit_register_object(struct profkeep_jit *jit, const void *object, size_t size,
				 profkeep_jit_handle *handle)
{
	if (!jit || !object)
		return -EINVAL;

	int saved_errno = jit_lock();

	return jit_unlock(saved_errno, add_object(jit, object, size, handle));
}

int profkeep_jit_move(struct profkeep_jit *jit, profkeep_jit_handle handle, uint64_t address)
{
	if (!jit)
		return -EINVAL;

	int saved_errno = jit_lock();

	return jit_unlock(saved_errno, move(jit, handle, address));
}

int profkeep_jit_unregister(struct profkeep_jit *jit, profkeep_jit_handle handle)
{
	if (!jit)
		return -EINVAL;

	int saved_errno = jit_lock();

	return jit_unlock(saved_errno, unregister(jit, handle));
}
