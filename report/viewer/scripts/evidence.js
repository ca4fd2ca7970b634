// Which rows and which event show what a finding says.

import {rowsOf} from 'scripts/datasets.js';
import {eventLink, pathLink} from 'scripts/links.js';
import {sum} from 'scripts/sums.js';

const ON_TIMELINE = 'On the timeline';
const NO_CPU = 'waiting for a CPU';
const MOST_OF_THE_WAIT = 0.99;

/** @param {string} text @param {RegExp} pattern */
function numberIn(text, pattern) {
    const digits = pattern.exec(text)?.[1];
    return digits ? Number(digits) : null;
}

/**
 * Such a finding's process is the one that was late, and its site is where the others waited.
 * @param {Run} run
 * @param {string} rule
 * @param {string} subject
 * @param {string} where It starts with the function and its site.
 * @returns {Promise<Evidence>}
 */
export async function evidenceOfWaits(run, rule, subject, where) {
    const kind = rule === 'late_collective' ? 'collective' : rule;
    const [job, late] = [/of job (\d+)/, /for rank (\d+)/].map((word) => numberIn(subject, word));
    const call = where.replace(/(, partly through|;).*/s, '');
    const there = (await rowsOf(run, 'waits')).filter((row) =>
        row.kind === kind && (job ?? row.job) === row.job &&
        call === (row.site ? `${row.function} in ${row.site}` : row.function));
    const direct = there.filter((row) => row.caused_by === late);
    const [ofLate, ofAll] = [direct, there].map((rows) => sum(rows, (row) => row.wait_ns));
    const [longest] = [...direct, ...there];
    return {
        table: 'waits',
        rows: {kind, job, site: longest?.site, function: longest?.function,
            caused_by: ofLate >= MOST_OF_THE_WAIT * ofAll ? late : null},
        event: longest &&
            eventLink(ON_TIMELINE, run, longest.process, longest.function, longest.site),
    };
}

/**
 * Of a finding that is about the critical path, and not about a call.
 * @param {Run} run
 * @param {Row} finding
 * @param {Cell} job
 * @returns {Promise<Evidence>}
 */
async function evidenceOnPath(run, {rule, evidence: table, process, site, cause}, job) {
    if (rule === 'oversubscribed') {
        const isOnPath = (await rowsOf(run, 'path')).some(({text}) => text.startsWith(NO_CPU));
        return {table, rows: table === 'path' ? {kind: 'cpu_wait'} : {job, process},
            event: isOnPath && pathLink(ON_TIMELINE, run, null, NO_CPU)};
    }
    return {table, event: pathLink(ON_TIMELINE, run, process, cause ?? ''),
        rows: table === 'efficiency' ? {process, job, metric: 'openmp_serial'} : {process, site}};
}

/**
 * A lock with no name is known by its kind, since one line may wait for the GIL as well.
 * @param {string} subject
 */
function lockOf(subject) {
    const kind = /^((?:python|java) \w+|futex) at /.exec(subject)?.[1];
    return kind ? {kind} : {lock: subject};
}

/** @param {Run} run @param {Row} finding @returns {Promise<Evidence>} */
async function evidenceInTable(run, finding) {
    const {rule, evidence: table, process, rank, site, subject, message} = finding;
    const job = (await rowsOf(run, 'balance')).find((row) => row.process === process)?.job ??
        numberIn(subject, /of job (\d+)/);
    const call = /(?:^|; )((?:cl|MPI_)\w+) in /.exec(message)?.[1];
    const event = site !== null && eventLink(ON_TIMELINE, run, process, call, site);
    if (table === 'waits')
        return evidenceOfWaits(run, rule, subject, message);
    if (['oversubscribed', 'imbalance', 'serial_code'].includes(rule))
        return evidenceOnPath(run, finding, job);
    if (rule === 'deadlock') {
        const [, stuck, at] = / is in (\w+)(?: at (.*?))?, and waits/.exec(message) ?? [];
        return {table, rows: {process: rank === null ? process : null},
            event: eventLink(ON_TIMELINE, run, process, stuck, at, 'not returned')};
    }
    if (subject === 'calltap_end()') // it was ignored, and so has neither a row nor an event
        return {table: 'findings', rows: {subject, site}, event: null};
    if (table === 'messages') {
        const side = /no recorded send/.test(subject) ? 'receiver' : 'sender';
        return {table, rows: {job, [side]: rank}, event};
    }
    const bySubject = {io: {path: subject}, locks: lockOf(subject), regions: {name: subject},
        findings: {subject}};
    return {table, event: table !== 'memory' && event, rows: {site, function: call,
        process: message.includes('; likewise in ') ? null : process,
        ...Reflect.get(bySubject, table)}};
}

/** @param {Run} run @param {Row} finding @returns {Promise<Evidence>} */
export async function evidenceOf(run, finding) {
    const evidence = await evidenceInTable(run, finding);
    return `table/${evidence.table}` in run.contents ? evidence
        : {...evidence, table: 'findings', rows: {subject: finding.subject}};
}
