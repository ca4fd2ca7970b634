// Who sends how much to whom, as a heat map of one hue.

import {bar, barTable, named, partNotice} from 'scripts/bars.js';
import {painter, penFor} from 'scripts/canvas.js';
import {card, chooser, fill, h, tableLink} from 'scripts/dom.js';
import {rowsOf} from 'scripts/datasets.js';
import {clamp, groupBy, largest} from 'scripts/sums.js';
import {colours} from 'scripts/theme.js';
import {factList, hideTooltip, showTooltip} from 'scripts/tooltip.js';
import {bytes, duration, number} from 'scripts/units.js';

const MARGIN = 52;
const MAX_CELL = 96;
const FAINTEST = 0.12;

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
     */
    paint(canvas, room, {column, text}) {
        const cell = this.cell = clamp(Math.floor((room - MARGIN) / this.side), 2, MAX_CELL);
        const size = this.side * cell;
        const gap = cell > 7 ? 1 : 0;
        const most = largest(this.pairs, (pair) => pair[column]);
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

/** @param {Matrix} matrix @param {typeof MEASURES[0]} measure */
function heaviestPairs(matrix, {name, column, text}) {
    const pairs = [...matrix.pairs].sort((a, b) => b[column] - a[column]);
    return [
        h('p', {class: 'scale'}, text(0), h('i'), text(pairs[0][column])),
        matrix.step > 1 && h('p', {class: 'quiet'}, `Each cell sums ${matrix.step} senders and ` +
            `${matrix.step} receivers.`),
        barTable(pairs, [
            ['ranks', 'label', (pair) =>
                named(`${matrix.ranks(pair.sender)} → ${matrix.ranks(pair.receiver)}`)],
            ['', 'chart', (pair) => bar(pair[column], pairs[0][column], 'mpi')],
            [name, 'figure', (pair) => text(pair[column])],
        ], 10),
    ];
}

/** @type {Part} */
export const messages = {
    id: 'messages',
    title: 'Messages',
    datasets: ['matrix'],
    async show({run, signal}) {
        const jobs = groupBy(await rowsOf(run, 'matrix'), (row) => row.job);
        const matrices = [...jobs.values()].map((pairs) => new Matrix(pairs));
        let [matrix, measure] = [matrices[0], MEASURES[0]];
        const canvas = h('canvas', {tabindex: 0, role: 'application',
            'aria-label': 'Message matrix. The arrow keys move from cell to cell.'});
        const [side, said] = [h('div'), h('div', {class: 'facts', 'aria-live': 'polite'})];
        const body = h('div', {class: 'matrix'}, h('div', {}, canvas, said), side);
        const repaint = painter(body, signal, () =>
            matrix.paint(canvas, Math.min(body.clientWidth - 2, innerHeight - 220), measure));
        const update = () => {
            fill(side, heaviestPairs(matrix, measure));
            repaint();
        };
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
        update();
        return card('Messages between ranks', [
            chooser('Job', [...jobs.keys()].map(String), (index) => {
                matrix = matrices[index];
                update();
            }),
            chooser('Show', MEASURES.map(({name}) => name), (index) => {
                measure = MEASURES[index];
                update();
            }),
            tableLink('messages'),
        ], body, partNotice(run, 'matrix'));
    },
};
