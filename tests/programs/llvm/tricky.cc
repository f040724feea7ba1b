/* Constructs whose counts are easy to get wrong. Compile it twice, once with -DOTHER_HALF. */
#include "tricky.h"

#include <cassert>
#include <cstdlib>

/* clang-format off */
// NOLINTBEGIN
#ifdef OTHER_HALF

int other_half(int x)
{
	return copied_into_each_unit(x) + used_by_one_unit(x) + sign(x) + sign(-1.0 * x) +
	       LARGER(x, 4);
}

#else

DEFINE_GETTER(seven, 7)
DEFINE_GETTER(eight, 8)

static void empty() {}
static int unused_static(int x) { return x + 1; }
int never_called(int x) { if (x > 1 || x < -1) return 1; return 0; }

static int macros(int x)
{
	int sum = CLAMP(x, 2, 5) + ALIAS_OF_LARGER(x, 1);

	NOTHING
	assert(x >= 0);
	RETURN_IF(x == 3, sum);
	if (IS_SMALL(x) || x == 6)
		sum++;
	RETURN_IF(IS_SMALL(x - 4),
		  LARGER(sum,
			 2));
	return sum;
}

static int skipped(int x)
{
	// A comment, and a blank line.

#if 0
	x++;
#endif
	/* before */ x += 2; /* after
	and on */ x++;
	if (x > 100) {
		/* only a comment */
	} else
		x--;
	return x;
	x = 0;
}

static int flow(int x)
{
	int sum = 0;

	switch (x) {
	case 0:
	case 1: sum++;
		[[fallthrough]];
	case 2:
		break;
	case 9: return 9;
	default:
		sum = 2;
	}
	switch (x) { case 4: sum++; }
	for (int i = 0; ; i++) {
		if (i == x) break; else if (i & 1) continue;
		sum += i;
	}
	while (true)
		if (++sum > 3)
			goto out;
	sum = -1;
out:
	do sum--; while (sum > 5);
	if (x > 50)
		abort();
	if (false && x)
		sum++;
	return sum ?: x;
}

static int decisions(int a, int b, int c)
{
	int sum = (a && b) || c;

	if (a && (b || c) && !(b && c))
		sum++;
	if ((a || b) &&
	    (c || a > 1))
		sum++;
	return sum + (a && 1 && c);
}

struct Thing {
	int value = sign(2L);
	Thing(int x) : value(x ? x : 1) {}
	Thing() = default;
	~Thing() { value = 0; }
};

static int closures(int x)
{
	auto twice = [](auto y) { return y > 2 ? y + y : y; };
	auto never = [&] {
		return x * 2;
	};

	try {
		if (x == 5)
			throw Thing(x);
		x = twice(x) + twice(1.0);
	} catch (const Thing &) {
		x = Thing().value;
	} catch (...) {
		x = never();
	}
	return x;
}

int main()
{
	int sum = seven(1);

	empty();
	for (int x = 0; x < 7; x++)
		sum += macros(x) + skipped(x) + flow(x) + closures(x) + other_half(x) +
		       copied_into_each_unit(x / 2) + decisions(x & 1, x & 2, x & 4) +
		       by_size(x) + by_size(1L * x / 3);
	return sum == 0;
}

#endif
// NOLINTEND
/* clang-format on */
