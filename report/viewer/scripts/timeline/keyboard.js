// The timeline by keyboard.

import {clamp} from 'scripts/sums.js';
import {pieceNear} from 'scripts/timeline/model.js';
import {hideTooltip} from 'scripts/tooltip.js';

/** @typedef {import('scripts/timeline/chart.js').Chart} Chart */

/**
 * The middle of the selected event if that is on the screen, else the screen's.
 * @param {Chart} chart
 */
function timeOfInterest(chart) {
    const {from, until} = chart.axis;
    const [start, end] = chart.selectedTimes() ?? [from, until];
    return end < from || start > until ? (from + until) / 2
        : (Math.max(start, from) + Math.min(end, until)) / 2;
}

/**
 * To another line, and there to the nearest event on the screen.
 * @param {Chart} chart
 * @param {number} step
 */
function moveDown(chart, step) {
    const {timeline: {lines}, selected, scroll} = chart.scene;
    const row = selected ? lines.indexOf(selected.line) + step
        : lines.findIndex((line) => line.lane && line.top >= scroll);
    const line = lines[clamp(row, 0, lines.length - 1)];
    const index = line.lane ? pieceNear(line.lane, timeOfInterest(chart), Infinity) : -1;
    const isOnScreen = line.lane && line.lane.ends[index] >= chart.axis.from &&
        line.lane.starts[index] <= chart.axis.until;
    chart.select({line, index: isOnScreen ? index : -1});
}

/** @param {Chart} chart @param {number} step */
function moveRight(chart, step) {
    if (!chart.scene.selected) {
        moveDown(chart, 0);
        return;
    }
    const {line, index} = chart.scene.selected;
    if (line.group) {
        chart.fold(line.group, step < 0);
    } else if (line.lane?.size) {
        const isFirstStep = index < 0 && Math.abs(step) === 1;
        const next =
            isFirstStep ? pieceNear(line.lane, timeOfInterest(chart), Infinity) : index + step;
        chart.select({line, index: clamp(next, 0, line.lane.size - 1)});
    }
}

/** @param {Chart} chart */
function enter(chart) {
    const group = chart.scene.selected?.line.group;
    if (group)
        chart.fold(group, !group.folded);
    else
        chart.zoomToSelected();
}

/** @param {Chart} chart @param {HTMLElement} search */
export function followKeyboard(chart, search) {
    const {axis} = chart;
    /** @type {[string[], () => void][]} */
    const actions = [
        [['w', '+', '='], () => axis.zoom(1 / 1.5, timeOfInterest(chart))],
        [['s', '-'], () => axis.zoom(1.5, timeOfInterest(chart))],
        [['a'], () => axis.pan(-0.15)],
        [['d'], () => axis.pan(0.15)],
        [['0'], () => axis.showAll()],
        [['arrowup'], () => moveDown(chart, -1)],
        [['arrowdown'], () => moveDown(chart, 1)],
        [['pageup'], () => moveDown(chart, -20)],
        [['pagedown'], () => moveDown(chart, 20)],
        [['arrowleft'], () => moveRight(chart, -1)],
        [['arrowright'], () => moveRight(chart, 1)],
        [['home'], () => moveRight(chart, -Number.MAX_SAFE_INTEGER)],
        [['end'], () => moveRight(chart, Number.MAX_SAFE_INTEGER)],
        [['enter', 'f'], () => enter(chart)],
        [['escape'], () => chart.select(null)],
        [['/'], () => search.focus()],
    ];
    chart.canvas.onkeydown = (event) => {
        const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
        if (!action || event.ctrlKey || event.metaKey || event.altKey)
            return;
        event.preventDefault();
        hideTooltip();
        action[1]();
    };
}
