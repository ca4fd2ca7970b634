// Light and dark, and what each colour means. The colours themselves are in styles/theme.css.

import {h} from 'scripts/dom.js';

const SHADES = [[0, 0], [255, 0.4], [0, 0.1]]; // towards which grey, and how far

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

/** @param {boolean} dark */
function setTheme(dark) {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    window.dispatchEvent(new Event('themechange'));
}

/** It follows the system until it is pressed. */
export function themeButton() {
    setTheme(systemIsDark.matches);
    systemIsDark.addEventListener('change', () => setTheme(systemIsDark.matches));
    return h('button', {id: 'theme', title: 'Switch between light and dark',
        click: () => setTheme(document.documentElement.dataset.theme !== 'dark')}, 'Light / dark');
}

/** @param {string} colour As #rrggbb. @param {number} shade */
function shaded(colour, shade) {
    const [towards, share] = SHADES[shade % SHADES.length];
    const channels = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    return `rgb(${channels.map((level) => Math.round(level + (towards - level) * share))})`;
}

/** Looks up the theme's colours by name, for a canvas. A tone has shades, from 1. */
export function colours() {
    const style = getComputedStyle(document.documentElement);
    /** @type {Map<string, string>} */
    const known = new Map();
    return (/** @type {string} */ name, shade = 0) => {
        const key = name + shade;
        if (!known.has(key)) {
            const colour = style.getPropertyValue(`--${name}`).trim();
            known.set(key, shade ? shaded(colour, shade) : colour);
        }
        return known.get(key) ?? '';
    };
}

/**
 * Each is a colour of the theme.
 * @type {Map<string, string>}
 */
export const TONES = new Map([
    ['own', 'own code'], ['user', 'regions'], ['call', 'other calls'], ['opencl', 'OpenCL'],
    ['kernel', 'kernels'], ['transfer', 'transfers'], ['mpi', 'MPI'], ['wait', 'waiting in MPI'],
    ['os', 'files, memory'], ['locks', 'locks, barriers'], ['idle', 'idle'],
]);

/**
 * These share the colours of others, beside which they are never drawn.
 * @type {Map<string, string>}
 */
export const ALL_TONES = new Map([...TONES, ['imbalance', 'imbalance'], ['overhead', 'overhead']]);

/** @param {Run} run @param {string} category An API, or what a thread does in it. */
export function toneOf(run, category) {
    const api = run.apis.find(({name}) => name === category);
    return api?.tone ?? (TONES.has(category) ? category : 'call');
}

/** @param {Iterable<string>} tones */
export function legend(tones) {
    const used = new Set(tones);
    return h('div', {class: 'legend'}, [...ALL_TONES].map(([tone, name]) =>
        used.has(tone) && h('span', {}, h('i', {class: `tone ${tone}`}), name)));
}
