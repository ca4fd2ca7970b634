// The critical path: where each of its stretches lies, and the way from one to the next.

import {firstAfter} from 'scripts/timeline/model.js';

const LEAST_STEP = 1 / 300; // of the screen

/**
 * The thread or the queue that a stretch is on.
 * @param {Timeline} timeline
 * @param {Lane} path
 * @param {number} i
 */
export function trackOnPath({names}, path, i) {
    const {tracks = []} = names[path.names[i]];
    if (tracks.length < 2)
        return tracks[0];
    // A command's launch ends where the command starts.
    const distance = (/** @type {Track} */ {lanes: [lane]}) =>
        Math.abs((lane?.ends[firstAfter(lane, path.ends[i])] ?? Infinity) - path.ends[i]);
    return tracks.reduce((a, b) => distance(b) < distance(a) ? b : a);
}

/**
 * The next stretch that is wide enough to see, if there is one within a screen's width.
 * @param {Lane} path
 * @param {number} from An index, which may lie just outside.
 * @param {1 | -1} step
 * @param {number} span Of the screen.
 */
export function nextOnPath(path, from, step, span) {
    const first = Math.max(0, Math.min(path.size - 1, from + step));
    for (let i = first; Math.abs(path.starts[i] - path.starts[first]) <= span; i += step) {
        if (path.ends[i] - path.starts[i] >= span * LEAST_STEP)
            return i;
    }
    return first;
}

/**
 * Without parameters, lines and modules, since a function's stretches are of all its lines.
 * @param {string} name
 */
function bare(name) {
    return name.replace(/^mostly | ?\([^()]*\)/g, '');
}

/**
 * The longest stretch of that name, or -1. Code goes by the user's function alone, so failing that,
 * `memcpy in f` is found as `f`. Last come the stretches that have it as a lesser part.
 * @param {Timeline} timeline
 * @param {Lane} path
 * @param {string} name
 * @param {number | null} process
 */
export function longestOnPath({names, packed: {details}}, path, name, process) {
    const wanted = bare(name);
    const caller = wanted.split(' in ').pop();
    const scores = names.map((other) => {
        const own = bare(other.name);
        if (!other.tracks || (process !== null && other.tracks[0]?.process !== process))
            return -Infinity;
        return own === wanted ? 4 : own.startsWith(`${wanted} `) ? 3
            : other.kind === 'code' && own === caller ? 2 : 0;
    });
    const isPart = details.map(({on_average: parts}) => Number(Boolean(parts) &&
        [wanted, caller].some((text) => bare(String(parts)).includes(`% ${text}`))));
    let [best, bestScore] = [-1, 1];
    for (let i = 0; i < path.size; i++) {
        const score = scores[path.names[i]] || (isPart[path.details[i]] ?? 0);
        if (score > bestScore || (score === bestScore && !(path.longest[i] <= path.longest[best])))
            [best, bestScore] = [i, score];
    }
    return best;
}
