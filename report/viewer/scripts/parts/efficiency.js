// POP's tree of efficiencies, and OpenMP's parallel regions.

import {bar, barTable, named, partNotice, stackedBar} from 'scripts/bars.js';
import {card, h, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {eventLink} from 'scripts/links.js';
import {sourceOf} from 'scripts/source.js';
import {groupBy, largest, sum} from 'scripts/sums.js';
import {legend} from 'scripts/theme.js';
import {duration, number, percent} from 'scripts/units.js';

const MAX_TREES = 8;
const LOW_PERCENT = 80;
const TIMES = new Map([['work_ns', 'own'], ['imbalance_ns', 'imbalance'], ['lock_ns', 'locks'],
    ['overhead_ns', 'overhead']]);

/**
 * Each comes after its parent, which is missing where it would say the same as the root.
 * @param {Run} run
 * @param {Row[]} rows
 */
function tree(run, rows) {
    const depths = new Map();
    rows.forEach(({metric, parent}) => depths.set(metric, (depths.get(parent) ?? -1) + 1));
    const about = (/** @type {Row} */ row) => run.metrics[row.metric] ?? {label: row.metric};
    return barTable(rows, [
        ['', 'label', (row) => h('div', {class: depths.get(row.metric) ? 'branch' : null,
            style: `margin-left: ${depths.get(row.metric)}rem`},
        named(about(row).label, row.percent < LOW_PERCENT && about(row).meaning))],
        ['', 'chart', (row) => bar(row.percent, 100, row.percent < LOW_PERCENT ? 'slower' : 'own')],
        ['efficiency', 'figure', (row) => percent(row.percent, 100)],
    ], rows.length);
}

/** @param {Run} run @param {number} [most] */
export async function efficiencyCards(run, most = MAX_TREES) {
    const trees = [...groupBy(await rowsOf(run, 'table/efficiency'),
        (row) => row.job === null ? `process ${row.process}` : `job ${row.job}`)];
    return trees.slice(0, most).map(([whose, rows], i) => card(
        trees.length > 1 ? `Efficiency of ${whose}` : 'Efficiency', tableLink('efficiency'),
        tree(run, rows), i === most - 1 && trees.length > most &&
            h('p', {class: 'quiet'}, `The table has ${number(trees.length - most)} more.`)));
}

/**
 * Over all processes.
 * @param {Row[]} rows
 * @returns {Row[]}
 */
function bySite(rows) {
    return [...groupBy(rows, (row) => row.site).values()].map((own) => ({
        ...own[0],
        threads: largest(own, (row) => row.threads),
        all_ns: sum(own, (row) => row.work_ns + row.imbalance_ns + row.lock_ns + row.overhead_ns),
        ...Object.fromEntries(['count', 'wall_ns', ...TIMES.keys()].map(
            (name) => [name, sum(own, (row) => row[name])])),
    })).sort((a, b) => b.all_ns - a.all_ns);
}

/** @param {Showing} showing @param {number} first */
export async function regionsCard({run, runs}, first) {
    const rows = bySite(await rowsOf(run, 'table/parallel_regions'));
    const scale = Math.max(...await Promise.all(runs.map(async (other) => largest(
        bySite(await rowsOf(other, 'table/parallel_regions')), (row) => row.all_ns))));
    return rows.length > 0 && card('Parallel regions', tableLink('parallel_regions'),
        barTable(rows, [
            ['region', 'label', (row) => [
                named(eventLink(row.site ?? '?', run, row.process, row.site), row.schedule),
                sourceOf(run, row.site)]],
            ['all threads', 'chart', (row) => stackedBar(row.site ?? '?',
                [...TIMES].map(([name, tone]) => [tone, row[name]]), scale)],
            ['wall', 'figure', (row) => duration(row.wall_ns)],
            ['imbalance', 'figure', (row) => duration(row.imbalance_ns)],
            ['runs', 'figure', (row) => number(row.count)],
            ['threads', 'figure', (row) => number(row.threads)],
        ], first), legend(TIMES.values()), partNotice(run, 'table/parallel_regions'));
}

/** @type {Part} */
export const efficiency = {
    id: 'efficiency',
    title: 'Efficiency',
    datasets: ['table/efficiency', 'table/parallel_regions'],
    show: (showing) => Promise.all([efficiencyCards(showing.run), regionsCard(showing, 20)]),
};
