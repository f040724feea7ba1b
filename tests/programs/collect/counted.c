/* A real module for the unit tests of the collection. Each build gives ONLY_FUNCTION a name. */
void ONLY_FUNCTION(void)
{
}
