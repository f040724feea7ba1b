#include "toolchain/code/graph/state.h"

#include "base/array.h"

/*
 * After alloca(), a realignment or a probing loop, the stack pointer's distance from the entry is
 * unknown. Slots are then counted from this made-up offset, far from any real one.
 */
#define LOST_STACK (-(1LL << 29))
/* For alloca() in a realigned frame, whose slots stay in use through another register. */
#define LOST_STACK_GAP (1LL << 27)
#define SLOT_BIAS (1LL << 30)
#define COUNTER_BYTES 8

static const struct value unknown;
static const struct value lost_stack = {.kind = VALUE_STACK, .offset = LOST_STACK};

static int32_t place_of_register(uint16_t number)
{
	return number + 1;
}

/* The slot at an address, or 0. */
static int32_t place_of_slot(struct value address)
{
	if (address.kind != VALUE_STACK || address.offset + SLOT_BIAS >= SLOT_BIAS * 3 / 2)
		return 0;
	return address.offset - SLOT_BIAS;
}

static bool is_in_lost_stack(int32_t place)
{
	return place < LOST_STACK / 2 - SLOT_BIAS;
}

bool state_slot_offset(int32_t place, int32_t *out)
{
	*out = place + SLOT_BIAS;
	return place < 0 && !is_in_lost_stack(place);
}

static const struct fact *find(const struct state *state, int32_t place)
{
	for (size_t i = state->count; i--;)
		if (state->facts[i].place == place)
			return &state->facts[i];
	return NULL;
}

struct value state_at(const struct state *state, int32_t place)
{
	const struct fact *fact = find(state, place);

	return fact ? fact->value : unknown;
}

struct value state_register(const struct state *state, uint16_t number)
{
	if (number == REGISTER_NONE)
		return value_number(0);
	return state_at(state, place_of_register(number));
}

/* Whether a slot of at most 8 bytes may have some from `first` up to `end`. */
static bool slot_overlaps(int32_t slot, int64_t first, int64_t end)
{
	return slot < end && slot + 8 > first;
}

/* Forgets the registers, or the bytes of the stack, from `first` up to `end`. */
static void forget(struct state *state, int64_t first, int64_t end)
{
	size_t kept = 0;

	for (size_t i = 0; i < state->count; i++) {
		const struct fact *fact = &state->facts[i];

		if (fact->place < end && fact->place + fact->size > first)
			continue;
		if (kept != i)
			state->facts[kept] = *fact;
		kept++;
	}
	state->count = kept;
	if (state->flags.place >= first && state->flags.place < end)
		state->flags.place = 0;
	if (slot_overlaps(state->flags.slot, first, end))
		state->flags.slot = 0;
	if ((state->spill.place >= first && state->spill.place < end) ||
	    slot_overlaps(state->spill.slot, first, end))
		state->spill.slot = 0;
}

/* Makes room by forgetting the oldest slot, or failing that the oldest register. */
static void evict(struct state *state)
{
	int32_t place = 0;

	for (size_t i = 0; i < state->count && place >= 0; i++) {
		int32_t next = state->facts[i].place;

		if (next < 0 || (!place && next != place_of_register(REGISTER_STACK)))
			place = next;
	}
	forget(state, place, place + 1);
}

static void set(struct state *state, int32_t place, unsigned size, struct value value)
{
	forget(state, place, (int64_t)place + size);
	if (value.kind == VALUE_UNKNOWN)
		return;
	if (state->count == STATE_MAX_FACTS)
		evict(state);
	state->facts[state->count++] = (struct fact){place, size, value};
}

/* Gives a made-up stack pointer, and forgets the slots that were counted from it before. */
static struct value lose_stack(struct state *state)
{
	struct value value = lost_stack;

	if (is_in_lost_stack(place_of_slot(state_register(state, REGISTER_STACK)))) {
		value.offset -= LOST_STACK_GAP;
		forget(state, INT32_MIN, LOST_STACK - LOST_STACK_GAP / 2 - SLOT_BIAS);
	} else {
		forget(state, INT32_MIN, LOST_STACK / 2 - SLOT_BIAS);
	}
	return value;
}

static void set_register(struct state *state, uint16_t number, struct value value)
{
	if (number >= REGISTER_UNKNOWN)
		return;
	if (number == REGISTER_STACK && value.kind != VALUE_STACK)
		value = lose_stack(state);
	if (value.kind == VALUE_NUMBER && !value.origin && number < REGISTER_STACK)
		value.origin = place_of_register(number);
	set(state, place_of_register(number), 1, value);
}

void state_init(struct state *state, struct values *values, bool is_at_entry)
{
	state->values = values;
	state->is_on_path = false;
	state->count = 0;
	memset(&state->flags, 0, sizeof(state->flags));
	memset(&state->spill, 0, sizeof(state->spill));
	set_register(state, REGISTER_STACK,
		     is_at_entry ? (struct value){.kind = VALUE_STACK} : unknown);
}

struct saved_state *state_save(const struct state *state)
{
	struct saved_state *saved = malloc(sizeof(*saved) + state->count * sizeof(struct fact));

	if (!saved) {
		state->values->image->failed = true;
		return NULL;
	}
	saved->count = state->count;
	memcpy(saved->facts, state->facts, state->count * sizeof(struct fact));
	/* Saving counts as much work, so that the limit on work bounds memory too. */
	state->values->work += 8 * state->count;
	return saved;
}

void state_restore(struct state *state, const struct saved_state *saved)
{
	state->count = saved->count;
	memcpy(state->facts, saved->facts, saved->count * sizeof(struct fact));
	memset(&state->flags, 0, sizeof(state->flags));
	memset(&state->spill, 0, sizeof(state->spill));
}

bool state_join(struct saved_state *saved, const struct state *state, bool is_in_loop)
{
	bool has_changed = false;
	size_t kept = 0;

	state->values->work += 1 + saved->count / 4;
	for (size_t i = 0; i < saved->count; i++) {
		struct fact fact = saved->facts[i];
		const struct fact *other = find(state, fact.place);
		struct value joined = unknown;

		if (other && other->size == fact.size)
			joined = value_join(state->values, fact.value, other->value, is_in_loop);
		if (fact.place == place_of_register(REGISTER_STACK) && joined.kind != VALUE_STACK)
			joined = lost_stack;
		has_changed |= !value_equals(state->values, joined, fact.value);
		fact.value = joined;
		if (joined.kind != VALUE_UNKNOWN)
			saved->facts[kept++] = fact;
	}
	saved->count = kept;
	return has_changed;
}

void state_keep_numbers(struct state *state)
{
	size_t kept = 0;

	for (size_t i = 0; i < state->count; i++) {
		struct fact fact = state->facts[i];

		if (fact.value.kind == VALUE_NUMBER)
			fact.value.origin = fact.place;
		if (fact.value.kind == VALUE_NUMBER || fact.value.kind == VALUE_STACK)
			state->facts[kept++] = fact;
	}
	state->count = kept;
	if (state->flags.left.kind != VALUE_NUMBER || state->flags.right.kind != VALUE_NUMBER)
		memset(&state->flags, 0, sizeof(state->flags));
}

bool state_has_no_frame(const struct state *state)
{
	return state_register(state, REGISTER_STACK).offset == 0;
}

/*
 * With clang's -runtime-counter-relocation, code adds a variable to each counter's address. Such a
 * sum stands for the counter.
 */
static struct value without_bias(const struct state *state, struct value address)
{
	if (address.kind == VALUE_WORD &&
	    image_is_llvm_counter(state->values->image, address.offset))
		return value_number(address.offset);
	return address;
}

static struct value load(struct state *state, struct value address, unsigned size)
{
	int32_t place = place_of_slot(address);

	if (!place)
		return value_load(state->values, without_bias(state, address), size);

	const struct fact *fact = find(state, place);

	if (!fact || fact->size < size || !size)
		return unknown;
	return value_extend(state->values, fact->value, size, false);
}

/* Whether a value in a slot is more than a number that could be a variable of the program. */
static bool is_worth_keeping(const struct state *state, struct value value, unsigned size)
{
	const struct image *image = state->values->image;
	uint64_t number = value.offset;

	if (size < image->file->pointer_size || value.kind == VALUE_RANGE ||
	    value.kind == VALUE_STACK)
		return false;
	if (value.kind == VALUE_CHOICE)
		number = state->values->pool[value.base];
	else if (value.kind != VALUE_NUMBER)
		return true;
	return image_is_variable(image, number) || image_is_constant(image, number);
}

static void store_in_slot(struct state *state, int32_t place, unsigned size, struct value value,
			  bool is_lane)
{
	if (size > 8 || !size)
		value = unknown;
	else
		value = value_extend(state->values, value, size, false);
	if (value.kind == VALUE_NUMBER && value.origin >= 0)
		value.origin = place;
	/* A vector of amounts is spilled like any register. */
	if (!is_worth_keeping(state, value, size) &&
	    !(value.kind == VALUE_NUMBER && (state->is_on_path || is_lane)))
		value = unknown;
	/* Joins can shift the lost stack under its slots, which one path cannot. */
	if (is_in_lost_stack(place) && value.kind == VALUE_WORD && value.offset &&
	    !state->is_on_path)
		value = (struct value){.kind = VALUE_RAISED, .base = value.base};
	set(state, place, size, value);
}

/* Values that are relative to a word must follow when it rises by `amount`, or 0 if unknown. */
static void rebase(struct state *state, uint64_t word, uint64_t amount)
{
	for (size_t i = 0; i < state->count; i++) {
		struct value *value = &state->facts[i].value;

		if (value->kind != VALUE_WORD || value->base != word)
			continue;
		if (amount)
			value->offset -= amount;
		else
			*value = (struct value){.kind = VALUE_RAISED, .base = word};
	}
}

static void add_increment(struct state *state, const struct instruction *instruction, uint64_t word,
			  uint64_t amount, bool is_choice, struct increments *out)
{
	if (!out)
		return;
	state->values->work += 8;
	if (ARRAY_RESERVE(out->items, out->capacity, out->count + 1) < 0)
		state->values->image->failed = true;
	else
		out->items[out->count++] = (struct graph_increment){
			instruction->address, word, amount, instruction->is_atomic, is_choice};
}

/*
 * i386 raises a counter's low half, and then adds the carry to its high half. Only the low half
 * counts, and it is the one that is aligned like the whole.
 */
static bool may_be_counter(const struct image *image, uint64_t word, unsigned size)
{
	return size >= image->file->pointer_size && word % COUNTER_BYTES == 0 &&
	       image_is_variable(image, word);
}

static void store(struct state *state, const struct instruction *instruction, struct value address,
		  unsigned size, uint16_t from, struct increments *out)
{
	struct value value = state_register(state, from);
	int32_t place = place_of_slot(address);
	uint64_t words[VALUE_MAX_CHOICES];

	if (place) {
		store_in_slot(state, place, size, value,
			      from >= REGISTER_LANES ||
				      (from >= REGISTER_VECTORS && from < REGISTER_TARGET));
		state->spill.place = place_of_register(from);
		state->spill.slot = size == 8 && from < REGISTER_STACK ? place : 0;
		return;
	}
	state->spill.slot = 0;

	size_t count = value_list(state->values, without_bias(state, address), words);
	uint64_t last = 0;

	for (size_t i = 0; i < count; last = words[i++]) {
		uint64_t word = words[i];

		if (word == last || !may_be_counter(state->values->image, word, size))
			continue;

		bool is_exact = count == 1 && value.kind == VALUE_WORD && value.base == word;

		if (is_exact && !value.offset)
			continue;
		rebase(state, word, is_exact ? value.offset : 0);
		/* A counter never gets a constant, or falls. */
		if (value.kind == VALUE_NUMBER || value.kind == VALUE_STACK ||
		    (is_exact && (int64_t)value.offset < 0))
			continue;
		for (unsigned offset = 0; offset < size; offset += COUNTER_BYTES)
			add_increment(state, instruction, word + offset,
				      is_exact ? value.offset : 0, count > 1 || value.is_by_choice,
				      out);
		if (count == 1 && value.kind == VALUE_RAISED && value.base == word)
			set_register(state, from, (struct value){.kind = VALUE_WORD, .base = word});
	}
}

static void merge(struct state *state, uint16_t to, unsigned size, struct value value)
{
	struct value old = state_register(state, to);

	value = value_extend(state->values, value, size, false);
	if (old.kind != VALUE_NUMBER || old.known_bytes || old.offset >> 8 * size) {
		if (value.kind == VALUE_UNKNOWN || value.kind == VALUE_ENTRY)
			value = unknown;
		else
			value.known_bytes = size;
	}
	set_register(state, to, value);
}

static void operate(struct state *state, const struct instruction *instruction,
		    const struct operation *operation, struct increments *out)
{
	struct values *values = state->values;
	struct value right = value_number(operation->number), result;
	unsigned size = operation->size;

	values->work += 1 + state->count / 16;
	if (operation->right != REGISTER_NONE) {
		bool is_address =
			operation->kind == OPERATION_LOAD || operation->kind == OPERATION_STORE;
		unsigned sum_size = values->image->file->pointer_size;

		right = state_register(state, operation->right);
		if (operation->number)
			right = value_compute(values, OPERATION_ADD,
					      is_address || right.known_bytes == 0 ? sum_size
										   : size,
					      right, value_number(operation->number));
	}
	switch (operation->kind) {
	case OPERATION_MOVE:
	case OPERATION_EXTEND_SIGN:
		/* A copy of a whole register keeps what is known of its low part. */
		if (operation->kind == OPERATION_MOVE && size >= 4 && right.known_bytes)
			result = right;
		else
			result = value_extend(values, right, size,
					      operation->kind == OPERATION_EXTEND_SIGN);
		break;
	case OPERATION_MERGE:
		merge(state, operation->to, size, right);
		return;
	case OPERATION_LOAD:
		result = load(state, right, size);
		/* The slot could be a variable that changes unseen, so its bound serves once. */
		if (result.kind == VALUE_RANGE && place_of_slot(right))
			set(state, place_of_slot(right), size, unknown);
		break;
	case OPERATION_STORE:
		store(state, instruction, right, size, operation->left, out);
		return;
	case OPERATION_COMPARE:
		state->flags.left =
			value_extend(values, state_register(state, operation->left), size, false);
		state->flags.right = value_extend(values, right, size, false);
		state->flags.size = size;
		state->flags.is_passing = instruction->has_own_test;
		state->flags.place = place_of_register(operation->left);
		state->flags.slot = size == 8 && state->flags.place == state->spill.place
					    ? state->spill.slot
					    : 0;
		return;
	case OPERATION_FORGET:
		if (operation->to == REGISTER_STACK)
			set_register(state, REGISTER_STACK, unknown);
		else
			forget(state, place_of_register(operation->to),
			       place_of_register(operation->to) + operation->number);
		return;
	default:
		result = value_compute(values, operation->kind, size,
				       state_register(state, operation->left), right);
	}
	set_register(state, operation->to, result);
}

/* arm64's helper for an atomic addition takes the amount in x0, and the address in x1. */
static void add_atomically(struct state *state, struct instruction call, struct increments *out)
{
	struct value address = state_register(state, 1);

	set_register(state, REGISTER_LEFT,
		     value_compute(state->values, OPERATION_ADD, 8, load(state, address, 8),
				   state_register(state, 0)));
	call.is_atomic = true;
	store(state, &call, address, 8, REGISTER_LEFT, out);
}

static struct callee call(struct state *state, const struct instruction *instruction,
			  struct increments *out)
{
	struct values *values = state->values;
	struct value target = state_register(state, REGISTER_TARGET);
	struct callee callee = callee_unknown(values->image);

	if (instruction->target)
		callee = callee_at(values->image, instruction->target, &values->work);
	else if (target.kind == VALUE_NUMBER)
		callee = callee_at(values->image, target.offset, &values->work);
	else if (target.kind == VALUE_IMPORT)
		callee = callee_in_slot(values->image, target.base, &values->work);
	if (callee.is_atomic_add)
		add_atomically(state, *instruction, out);
	for (unsigned number = 0; number < REGISTER_STACK; number++)
		if (callee.clobbers >> number & 1)
			set_register(state, number, unknown);
	for (unsigned vector = 0; vector < 32; vector++) {
		/* On arm64, a call keeps the low halves of v8 to v15. */
		unsigned kept = !values->image->x86 && vector >= 8 && vector < 16;

		if (callee.vector_clobbers >> vector & 1)
			forget(state, place_of_register(vector_lane(vector, kept)),
			       place_of_register(vector_lane(vector + 1, 0)));
	}
	memset(&state->flags, 0, sizeof(state->flags));
	state->spill.slot = 0;
	for (size_t i = state->count; i--;)
		if (state->facts[i].place < 0 && state->facts[i].value.kind == VALUE_RANGE)
			state->facts[i] = state->facts[--state->count];
	return callee;
}

struct callee state_step(struct state *state, const struct listing *listing,
			 const struct instruction *instruction, struct increments *out)
{
	struct callee callee = {0};

	if (state->flags.is_passing)
		memset(&state->flags, 0, sizeof(state->flags));
	FOR_EACH_OPERATION(operation, listing, instruction)
	operate(state, instruction, operation, out);
	if (instruction->control == CONTROL_CALL)
		callee = call(state, instruction, out);
	/* The caller needs the target of a jump. */
	forget(state, place_of_register(REGISTER_TARGET + (instruction->control == CONTROL_JUMP)),
	       INT32_MAX);
	state->values->work++;
	return callee;
}

void state_assume(struct state *state, enum condition condition)
{
	int32_t place = state->flags.place;
	uint64_t count = state->flags.right.offset + (condition == CONDITION_NOT_ABOVE);

	if ((condition != CONDITION_NOT_ABOVE && condition != CONDITION_BELOW) ||
	    state->flags.right.kind != VALUE_NUMBER || !count || count > UINT16_MAX)
		return;
	if (state->flags.slot && !find(state, state->flags.slot))
		set(state, state->flags.slot, 8,
		    (struct value){.kind = VALUE_RANGE, .count = count});
	if (!place || place >= place_of_register(REGISTER_STACK))
		return;

	struct value old = state_at(state, place);

	if (old.kind == VALUE_NUMBER || old.kind == VALUE_CHOICE || old.kind == VALUE_WORD ||
	    old.kind == VALUE_RAISED)
		return;
	/* After a 32-bit comparison, code uses the whole register only if the rest is zero. */
	set(state, place, 1,
	    (struct value){.kind = VALUE_RANGE,
			   .count = count,
			   .known_bytes = state->flags.size < 4 ? state->flags.size : 0});
}

bool state_denies(const struct state *state, enum condition condition)
{
	uint64_t left = state->flags.left.offset, right = state->flags.right.offset;
	unsigned size = state->flags.size;
	bool holds;

	if (state->flags.left.kind != VALUE_NUMBER || state->flags.right.kind != VALUE_NUMBER)
		return false;
	switch (condition & ~1) {
	case CONDITION_EQUAL:
		holds = left == right;
		break;
	case CONDITION_ABOVE:
		holds = left > right;
		break;
	case CONDITION_BELOW:
		holds = left < right;
		break;
	case CONDITION_GREATER:
		holds = extend_sign(left, size) > extend_sign(right, size);
		break;
	case CONDITION_LESS:
		holds = extend_sign(left, size) < extend_sign(right, size);
		break;
	default:
		return false;
	}
	return holds == (condition & 1);
}
