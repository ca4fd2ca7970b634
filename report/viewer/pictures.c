/* The sums behind the page's charts. They are of whole tables, which the page may lack. */
#include "report/database/topic.h"
#include "report/viewer/datasets.h"

#define SHARE_OF_ROOM 8 /* no picture takes more than one in this many of the bytes left */

int pack_pictures(struct packer *packer)
{
    struct database *database = &packer->report->database;
    EACH_TOPIC (topic)
        for (const struct picture *picture = topic->pictures; picture && picture->name; picture++)
            if (table_has_rows(table_named(picture->table), database))
                pack_query(packer, picture->name, packer->room / SHARE_OF_ROOM,
                           database_prepare(database, "%s", picture->query));
    return report_check(packer->report);
}
