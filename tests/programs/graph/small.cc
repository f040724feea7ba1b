// Much control flow in little code, which needs no header. It is also the fuzzers' seed.
static volatile int sink;

// Weak, so that the compiler must allow for an exception.
__attribute__((weak)) void note(int value)
{
	sink = value;
}

struct Guard {
	~Guard()
	{
		note(0);
	}
};

static inline int twice(int value)
{
	if (value & 1)
		note(value);
	return 2 * value;
}

// One call of the destructor serves the return and the end of the block.
static void leave(int value)
{
	{
		Guard guard;

		if (value > 3)
			return;
		note(1);
	}
	note(2);
}

extern "C" int run_small(const int *values, int count)
{
	int sum = 0;

	for (int i = 0; i < count; i++)
		sum += values[i] > 2 ? values[i] : 1;
	switch (sum) {
	case 0:
		leave(count);
		break;
	case 1:
		return twice(count);
	case 2:
		note(3);
		[[fallthrough]];
	case 3:
		note(twice(sum));
		break;
	case 4:
		__builtin_trap();
	}
	return sum;
}
