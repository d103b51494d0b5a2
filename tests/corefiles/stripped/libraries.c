// Objects of GObject and OpenSSL. It declares what it calls, so that it needs no headers.
#include "recorder/ready.h"

#include <stddef.h>

typedef size_t type_id;
type_id g_object_get_type(void);
type_id g_type_register_static_simple(type_id parent, const char *name, unsigned class_size,
				      void *class_init, unsigned size, void *init, int flags);
int g_type_add_instance_private(type_id type, size_t size);
void g_type_class_adjust_private_offset(void *class, int *size);
void *g_object_new(type_id type, const char *property, ...);
void *g_idle_source_new(void);
const void *TLS_method(void);
void *SSL_CTX_new(const void *method);
void *SSL_new(void *context);
void *X509_new(void);
void *X509_CRL_new(void);
void *X509_REQ_new(void);

void *g_kept[1000];
static int private_size;

static void init_class(void *class)
{
	g_type_class_adjust_private_offset(class, &private_size);
}

int main(void)
{
	void **next = g_kept;
	type_id document = g_type_register_static_simple(g_object_get_type(), "AppDocument", 256,
							 init_class, 72, NULL, 0);
	type_id page = g_type_register_static_simple(document, "AppPage", 256, NULL, 200, NULL, 0);

	private_size = g_type_add_instance_private(document, 48);
	for (int i = 0; i < 40; i++) {
		*next++ = g_object_new(document, NULL);
		*next++ = g_object_new(page, NULL);
		*next++ = g_object_new(g_object_get_type(), NULL);
		*next++ = g_idle_source_new();
	}
	for (int i = 0; i < 3; i++) {
		void *context = *next++ = SSL_CTX_new(TLS_method());
		for (int j = 0; j < 10; j++) {
			*next++ = SSL_new(context);
			*next++ = X509_new();
			*next++ = X509_CRL_new();
			*next++ = X509_REQ_new();
		}
	}
	ready();
}
