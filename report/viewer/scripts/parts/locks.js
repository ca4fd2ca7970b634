// Locks, by the time that threads waited for them.

import {bar, barTable, named, partNotice} from 'scripts/bars.js';
import {card, link, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {largest} from 'scripts/sums.js';
import {duration, number, percent} from 'scripts/units.js';

/** @type {Part} */
export const locks = {
    id: 'locks',
    title: 'Locks',
    datasets: ['locks'],
    async show({run, runs}) {
        const scale = largest(await rowsOfAll(runs, 'locks'), (row) => row.wait_ns);
        return card('Locks, by the time spent waiting', tableLink('locks'),
            barTable(await rowsOf(run, 'locks'), [
                ['lock', 'label', (row) => named(`${row.lock ?? 'unnamed'} (${row.kind})`,
                    row.site && link(row.site, 'timeline', {find: row.site}))],
                ['', 'chart', (row) => bar(row.wait_ns, scale, 'locks')],
                ['waited', 'figure', (row) => duration(row.wait_ns)],
                ['held', 'figure', (row) => duration(row.hold_ns)],
                ['taken', 'figure', (row) => number(row.acquisitions)],
                ['contended', 'figure', (row) => percent(row.contended, row.acquisitions)],
                ['by a holder at', 'text', (row) => row.holder_site],
            ], 20), partNotice(run, 'locks'));
    },
};
