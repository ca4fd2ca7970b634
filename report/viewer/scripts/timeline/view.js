// The timeline's view in the address, and what a link asks it to show.

import {remember} from 'scripts/address.js';
import {Axis} from 'scripts/timeline/axis.js';
import {layOut} from 'scripts/timeline/model.js';
import {longestOnPath} from 'scripts/timeline/path.js';

/** @typedef {import('scripts/timeline/chart.js').Chart} Chart */

/** @type {WeakMap<AbortSignal, Axis>} */
const axes = new WeakMap();

/** @param {string | null} text @returns {[number, number] | null} */
function timesIn(text) {
    const [from, until] = (text ?? '').split('_').map(Number);
    return Number.isFinite(from + until) && from < until ? [from, until] : null;
}

/**
 * One for all the runs on the screen.
 * @param {Showing} showing
 */
export function axisOf({runs, asked, signal}) {
    const known = axes.get(signal);
    if (known)
        return known;
    const axis = new Axis(runs);
    axes.set(signal, axis);
    axis.show(...timesIn(asked.get('zoom')) ?? [axis.first, axis.last]);
    axis.addEventListener('change', () => remember({zoom: axis.span < axis.last - axis.first &&
        `${Math.round(axis.from)}_${Math.round(axis.until)}`}), {signal});
    return axis;
}

/** @param {Scene} scene @returns {View} */
export function viewOf({timeline, selected, stretch, showsArrows, showsPath}) {
    const lane = selected && selected.index >= 0 && selected.line.lane;
    const row = lane && (lane === timeline.path?.lane ? 'path' : timeline.lanes.indexOf(lane));
    return {
        pick: lane && `${row}_${selected.index}`,
        mark: stretch?.map(Math.round).join('_'),
        flip: timeline.groups.filter((group) => group.folded !== group.startsFolded).map(
            ({process}) => process.number).join('_'),
        minor: timeline.showsMinor && 1,
        arrows: !showsArrows && 'off',
        path: !showsPath && 'off',
    };
}

/** @param {Chart} chart @param {URLSearchParams} asked */
export function restoreView(chart, asked) {
    const {scene, axis} = chart;
    const {timeline} = scene;
    const [from, until] = [axis.from, axis.until];
    const flipped = (asked.get('flip') ?? '').split('_').map(Number);
    const [row, index] = (asked.get('pick') ?? '').split('_');
    const lane = row === 'path' ? timeline.path?.lane : timeline.lanes[parseInt(row)];
    for (const group of timeline.groups)
        group.folded = group.startsFolded !== flipped.includes(group.process.number);
    timeline.showsMinor = chart.minor.checked = asked.has('minor');
    Object.assign(scene, {showsArrows: !asked.has('arrows'), showsPath: !asked.has('path')});
    layOut(timeline);
    if (lane?.starts[Number(index)] === undefined) {
        chart.mark(timesIn(asked.get('mark')));
    } else {
        chart.goTo(lane, Number(index));
        axis.show(from, until);
    }
}

/**
 * Unless the view has changed since it was followed.
 * @param {import('scripts/timeline/finder.js').Finder} finder
 * @param {Showing} showing
 */
export function followLink(finder, {asked}) {
    const {chart} = finder;
    const {timeline} = chart.scene;
    const group = timeline.groups.find(({process}) => `${process.number}` === asked.get('process'));
    const path = asked.get('go') === 'path' && timeline.path?.lane;
    const step = !path ? -1
        : longestOnPath(timeline, path, asked.get('step') ?? '', group?.process.number ?? null);
    if (['pick', 'mark', 'zoom'].some((name) => asked.has(name)))
        return;
    if (path && step >= 0)
        chart.goTo(path, step);
    else if (finder.found.length > 0)
        finder.goTo(0);
    else if (group)
        chart.fold(group, false);
    if (asked.has('go'))
        chart.zoomToSelected();
}
