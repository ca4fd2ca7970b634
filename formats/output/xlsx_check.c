#include "formats/output/xlsx_check.h"

#include "support/memory.h"

#include <expat.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#define BLOCK_SIZE 65536
#define PART_SIGNATURE "PK\3\4"
#define DIRECTORY_SIGNATURE "PK\1\2"

/* The offsets in a part's header, in the ZIP format. */
enum { NAME_SIZE_AT = 26, EXTRA_SIZE_AT = 28, HEADER_SIZE = 30 };

struct reader {
    struct xlsx_totals totals;
    bool in_text;
};

static void begin_element(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    (void)attributes;
    reader->totals.cells += strcmp(name, "c") == 0;
    reader->in_text = strcmp(name, "t") == 0;
}

static void end_element(void *context, const char *name)
{
    (void)name;
    ((struct reader *)context)->in_text = false;
}

static void add_characters(void *context, const char *characters, int size)
{
    struct reader *reader = context;
    (void)characters;
    reader->totals.text_bytes += reader->in_text ? (uint64_t)size : 0;
}

/* Returns how many bytes the compressed part took, or 0 if it is not whole. */
static size_t read_part(struct reader *reader, struct span rest)
{
    z_stream stream = {.next_in = (const Bytef *)rest.data,
                       .avail_in = rest.size < UINT_MAX ? (uInt)rest.size : UINT_MAX};
    XML_Parser parser = must(XML_ParserCreate(NULL));
    XML_SetUserData(parser, reader);
    XML_SetElementHandler(parser, begin_element, end_element);
    XML_SetCharacterDataHandler(parser, add_characters);
    int state = inflateInit2(&stream, -MAX_WBITS);
    while (state == Z_OK) {
        stream.next_out = must(XML_GetBuffer(parser, BLOCK_SIZE));
        stream.avail_out = BLOCK_SIZE;
        state = inflate(&stream, Z_NO_FLUSH);
        if (!XML_ParseBuffer(parser, (int)(BLOCK_SIZE - stream.avail_out), state == Z_STREAM_END))
            state = Z_DATA_ERROR;
    }
    inflateEnd(&stream);
    XML_ParserFree(parser);
    return state == Z_STREAM_END ? stream.total_in : 0;
}

static size_t size_at(const char *bytes)
{
    return (uint8_t)bytes[0] | (size_t)(uint8_t)bytes[1] << 8;
}

bool xlsx_is_whole(struct span file, struct xlsx_totals totals)
{
    struct reader reader = {0};
    while (file.size > HEADER_SIZE && memcmp(file.data, PART_SIGNATURE, 4) == 0) {
        size_t header =
            HEADER_SIZE + size_at(file.data + NAME_SIZE_AT) + size_at(file.data + EXTRA_SIZE_AT);
        size_t body =
            header < file.size
                ? read_part(&reader, (struct span){file.data + header, file.size - header})
                : 0;
        if (body == 0)
            return false;
        file = (struct span){file.data + header + body, file.size - header - body};
    }
    return file.size > HEADER_SIZE && memcmp(file.data, DIRECTORY_SIGNATURE, 4) == 0 &&
           reader.totals.cells == totals.cells && reader.totals.text_bytes == totals.text_bytes;
}
