#include <string>

std::string name()
{
	return "name"; /* ran 0 */
}
