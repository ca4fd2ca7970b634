// The findings, each with its saving and with links to its evidence.

import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {evidenceOf, evidenceOfWaits} from 'scripts/evidence.js';
import {sourceOf} from 'scripts/source.js';
import {counted, duration, number, percent} from 'scripts/units.js';

const SHOWN = 5;
const MOST = 100;

/** The part that draws a table: its id, its dataset and its link's text. */
const PICTURES = new Map([
    ['locks', ['locks', 'locks', 'Locks']],
    ['waits', ['balance', 'balance', 'Load balance']],
    ['ranks', ['balance', 'balance', 'Load balance']],
    ['messages', ['messages', 'matrix', 'Messages']],
    ['devices', ['kernels', 'kernels', 'Kernels']],
    ['dispatches', ['kernels', 'kernels', 'Kernels']],
    ['transfers', ['kernels', 'transfers', 'Transfers']],
    ['occupancy', ['kernels', 'kernels', 'Kernels']],
    ['parallel_regions', ['efficiency', 'table/parallel_regions', 'Parallel regions']],
    ['efficiency', ['efficiency', 'table/efficiency', 'Efficiency']],
]);

/**
 * @param {Run} run
 * @param {Evidence} evidence
 * @param {Child} [note]
 */
function links(run, {table, rows, event}, note) {
    const picture = PICTURES.get(table);
    return h('p', {class: 'links'},
        link(`Evidence: ${table}`, 'tables', {table, run: run.index, ...rows}),
        picture && picture[1] in run.contents && link(picture[2], picture[0]),
        run.contents.timeline && event, note && h('span', {class: 'quiet'}, note));
}

/** @param {string} text */
function sentence(text) {
    return text.trim().replace(/^[a-z]+(?= |$)/, (word) => word[0].toUpperCase() + word.slice(1));
}

/** @param {Row} finding @param {number} wall */
function gain({saving_ns: saving, cost_ns: cost}, wall) {
    return saving !== null ? `saves about ${duration(saving)}, ${percent(saving, wall)}`
        : cost !== null && `cost ${duration(cost)}`;
}

/**
 * A finding that another explains is a line of that one's message.
 * @param {Run} run
 * @param {string} line
 */
async function symptom(run, line) {
    const [, rule, subject, where] = /^symptom: (late_\w+): (.*?), (MPI_.*)/s.exec(line) ?? [];
    return h('div', {class: 'symptom'}, h('p', {}, line),
        rule && links(run, await evidenceOfWaits(run, rule, subject, where)));
}

/** @param {Run} run @param {Row} finding @param {number} wall */
async function item(run, finding, wall) {
    const lines = String(finding.message ?? '').split(/; ?/);
    const isSymptom = (/** @type {string} */ line) => line.startsWith('symptom: ');
    const waited = ['waits', 'locks'].includes(finding.evidence) && finding.saving_ns !== null;
    return h('li', {},
        h('h3', {}, sentence(finding.rule.replaceAll('_', ' ')),
            finding.subject && `: ${finding.subject}`,
            h('span', {class: 'cost'}, gain(finding, wall))),
        lines.filter((line) => !isSymptom(line)).map((line) => h('p', {}, line)),
        links(run, await evidenceOf(run, finding),
            waited && `${duration(finding.cost_ns)} of waiting in all`),
        sourceOf(run, finding.cause) ?? sourceOf(run, finding.site),
        await Promise.all(lines.filter(isSymptom).map((line) => symptom(run, line))));
}

/** @param {Run} run */
export async function findingsCard(run) {
    const findings = (await rowsOf(run, 'table/findings')).slice(0, MOST);
    const unlisted = run.contents['table/findings']?.rows - findings.length;
    const wall = (await rowsOf(run, 'path'))[0]?.wall_ns ?? run.wall;
    const items = await Promise.all(findings.map((finding) => item(run, finding, wall)));
    const list = h('ol', {class: 'findings'}, items.slice(0, SHOWN));
    const more = items.length > SHOWN && h('div', {class: 'more'}, h('button', {click: (event) => {
        list.append(...items.slice(SHOWN));
        event.target.replaceWith(unlisted > 0 ? `The table has ${number(unlisted)} more.` : '');
    }}, `Show ${counted(items.length - SHOWN, 'more finding')}`));
    return items.length > 0 && card('Fix first', tableLink('findings'), list, more);
}
