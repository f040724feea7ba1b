int run_forms(void);

int main(void)
{
	return run_forms();
}
