/* No program links this. */
int idle(void);

int idle(void)
{
	return 1; /* ran 0 */
}
