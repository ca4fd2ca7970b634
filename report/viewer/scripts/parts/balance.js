// Load balance: each rank's time, and whom the others wait for.

import {bar, barTable, named, partNotice, stackedBar} from 'scripts/bars.js';
import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {groupBy, largest, sum} from 'scripts/sums.js';
import {legend} from 'scripts/theme.js';
import {duration, number, percent} from 'scripts/units.js';

const ROWS = 64;

/** @param {Row[]} ranks */
function verdict(ranks) {
    const most = largest(ranks, (rank) => rank.compute_ns);
    const mean = sum(ranks, (rank) => rank.compute_ns) / ranks.length;
    const busiest = ranks.find((rank) => rank.compute_ns === most);
    const isKnown = most > 0 && ranks.every((rank) => rank.compute_ns !== null);
    return busiest && isKnown && ranks.length > 1 && h('p', {class: 'lead'},
        h('b', {}, `Balance ${percent(mean, most)}. `),
        `Rank ${busiest.rank} computes longest, for ${duration(most)}; the mean is ` +
        `${duration(mean)}.`, ranks.length > ROWS && ' The busiest come first.');
}

/** @param {string} title @param {Row[]} ranks @param {number} scale */
function jobCard(title, ranks, scale) {
    if (ranks.length > ROWS)
        ranks.sort((a, b) => b.compute_ns - a.compute_ns);
    return card(title, tableLink('ranks'), verdict(ranks), barTable(ranks, [
        ['rank', 'figure', (row) => link(String(row.rank), 'timeline', {process: row.process})],
        ['host', 'text', (row) => row.host],
        ['', 'chart', (row) => stackedBar(`rank ${row.rank}`, [['own', row.compute_ns],
            ['mpi', Math.max(0, row.mpi_ns - row.wait_ns)], ['wait', row.wait_ns]], scale)],
        ['computing', 'figure', (row) => duration(row.compute_ns)],
        ['in MPI', 'figure', (row) => duration(row.mpi_ns)],
        ['of it waiting', 'figure', (row) => duration(row.wait_ns)],
    ], ROWS), legend(['own', 'mpi', 'wait']));
}

/** @param {Showing} showing */
async function waitsCard({run, runs}) {
    const rows = await rowsOf(run, 'waits');
    const scale = largest(await rowsOfAll(runs, 'waits'), (row) => row.wait_ns);
    return rows.length > 0 && card('Whom the ranks wait for', tableLink('waits'), barTable(rows, [
        ['in', 'label', (row) => named(row.function,
            row.site && link(row.site, 'timeline', {find: row.site}))],
        ['for', 'figure', (row) => row.caused_by !== null && `rank ${row.caused_by}`],
        ['kind', 'text', (row) => row.kind.replace('_', ' ')],
        ['', 'chart', (row) => bar(row.wait_ns, scale, 'wait')],
        ['in all', 'figure', (row) => duration(row.wait_ns)],
        ['ranks', 'figure', (row) => number(row.ranks)],
        ['times', 'figure', (row) => number(row.count)],
    ], 10));
}

/** @type {Part} */
export const balance = {
    id: 'balance',
    title: 'Load balance',
    datasets: ['balance'],
    async show(showing) {
        const {run, runs} = showing;
        const jobs = groupBy(await rowsOf(run, 'balance'), (row) => row.job);
        const scale = largest(await rowsOfAll(runs, 'balance'),
            (row) => row.compute_ns + row.mpi_ns);
        return [
            [...jobs].map(([job, ranks]) =>
                jobCard(jobs.size > 1 ? `The ranks of job ${job}` : 'Time by rank', ranks, scale)),
            partNotice(run, 'balance'),
            await waitsCard(showing),
        ];
    },
};
