int twice(int number);

int twice(int number)
{
	return 2 * number; /* ran 2 */
}
