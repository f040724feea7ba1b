/* Each object uses one of these, so it has only a placeholder for the other, or nothing. */
inline int sign(int value)
{
	/* A placeholder would make code of this line. */

	return value < 0 ? -1 : 1;
}

static inline int twice(int value)
{
	/* And of this one. */

	return value ? 2 * value : 0;
}

template <typename T> T least(T a, T b)
{
	return a < b ? a : b;
}
