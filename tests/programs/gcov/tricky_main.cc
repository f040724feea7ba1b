/* Constructs for which a line's count is not simply that of one block. */
#include <setjmp.h>
#include <stdlib.h>

#include "tricky.h"

volatile int sink;
static Holder constructed_before_main;
static jmp_buf jump;

// clang-format off
#define TWO_LOOPS(n) \
	for (int i = 0; i < (n); i++) for (int j = 0; j < i; j++) if (j & 1) continue; else sink = j

static void loops_on_one_line(int n)
{
	for (int i = 0; i < n; i++) sink = i;
	TWO_LOOPS(n);
	int k = n; while (k--) { if (k == 3) break; if (k & 1) continue; sink = k; }
	do sink = k; while (++k < 6 && sink != 4);
}

/* Its cycles share arcs, so the count depends on which is taken first. */
static void tangle(unsigned x)
{
	a: x /= 2; if (x % 3 == 1) goto c; b: x--; if (x < 9) return; if (x & 4) goto a; c: if (x & 1) goto b; if (x > 9) goto a;
}

static int left(int x) { return x ? 1 : 2; } static int right(int x) { return x > 1 && x < 4; }
// clang-format on

static int choose(int x)
{
	static void *const labels[] = {&&even, &&odd};

	switch (x) {
	case 7:
		sink = 7;
		/* fall through */
	case 1:
	case 2:
		return left(x);
	case 4:
		break;
	default:
		goto *labels[x & 1];
	}
odd:
	x += right(x);
even:
	return x;
}

static void leave_by_jump(int x)
{
	if (x & 1)
		longjmp(jump, 1);
}

static void come_back_by_jump(int x)
{
	if (setjmp(jump))
		sink = 1;
	else
		leave_by_jump(x);
}

static int catching(int x)
{
	Holder holder;

	try {
		Guard guard;

		return part(x) + [x](int y) { return x > y ? x : y; }(3);
	} catch (int thrown) {
		return thrown;
	} catch (...) {
		abort();
	}
}

/* One block has lines in two files, of which two have the same number. */
static int other_files(int x)
{
#line 500
	sink = x;
#line 500 "generated.y"
	sink = x + 1;
	sink = x + 2;
#line 500 "tricky_main.cc"
	if (sink > 3)
		sink = 0;
	return 0;
}

int main(int argc, char **)
{
	for (int i = 0; i < 8 + argc; i++) {
		const int items[] = {i, 2, shared(i)};

		loops_on_one_line(i);
		tangle(1000003 * i + 77777);
		come_back_by_jump(i);
		sink = choose(i) + catching(i) + largest(items, 3) + clamp(i) + clamp(i + 3);
	}
	if (argc > 2)
		exit(0);
	return other_files(argc);
}
