/* A small library with one of each kind of line that a change can touch. */
#include "shop.h"

#define FREE_WEIGHT 2

static const int PRICES[] = {10, 20, 30};

int price(int item)
{
	int net;

	switch (item) {
	case 0:
		net = PRICES[0];
		break;
	case 1:
		net = PRICES[1] + 1;
		break;
	default:
		net = PRICES[2];
	}
	return net + net * TAX_PERCENT / 100;
}

int discount(int total, int is_member)
{
	if (total < 0)
		return -1;
	if (is_member && /* only members */
	    total > 100) {
		total -= 10;
		total -= 5;
	} else {
		total -= 1;
	}
	return total;
}

int shipping(int weight)
{
	/* Light parcels go free. */
	if (weight <= FREE_WEIGHT)
		return 0;
	return weight * 3;
}

int refund(int days)
{
	return days < 30;
}
