// Loses cycles of five blocks with long names, of three, of one, and of twenty.
#include <cstdio>
#include <cstring>
#include <memory>

#define LEADS_TO(name, target, member)                 \
	struct name {                                  \
		virtual ~name() = default;             \
		std::shared_ptr<struct target> member; \
	}

namespace acme::billing
{
LEADS_TO(CustomerSession, SubscriptionManager, subscription_manager);
LEADS_TO(SubscriptionManager, PaymentGatewayClient, payment_gateway);
LEADS_TO(PaymentGatewayClient, RetryScheduler, retry_scheduler);
LEADS_TO(RetryScheduler, InvoiceRenderer, invoice_renderer);
LEADS_TO(InvoiceRenderer, CustomerSession, owning_session);
} // namespace acme::billing
LEADS_TO(Session, Transport, transport);
LEADS_TO(Transport, Watcher, watcher);
LEADS_TO(Watcher, Session, owner);
LEADS_TO(Timer, Timer, keep_alive);
LEADS_TO(Link, Link, next);

template <typename Block> static Block &make(std::shared_ptr<Block> &pointer)
{
	pointer = std::make_shared<Block>();
	return *pointer;
}

__attribute__((noinline)) static void lose_cycles()
{
	std::shared_ptr<acme::billing::CustomerSession> customer;
	std::shared_ptr<Session> session;
	std::shared_ptr<Timer> timer;
	std::shared_ptr<Link> first;

	auto &gateway = make(make(make(customer).subscription_manager).payment_gateway);
	auto &renderer = make(make(gateway.retry_scheduler).invoice_renderer);
	renderer.owning_session = customer;
	auto &watcher = make(make(make(session).transport).watcher);
	watcher.owner = session;
	make(timer);
	timer->keep_alive = timer;
	Link *last = &make(first);
	for (int i = 1; i < 20; i++)
		last = &make(last->next);
	last->next = first;
}

__attribute__((noinline)) static void scrub_stack()
{
	char stack[16384];

	explicit_bzero(stack, sizeof(stack));
}

int main()
{
	for (int i = 0; i < 100; i++)
		lose_cycles();
	scrub_stack();
	puts("ready");
	fflush(stdout);
	return getchar();
}
