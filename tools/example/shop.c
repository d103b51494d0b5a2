// The program that tools/demo analyzes. It has two bugs: it loses each order whose payment is
// declined, and its cache of pages only ever grows.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	CUSTOMERS = 2000,
	PAGE_LENGTH = 1500
};

struct order {
	struct order *next;
	char *customer;
	long cents[12];
};

struct page {
	struct page *next;
	char *html;
};

struct order *paid_orders;
struct page *page_cache;

static void *allocate(size_t size)
{
	void *block = calloc(1, size);

	if (!block)
		abort();
	return block;
}

static void render_page(int customer)
{
	struct page *page = allocate(sizeof(*page));

	page->html = allocate(PAGE_LENGTH);
	snprintf(page->html, PAGE_LENGTH, "<html><h1>Welcome back, customer %d</h1>", customer);
	page->next = page_cache;
	page_cache = page;
}

// Not inlined, so that the optimizer keeps the orders that nothing uses.
__attribute__((noinline)) static struct order *take_order(int customer)
{
	struct order *order = allocate(sizeof(*order));

	order->customer = allocate(40);
	snprintf(order->customer, 40, "customer-%d@shop.example", customer);
	order->cents[0] = 999;
	return order;
}

int main(void)
{
	for (int customer = 0; customer < CUSTOMERS; customer++) {
		struct order *order = take_order(customer);
		render_page(customer);
		if (customer % 4 == 0) // declined
			continue;      // NOLINT(clang-analyzer-unix.Malloc): the leak on show
		order->next = paid_orders;
		paid_orders = order;
	}
	printf("served %d customers\n", CUSTOMERS);
	return 0;
}
