// The timeline by keyboard.

import {checkpoint} from 'scripts/address.js';
import {isSpokenFor} from 'scripts/dom.js';
import {clamp} from 'scripts/sums.js';
import {leadsOf} from 'scripts/timeline/leads.js';
import {pieceNear} from 'scripts/timeline/model.js';
import {hideTooltip} from 'scripts/tooltip.js';

/** @typedef {import('scripts/timeline/chart.js').Chart} Chart */

/**
 * To another line, and there to the nearest event on the screen.
 * @param {Chart} chart
 * @param {number} step
 */
function moveDown(chart, step) {
    const {timeline: {lines}, selected, scroll} = chart.scene;
    const row = selected ? lines.indexOf(chart.lineOf(selected) ?? lines[0]) + step
        : lines.findIndex((line) => line.lane && line.top >= scroll);
    const line = lines[clamp(row, 0, lines.length - 1)];
    const index = line.lane ? pieceNear(line.lane, chart.timeOfInterest(), Infinity) : -1;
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
            isFirstStep ? pieceNear(line.lane, chart.timeOfInterest(), Infinity) : index + step;
        chart.select({line, index: clamp(next, 0, line.lane.size - 1)});
    }
}

/** @param {Chart} chart */
function enter(chart) {
    const group = chart.scene.selected?.line.group;
    if (group) {
        chart.fold(group, !group.folded);
    } else {
        checkpoint();
        chart.zoomToSelected();
    }
}

/**
 * The keys go to the chart that has the focus, or else to the first. A button keeps Enter.
 * @param {Chart} chart
 * @param {KeyboardEvent} event
 */
function isFor({canvas}, event) {
    const within = document.activeElement?.closest('.chart') ?? document.querySelector('.chart');
    return within?.contains(canvas) && !isSpokenFor(event) &&
        !(event.key === 'Enter' && document.activeElement?.matches('a, button, summary'));
}

/** @param {Chart} chart @param {AbortSignal} signal */
export function followKeyboard(chart, signal) {
    const {axis, scene} = chart;
    const follow = (/** @type {number} */ i) =>
        chart.follow(leadsOf(scene.timeline, scene.selected)[i]);
    /** @type {[string[], (key: string) => void][]} */
    const actions = [
        [['w', '+', '='], () => chart.zoom(1 / 1.5)],
        [['s', '-'], () => chart.zoom(1.5)],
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
        [['g'], () => follow(0)],
        [[...'123456789'], (key) => follow(Number(key) - 1)],
        [['n'], () => chart.stepAlongPath(1)],
        [['p'], () => chart.stepAlongPath(-1)],
        [['m'], () => chart.mark(chart.selectedTimes() ?? [axis.from, axis.until])],
    ];
    window.addEventListener('keydown', (event) => {
        const action = actions.find(([keys]) => keys.includes(event.key.toLowerCase()));
        if (!action || event.defaultPrevented || !isFor(chart, event))
            return;
        event.preventDefault();
        hideTooltip();
        action[1](event.key);
    }, {signal});
}
