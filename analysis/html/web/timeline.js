// The timeline's card, with its search box.
import {firstAbove} from "blocks.js";
import {drawDetails} from "details.js";
import {byId, commandLine, commandWords, element, legend, replace} from "dom.js";
import * as format from "format.js";
import {listen} from "input.js";
import {summarisedPeriods} from "marks.js";
import {drawMinimap, drawPlot, frame} from "plot.js";
import {END, START, head, isSummarised, loadAll, ranks, report, startOf} from "run.js";
import {ACTIVITIES, themeListeners} from "theme.js";
import {changed, drawNow, goTo, readUrl, redraw, view, viewListeners} from "view.js";

// Finds events by a part of their name, and steps through them in the order of time, then rank.

const input = byId("search");
let tracks = []; // those with a match
let searched = "";

function findIn(track, wanted) {
    const indices = [];
    for (let index = 0; index < track.count; index++) {
        if (wanted[track.names[index]]) {
            indices.push(index);
        }
    }
    const pickFrom = (values) => new Float64Array(indices.map((index) => values[index]));
    return indices.length
        ? {indices, starts: pickFrom(track.starts), ends: pickFrom(track.ends)}
        : null;
}

function sayCount(position) {
    const total = tracks.reduce((sum, track) => sum + track.found.indices.length, 0);
    const all = total ? `${format.count(total)}${isSummarised ? " shown" : ""}` : "none";
    byId("matches").textContent =
        searched && (position ? `${format.count(position)} of ${all}` : all);
}

async function search() {
    input.value = view.query;
    if (view.query) {
        await loadAll();
    }
    if (searched === view.query) {
        return;
    }
    searched = view.query;
    const lower = searched.toLowerCase();
    const wanted = head.texts.map((text) => text.toLowerCase().includes(lower));
    tracks = ranks
        .flatMap((rank) => rank.tracks ?? [])
        .filter((track) => {
            track.found = searched && !track.isShading ? findIn(track, wanted) : null;
            return track.found;
        });
    sayCount(0);
    redraw();
}

/** For each track, how many of its matches come before the event; else before the view. */
function countsBefore(event) {
    const own = tracks.indexOf(event?.track);
    const time = own < 0 ? Math.ceil(view.from) : startOf(event);
    return tracks.map(({found}, i) =>
        i === own
            ? firstAbove(found.indices, event.index - 1)
            : firstAbove(found.starts, i < own ? time : time - 1),
    );
}

/** Of each track's match at `places`, the first in `direction`; or null. */
function nearest(places, direction) {
    const events = tracks
        .map((track, i) => ({track, index: track.found.indices[places[i]]}))
        .filter(({index}) => index !== undefined)
        .sort((a, b) => startOf(a) - startOf(b));
    return events.at(direction > 0 ? 0 : -1);
}

async function goToMatch(direction) {
    await search();
    const {selected} = view;
    const places = countsBefore(selected).map((count, i) => {
        const isSelected =
            tracks[i] === selected?.track && tracks[i].found.indices[count] === selected.index;
        return direction > 0 ? count + Number(isSelected) : count - 1;
    });
    const ends = tracks.map(({found}) => (direction > 0 ? 0 : found.indices.length - 1));
    const event = nearest(places, direction) ?? nearest(ends, direction);
    if (event) {
        goTo(event);
        sayCount(countsBefore(event).reduce((a, b) => a + b, 1));
    }
}

input.addEventListener("input", () => {
    view.query = input.value;
    changed();
    search();
});
input.addEventListener("keydown", (key) => {
    if (key.key === "Enter") {
        goToMatch(key.shiftKey ? -1 : 1);
    }
});
byId("next").addEventListener("click", () => goToMatch(1));
byId("previous").addEventListener("click", () => goToMatch(-1));

// The timeline's card: starts its parts, and writes what stands below the plot.

const FEW_RANKS = 8;

/** The analysed window, which leaves out MPI_Init; among few ranks, the first to blame is open. */
function usualView() {
    const {start_ns: start, end_ns: end} = report.run;
    const margin = (end - start) / 100;
    const first = report.blame[0]?.rank ?? ranks[0].number;
    return {
        period: start < end ? [start - margin, end + margin] : [START, END],
        open: ranks.length <= FEW_RANKS ? [first] : [],
    };
}

/** "0-3,8" */
function rankList() {
    return ranks
        .map(({number}, i) => {
            const follows = ranks[i - 1]?.number === number - 1;
            const isFollowed = ranks[i + 1]?.number === number + 1;
            if (follows) {
                return isFollowed ? "" : `-${number}`;
            }
            return i ? `,${number}` : number;
        })
        .join("");
}

function viewCommand() {
    const {selected_ranks: selected, recorded_ranks: recorded} = report.run;
    const step = 10 ** Math.max(0, Math.floor(Math.log10((view.to - view.from) / 1000)));
    const word = (ns) =>
        format.moment(Math.max(0, ns), step, view.to).replace(" ", "").replace("\u00b5", "u");
    return (
        `mpiprof report ${head.words.timeline} --format html -o part.html` +
        `${selected < recorded ? ` --ranks ${rankList()}` : ""}` +
        ` --from ${word(Math.floor(view.from / step) * step)}` +
        ` --to ${word(Math.ceil(view.to / step) * step)}`
    );
}

function levelText() {
    const periods = summarisedPeriods().filter(([from, to]) => from < view.to && to > view.from);
    const whole = periods.some(([from, to]) => from <= view.from && to >= view.to);
    const level = periods.length
        ? `${whole ? "Summarised here" : "Summarised where the axis is dashed"}: events under ` +
          `${format.time(head.grain_ns)} are folded. For more detail, narrow the view and run:`
        : "Every recorded event in view is shown. For a report on this view alone:";
    const deep = head.too_deep
        ? `${format.counted(head.too_deep, "event")} nested too deeply to draw. `
        : "";
    return `${frame.tooManyMessages ? "Zoom in to see messages. " : ""}${deep}${level}`;
}

function draw() {
    drawDetails();
    drawPlot();
    drawMinimap(frame.scale.width);
    byId("level").textContent = levelText();
    replace(byId("view-command").querySelector("code"), commandWords(viewCommand()));
    for (const box of document.querySelectorAll("[data-layer]")) {
        box.checked = !view.hidden.has(box.dataset.layer);
    }
}

function writeLegend() {
    const occurs = (kind) =>
        kind === "compute" ||
        (kind === "range" && report.ranges.length) ||
        ranks.some((rank) => rank.sums[kind]);
    replace(
        byId("legend"),
        legend(Object.entries(ACTIVITIES).filter(([kind]) => occurs(kind))),
        element("span", element("i.swatch.line"), "Critical path"),
    );
}

async function followUrl(url) {
    await readUrl(url, usualView());
    drawNow();
    search();
}

/** Resolves once the first frame is drawn. */
export async function startTimeline() {
    writeLegend();
    replace(byId("view-command"), commandLine(""));
    viewListeners.push(draw);
    themeListeners.push(redraw);
    await followUrl(location.href);
    listen();
    // By now `location` may hold the earlier view again, which was written late.
    window.addEventListener("hashchange", ({newURL}) => followUrl(newURL).then(changed));
}

/** Unpacks every rank, for messages and the finest zoom. */
export async function finishTimeline() {
    await loadAll();
    drawDetails(true);
    drawNow();
}
