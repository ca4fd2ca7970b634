// Figures for people. An unknown one is the empty string.

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} value @param {number} step @param {string[]} units */
function scaled(value, step, units) {
    if (typeof value !== 'number')
        return '';
    let unit = 0;
    for (; unit + 1 < units.length && Math.abs(value) >= 999.5; unit++)
        value /= step;
    return `${value.toFixed(unit > 0 && Math.abs(value) < 99.95 ? 1 : 0)} ${units[unit]}`;
}

/** @param {Figure} nanoseconds */
export function duration(nanoseconds) {
    return scaled(nanoseconds, 1000, ['ns', 'µs', 'ms', 's']);
}

/** @param {number} nanoseconds */
export function change(nanoseconds) {
    return `${nanoseconds < 0 ? '−' : '+'}${duration(Math.abs(nanoseconds))}`;
}

/** @param {Figure} size */
export function bytes(size) {
    return scaled(size, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
}

const whole = new Intl.NumberFormat('en-US');
const fractional = new Intl.NumberFormat('en-US', {maximumSignificantDigits: 4});

/** @param {Figure} value */
export function number(value) {
    if (typeof value !== 'number')
        return '';
    if (value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e16))
        return value.toExponential(3);
    return (Number.isInteger(value) ? whole : fractional).format(value);
}

/** @param {string} counter @param {Figure} value */
export function reading(counter, value) {
    return /^(task|cpu)-clock$/.test(counter) ? duration(value) : number(value);
}

/** @param {number} count @param {string} one @param {string} [many] */
export function counted(count, one, many = `${one}s`) {
    return `${number(count)} ${count === 1 ? one : many}`;
}

/** @param {Figure} part @param {number} all */
export function percent(part, all) {
    if (typeof part !== 'number' || !(all > 0))
        return '';
    const share = 100 * part / all;
    return share > 0 && share < 0.1 ? '<0.1%' : `${share.toFixed(share && share < 9.95 ? 1 : 0)}%`;
}

/**
 * A point in time, as seconds.
 * @param {number} nanoseconds
 * @param {number} step What matters.
 */
export function seconds(nanoseconds, step) {
    const digits = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(step) + 1e-9)));
    return (nanoseconds / 1e9).toFixed(digits);
}
