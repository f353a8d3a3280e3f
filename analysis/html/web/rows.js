// Where everything lies in the plot: the rows from top to bottom, and time from left to right.
import {labelOf, orderOf} from "figures.js";
import * as format from "format.js";
import {counters, givenName, head, path, ranks} from "run.js";
import {view} from "view.js";

export const GUTTER = 168;
export const AXIS = 26;
const [TRACK, COUNTER, GAP] = [20, 30, 8];
const [THIN_RANK, OPEN_RANK, TALLEST_RANK] = [16, 26, 35];

/** Maps times to the pixels of a plot that is `width` wide, not counting the gutter. */
export class Scale {
    constructor(from, to, width) {
        Object.assign(this, {from, to, width, pixelNs: (to - from) / width, edges: null});
    }

    timeAt(x) {
        return this.from + x * this.pixelNs;
    }

    x(time) {
        return (time - this.from) / this.pixelNs;
    }

    /** Like x(), but inside the plot. */
    clipped(time) {
        return Math.max(0, Math.min(this.x(time), this.width));
    }
}

/** The row's place among its thread's, and its label. */
const ROW_OF_KIND = {
    range: [0, "ranges"],
    mpi: [1, "MPI"],
    wait: [1, "MPI"],
    held: [1, "MPI"],
    cuda: [2, "CUDA"],
    delay: [3, "mpiprof"],
    kernel: [0],
    nccl: [0],
    nccl_wait: [0],
    copy: [0],
};

function trackRows(rank) {
    const oneThread = rank.tracks.every((track) => track.onGpu || track.place === 0);
    const rows = new Map();
    for (const track of rank.tracks) {
        const [order, what] = ROW_OF_KIND[track.kind];
        const key = [Number(track.onGpu), track.device, track.place, order, track.level];
        const given = givenName(track);
        const host = oneThread && !given ? what : `${given ?? `thread ${track.place}`} ${what}`;
        const stream = given ?? format.stream(track.place);
        const label = track.onGpu ? `GPU ${track.device} ${stream}` : host;
        if (!rows.has(String(key))) {
            rows.set(String(key), {
                key,
                rank,
                label: track.level ? "" : label,
                tracks: [],
                height: TRACK,
            });
        }
        rows.get(String(key)).tracks.push(track);
    }
    rows.forEach(({tracks}) => tracks.sort((a, b) => a.isShading - b.isShading));
    return [...rows.values()].sort(
        (a, b) => a.key.map((value, i) => value - b.key[i]).find(Boolean) ?? 0,
    );
}

/** Those of the GPUs that it uses; if it uses none, of its host's. */
function counterRows(rank) {
    const used = new Set(rank.tracks.filter((track) => track.onGpu).map((track) => track.device));
    const isOwn = (device) =>
        used.size ? used.has(device) : head.devices[device].host === rank.host;
    const own = counters.filter(({device, most}) => most > 0 && isOwn(device));
    own.sort((a, b) => a.device - b.device || orderOf(a.name) - orderOf(b.name));
    const several = own.some(({device}) => device !== own[0].device);
    return own.map((counter) => ({
        rank,
        counter,
        height: COUNTER,
        label: (several ? `GPU ${counter.device} ` : "") + labelOf(counter.name),
    }));
}

/**
 * A row has `top` and `height`, and is a rank's glance (`glance`), or has `tracks`, or a `counter`.
 * `room` is the height in which all closed ranks should fit.
 */
export function layOut(room) {
    const fitting = Math.floor((room - AXIS - TRACK - GAP) / ranks.length);
    const closed = Math.max(2, Math.min(fitting, TALLEST_RANK));
    const layout = {rows: [], rowOf: new Map(), height: AXIS};
    const add = (row) => {
        row.top = layout.height;
        layout.height += row.height;
        layout.rows.push(row);
        (row.glance ? [row.rank] : row.tracks)?.forEach((key) => layout.rowOf.set(key, row));
    };
    add({label: "Critical path", tracks: [path], height: TRACK});
    layout.height += GAP;
    for (const rank of ranks) {
        const open = view.open.has(rank);
        add({rank, glance: true, open, height: open ? Math.max(closed, OPEN_RANK) : closed});
        if (open) {
            rank.rows ??= [...trackRows(rank), ...counterRows(rank)];
            rank.rows.forEach(add);
            layout.height += GAP;
        }
    }
    return layout;
}

/**
 * A rank's glance has a strip for the host, above one for its GPU. Each is [top, height]. In a thin
 * row, or without a GPU, the two are one.
 */
export function strips({rank, top, height}) {
    const inner = height - (height > THIN_RANK ? 5 : Number(height > 3));
    const host = [top, rank.hasGpu && height > THIN_RANK ? Math.ceil(inner / 2) : inner];
    return {host, gpu: host[1] < inner ? [top + host[1], inner - host[1]] : host};
}

/** The height at which an arrow meets a track: in its own row if that is open. */
export function middleOf(layout, track) {
    const own = layout.rowOf.get(track);
    const [top, height] = own
        ? [own.top, own.height - 2]
        : strips(layout.rowOf.get(track.rank))[track.onGpu ? "gpu" : "host"];
    return top + height / 2;
}
