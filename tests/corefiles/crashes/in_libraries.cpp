// Misuses of libraries as the distribution ships them. Each case announces the object that it
// misuses.
#include "crashes.h"

#include <dirent.h>
#include <glib.h>
#include <json-c/json.h>
#include <map>
#include <openssl/evp.h>
#include <openssl/ssl.h>
#include <sqlite3.h>
#include <sstream>
#include <string>
#include <unordered_map>
#include <zlib.h>

static volatile long sink;

template <typename T> APART static T *victim(T *object)
{
	announce("victim", object);
	return static_cast<T *>(opaque(object));
}

static void sqlite_step_after_finalize()
{
	sqlite3 *db;
	sqlite3_stmt *statement;

	sqlite3_open(":memory:", &db);
	sqlite3_db_config(db, SQLITE_DBCONFIG_LOOKASIDE, nullptr, 0, 0);
	sqlite3_prepare_v2(db, "select 1", -1, &statement, nullptr);
	sqlite3_finalize(victim(statement));
	sink = sqlite3_step(statement);
}

static void sqlite_plain_free()
{
	char *text = victim(sqlite3_mprintf("%s and %d", "one", 2));

	sqlite3_free(text);
	sqlite3_free(text);
	sink++;
}

static void zlib_freed_stream()
{
	static unsigned char in[100], out[200];
	auto *stream = victim(static_cast<z_stream *>(calloc(1, sizeof(z_stream))));

	deflateInit(stream, 6);
	stream->next_in = in;
	stream->avail_in = sizeof(in);
	stream->next_out = out;
	stream->avail_out = sizeof(out);
	free(opaque(stream));
	sink = deflate(stream, Z_FINISH);
}

static void glib_table_after_destroy()
{
	GHashTable *table = victim(g_hash_table_new(g_str_hash, g_str_equal));

	g_hash_table_insert(table, g_strdup("key"), nullptr);
	g_hash_table_destroy(table);
	sink = (long)g_hash_table_lookup(table, "key");
}

static void glib_string_after_free()
{
	GString *text = victim(g_string_new("some text"));

	g_string_free(text, TRUE);
	g_string_append(text, "more");
	sink++;
}

static void glib_value_freed_twice()
{
	GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free);
	char *value = victim(g_strdup("a value that two owners free"));

	g_hash_table_insert(table, (char *)"key", value);
	g_free(value);
	g_hash_table_destroy(table);
	sink++;
}

static void openssl_digest_after_free()
{
	EVP_MD_CTX *context = victim(EVP_MD_CTX_new());

	EVP_DigestInit_ex(context, EVP_sha256(), nullptr);
	EVP_MD_CTX_free(context);
	sink = EVP_DigestInit_ex(context, nullptr, nullptr);
}

static void openssl_bio_after_free()
{
	BIO *bio = victim(BIO_new(BIO_s_mem()));

	BIO_free(bio);
	sink = BIO_write(bio, "text", 4);
}

static void openssl_context_after_free()
{
	SSL_CTX *context = victim(SSL_CTX_new(TLS_method()));

	SSL_CTX_free(context);
	sink = (long)SSL_new(context);
}

static void json_after_put()
{
	json_object *object = victim(json_object_new_object());

	json_object_object_add(object, "key", json_object_new_int(1));
	json_object_put(object);
	sink = (long)json_object_to_json_string(object);
}

static void stream_after_delete()
{
	auto *stream = victim(new std::ostringstream);

	delete stream;
	*static_cast<std::ostringstream *>(opaque(stream)) << "text" << sink;
}

static void string_after_delete()
{
	auto *text = victim(new std::string(100, 'x'));

	delete text;
	static_cast<std::string *>(opaque(text))->append(200, 'y');
}

static void hash_iterator_after_erase()
{
	std::unordered_map<long, long> counts = {{1, 1}, {2, 2}, {3, 3}, {4, 4}};

	for (auto each = counts.begin(); each != counts.end(); ++each)
		if (each->first == 3 + sink) {
			victim(&*each);
			counts.erase(each);
		}
}

static void tree_iterator_after_erase()
{
	std::map<long, long> counts = {{1, 1}, {2, 2}, {3, 3}, {4, 4}};
	auto each = counts.find(1 + sink);

	victim(reinterpret_cast<char *>(&*each) - sizeof(std::_Rb_tree_node_base));
	counts.erase(each);
	sink = (++each)->second;
}

static void file_closed_twice()
{
	FILE *file = victim(fopen("/dev/null", "r"));

	fclose(file);
	fclose(static_cast<FILE *>(opaque(file)));
	sink++;
}

static void folder_closed_twice()
{
	DIR *folder = victim(opendir("/"));

	opaque(malloc(5000));
	closedir(folder);
	closedir(static_cast<DIR *>(opaque(folder)));
	sink++;
}

int main(int count, char **arguments)
{
	static const crash_case cases[] = {
		CASE(sqlite_step_after_finalize), CASE(sqlite_plain_free),
		CASE(zlib_freed_stream),	  CASE(glib_table_after_destroy),
		CASE(glib_string_after_free),	  CASE(glib_value_freed_twice),
		CASE(openssl_digest_after_free),  CASE(openssl_bio_after_free),
		CASE(openssl_context_after_free), CASE(json_after_put),
		CASE(stream_after_delete),	  CASE(string_after_delete),
		CASE(hash_iterator_after_erase),  CASE(tree_iterator_after_erase),
		CASE(file_closed_twice),	  CASE(folder_closed_twice),
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), count > 1 ? arguments[1] : nullptr);
}
