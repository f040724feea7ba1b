int run_forms(void);
/* Only clang builds it, since a cross GCC may have no C++. */
__attribute__((weak)) int run_small(const int *values, int count);

int main(void)
{
	static const int ones[] = {1, 1, 1};

	for (int count = 0; run_small && count <= 3; count++)
		run_small(ones, count);
	return run_forms();
}
