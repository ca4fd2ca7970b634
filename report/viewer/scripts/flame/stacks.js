// What a flame graph can be of: an event, in all of a run or in one of its processes or threads.

import {rowsOf} from 'scripts/datasets.js';
import {namesOf} from 'scripts/flame/frames.js';
import {hasJobs, rankName} from 'scripts/names.js';
import {groupBy, sum} from 'scripts/sums.js';
import {bytes, counted, duration} from 'scripts/units.js';

const LEFT_OUT = '(rare stacks, left out of this page)';

/** With the table that each is from. */
export const SOURCES = [
    {dataset: 'flame', table: 'stacks', of: 'the samples',
        text: (/** @type {number} */ weight) => counted(weight, 'sample')},
    {dataset: 'call flame', table: 'call_stacks', of: 'the time in traced calls', text: duration},
    {dataset: 'heap flame', table: 'memory_stacks', of: 'the bytes', text: bytes},
];

/**
 * One for each event of each source. A clock's samples count as the time that they stand for, since
 * another run may have sampled at another rate.
 * @param {Run} run
 */
export async function eventsOf(run) {
    const periods =
        new Map((await rowsOf(run, 'periods')).map((row) => [row.event, row.period_ns]));
    const tracer = new Set((await rowsOf(run, "tracer's functions")).map((row) => row.function));
    const events = await Promise.all(SOURCES.map(async (source) =>
        [...groupBy(await rowsOf(run, source.dataset), (row) => row.event)].map(
            ([event, rows]) => ({...source, run, event, rows, tracer,
                unit: periods.get(event) ?? 1,
                text: periods.get(event) ? duration : source.text}))));
    const orderOf = (/** @type {Row} */ {event}) =>
        Number(event === 'idle in calls') - Number(event === 'cpu-clock');
    return events.flat().sort((a, b) => orderOf(a) - orderOf(b));
}

/** @typedef {Awaited<ReturnType<typeof eventsOf>>[number]} FlameEvent */

/**
 * `like` is what it goes by in another run. A thread has no like.
 * @typedef {{id: string, name: string, like: string | null, rows: Row[]}} Owner
 */

/**
 * The whole run, and then each process with its threads, if it has several.
 * @param {FlameEvent} event
 * @returns {Promise<Owner[]>}
 */
export async function ownersOf({run, dataset, event, rows: all}) {
    const rows = (await rowsOf(run, `${dataset} by thread`)).filter((row) => row.event === event);
    const byProcess = groupBy(rows, (row) => row.process);
    const processes = await rowsOf(run, 'table/processes');
    const threads = new Map((await rowsOf(run, 'table/threads')).map(
        ({process, tid, name}) => [`${process}.${tid}`, `${name ?? 'thread'} ${tid}`]));
    const withJob = hasJobs(processes);
    const owners = processes.filter(({process}) => byProcess.has(process)).sort((a, b) =>
        Number(a.rank === null) - Number(b.rank === null) || a.job - b.job || a.rank - b.rank,
    ).flatMap((row) => {
        const own = byProcess.get(row.process) ?? [];
        const like = row.rank === null ? row.program : rankName(row, withJob);
        const byThread = [...groupBy(own, ({tid}) => tid)].filter(([tid]) => tid !== null);
        return [
            {id: String(row.process), name: row.rank === null ? `${like} ${row.pid}` : like, like,
                rows: own},
            ...byThread.length < 2 ? [] : byThread.map(([tid, its]) => ({
                id: `${row.process}.${tid}`, like: null, rows: its,
                name: `\u2003thread ${threads.get(`${row.process}.${tid}`) ?? tid}`})),
        ];
    });
    return [{id: '', name: 'all processes', like: '', rows: all},
        ...owners.length > 1 ? owners : []];
}

/**
 * @param {FlameEvent} event
 * @param {Row[]} rows Of one of its owners.
 * @param {boolean} withPrograms Whether the whole run's stacks stay under their programs' names.
 */
export function stacksOf({rows: all, tracer, unit}, rows, withPrograms) {
    /** @type {Map<string, number>} */
    const stacks = new Map();
    for (const {stack, weight} of rows) {
        const key = namesOf(stack, tracer).slice(rows === all && !withPrograms ? 1 : 0).join(';');
        stacks.set(key, (stacks.get(key) ?? 0) + weight * unit);
    }
    const wholes = [...groupBy(rows, (row) => `${row.process}.${row.tid}`).values()];
    const lacking = sum(wholes, (own) => own[0].whole) - sum(rows, (row) => row.weight);
    return lacking > 0 ? stacks.set(LEFT_OUT, lacking * unit) : stacks;
}
