/* Branches, compound conditions, indirect calls and copies of many sizes. Exits cleanly. */
#include <stdlib.h>
#include <string.h>

#define CLAMP(x) ((x) > 5 ? 5 : (x))

static char scratch[256];

static int twice(int x)
{
	return 2 * x;
}

int negated(int x)
{
	return -x;
}

int never_called(int x)
{
	return x ? 7 : 3;
}

static int (*volatile targets[])(int) = {twice, negated, twice, abs};

static int classify(int a, int b)
{
	if ((a > 2 && b < 4) || a == 9)
		return CLAMP(a);
	switch (b % 3) {
	case 0:
		return 1;
	default:
		return 2;
	}
}

int features(int rounds)
{
	volatile int sum = 0;

	for (int i = 0; i < rounds; i++) {
		sum += targets[i % 4](i) + classify(i, i % 7);
		memcpy(scratch, scratch + 128, sum & 15);
	}
	return scratch[0];
}

#ifndef LIBRARY
int main(void)
{
	return features(40);
}
#endif
