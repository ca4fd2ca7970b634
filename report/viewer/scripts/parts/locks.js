// Locks, by the time that threads waited for them.

import {bar, barTable, named, partNotice} from 'scripts/bars.js';
import {card, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {eventLink} from 'scripts/links.js';
import {sourceOf} from 'scripts/source.js';
import {largest} from 'scripts/sums.js';
import {duration, number, percent} from 'scripts/units.js';

/** @type {Part} */
export const locks = {
    id: 'locks',
    title: 'Locks',
    datasets: ['locks'],
    async show({run, runs}) {
        const scale = largest(await rowsOfAll(runs, 'locks'), (row) => row.wait_ns);
        const rows = await rowsOf(run, 'locks');
        const hasPrograms = new Set(rows.map((row) => row.program)).size > 1;
        return card('Locks, by the time spent waiting', tableLink('locks'),
            barTable(rows, [
                ['lock', 'label', (row) => [
                    named([`${row.lock ?? 'unnamed'} (${row.kind})`,
                        hasPrograms && ` in ${row.program}`],
                    row.site && eventLink(row.site, run, row.process, row.site)),
                    sourceOf(run, row.site),
                    named(null, row.holder_site && `by a holder at ${row.holder_site}`),
                    sourceOf(run, row.holder_site)]],
                ['', 'chart', (row) => bar(row.wait_ns, scale, 'locks')],
                ['waited', 'figure', (row) => duration(row.wait_ns)],
                ['held', 'figure', (row) => duration(row.hold_ns)],
                ['taken', 'figure', (row) => number(row.acquisitions)],
                ['contended', 'figure', (row) => percent(row.contended, row.acquisitions)],
            ], 20), partNotice(run, 'locks'));
    },
};
