// The review page. A lane is one person in one video. Text from the folder only ever becomes text.

import { ask, Player, Refusal } from "./player.js";
import { clock, draw, timeAt } from "./timeline.js";

const CONTEXT = 0.7; // seconds that play before and after a span
const SPEEDS = [1, 1.5, 2, 0.5];
const GRIP = 8; // pixels around a span's end, within which it can be dragged
const MOST_TROUBLES = 100;
const $ = (id) => document.getElementById(id);
const video = $("video");
const player = new Player(video, onTrouble);

let version = "";
let lanes = new Map();
let failed = []; // why inputs have no prediction
let history = []; // the number and the lane of each decision that U can undo
let lane = null;
let span = null;
let doubtfulFirst = true;
let addingFrom = null; // the start of a span whose end is still to come
let dragged = null; // the start and end of the span, and which of the two the pointer holds
let view = [0, 1]; // the time that the upper timeline shows

// Keys take effect one after the other, so that none is lost while a decision is being saved.
let work = Promise.resolve();
let waiting = 0;

function enqueue(step) {
  waiting += 1;
  work = work
    .then(step)
    .catch((error) => write("problem", error.message))
    .finally(() => {
      waiting -= 1;
      render();
    });
}

// What the server knows

function store(changed) {
  for (const one of changed) {
    one.spans = one.spans.map(([start, end, confidence, decision]) => (
      { lane: one, start, end, confidence, decision }
    ));
    lanes.set(one.key, one);
  }
}

async function refresh() {
  const state = await ask(`state?version=${version}`);
  if (state.version === version) return;
  if (!version) history = state.history;
  ({ version, failed } = state);
  lanes = new Map();
  store(state.lanes);
  write("folder", (document.title = `Review of ${state.folder}`));
  $("lanes").replaceChildren(...state.lanes.map((one) => new Option(labelOf(one), one.key)));
  if (lanes.has(lane?.key)) select(lanes.get(lane.key), span);
  else goOn();
}

async function act(name, details, where = lane) {
  const body = JSON.stringify({ lane: where.key, name, ...details });
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body, keepalive: true };
  const answer = await ask("actions", options).catch(async (error) => {
    if (error instanceof Refusal) await refresh();
    write("said", "");
    throw new Error(`Not saved. ${error.message}`);
  });
  if (answer.number) history.push([answer.number, where.key]);
  store(answer.lanes);
  if (answer.before === version) version = answer.version;
  else await refresh(); // another tab has decided too
  for (const one of answer.lanes) $("lanes").querySelector(`[value="${one.key}"]`).text = labelOf(one);
  write("problem", answer.warning);
  select(lanes.get(lane.key), span);
}

function onTrouble(key, error) {
  if (error instanceof Refusal && lanes.has(key)) lanes.get(key).trouble = error.message;
  else write("problem", error.message);
  if (key === player.key) player.open(null); // so that the next try starts afresh
  render();
}

// Going from span to span

const times = (one) => [one.start, one.end];
const overlap = (one, other) => Math.min(one.end, other.end) - Math.max(one.start, other.start);
const isPlayable = (one) => one.kind === "video" && !one.trouble;

// The items after this one, and then those before it.
function around(items, current) {
  const place = items.indexOf(current);
  return [...items.slice(place + 1), ...items.slice(0, Math.max(place, 0))];
}

function otherSpans() {
  const spans = [...lanes.values()].flatMap((one) => one.spans);
  if (doubtfulFirst) spans.sort((a, b) => (a.confidence ?? 1) - (b.confidence ?? 1));
  return around(spans, span).filter((one) => !one.lane.trouble);
}

const otherLanes = () => around([...lanes.values()], lane);
const nextOpen = () => otherSpans().find((one) => !one.decision);

// Takes the lane's span that is most like `near`, and leaves the picture where it is.
function select(chosen, near) {
  const overlapping = near ? chosen.spans.filter((one) => overlap(one, near) > 0) : [];
  if (chosen.key !== lane?.key) addingFrom = null;
  [lane, span] = [chosen, overlapping.sort((a, b) => overlap(b, near) - overlap(a, near))[0] ?? null];
}

function show(chosen, near) {
  select(chosen, near);
  player.open(isPlayable(lane) ? lane.key : null);
  const [start, end] = span ? times(span) : [0, 0];
  const margin = Math.max(3, (end - start) / 4);
  view = [Math.max(0, start - margin), Math.min(lane.seconds, Math.max(end + margin, 10))];
  player.seek(start - CONTEXT);
  player.play(span ? end + CONTEXT : Infinity);
  const next = nextOpen();
  if (next && isPlayable(next.lane)) player.prefetch(next.lane.key, Math.max(0, next.start - CONTEXT));
}

const showSpan = (chosen) => chosen && show(chosen.lane, chosen);
const showLane = (chosen) => chosen && show(chosen, null);

// Once no span is left, the videos come that nobody has watched whole.
function goOn(toVideos = true) {
  const next = nextOpen();
  if (next) showSpan(next);
  else if (toVideos) showLane(otherLanes().find((one) => !one.checkedBy && !one.trouble));
  if (!lanes.has(lane?.key)) showLane(otherLanes()[0]);
}

function jump(time) {
  video.pause();
  player.seek(Math.min(time, lane.seconds));
}

// Deciding

function requireSight(needsSpan = true) {
  if (lane.trouble) throw new Error("This video cannot be shown, so it cannot be checked. N or V goes on.");
  if (needsSpan && !span) throw new Error("No span is chosen. N goes to one, and A adds one.");
}

// The edges of the frame that shows: a span that starts or ends here includes that frame.
function frameEdges() {
  const frame = Math.floor(player.time * player.fps + 1e-6);
  return [frame, frame + 1].map((edge) => Math.min(edge / player.fps, lane.seconds));
}

const describe = ([start, end]) => `${clock(start)} to ${clock(end)}`;

// The next span plays while the decision is being saved. If that fails, the page goes back.
async function decide(name, done) {
  requireSight();
  const decided = span;
  const saving = act(name, { span: times(decided) }, lane);
  write("said", "Saving…");
  goOn(false);
  render();
  await saving.catch((error) => {
    if (lanes.has(decided.lane.key)) show(lanes.get(decided.lane.key), decided);
    throw error;
  });
  write("said", `Saved: ${done} ${describe(times(decided))} in ${nameOf(decided.lane)}.`);
  if (span?.decision) goOn(false); // another tab was there first
}

async function place(name, to) {
  await act(name, { span: span && times(span), to });
  select(lane, { start: to[0], end: to[1] });
  write("said", `Saved: ${name === "add" ? "added" : "moved to"} ${describe(to)}. K goes on.`);
}

function moveEnd(which) {
  requireSight();
  return place("move", times(span).map((end, at) => (at === which ? frameEdges()[at] : end)));
}

async function add() {
  requireSight(false);
  const [start, end] = frameEdges();
  if (addingFrom === null) {
    addingFrom = start;
    player.stopAt = Infinity;
    return write("said", `A new span starts at ${clock(start)}. Go to its end and press A, or Esc to drop it.`);
  }
  await place("add", [Math.min(addingFrom, start), Math.max(addingFrom, end)]);
  addingFrom = null;
}

async function check() {
  requireSight(false);
  if (lane.checkedBy) return undo(lane.checkedBy, lane.key);
  const open = lane.spans.filter((one) => !one.decision).length;
  await act("check", { stamp: lane.stamp });
  const kept = open ? `Its ${open} open span(s) are kept, and the rest` : "Outside its spans there";
  write("said", `Saved: ${nameOf(lane)} is checked. ${kept} is no signing.`);
  goOn();
}

async function undo(number, key) {
  const before = lanes.get(key);
  if (before) await act("undo", { number }, before);
  history = history.filter(([other]) => other !== number);
  if (!before) return write("said", "That decision cannot be undone: its video was predicted again.");
  const firstOnlyIn = (one, other) => {
    const known = new Set(other.spans.map((its) => `${times(its)} ${its.decision}`));
    return one.spans.find((its) => !known.has(`${times(its)} ${its.decision}`));
  };
  show(lanes.get(key), firstOnlyIn(lanes.get(key), before));
  write("said", `Saved: a decision in ${nameOf(lane)} is undone.`);
}

const KEYS = {
  k: () => decide("keep", "kept"),
  r: () => decide("reject", "rejected"),
  u: () => (history.length ? undo(...history.at(-1)) : write("said", "There is nothing to undo.")),
  s: () => moveEnd(0),
  e: () => moveEnd(1),
  a: add,
  c: check,
  n: () => showSpan(otherSpans()[0]),
  b: () => showSpan(otherSpans().at(-1)),
  v: (shift) => showLane(otherLanes().at(shift ? -1 : 0) ?? lane),
  o: () => {
    doubtfulFirst = !doubtfulFirst;
    span = null;
    goOn(false);
  },
  f: () => {
    const speed = SPEEDS[(SPEEDS.indexOf(video.playbackRate) + 1) % SPEEDS.length];
    video.defaultPlaybackRate = video.playbackRate = speed;
    write("speed", `Speed ${speed}×`);
  },
  " ": () => (video.paused ? player.play() : video.pause()),
  Enter: () => show(lane, span),
  ArrowLeft: (shift) => jump(player.time - (shift ? 1 : 1 / player.fps)),
  ArrowRight: (shift) => jump(player.time + (shift ? 1 : 1 / player.fps)),
  Home: () => jump((span?.start ?? 0) + 0.5 / player.fps),
  End: () => jump((span?.end ?? lane.seconds) - 0.5 / player.fps),
  Escape: () => {
    addingFrom = null;
    write("said", "");
  },
};
for (let digit = 0; digit < 10; digit++) KEYS[digit] = () => jump((digit / 10) * lane.seconds);

// Showing

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or a screen reader would repeat it
}

const nameOf = (one) => (one.person ? `${one.name}, ${one.person}` : one.name);

function labelOf(one) {
  const open = one.spans.filter((its) => !its.decision).length;
  return `${nameOf(one)} (${one.checkedBy ? "checked" : `${open} to check`})`;
}

function render() {
  const all = [...lanes.values()];
  const spans = all.flatMap((one) => one.spans);
  const decided = spans.filter((one) => one.decision).length;
  const countVideos = (some) => new Set(some.map((one) => one.name)).size;
  const videos = countVideos(all);
  const checked = videos - countVideos(all.filter((one) => !one.checkedBy));
  Object.assign($("progress"), { max: spans.length || 1, value: decided });
  write("tally", `${decided} of ${spans.length} spans decided · ${checked} of ${videos} videos checked`);

  const troubles = [...new Set([...all.map((one) => one.trouble).filter(Boolean), ...failed])];
  if (troubles.length > MOST_TROUBLES) troubles.splice(MOST_TROUBLES, Infinity, "And more.");
  const items = troubles.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
  $("troubles").querySelector("ul").replaceChildren(...items);
  $("troubles").hidden = !troubles.length;
  if (!lane) return;

  $("lanes").value = lane.key;
  write("name", nameOf(lane));
  const confidence = span?.confidence != null && `confidence ${Math.round(100 * span.confidence)} %`;
  const facts = span ? [describe(times(span)), confidence, span.decision || "to check"] : [`${lane.spans.length} span(s)`];
  const isDone = !spans.some((one) => !one.decision && !one.lane.trouble);
  write("about", [...facts, isDone && "No span is left to check. V shows the videos, to look for missed ones."].filter(Boolean).join(" · "));
  write("add", addingFrom === null ? "Add a missed span from here" : "End the new span here");
  const whole = lane.person ? `Whole video, for ${lane.person},` : "Whole video";
  write("check", `${whole} ${lane.checkedBy ? "is not checked after all" : "is checked"}`);
  write("order", doubtfulFirst ? "Doubtful first" : "In order of time");
  drawn = "";
}

let drawn = ""; // what the last frame showed, so that a still picture costs nothing

function renderFrame() {
  requestAnimationFrame(renderFrame);
  if (!lane) return;
  const { time, preview, isWaiting } = player;
  if (time >= player.stopAt && !video.paused) video.pause();
  const outlined = dragged?.times ?? (addingFrom === null ? span && times(span) : [addingFrom, time].sort((a, b) => a - b));
  const now = JSON.stringify([time, outlined, preview, isWaiting, innerWidth]);
  if (now === drawn) return;
  drawn = now;

  const noPicture = lane.kind !== "video" && `This input holds ${lane.kind === "pose" ? "poses" : "features"}, so there is
    no picture to show. Watch its video elsewhere at these times, or run signdet predict on the video itself.`;
  write("notice", lane.trouble || noPicture || "");
  $("loading").hidden = !isWaiting;
  $("picture").hidden = !preview;
  $("box").hidden = !lane.box;
  if (preview) placePicture(preview.size, lane.box ?? []);
  const isInside = Boolean(outlined) && outlined[0] <= time && time < outlined[1];
  $("stage").classList.toggle("inside", isInside);
  write("clock", `${clock(time)}${isInside ? " in the span" : ""}`);

  const length = view[1] - view[0];
  if (!dragged && (time < view[0] || time > view[1])) {
    const from = Math.max(0, Math.min(time - length / 4, lane.seconds - length));
    view = [from, from + length];
  }
  draw($("near"), lane, view, outlined, time, true);
  draw($("whole"), lane, [0, lane.seconds], outlined, time, false);
}

function placePicture(size, box) {
  $("picture").style.setProperty("--shape", size[0] / size[1]);
  const [left, top, width, height] = box.map((pixels, at) => `${(100 * pixels) / size[at % 2]}%`);
  Object.assign($("box").style, { left, top, width, height });
}

// Input

function press(key, shift) {
  enqueue(() => {
    if (!lane) return;
    write("problem", "");
    return KEYS[key](shift);
  });
}

addEventListener("keydown", (event) => {
  // On a keyboard without Latin letters, a key's place counts.
  const typed = /^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^Key|^Digit/, "");
  const key = typed.length === 1 ? typed.toLowerCase() : typed;
  const pressesButton = event.target.matches("button") && [" ", "Enter"].includes(key);
  if (!(key in KEYS) || pressesButton || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not decide about spans that nobody has seen.
  if (!event.repeat || key.startsWith("Arrow")) press(key, event.shiftKey);
});

for (const button of document.querySelectorAll("button")) {
  button.setAttribute("aria-keyshortcuts", button.dataset.key.trim() || "Space");
  button.onmousedown = (event) => event.preventDefault(); // or Space would press it again
  button.onclick = (event) => press(button.dataset.key, event.shiftKey);
}
$("lanes").onchange = ({ target: { value } }) => enqueue(() => showLane(lanes.get(value)));

function endUnder(event) {
  const reach = (GRIP / $("near").clientWidth) * (view[1] - view[0]);
  const distances = span ? times(span).map((end) => Math.abs(end - timeAt($("near"), event, view))) : [];
  return Math.min(...distances) < reach ? distances.indexOf(Math.min(...distances)) : null;
}

function goToPointer(event, shown) {
  const time = timeAt(event.target, event, shown);
  jump(time);
  span = lane.spans.find((one) => one.start <= time && time < one.end) ?? span;
  render();
}

$("whole").onpointerdown = (event) => goToPointer(event, [0, lane.seconds]);
$("near").onpointerdown = (event) => {
  if (endUnder(event) === null || lane.trouble) return goToPointer(event, view);
  dragged = { times: times(span), end: endUnder(event) };
  event.target.setPointerCapture(event.pointerId);
};
$("near").onpointermove = (event) => {
  event.target.style.cursor = dragged || endUnder(event) !== null ? "ew-resize" : "";
  if (!dragged) return;
  jump(timeAt(event.target, event, view));
  dragged.times[dragged.end] = frameEdges()[dragged.end];
};
$("near").onlostpointercapture = () => {
  const to = dragged?.times;
  dragged = null;
  if (to && `${to}` !== `${times(span)}`) enqueue(() => place("move", to));
};

addEventListener("focus", () => enqueue(refresh));
addEventListener("beforeunload", (event) => waiting && event.preventDefault());
enqueue(refresh);
renderFrame();
