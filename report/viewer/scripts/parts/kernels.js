// Devices, and their kernels with the occupancy of each launch shape.

import {bar, barTable, named, partNotice, stackedBar} from 'scripts/bars.js';
import {card, link, tableLink} from 'scripts/dom.js';
import {rowsOf, rowsOfAll} from 'scripts/datasets.js';
import {exactly} from 'scripts/links.js';
import {largest} from 'scripts/sums.js';
import {legend} from 'scripts/theme.js';
import {bytes, counted, duration, number, percent} from 'scripts/units.js';

const ROWS = 20;

/** @param {Showing} showing */
export async function devicesCard({run, runs}) {
    const rows = await rowsOf(run, 'devices');
    const scale = largest(await rowsOfAll(runs, 'devices'),
        (row) => row.kernel_ns + row.transfer_ns + row.idle_ns);
    return rows.length > 0 && card('Devices', tableLink('devices'), barTable(rows, [
        ['device', 'label', (row) => named(row.device,
            row.processes > 1 && `summed over ${number(row.processes)} processes`)],
        ['', 'chart', (row) => stackedBar(row.device,
            [['kernel', row.kernel_ns], ['transfer', row.transfer_ns], ['idle', row.idle_ns]],
            scale)],
        ['building', 'figure', (row) => duration(row.build_ns)],
    ], ROWS), legend(['kernel', 'transfer', 'idle']));
}

/** @param {Showing} showing */
export async function transfersCard({run, runs}) {
    const rows = await rowsOf(run, 'transfers');
    const scale = largest(await rowsOfAll(runs, 'transfers'), (row) => row.total_ns);
    return rows.length > 0 && card('Transfers', tableLink('transfers'), barTable(rows, [
        ['direction', 'label', (row) => named(row.direction)],
        ['', 'chart', (row) => bar(row.total_ns, scale, 'transfer')],
        ['total', 'figure', (row) => duration(row.total_ns)],
        ['count', 'figure', (row) => number(row.count)],
        ['bytes', 'figure', (row) => bytes(row.bytes)],
        ['bandwidth', 'figure', ({bytes_per_second: rate}) => rate !== null && `${bytes(rate)}/s`],
    ], ROWS));
}

/** @param {Row} shape */
function needsOf({registers, local_mem_bytes: local}) {
    return [registers !== null && counted(registers, 'register'),
        local !== null && `${bytes(local)} of local memory`].filter(Boolean).join(', ');
}

/** @param {Run} run */
async function occupancyCard(run) {
    const rows = await rowsOf(run, 'occupancy');
    return rows.length > 0 && card('Occupancy', tableLink('occupancy'), barTable(rows, [
        ['kernel', 'label', (row) => [named(row.kernel, row.device), named(null, needsOf(row))]],
        ['local size', 'figure', (row) => row.local_size],
        ['', 'chart', (row) => row.occupancy_percent !== null &&
            bar(row.occupancy_percent, 100, 'opencl')],
        ['occupancy', 'figure', (row) => percent(row.occupancy_percent, 100)],
        ['limited by', 'text', (row) => row.limiter],
        ['launches', 'figure', (row) => number(row.count)],
        ['total', 'figure', (row) => duration(row.total_ns)],
    ], ROWS), partNotice(run, 'occupancy'));
}

/** @type {Part} */
export const kernels = {
    id: 'kernels',
    title: 'Kernels',
    datasets: ['kernels', 'transfers'],
    async show(showing) {
        const {run, runs} = showing;
        const scale = largest(await rowsOfAll(runs, 'kernels'), (row) => row.total_ns);
        const rows = await rowsOf(run, 'kernels');
        return [
            await devicesCard(showing),
            rows.length > 0 && card('Kernels', tableLink('kernels'), barTable(rows, [
                ['kernel', 'label', (row) => named(
                    link(row.kernel ?? '?', 'timeline', {find: exactly(row.kernel)}), row.device)],
                ['', 'chart', (row) => bar(row.total_ns, scale, 'kernel')],
                ['total', 'figure', (row) => duration(row.total_ns)],
                ['launches', 'figure', (row) => number(row.count)],
                ['shortest', 'figure', (row) => duration(row.min_ns)],
                ['median', 'figure', (row) => duration(row.p50_ns)],
                ['longest', 'figure', (row) => duration(row.max_ns)],
            ], ROWS), partNotice(run, 'kernels')),
            await transfersCard(showing),
            await occupancyCard(run),
        ];
    },
};
