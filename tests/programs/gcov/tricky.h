/* Code that two objects share, in each way that gcov has a rule for. */
#pragma once

extern volatile int sink;

/* Inlined even at -O0, so its lines belong to each of its callers. */
static inline __attribute__((always_inline)) int clamp(int x)
{
	if (x < 2 || x > 7)
		return 0;
	return x;
}

/* Both objects have a copy, and the linker keeps one. */
inline int shared(int x)
{
	return x % 3 ? x : -x;
}

/* Its instances start on one line, and so form a group. */
template <typename T> T largest(const T *items, int count)
{
	T best = items[0];

	for (int i = 1; i < count; i++)
		best = items[i] > best ? items[i] : best;
	return best + clamp(count);
}

struct Guard {
	int id = sink;
	virtual ~Guard()
	{
		if (id)
			sink = id;
	}
};

/* The compiler makes up its constructor and its destructor. */
struct Holder {
	Guard first, second;
};

int part(int x);
