/* What the shop's tests call. */
#define TAX_PERCENT 20

int price(int item);
int discount(int total, int is_member);
int shipping(int weight);
int refund(int days);
