/* Macros, templates and inline functions, which both halves of tricky.cc include. */
#pragma once

/* clang-format off */
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) \
	LARGER(low, -LARGER(-(x), -(high)))
#define ALIAS_OF_LARGER LARGER
#define NOTHING
#define IS_SMALL(x) ((x) > 0 && (x) < 3)
#define RETURN_IF(condition, value) \
	do { \
		if (condition) \
			return value; \
	} while (0)
#define DEFINE_GETTER(name, value) \
	static int name(int x) \
	{ \
		return x ? value : -1; \
	}
#define BY_SIZE(x) \
	if constexpr (sizeof(x) > 4) { \
		if ((x) > 1) \
			return 8; \
	} else { \
		if ((x) > 2) \
			return 4; \
	}

static inline int copied_into_each_unit(int x)
{
	if (x & 1)
		return 1;
	return 0;
}

inline int never_used(int x)
{
	return x ? 1 : 2;
}

inline int used_by_one_unit(int x)
{
	return x > 2 ? 1 : 2;
}

template <class T> int sign(T x)
{
	if (x > 0)
		return 1;
	return x < 0 && x > -100 ? -1 : 0;
}

template <class T> int by_size(T x)
{
	BY_SIZE(x)
	return 0;
}

template <class T> struct never_instantiated {
	int get() { return 1; }
};

int other_half(int x);
/* clang-format on */
