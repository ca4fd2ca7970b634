// Finding events by their name, site or arguments.

const QUOTED = /"(?:[^"\\]|\\["\\bfnrt]|\\u[\da-f]{4})*"/g;
/** What GCC adds to a function's name for the body of a parallel region. */
const OUTLINED = /\._omp_fn\.\d+/;

/** @param {Lane} lane */
function isTraced({track}) {
    return track.kind === 'thread' || track.kind === 'queue';
}

/**
 * Each text in quotes must be an event's whole name or site, with or without its caller. Any other
 * need only be a part of something. Each of the search's terms is a bit.
 * @param {Timeline} timeline
 * @param {string} text
 */
function termsOf({names, packed: {details}}, text) {
    const lower = text.toLowerCase();
    const has = (/** @type {Cell} */ value) => String(value ?? '').toLowerCase().includes(lower);
    /** @type {string[]} */
    const terms = text.replace(QUOTED, '').trim() || [...text].some((letter) => letter < ' ') ? []
        : text.match(QUOTED)?.slice(0, 8).map((term) => JSON.parse(term)) ?? [];
    const bits = (/** @type {Cell[]} */ values) =>
        terms.reduce((all, term, i) => all | Number(values.includes(term)) << i, 0);
    return terms.length > 0 ? {
        isExact: true,
        all: 2 ** terms.length - 1,
        names: Uint8Array.from(names, ({name}) => bits([name])),
        details: Uint8Array.from(details, ({site, ending}) =>
            bits([site, String(site).split(' from ')[0], String(site).replace(OUTLINED, ''),
                ending])),
    } : {
        isExact: false,
        all: 1,
        names: Uint8Array.from(names, ({name}) => Number(has(name))),
        details: Uint8Array.from(details, (row) => Number(Object.values(row).some(has))),
    };
}

/**
 * A block is known only by its longest event's name.
 * @param {Matches} matches
 * @param {Lane} lane
 * @param {number} i
 */
export function isMatch({all, names, details, lanes}, lane, i) {
    return (names[lane.names[i]] | (details[lane.details[i]] ?? 0)) === all && lanes.has(lane);
}

/**
 * Those of just that name come first, since `add` is also part of many an address. Then calls and
 * commands, and then the longest. A search in quotes finds samples and holds only if it finds no
 * call, since those share their names and sites.
 * @param {Timeline} timeline
 * @param {string} text
 * @param {Set<number> | null} processes
 */
export function search(timeline, text, processes) {
    const terms = termsOf(timeline, text);
    const whole = timeline.names.map(({name}) => name.toLowerCase() === text.toLowerCase());
    const among = (/** @type {Lane[]} */ lanes) => {
        /** @type {Matches} */
        const matches = {...terms, lanes: new Set(lanes)};
        const found = [];
        for (const lane of lanes) {
            for (let index = 0; index < lane.names.length; index++) {
                if (isMatch(matches, lane, index)) {
                    found.push({lane, index, length: lane.longest[index],
                        rank: 2 * Number(whole[lane.names[index]]) + Number(isTraced(lane))});
                }
            }
        }
        return {matches, found: found.sort((a, b) => b.rank - a.rank || b.length - a.length)};
    };
    const lanes = timeline.lanes.filter(({track}) => processes?.has(track.process) ?? true);
    const traced = terms.isExact && among(lanes.filter(isTraced));
    return traced && traced.found.length > 0 ? traced : among(lanes);
}
