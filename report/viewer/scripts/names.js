// What processes are called, and which of them the run is about.

import {rowsOf} from 'scripts/datasets.js';
import {TONES, toneOf} from 'scripts/theme.js';

/** @param {Row[]} rows */
export function hasJobs(rows) {
    return new Set(rows.map((row) => row.job).filter((job) => job !== null)).size > 1;
}

/** @param {Row} row @param {boolean} withJob */
export function rankName({rank, job}, withJob) {
    return withJob ? `job ${job}, rank ${rank}` : `rank ${rank}`;
}

/**
 * The processes that the summary is about, each with its mark: the APIs that make it so, unless
 * being a rank says that.
 * @param {Run} run
 */
export async function focusOf(run) {
    /** @type {Map<number, string>} */
    const marks = new Map();
    for (const {process, rank, activity} of await rowsOf(run, 'time')) {
        const drives = rank === null && run.apis.some((api) => api.name === activity && api.drives);
        const mark = drives && TONES.get(toneOf(run, activity));
        marks.set(process, [marks.get(process), mark].filter(Boolean).join(', '));
    }
    return marks;
}
