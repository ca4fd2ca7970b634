// The findings, each with links to its evidence.

import {card, h, link, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {duration, number} from 'scripts/units.js';

const SHOWN = 5;

/** The part that draws a table: its id, its dataset and its link's text. */
const PICTURES = new Map([
    ['locks', ['locks', 'locks', 'Locks']],
    ['waits', ['balance', 'balance', 'Load balance']],
    ['ranks', ['balance', 'balance', 'Load balance']],
    ['collectives', ['balance', 'balance', 'Load balance']],
    ['messages', ['messages', 'matrix', 'Messages']],
    ['kernels', ['kernels', 'kernels', 'Kernels']],
    ['devices', ['kernels', 'kernels', 'Kernels']],
    ['dispatches', ['kernels', 'kernels', 'Kernels']],
    ['occupancy', ['kernels', 'kernels', 'Kernels']],
    ['functions', ['flame', 'flame', 'Flame graph']],
]);

/** @param {Run} run @param {Row} finding */
function evidence(run, {evidence: wanted, process, site}) {
    const table = `table/${wanted}` in run.contents ? wanted : 'findings';
    const picture = PICTURES.get(table);
    return h('p', {class: 'links'},
        link(`Evidence: ${table}`, 'tables', {table, run: run.index, process, site}),
        picture && picture[1] in run.contents && link(picture[2], picture[0]),
        run.contents.timeline && (site !== null || process !== null) &&
            link('On the timeline', 'timeline', {run: run.index, process, find: site}));
}

/** @param {string} text */
function sentence(text) {
    return text.trim().replace(/^[a-z]+(?= |$)/, (word) => word[0].toUpperCase() + word.slice(1));
}

/** @param {Row} finding */
function gain({saving_ns: saving, cost_ns: cost}) {
    return saving === null ? duration(cost) : `saves about ${duration(saving)}`;
}

/** @param {Run} run */
export async function findingsCard(run) {
    const findings = await rowsOf(run, 'table/findings');
    const all = run.contents['table/findings']?.rows;
    return findings.length > 0 && card('Fix first', tableLink('findings'),
        h('ol', {class: 'findings'}, findings.slice(0, SHOWN).map((finding) => h('li', {},
            h('h3', {}, sentence(finding.rule.replaceAll('_', ' ')),
                finding.subject && `: ${finding.subject}`,
                h('span', {class: 'cost'}, gain(finding))),
            String(finding.message ?? '').split('; ').map((line) => h('p', {}, line)),
            evidence(run, finding)))),
        all > SHOWN && link(`${number(all - SHOWN)} more`, 'tables', {table: 'findings'}));
}
