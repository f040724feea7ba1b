int run_forms(void);
int run_small(const int *values, int count);

int main(void)
{
	static const int ones[] = {1, 1, 1};

	for (int count = 0; count <= 3; count++)
		run_small(ones, count);
	return run_forms();
}
