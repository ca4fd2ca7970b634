// Load balance: each rank's time, and whom the others wait for.

import {bar, barTable, named, partNotice, stackedBar} from 'scripts/bars.js';
import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {eventLink} from 'scripts/links.js';
import {sourceOf} from 'scripts/source.js';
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

/** @param {Row} rank @returns {[string, number | null][]} */
export function timesOfRank({compute_ns: own, mpi_ns: inside, wait_ns: waiting}) {
    return [['own', own], ['mpi', Math.max(0, inside - waiting)], ['wait', waiting]];
}

/** @param {Run} run @param {string} title @param {Row[]} ranks @param {number} scale */
function jobCard(run, title, ranks, scale) {
    if (ranks.length > ROWS)
        ranks.sort((a, b) => b.compute_ns - a.compute_ns);
    return card(title, tableLink('ranks'), verdict(ranks), barTable(ranks, [
        ['rank', 'figure', (row) =>
            link(String(row.rank), 'timeline', {run: run.index, process: row.process})],
        ['host', 'text', (row) => row.host],
        ['', 'chart', (row) => stackedBar(`rank ${row.rank}`, timesOfRank(row), scale)],
        ['computing', 'figure', (row) => duration(row.compute_ns)],
        ['in MPI', 'figure', (row) => duration(row.mpi_ns)],
        ['of it waiting', 'figure', (row) => duration(row.wait_ns)],
    ], ROWS), legend(['own', 'mpi', 'wait']));
}

/** @param {Showing} showing @param {string} title @param {Cell} job */
async function waitsCard({run, runs}, title, job) {
    const rows = (await rowsOf(run, 'waits')).filter((row) => row.job === job);
    const scale = largest(await rowsOfAll(runs, 'waits'), (row) => row.wait_ns);
    return rows.length > 0 && card(title, tableLink('waits'), barTable(rows, [
        ['in', 'label', (row) => [named(row.function, row.site &&
            eventLink(row.site, run, row.process, row.function, row.site)),
        sourceOf(run, row.site)]],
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
            await Promise.all([...jobs].map(async ([job, ranks]) => {
                const whose = jobs.size > 1 ? ` of job ${job}` : '';
                return [jobCard(run, whose ? `The ranks${whose}` : 'Time by rank', ranks, scale),
                    await waitsCard(showing, `Whom the ranks${whose} wait for`, job)];
            })),
            partNotice(run, 'balance'),
        ];
    },
};
