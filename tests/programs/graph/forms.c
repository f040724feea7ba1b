/* Code that optimising compilers turn into each form of increment, jump and call. */
#include <setjmp.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

void throw_if(int wanted);
int catch_all(void (*function)(int), int argument);

static volatile int sink;
static jmp_buf way_back;

KEEP static void note(int value)
{
	sink = value;
}

KEEP static int branchless(int a, unsigned b)
{
	int result = 0;

	if (a > 3)
		result += 2;
	if (b < 5)
		result++;
	if (a & 1)
		result ^= 8;
	else
		result ^= 16;
	return result;
}

KEEP static int promoted(const int *values, int count)
{
	int sum = 0;

	for (int i = 0; i < count; i++)
		for (int j = 0; j < i; j++)
			if (values[j] > 2)
				sum += values[i];
	return sum;
}

KEEP static void shared_store(int value)
{
	if (value == 1)
		note(10);
	else if (value == 4)
		note(20);
	else
		note(30);
}

KEEP static int lookup(int value)
{
	switch (value) {
	case 0:
		return 7;
	case 1:
		return 3;
	case 2:
		return 9;
	case 3:
		return 1;
	case 4:
		return 12;
	default:
		return -1;
	}
}

#define CASE(number)                                                                               \
	case number:                                                                               \
		note(value *(number));                                                             \
		sink += (number);                                                                  \
		break

KEEP static void nested_tables(int value, int other)
{
	switch (value) {
		CASE(2);
		CASE(3);
		CASE(5);
	case 4:
		note(1);
		__attribute__((fallthrough));
		CASE(6);
	case 7:
		switch (other & 7) {
			CASE(0);
			CASE(1);
			CASE(2);
			CASE(3);
			CASE(4);
			CASE(6);
		default:
			sink = 0;
		}
	default:
		sink = 1;
	}
}

KEEP static void unchecked_table(int value)
{
	switch (value) {
		CASE(0);
		CASE(1);
		CASE(2);
		CASE(3);
		CASE(4);
		CASE(5);
	default:
		__builtin_unreachable();
	}
}

KEEP static int computed_goto(const unsigned char *program)
{
	static const void *const labels[] = {&&stop, &&add, &&twice};
	int value = 0;

	goto *labels[*program++];
add:
	note(++value);
	goto *labels[*program++];
twice:
	value *= 2;
	goto *labels[*program++];
stop:
	return value;
}

KEEP __attribute__((cold)) static void complain(int value)
{
	sink = -value;
}

KEEP __attribute__((noreturn)) static void give_up(int value)
{
	complain(value);
	longjmp(way_back, 1);
}

KEEP static int with_cold_part(int value)
{
	if (value == 3) {
		complain(value);
		note(3);
	}
	if (value == 5)
		give_up(value);
	note(value);
	return value + sink;
}

KEEP static int frameless_cold_part(int value)
{
	if (value == 2)
		complain(value);
	return 1;
}

KEEP static void tail_calls(int value, void (*function)(int))
{
	if (value & 1)
		note(value);
	else
		function(value);
}

KEEP static void large_frames(int value)
{
	_Alignas(64) volatile char aligned[40000];
	volatile char variable[value + 1];

	for (int i = 0; i <= value; i++) {
		aligned[i] = variable[i] = (char)i;
		if (i & 2)
			note(aligned[i] + variable[i]);
	}
}

static void release(const int *value)
{
	note(*value);
}

KEEP static void with_cleanup(int value)
{
	for (int i = 0; i < 3; i++) {
		__attribute__((cleanup(release), unused)) int guard = i;

		if (value == i)
			continue;
		if (value == i + 4)
			return;
		throw_if(value == 7);
	}
}

int run_forms(void)
{
	static const int values[] = {1, 5, 2, 7, 3, 0, 9, 4, 6};
	static const unsigned char program[] = {1, 2, 1, 1, 2, 0};
	static volatile int value;

	for (value = 0; value < 9; value++) {
		sink = branchless(value, values[value]) + promoted(values, value) + lookup(value);
		shared_store(value);
		nested_tables(value, value);
		nested_tables(7, value);
		unchecked_table(value % 6);
		sink = computed_goto(program + value % 5) + frameless_cold_part(value);
		if (!setjmp(way_back))
			sink = with_cold_part(value);
		tail_calls(value, value & 2 ? note : shared_store);
		large_frames(value);
		catch_all(with_cleanup, value);
	}
	return 0;
}
