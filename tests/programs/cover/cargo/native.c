int native(int number);

int native(int number)
{
	return number + 1; /* ran 1 */
}
