// Who sends how much to whom, as a heat map of one hue.

import {bar, barTable, named, partNotice} from 'scripts/bars.js';
import {painter, penFor} from 'scripts/canvas.js';
import {card, chooser, fill, h, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {clamp, groupBy, largest, sum} from 'scripts/sums.js';
import {colours} from 'scripts/theme.js';
import {factList, hideTooltip, showTooltip} from 'scripts/tooltip.js';
import {bytes, duration, number, percent} from 'scripts/units.js';

const MARGIN = 52;
const MAX_CELL = 96;
const FAINTEST = 0.12;
const OTHER_TRAFFIC = ['collective traffic', 'one-sided traffic'];

const MEASURES = [
    {name: 'bytes', column: 'bytes', text: bytes},
    {name: 'messages', column: 'count', text: number},
    {name: 'time sending', column: 'total_ns', text: duration},
];

const MOVES = new Map([['ArrowUp', [-1, 0]], ['ArrowDown', [1, 0]], ['ArrowLeft', [0, -1]],
    ['ArrowRight', [0, 1]]]);

/** One job's pairs. With very many ranks, `step` of them share a row and a column. */
class Matrix {
    /** @param {Row[]} pairs */
    constructor(pairs) {
        this.pairs = pairs;
        /** @type {number} */
        this.step = pairs[0].step;
        this.side = Math.ceil(pairs[0].ranks / this.step);
        this.cell = 1;
        this.cursor = [0, 0];
    }

    /** @param {number} index */
    ranks(index) {
        const first = index * this.step;
        const last = Math.min(first + this.step, this.pairs[0].ranks) - 1;
        return last > first ? `${first}–${last}` : String(first);
    }

    /** @param {number[]} cell The sender's and the receiver's. */
    describe([sender, receiver]) {
        const pair = this.pairs.find((row) => row.sender === sender && row.receiver === receiver);
        return factList(`rank ${this.ranks(sender)} to rank ${this.ranks(receiver)}`, pair
            ? MEASURES.map(({name, column, text}) => [name, text(pair[column])])
            : [['messages', 'none']]);
    }

    /** @param {CanvasRenderingContext2D} pen */
    paintAxes(pen) {
        const {cell, side} = this;
        const every = 2 ** Math.max(0, Math.ceil(Math.log2(32 / cell)));
        for (let i = 0; i < side; i += every) {
            const middle = MARGIN + (i + 0.5) * cell;
            pen.fillText(String(i * this.step), middle, MARGIN - 12);
            pen.fillText(String(i * this.step), MARGIN - 18, middle);
        }
        pen.fillText('receiver', MARGIN + side * cell / 2, 14);
        pen.save();
        pen.rotate(-Math.PI / 2);
        pen.fillText('sender', -MARGIN - side * cell / 2, 8);
        pen.restore();
    }

    /**
     * @param {HTMLCanvasElement} canvas
     * @param {number} room
     * @param {typeof MEASURES[0]} measure
     * @param {number} most
     */
    paint(canvas, room, {column, text}, most) {
        const cell = this.cell = clamp(Math.floor((room - MARGIN) / this.side), 2, MAX_CELL);
        const size = this.side * cell;
        const gap = cell > 7 ? 1 : 0;
        const pen = penFor(canvas, MARGIN + size + 2, MARGIN + size + 2);
        const colour = colours();
        pen.textAlign = 'center';
        pen.fillStyle = colour('quiet');
        this.paintAxes(pen);
        pen.translate(MARGIN, MARGIN);
        pen.fillStyle = colour('line');
        for (let i = 0; i <= this.side; i += gap ? 1 : this.side) {
            pen.fillRect(i * cell, 0, 1, size + 1);
            pen.fillRect(0, i * cell, size + 1, 1);
        }
        for (const pair of this.pairs) {
            const [x, y] = [pair.receiver * cell, pair.sender * cell];
            const heat = FAINTEST + (1 - FAINTEST) * (most ? pair[column] / most : 0);
            pen.globalAlpha = heat;
            pen.fillStyle = colour('heat');
            pen.fillRect(x + gap, y + gap, cell - gap, cell - gap);
            pen.globalAlpha = 1;
            pen.fillStyle = colour(heat > 0.6 ? 'card' : 'text');
            if (cell >= 56)
                pen.fillText(text(pair[column]) || '?', x + cell / 2, y + cell / 2, cell - 4);
        }
        pen.strokeStyle = colour('focus');
        pen.lineWidth = 2;
        if (document.activeElement === canvas)
            pen.strokeRect(this.cursor[1] * cell, this.cursor[0] * cell, cell + 1, cell + 1);
    }
}

/** @param {Matrix} matrix @param {typeof MEASURES[0]} measure @param {number} most */
function heaviestPairs(matrix, {name, column, text}, most) {
    const pairs = [...matrix.pairs].sort((a, b) => b[column] - a[column]);
    return [
        h('p', {class: 'scale'}, text(0), h('i'), text(most)),
        matrix.step > 1 && h('p', {class: 'quiet'}, `Each cell sums ${matrix.step} senders and ` +
            `${matrix.step} receivers.`),
        barTable(pairs, [
            ['ranks', 'label', (pair) =>
                named(`${matrix.ranks(pair.sender)} → ${matrix.ranks(pair.receiver)}`)],
            ['', 'chart', (pair) => bar(pair[column], most, 'mpi')],
            [name, 'figure', (pair) => text(pair[column])],
        ], 10),
    ];
}

/**
 * @param {Matrix} matrix
 * @param {HTMLCanvasElement} canvas
 * @param {Element} said
 * @param {() => void} repaint
 */
function followCursor(matrix, canvas, said, repaint) {
    const moveTo = (/** @type {number[]} */ cell) => {
        matrix.cursor = cell.map((at) => clamp(at, 0, matrix.side - 1));
        fill(said, matrix.describe(matrix.cursor));
        repaint();
    };
    const cellAt = (/** @type {PointerEvent} */ event) =>
        [event.offsetY, event.offsetX].map((at) => Math.floor((at - MARGIN) / matrix.cell));
    canvas.onpointermove = (event) => {
        if (cellAt(event).every((at) => at >= 0 && at < matrix.side))
            showTooltip(event.x, event.y, matrix.describe(cellAt(event)));
        else
            hideTooltip();
    };
    canvas.onpointerleave = hideTooltip;
    canvas.onpointerdown = (event) => moveTo(cellAt(event));
    canvas.onfocus = () => moveTo(matrix.cursor);
    canvas.onblur = repaint;
    canvas.onkeydown = (event) => {
        const move = MOVES.get(event.key);
        if (move) {
            event.preventDefault();
            moveTo(matrix.cursor.map((at, i) => at + move[i]));
        }
    };
}

/**
 * @param {Showing} showing
 * @param {Row[]} pairs Of one job.
 * @param {Child} jobs Their chooser.
 */
async function matrixCard({run, runs, asked, remember, signal}, pairs, jobs) {
    const matrix = new Matrix(pairs);
    const all = await rowsOfAll(runs, 'matrix');
    let measure = MEASURES.find(({name}) => name === asked.get('show')) ?? MEASURES[0];
    const most = () => largest(runs.length > 1 ? all : pairs, (pair) => pair[measure.column]);
    const canvas = h('canvas', {tabindex: 0, role: 'application',
        'aria-label': 'Message matrix. The arrow keys move from cell to cell.'});
    const [side, said] = [h('div'), h('div', {class: 'facts', 'aria-live': 'polite'})];
    const body = h('div', {class: 'matrix'}, h('div', {}, canvas, said), side);
    const repaint = painter(body, signal, () =>
        matrix.paint(canvas, Math.min(body.clientWidth - 2, innerHeight - 260), measure, most()));
    const update = () => {
        fill(side, heaviestPairs(matrix, measure, most()));
        repaint();
    };
    followCursor(matrix, canvas, said, repaint);
    update();
    return card('Messages between ranks', [
        jobs,
        chooser('Show', MEASURES.map(({name}) => name), MEASURES.indexOf(measure), (index) => {
            measure = MEASURES[index];
            asked.set('show', measure.name);
            remember({show: measure.name});
            update();
        }),
        tableLink('messages'),
    ], body, partNotice(run, 'matrix'));
}

/**
 * What the matrix lacks. It comes first where it is the larger part.
 * @param {Showing} showing
 * @param {Row[]} rows Of one job.
 * @param {Row[]} pairs Likewise.
 * @param {Child} jobs Their chooser.
 */
async function jobCards(showing, rows, pairs, jobs) {
    const all = await Promise.all(OTHER_TRAFFIC.map((name) => rowsOfAll(showing.runs, name)));
    const scale = largest(all.flat(), (row) => row.bytes);
    const [elsewhere, here] = [rows, pairs].map((some) => sum(some, (row) => row.bytes));
    const isMost = elsewhere > here;
    const cards = [
        pairs.length > 0 && await matrixCard(showing, pairs, !isMost && jobs),
        rows.length > 0 && card('Collective and one-sided calls',
            [(isMost || pairs.length === 0) && jobs, tableLink('collectives')],
            isMost && h('p', {class: 'lead'},
                h('b', {}, `${percent(elsewhere, elsewhere + here)} of the bytes went this way. `),
                'The matrix has only point-to-point messages.'),
            barTable(rows, [
                ['function', 'label', (row) => named(row.function)],
                ['', 'chart', (row) => bar(row.bytes, scale, 'mpi')],
                ['bytes', 'figure', (row) => bytes(row.bytes)],
                ['calls', 'figure', (row) => number(row.count)],
                ['time', 'figure', (row) => duration(row.total_ns)],
            ], 6)),
    ];
    return isMost ? cards.reverse() : cards;
}

/** @type {Part} */
export const messages = {
    id: 'messages',
    title: 'Messages',
    datasets: ['matrix', ...OTHER_TRAFFIC],
    async show(showing) {
        const {run, asked, remember} = showing;
        const pairs = groupBy(await rowsOf(run, 'matrix'), (row) => row.job);
        const other = await Promise.all(OTHER_TRAFFIC.map((name) => rowsOf(run, name)));
        const rows = groupBy(other.flat().sort((a, b) => b.bytes - a.bytes), (row) => row.job);
        const jobs = [...new Set([...pairs.keys(), ...rows.keys()])].sort((a, b) => a - b);
        const body = h('div', {class: 'stack'});
        const choose = async (/** @type {number} */ index) => {
            const choice = chooser('Job', jobs.map(String), index, async (next) => {
                remember({job: jobs[next]});
                await choose(next);
                body.querySelector('select')?.focus();
            });
            hideTooltip();
            fill(body, await jobCards(showing, rows.get(jobs[index]) ?? [],
                pairs.get(jobs[index]) ?? [], choice));
        };
        await choose(Math.max(0, jobs.indexOf(Number(asked.get('job')))));
        return body;
    },
};
