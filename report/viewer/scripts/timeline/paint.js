// Drawing the timeline: the ruler, the lines on the screen, the arrows and the selection.

import {FONT, penFor, write} from 'scripts/canvas.js';
import {clamp} from 'scripts/sums.js';
import {colours} from 'scripts/theme.js';
import {xOf} from 'scripts/timeline/axis.js';
import {LANE_HEIGHT, RULER_HEIGHT, firstWhere} from 'scripts/timeline/model.js';
import {paintEvents, paintValues} from 'scripts/timeline/paint_lane.js';
import {paintArrows, paintPath} from 'scripts/timeline/paint_links.js';
import {duration, seconds} from 'scripts/units.js';

/** @typedef {import('scripts/timeline/paint_lane.js').Easel} Easel */

const TICK_SPACING = 90;

/** @param {CanvasRenderingContext2D} pen @param {string} colour */
function hatchingOf(pen, colour) {
    const tile = document.createElement('canvas');
    tile.width = tile.height = 6;
    const small = /** @type {CanvasRenderingContext2D} */ (tile.getContext('2d'));
    small.fillStyle = colour;
    small.globalAlpha = 0.55;
    for (let i = 0; i < 6; i++)
        small.fillRect(i, 5 - i, 2, 1);
    return pen.createPattern(tile, 'repeat') ?? colour;
}

/** @param {Scene} scene */
function ticksOf({from, until, width, gutter}) {
    const least = Math.max(1, (until - from) * TICK_SPACING / (width - gutter));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    const times = [];
    for (let tick = Math.ceil(from / step); tick * step <= until; tick++)
        times.push(tick * step);
    return {step, times};
}

/** @param {Easel} easel */
function paintRuler({pen, scene, colour}) {
    const {step, times} = ticksOf(scene);
    pen.fillStyle = colour('card');
    pen.fillRect(0, 0, scene.width, RULER_HEIGHT);
    pen.fillStyle = colour('line');
    pen.fillRect(0, RULER_HEIGHT - 1, scene.width, 1);
    pen.fillRect(scene.gutter - 1, 0, 1, scene.height);
    pen.fillStyle = colour('quiet');
    write(pen, `${duration(scene.until - scene.from)} across`, 8, 12, scene.gutter - 12);
    for (const time of times) {
        const x = Math.round(xOf(scene, time));
        pen.fillRect(x, RULER_HEIGHT - 7, 1, 6);
        const label = `${seconds(time, step)} s`;
        if (x + 4 + pen.measureText(label).width <= scene.width)
            pen.fillText(label, x + 4, 12);
    }
}

/**
 * @param {Easel} easel
 * @param {{start: number, end: number}} life
 * @param {number} middle
 * @param {number} thickness
 */
function paintLife({pen, scene, colour}, {start, end}, middle, thickness) {
    const [left, right] = [start, end].map((time) =>
        clamp(xOf(scene, time), scene.gutter, scene.width));
    pen.fillStyle = colour('life');
    if (start <= scene.until && end >= scene.from)
        pen.fillRect(left, middle - thickness / 2, Math.max(1, right - left), thickness);
}

/**
 * Returns the count of merged events.
 * @param {Easel} easel
 * @param {Line} line
 */
function paintLine(easel, line) {
    const {pen, scene, colour} = easel;
    const {top, height, label, group, track, lane} = line;
    if (!track) {
        pen.fillStyle = colour(group ? 'stripe' : 'line');
        pen.fillRect(0, top, scene.width, height - 1);
        pen.fillStyle = colour('text');
        pen.font = `600 ${FONT}`;
        write(pen, group ? `${group.folded ? '▸' : '▾'} ${label}` : label, 8, top + height / 2,
            (group ? scene.gutter : scene.width) - 14);
        pen.font = FONT;
        if (group)
            paintLife(easel, group.process, top + height / 2, 4);
        return 0;
    }
    const indent = track.kind === 'path' ? 8 : track.thread ? 34 : 22;
    pen.fillStyle =
        colour(track.kind === 'path' ? 'path' : lane && !track.thread ? 'text' : 'quiet');
    write(pen, label, indent, top + LANE_HEIGHT / 2 + 1, scene.gutter - indent - 6);
    if (track.kind === 'thread' && label)
        paintLife(easel, track, top + height / 2, 2);
    if (!lane)
        return 0;
    return (track.kind === 'counter' ? paintValues : paintEvents)(easel, lane, line);
}

/** @param {Easel} easel @param {Spot | null} spot @param {number} thickness */
function paintOutline({pen, scene, colour}, spot, thickness) {
    const lane = spot?.line.lane;
    if (!spot || !lane || spot.index < 0 || lane.ends[spot.index] < scene.from)
        return;
    const [left, right] = [lane.starts, lane.ends].map((times) =>
        clamp(xOf(scene, times[spot.index]), scene.gutter, scene.width + 9));
    pen.strokeStyle = colour('text');
    pen.lineWidth = thickness;
    pen.strokeRect(left - 1, spot.line.top, Math.max(1, right - left) + 1, spot.line.height);
}

/** @param {Easel} easel @param {Line} line */
function paintPathLine(easel, line) {
    const {pen, scene, colour} = easel;
    pen.fillStyle = colour('card');
    pen.fillRect(0, line.top, scene.width, line.height);
    paintLine({...easel, scene: {...scene, matches: null}}, line);
    pen.fillStyle = colour('path');
    pen.fillRect(0, line.top - 1, scene.width, 1);
    for (const spot of [scene.hovered, scene.selected])
        paintOutline(easel, spot?.line === line ? spot : null, spot === scene.selected ? 2 : 1);
}

/**
 * Returns what it could not show in full.
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paintScene(canvas, scene) {
    const {timeline: {lines, path}, scroll, width, height, gutter, selected} = scene;
    const band = scene.band ?? scene.stretch;
    const pen = penFor(canvas, width, height);
    const colour = colours();
    const easel = {pen, scene, colour, hatching: hatchingOf(pen, colour('card'))};
    let [merged, resolution] = [0, 0];
    pen.fillStyle = colour('stripe');
    for (const time of ticksOf(scene).times)
        pen.fillRect(Math.round(xOf(scene, time)), 0, 1, height);
    pen.save();
    pen.translate(0, -scroll);
    const first = firstWhere(lines.length, (i) => lines[i].top + lines[i].height > scroll);
    for (let i = first; i < lines.length && lines[i].top < scroll + height; i++) {
        const count = paintLine(easel, lines[i]);
        merged += count;
        resolution = Math.max(resolution, count && (lines[i].lane?.resolution ?? 0));
    }
    pen.fillStyle = colour('focus');
    if (selected)
        pen.fillRect(0, selected.line.top, 4, selected.line.height - 1);
    pen.save();
    pen.beginPath();
    pen.rect(gutter, scroll, width, height);
    pen.clip();
    paintOutline(easel, scene.hovered, 1);
    paintOutline(easel, selected, 2);
    if (path?.lane && scene.showsPath)
        paintPath(easel, path.lane);
    pen.lineWidth = 1;
    const arrows = paintArrows(easel);
    pen.restore();
    if (path)
        paintPathLine(easel, path);
    pen.restore();
    paintRuler(easel);
    if (band) {
        pen.globalAlpha = 0.2;
        pen.fillStyle = colour('focus');
        const [left, right] = band.map((time) => clamp(xOf(scene, time), gutter, width));
        pen.fillRect(left, 0, right - left, height);
    }
    return {merged, resolution, ...arrows};
}
