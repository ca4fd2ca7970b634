// Unpacking the data that calltap put in the page.

/** @type {Map<string, Promise<any>>} */
const unpacked = new Map();

/** @param {string} id */
function unpack(id) {
    const text = atob(document.getElementById(id)?.textContent ?? '');
    const packed = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++)
        packed[i] = text.charCodeAt(i);
    const inflater = new (Reflect.get(window, 'DecompressionStream'))('deflate');
    return new Response(new Response(packed).body?.pipeThrough(inflater)).json();
}

/**
 * @param {number} index The run's.
 * @param {string} name
 */
export function dataset(index, name) {
    const id = `${index}/${name}`;
    const data = unpacked.get(id) ?? unpack(id);
    unpacked.set(id, data);
    return data;
}

/** @returns {Promise<Run[]>} */
export function allRuns() {
    return Promise.all([...document.querySelectorAll('script[id$="/about"]')].map(
        async (_, index) => ({...await dataset(index, 'about'), index})));
}

/**
 * No rows, for a dataset that the run lacks.
 * @param {Run} run
 * @param {string} name
 */
export async function rowsOf(run, name) {
    /** @type {Rows} */
    const {columns, rows} =
        run.contents[name] ? await dataset(run.index, name) : {columns: [], rows: []};
    return rows.map((cells) =>
        /** @type {Row} */ (Object.fromEntries(cells.map((cell, i) => [columns[i], cell]))));
}

/**
 * The rows of all runs, for the scale that they share.
 * @param {Run[]} runs
 * @param {string} name
 */
export async function rowsOfAll(runs, name) {
    return (await Promise.all(runs.map((run) => rowsOf(run, name)))).flat();
}
