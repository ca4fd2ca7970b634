// Where the main threads' time went, for the overview.

import {barTable, named, stackedBar} from 'scripts/bars.js';
import {card, h, link} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {hasJobs, rankName} from 'scripts/names.js';
import {timesOfRank} from 'scripts/parts/balance.js';
import {groupBy, largest, sum} from 'scripts/sums.js';
import {TONES, legend, toneOf} from 'scripts/theme.js';
import {duration, number} from 'scripts/units.js';

const ROWS = 9;

/**
 * A rank's is from `MPI_Init` to `MPI_Finalize`, with the same time in MPI as under Load balance.
 * @param {Run} run
 * @param {Row[]} rows Of one process.
 * @param {Row | undefined} rank
 * @returns {Row} Its time by tone, and `wall`.
 */
function timesOf(run, rows, rank) {
    const isKnown = rank && rank.compute_ns !== null && rank.wall_ns > 0;
    /** @type {Row} */
    const times = isKnown ? Object.fromEntries(timesOfRank(rank)) : {own: rows[0].wall_ns};
    for (const {activity, time_ns: time} of rows) {
        const tone = toneOf(run, activity);
        const spent = isKnown && tone === 'mpi' ? 0 : Math.min(Math.max(0, time), times.own);
        times[tone] = (times[tone] ?? 0) + spent;
        times.own -= spent;
    }
    return {...times, wall: isKnown ? rank.wall_ns : rows[0].wall_ns};
}

/**
 * For each job, the mean and then each.
 * @param {Run} run
 * @returns {Promise<Row[]>}
 */
async function linesOf(run) {
    const rows = await rowsOf(run, 'time');
    const ranks = new Map((await rowsOf(run, 'balance')).map((rank) => [rank.process, rank]));
    const withJob = hasJobs(rows);
    return [...groupBy(rows, (row) => row.job)].flatMap(([job, ofJob]) => {
        const lines = [...groupBy(ofJob, (row) => row.process)].map(([process, own]) => ({
            ...timesOf(run, own, ranks.get(process)),
            name: own[0].rank === null ? own[0].program ?? 'process' : rankName(own[0], withJob)}));
        const mean = Object.fromEntries(['wall', ...TONES.keys()].map(
            (tone) => [tone, sum(lines, (line) => line[tone] ?? 0) / lines.length]));
        const name = `${withJob ? `job ${job}, ` : ''}mean of ${number(lines.length)}`;
        return lines.length > 1 ? [{...mean, name}, ...lines] : lines;
    });
}

/** @param {Showing} showing */
export async function timeCard({run, runs}) {
    const lines = await linesOf(run);
    const tones = [...TONES.keys()].filter((tone) => lines.some((line) => line[tone] > 0));
    const scale = largest((await Promise.all(runs.map(linesOf))).flat(), (line) => line.wall);
    return tones.some((tone) => tone !== 'own') && card('Where the time went',
        run.contents.balance && link('Load balance', 'balance'),
        barTable(lines, [
            ['main thread', 'label', (line) => named(line.name)],
            ['', 'chart', (line) =>
                stackedBar(line.name, tones.map((tone) => [tone, line[tone] ?? 0]), scale)],
            ['time', 'figure', (line) => duration(line.wall)],
        ], ROWS), legend(tones), run.contents.balance &&
            h('p', {class: 'quiet'}, 'Between MPI_Init and MPI_Finalize.'));
}
