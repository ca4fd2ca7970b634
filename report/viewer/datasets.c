#include "report/viewer/datasets.h"

#include <zlib.h>

#define COMPRESSION_LEVEL 3 /* higher ones take thrice as long, for a tenth less */

/* What compresses well still takes the browser time to parse. */
#define MAX_EXPANSION 6

void text_add_base64(struct text *text, struct span bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t count = bytes.size - at < 3 ? bytes.size - at : 3;
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)(uint8_t)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            text_add_char(text, (char)(i <= count ? digits[group >> (18 - 6 * i) & 63] : '='));
    }
}

void json_add_integer(struct text *json, const char *before, int64_t value)
{
    struct cell cell = integer_cell(value);
    text_add(json, before);
    text_add_json(json, &cell);
}

void json_add_text(struct text *json, const char *before, const char *text)
{
    struct text valid = {0};
    text_add_valid(&valid, span_of(text));
    text_add(json, before);
    if (text)
        text_add_json_string(json, text_string(&valid));
    else
        text_add(json, "null");
    text_free(&valid);
}

void json_close(struct text *json, const char *bracket)
{
    json->size -= json->size > 0 && json->data[json->size - 1] == ',';
    text_add(json, bracket);
}

static void deflate_text(const struct text *text, struct text *packed)
{
    uLongf size = compressBound(text->size);
    packed->size = 0;
    /* With that much room, it can only fail for want of memory. */
    if (compress2((Bytef *)text_room(packed, size), &size, (const Bytef *)text->data, text->size,
                  COMPRESSION_LEVEL) != Z_OK)
        must(NULL);
    packed->size = size;
}

void dataset_add(struct packer *packer, const char *name, size_t room,
                 const struct dataset_maker *maker)
{
    struct text json = {0}, packed = {0}, *page = &packer->output->buffer;
    size_t size, before = page->size;
    do {
        json.size = 0;
        maker->write(maker->context, &json);
        deflate_text(&json, &packed);
        size = packed.size * 4 / 3;
        size = size > json.size / MAX_EXPANSION ? size : json.size / MAX_EXPANSION;
    } while (size > room && maker->shrink &&
             maker->shrink(maker->context, 0.9 * (double)room / (double)size));
    text_printf(page, "<script type=\"application/zlib\" id=\"%zu/%s\">", packer->run, name);
    text_add_base64(page, (struct span){packed.data, packed.size});
    text_add(page, "</script>\n");
    size = page->size - before;
    packer->room -= size < packer->room ? size : packer->room;
    output_drain(packer->output);
    text_free(&json);
    text_free(&packed);
}
