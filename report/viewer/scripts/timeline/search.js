// Finding events by their name, site or arguments.

const WHOLE_NAME = 2;

/**
 * @param {Timeline} timeline
 * @param {string} text In lower case.
 * @returns {Matches}
 */
export function matchesOf(timeline, text) {
    const has = (/** @type {Cell} */ value) => String(value).toLowerCase().includes(text);
    return {
        names: Uint8Array.from(timeline.names,
            ({name}) => String(name).toLowerCase() === text ? WHOLE_NAME : Number(has(name))),
        details: Uint8Array.from(timeline.packed.details,
            (details) => Number(Object.values(details).some(has))),
    };
}

/**
 * A block is known only by its longest event.
 * @param {Matches} matches
 * @param {Lane} lane
 * @param {number} i
 */
export function isMatch({names, details}, lane, i) {
    return names[lane.names[i]] > 0 || (lane.details[i] >= 0 && details[lane.details[i]] === 1);
}

/**
 * Those of just that name first, since `add` is also part of many an address. Then the longest.
 * @param {Timeline} timeline
 * @param {Matches} matches
 */
export function listMatches(timeline, matches) {
    const found = [];
    for (const lane of timeline.lanes) {
        for (let index = 0; index < lane.names.length; index++) {
            const named = Number(matches.names[lane.names[index]] === WHOLE_NAME);
            if (isMatch(matches, lane, index))
                found.push({lane, index, named, length: lane.longest[index]});
        }
    }
    return found.sort((a, b) => b.named - a.named || b.length - a.length);
}
