/*
 * A workbook, through libxlsxwriter. It is made in TMPDIR, read back, and only then copied out. A
 * table that outgrows a sheet goes on in another.
 */
#include "common/files.h"
#include "formats/output/stream.h"
#include "formats/output/xlsx_check.h"
#include "support/contents.h"
#include "support/directories.h"
#include "support/messages.h"
#include "support/temporary.h"

#ifdef WITHOUT_XLSX

struct sink *xlsx_sink(int fd)
{
    (void)fd;
    say("this calltap was built without libxlsxwriter (write CSV, or install that and build "
        "again)");
    return NULL;
}

#else

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <xlsxwriter.h>

#define MAX_STRING_BYTES 32767
#define NARROWEST_COLUMN 12
#define PROSE_WIDTH 130

struct xlsx {
    struct sink sink;
    int fd;
    struct temporary *directory;
    char *path; /* of the workbook, in that directory */
    lxw_workbook *workbook;
    lxw_worksheet *sheet;
    lxw_format *heading, *whole_number, *prose;
    const char *table, *const *columns;
    lxw_col_t column_count;
    lxw_row_t row;
    unsigned sheets;
    bool failed;
    int error; /* the errno of that, where the library left one */
    struct xlsx_totals totals;
    struct text string;
};

static void note_failure(struct xlsx *xlsx)
{
    if (!xlsx->failed)
        xlsx->error = errno;
    xlsx->sink.full = xlsx->failed = true;
}

/* The first character's code, if it must be written as _xHHHH_, and else 0. */
static unsigned code_to_escape(struct span text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    /* XML forbids most controls, and turns a carriage return into a line feed. */
    if (bytes[0] < ' ' && bytes[0] != '\t' && bytes[0] != '\n')
        return bytes[0];
    /* It forbids U+FFFE and U+FFFF too. */
    if (text.size >= 3 && bytes[0] == 0xEF && bytes[1] == 0xBF && bytes[2] >= 0xBE)
        return 0xFFFEU | (bytes[2] & 1U);
    /* Text that only looks like an escape would be read as one. */
    size_t digits = 0;
    while (bytes[0] == '_' && digits < 4 && 2 + digits < text.size && isxdigit(bytes[2 + digits]))
        digits++;
    return digits == 4 && bytes[1] == 'x' ? '_' : 0;
}

/* Text is never a formula here. */
static void write_text(struct xlsx *xlsx, lxw_col_t column, struct span text, lxw_format *style)
{
    struct text *string = &xlsx->string;
    string->size = 0;
    for (size_t i = 0; i < text.size; i++) {
        bool starts_character = (text.data[i] & 0xC0) != 0x80;
        if (starts_character && string->size > MAX_STRING_BYTES - 16)
            break;
        unsigned code = code_to_escape((struct span){text.data + i, text.size - i});
        if (code)
            text_printf(string, "_x%04X_", code);
        else
            text_add_char(string, text.data[i]);
        i += code > 0xFF ? 2 : 0;
    }
    /* The library takes text of this shape for its own markup. A final blank keeps it text. */
    if (span_matches_any((struct span){string->data, string->size}, "<r>*</r>"))
        text_add_char(string, ' ');
    if (string->size == 0)
        return;
    xlsx->totals.cells++;
    xlsx->totals.text_bytes += string->size;
    if (worksheet_write_string(xlsx->sheet, xlsx->row, column, text_string(string), style))
        note_failure(xlsx);
}

static void write_number(struct xlsx *xlsx, lxw_col_t column, double number, lxw_format *style)
{
    xlsx->totals.cells++;
    if (worksheet_write_number(xlsx->sheet, xlsx->row, column, number, style))
        note_failure(xlsx);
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
    if (!xlsx->sheet)
        note_failure(xlsx);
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
            write_number(xlsx, column, (double)cell->integer, xlsx->whole_number);
        else if (cell->type == CELL_REAL && isfinite(cell->real))
            write_number(xlsx, column, cell->real, NULL);
    }
    if (!xlsx->failed && ferror(xlsx->sheet->optimize_tmpfile))
        note_failure(xlsx);
    xlsx->row++;
}

static void end_table(struct sink *sink)
{
    text_free(&((struct xlsx *)sink)->string);
}

/* The library loses the errno of most failures, so `error` may be 0. */
static int refuse_directory(int error)
{
    return fail("cannot write temporary files in %s: %s (" ANOTHER_TMPDIR ")",
                temporary_directory(),
                error ? strerror(error) : "one was cut short, as on a full or failing disk");
}

/* 0, ALREADY_SAID or the negative errno of writing the output. */
static int copy_out(struct xlsx *xlsx)
{
    int fd = file_open(xlsx->path, O_RDONLY), error = fd;
    struct span file = {0};
    if (fd >= 0)
        error = contents_map(fd, &file);
    file_close(fd);
    if (error || !xlsx_is_whole(file, xlsx->totals)) {
        refuse_directory(-error);
        error = ALREADY_SAID;
    } else {
        error = write_all(xlsx->fd, file);
    }
    contents_unmap(file);
    return error;
}

static int finish(struct sink *sink)
{
    struct xlsx *xlsx = (struct xlsx *)sink;
    errno = 0;
    if (xlsx->failed)
        lxw_workbook_free(xlsx->workbook);
    else if (workbook_close(xlsx->workbook) != LXW_NO_ERROR)
        note_failure(xlsx);
    if (xlsx->failed)
        refuse_directory(xlsx->error);
    int error = xlsx->failed ? ALREADY_SAID : copy_out(xlsx);
    temporary_free(xlsx->directory);
    free(xlsx->path);
    free(xlsx);
    return error;
}

struct sink *xlsx_sink(int fd)
{
    struct temporary *directory = temporary_new(temporary_directory(), S_IFDIR | 0700);
    if (!directory) {
        refuse_directory(errno);
        return NULL;
    }
    struct xlsx *xlsx = allocate(sizeof *xlsx);
    *xlsx = (struct xlsx){{begin_table, row, end_table, finish, false},
                          fd,
                          directory,
                          .path = format("%s/workbook", directory->path)};
    lxw_workbook_options options = {.constant_memory = LXW_TRUE, .tmpdir = directory->path};
    xlsx->workbook = must(workbook_new_opt(xlsx->path, &options));
    xlsx->heading = must(workbook_add_format(xlsx->workbook));
    xlsx->whole_number = must(workbook_add_format(xlsx->workbook));
    xlsx->prose = must(workbook_add_format(xlsx->workbook));
    format_set_bold(xlsx->heading);
    format_set_num_format(xlsx->whole_number, "0");
    format_set_font_name(xlsx->prose, "Courier New");
    return &xlsx->sink;
}

#endif
