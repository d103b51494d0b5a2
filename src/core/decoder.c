#include "core/decoder.h"

#include <lz4frame.h>
#include <lzma.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

// zstd --long=31 and xz's largest dictionary both fit.
enum {
	LARGEST_WINDOW_LOG = 31
};

static void consume(struct hc_bytes *input, size_t count)
{
	input->data += count;
	input->size -= count;
}

static void *zstd_create(void)
{
	ZSTD_DCtx *state = ZSTD_createDCtx();

	if (state)
		ZSTD_DCtx_setParameter(state, ZSTD_d_windowLogMax, LARGEST_WINDOW_LOG);
	return state;
}

static const char *zstd_step(void *state, struct hc_bytes *input, uint8_t *output, size_t *size,
			     bool *at_boundary)
{
	ZSTD_inBuffer in = {input->data, input->size, 0};
	ZSTD_outBuffer out = {output, *size, 0};
	size_t result = ZSTD_decompressStream(state, &out, &in);

	consume(input, in.pos);
	*size = out.pos;
	*at_boundary = !result;
	return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static void zstd_destroy(void *state)
{
	ZSTD_freeDCtx(state);
}

static void *lz4_create(void)
{
	LZ4F_dctx *state;

	return LZ4F_isError(LZ4F_createDecompressionContext(&state, LZ4F_VERSION)) ? NULL : state;
}

static const char *lz4_step(void *state, struct hc_bytes *input, uint8_t *output, size_t *size,
			    bool *at_boundary)
{
	size_t taken = input->size;
	size_t result = LZ4F_decompress(state, output, size, input->data, &taken, NULL);

	consume(input, taken);
	*at_boundary = !result;
	return LZ4F_isError(result) ? LZ4F_getErrorName(result) : NULL;
}

static void lz4_destroy(void *state)
{
	LZ4F_freeDecompressionContext(state);
}

static bool xz_start(lzma_stream *stream)
{
	return lzma_stream_decoder(stream, 1ULL << LARGEST_WINDOW_LOG, 0) == LZMA_OK;
}

static void *xz_create(void)
{
	HC_FREE lzma_stream *stream = HC_NEW(lzma_stream);

	return xz_start(stream) ? HC_TAKE(stream) : NULL;
}

static const char *xz_step(void *state, struct hc_bytes *input, uint8_t *output, size_t *size,
			   bool *at_boundary)
{
	lzma_stream *stream = state;

	stream->next_in = input->data;
	stream->avail_in = input->size;
	stream->next_out = output;
	stream->avail_out = *size;
	lzma_ret result = lzma_code(stream, LZMA_RUN);
	consume(input, input->size - stream->avail_in);
	*size -= stream->avail_out;
	*at_boundary = result == LZMA_STREAM_END;
	if (result == LZMA_MEM_ERROR || result == LZMA_MEMLIMIT_ERROR ||
	    (*at_boundary && !xz_start(stream)))
		return "it needs too much memory";
	return result == LZMA_OK || result == LZMA_BUF_ERROR || *at_boundary
		       ? NULL
		       : "corrupt data or a bad checksum";
}

static void xz_destroy(void *state)
{
	lzma_end(state);
	free(state);
}

static void *deflate_create(void)
{
	enum {
		GZIP_OR_ZLIB = 32
	};
	HC_FREE z_stream *stream = HC_NEW(z_stream);

	return inflateInit2(stream, MAX_WBITS + GZIP_OR_ZLIB) == Z_OK ? HC_TAKE(stream) : NULL;
}

static const char *deflate_step(void *state, struct hc_bytes *input, uint8_t *output, size_t *size,
				bool *at_boundary)
{
	z_stream *stream = state;

	stream->next_in = input->data;
	stream->avail_in = input->size;
	stream->next_out = output;
	stream->avail_out = *size;
	int result = inflate(stream, Z_NO_FLUSH);
	consume(input, input->size - stream->avail_in);
	*size -= stream->avail_out;
	*at_boundary = result == Z_STREAM_END;
	if (*at_boundary)
		inflateReset(stream);
	if (result == Z_OK || result == Z_BUF_ERROR || *at_boundary)
		return NULL;
	return stream->msg ? stream->msg : "corrupt data";
}

static void deflate_destroy(void *state)
{
	inflateEnd(state);
	free(state);
}

#define MAGIC(text)                                       \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

static const struct hc_decoder decoders[] = {
	{"zstd", MAGIC("\x28\xb5\x2f\xfd"), zstd_create, zstd_step, zstd_destroy},
	// pzstd begins with a skippable frame.
	{"zstd", MAGIC("\x50\x2a\x4d\x18"), zstd_create, zstd_step, zstd_destroy},
	{"lz4", MAGIC("\x04\x22\x4d\x18"), lz4_create, lz4_step, lz4_destroy},
	{"xz", MAGIC("\xfd\x37\x7a\x58\x5a\x00"), xz_create, xz_step, xz_destroy},
	{"gzip", MAGIC("\x1f\x8b\x08"), deflate_create, deflate_step, deflate_destroy},
	{"zlib", MAGIC("\x78\x01"), deflate_create, deflate_step, deflate_destroy},
	{"zlib", MAGIC("\x78\xda"), deflate_create, deflate_step, deflate_destroy},
	{"zlib", MAGIC("\x78\x9c"), deflate_create, deflate_step, deflate_destroy},
};

const struct hc_decoder *hc_decoder_for(struct hc_bytes start)
{
	for (size_t i = 0; i < HC_LENGTH(decoders); i++)
		if (start.size >= decoders[i].magic.size &&
		    !memcmp(start.data, decoders[i].magic.data, decoders[i].magic.size))
			return &decoders[i];
	return NULL;
}
