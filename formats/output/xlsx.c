/* A workbook, through libxlsxwriter. A table that outgrows a sheet goes on in another. */
#include "formats/output/output.h"
#include "support/directories.h"

#include <errno.h>
#include <xlsxwriter.h>

#define MAX_STRING_BYTES 32767
#define NARROWEST_COLUMN 12
#define PROSE_WIDTH 130

struct xlsx {
    struct sink sink;
    lxw_workbook *workbook;
    lxw_worksheet *sheet;
    lxw_format *heading, *whole_number, *prose;
    const char *table, *const *columns;
    lxw_col_t column_count;
    lxw_row_t row;
    unsigned sheets;
    bool failed;
    struct text string;
};

/* Text is never a formula here. "_x0041_" would be read as an escape, so its underscore is one. */
static void write_text(struct xlsx *xlsx, lxw_col_t column, struct span text, lxw_format *style)
{
    struct text *string = &xlsx->string;
    string->size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool starts_character = (text.data[i] & 0xC0) != 0x80;
        if (starts_character && string->size > MAX_STRING_BYTES - 16)
            break;
        if (text.data[i] == '_' && i + 6 < text.size && text.data[i + 1] == 'x' &&
            text.data[i + 6] == '_')
            text_add(string, "_x005F");
        text_add_char(string, text.data[i]);
    }
    /* The library takes text of this shape for its own markup. A final blank keeps it text. */
    if (span_matches_any((struct span){string->data, string->size}, "<r>*</r>"))
        text_add_char(string, ' ');
    xlsx->failed |= worksheet_write_string(xlsx->sheet, xlsx->row, column, text_string(string),
                                           style) != LXW_NO_ERROR;
}

/* A table of one column is lines of text, such as the summary. */
static bool is_prose(const struct xlsx *xlsx)
{
    return xlsx->column_count == 1 && strcmp(xlsx->columns[0], xlsx->table) == 0;
}

static void add_sheet(struct xlsx *xlsx)
{
    char *name OWNED =
        ++xlsx->sheets > 1 ? format("%s %u", xlsx->table, xlsx->sheets) : format("%s", xlsx->table);
    xlsx->sheet = workbook_add_worksheet(xlsx->workbook, name);
    xlsx->row = 0;
    xlsx->sink.full = xlsx->failed |= !xlsx->sheet;
    if (xlsx->failed)
        return;
    if (is_prose(xlsx)) {
        worksheet_set_column(xlsx->sheet, 0, 0, PROSE_WIDTH, NULL);
        return;
    }
    for (lxw_col_t column = 0; column < xlsx->column_count; column++) {
        const char *title = xlsx->columns[column];
        size_t width = strlen(title) + 3;
        worksheet_set_column(xlsx->sheet, column, column,
                             width > NARROWEST_COLUMN ? (double)width : NARROWEST_COLUMN, NULL);
        write_text(xlsx, column, span_of(title), xlsx->heading);
    }
    worksheet_freeze_panes(xlsx->sheet, ++xlsx->row, 0);
}

static void begin_table(struct sink *sink, const char *table, const char *const *columns,
                        size_t count)
{
    struct xlsx *xlsx = (struct xlsx *)sink;
    xlsx->table = table;
    xlsx->columns = columns;
    xlsx->column_count = (lxw_col_t)count;
    xlsx->sheets = 0;
    add_sheet(xlsx);
}

static void row(struct sink *sink, const struct cell *cells)
{
    struct xlsx *xlsx = (struct xlsx *)sink;
    if (xlsx->row > SPREADSHEET_ROWS)
        add_sheet(xlsx);
    for (lxw_col_t column = 0; !xlsx->failed && column < xlsx->column_count; column++) {
        const struct cell *cell = &cells[column];
        if (cell->type == CELL_TEXT)
            write_text(xlsx, column, cell->text, is_prose(xlsx) ? xlsx->prose : NULL);
        else if (cell->type == CELL_INTEGER)
            worksheet_write_number(xlsx->sheet, xlsx->row, column, (double)cell->integer,
                                   xlsx->whole_number);
        else if (cell->type == CELL_REAL)
            worksheet_write_number(xlsx->sheet, xlsx->row, column, cell->real, NULL);
    }
    xlsx->row++;
}

static void end_table(struct sink *sink)
{
    text_free(&((struct xlsx *)sink)->string);
}

static int finish(struct sink *sink)
{
    struct xlsx *xlsx = (struct xlsx *)sink;
    errno = 0;
    bool failed = workbook_close(xlsx->workbook) != LXW_NO_ERROR || xlsx->failed;
    int error = errno ? errno : EIO;
    free(xlsx);
    return failed ? -error : 0;
}

struct sink *xlsx_sink(const char *path)
{
    struct xlsx *xlsx = allocate(sizeof *xlsx);
    lxw_workbook_options options = {.constant_memory = LXW_TRUE,
                                    .tmpdir = (char *)temporary_directory()};
    xlsx->sink = (struct sink){begin_table, row, end_table, finish, false};
    xlsx->workbook = must(workbook_new_opt(path, &options));
    xlsx->heading = must(workbook_add_format(xlsx->workbook));
    xlsx->whole_number = must(workbook_add_format(xlsx->workbook));
    xlsx->prose = must(workbook_add_format(xlsx->workbook));
    format_set_bold(xlsx->heading);
    format_set_num_format(xlsx->whole_number, "0");
    format_set_font_name(xlsx->prose, "Courier New");
    return &xlsx->sink;
}
