"use strict";
// Answers are kept in the browser by recording and time, not by page, so a page that is written anew still has them.
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const items = data.items;
const PREFIX = "voxcascade-review:";
const LEAD_S = 1;
const SHORTEST_S = 0.2;
const WORDS = { yes: data.event, no: "ordinary", skip: "skipped" };

const answers = new Map();
const steps = [];
let current = 0;

const keyOf = (item) => PREFIX + JSON.stringify([item.file, data.digests[item.file], item.start, item.end]);
const stateOf = (item) =>
  answers.get(keyOf(item)) ?? { file: item.file, digest: data.digests[item.file], start: item.start, end: item.end };
const isLabel = (state) => state.answer === "yes" || state.answer === "no";

function withStorage(action) {
  try {
    action(localStorage);
  } catch {
    $("trouble").hidden = false;
  }
}

function load() {
  withStorage((storage) => {
    for (const key of Object.keys(storage).filter((key) => key.startsWith(PREFIX))) {
      const state = JSON.parse(storage.getItem(key));
      if (data.digests[state.file] === state.digest) answers.set(key, state);
    }
  });
}

function remember(key, state) {
  answers.set(key, state);
  withStorage((storage) => storage.setItem(key, JSON.stringify(state)));
}

function clock(seconds) {
  const tenths = Math.round(10 * seconds);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

const shareOf = (item, seconds) => (seconds - item.from) / (item.to - item.from);

function show(index, { play }) {
  const item = items[(current = index)];
  $("card").hidden = false;
  $("why").textContent = item.why;
  $("picture").src = item.picture;
  $("player").src = item.sound;
  $("scores").setAttribute("points", item.scores.map(([at, score]) => `${shareOf(item, at)},${1 - score}`).join(" "));
  for (const side of ["y1", "y2"]) $("threshold").setAttribute(side, 1 - item.threshold);
  for (const side of ["start", "end"]) Object.assign($(side), { min: item.from, max: item.to });
  $("player").currentTime = Math.max(stateOf(item).start - item.from - LEAD_S, 0);
  if (play) resume();
  refresh();
}

// A browser refuses to play before the first key or click, and breaks off when the next sound is chosen.
const resume = () => $("player").play().catch(() => {});

function refresh() {
  const given = items.map(stateOf);
  const unsaved = [...answers.values()].filter((state) => isLabel(state) && !state.saved).length;
  const rows = manifestRows().length;
  $("status").textContent =
    `${given.filter((state) => state.answer).length} of ${items.length} done. ` +
    `The file gets ${rows} answer${rows === 1 ? "" : "s"}, earlier ones included; ${unsaved} not saved yet.`;
  $("save").disabled = !rows;
  if (!items.length) return;
  const [item, state] = [items[current], given[current]];
  $("title").textContent = `${current + 1}. ${item.title} (${item.reason})${state.answer ? `: ${WORDS[state.answer]}` : ""}`;
  $("undo").disabled = !steps.length && !state.answer;
  for (const side of ["start", "end"]) {
    $(side).value = state[side];
    $(`${side}-text`).textContent = clock(state[side]);
  }
  $("before").style.width = `${100 * shareOf(item, state.start)}%`;
  $("after").style.width = `${100 - 100 * shareOf(item, state.end)}%`;
  $("list").querySelectorAll("button").forEach((button, index) => {
    const answer = given[index].answer;
    button.textContent = `${index + 1}. ${items[index].title}, ${items[index].reason}${answer ? `: ${WORDS[answer]}` : ""}`;
    button.dataset.answer = answer ?? "";
    button.setAttribute("aria-current", index === current);
  });
}

function firstOpen(from) {
  return items.map((_, step) => (from + step) % items.length).find((index) => !stateOf(items[index]).answer);
}

function answer(choice) {
  const item = items[current];
  steps.push([current, stateOf(item)]);
  remember(keyOf(item), { ...stateOf(item), answer: choice, saved: false });
  const next = firstOpen(current + 1);
  if (next !== undefined) return show(next, { play: true });
  $("player").pause();
  refresh();
}

function undo() {
  // After a reload there is no history, so it takes back the answer that is shown.
  const [index, state] = steps.pop() ?? [current, { ...stateOf(items[current]), answer: undefined }];
  remember(keyOf(items[index]), { ...state, saved: false });
  show(index, { play: true });
}

function moveEnd(side) {
  const item = items[current];
  const state = stateOf(item);
  const wanted = Math.round(100 * $(side).valueAsNumber) / 100;
  const seconds = side === "start" ? Math.min(wanted, state.end - SHORTEST_S) : Math.max(wanted, state.start + SHORTEST_S);
  remember(keyOf(item), { ...state, [side]: Number(Math.min(Math.max(seconds, 0), item.to).toFixed(2)), saved: false });
  refresh();
}

function isSameMoment(one, other) {
  const shared = Math.min(one.end, other.end) - Math.max(one.start, other.start);
  return one.file === other.file && shared > Math.min(one.end - one.start, other.end - other.start) / 2;
}

function manifestRows() {
  const here = new Set(items.map(keyOf));
  const labelled = [...answers].filter(([, state]) => isLabel(state));
  const rowsWhere = (wanted) =>
    labelled.filter(wanted).map(([, { file, start, end, answer }]) => {
      return { file, start, end, label: answer === "yes" ? data.event : data.ordinary };
    });
  // Where two speak of one moment, the first here wins. The file outranks what it was saved from, as it may be edited.
  const sources = [
    rowsWhere(([key]) => here.has(key)),
    rowsWhere(([key, state]) => !here.has(key) && !state.saved),
    data.earlier,
    rowsWhere(([key, state]) => !here.has(key) && state.saved),
  ];
  const rows = sources.reduce((kept, more) => [...kept, ...more.filter((row) => !kept.some((own) => isSameMoment(own, row)))]);
  return rows.sort((one, other) => one.file.localeCompare(other.file) || one.start - other.start);
}

function save() {
  load(); // another tab may have answers too
  const rows = manifestRows().map((row) => ({ ...row, [data.pickedBy]: "review" }));
  const columns = [...new Set(["file", "start", "end", "label", ...rows.flatMap(Object.keys)])];
  // The apostrophe keeps a spreadsheet from running the text.
  const cell = (value = "") => `"${String(value).replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
  const lines = [columns, ...rows.map((row) => columns.map((name) => row[name]))].map((line) => line.map(cell).join(","));
  const file = new Blob(["\ufeff" + lines.join("\n") + "\n"], { type: "text/csv" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "labels.csv" }).click();
  for (const [key, state] of answers) remember(key, { ...state, saved: true });
  refresh();
}

const actions = {
  yes: () => answer("yes"),
  no: () => answer("no"),
  skip: () => answer("skip"),
  undo,
  play: () => ($("player").paused ? resume() : $("player").pause()),
};
const KEYS = { v: "yes", o: "no", s: "skip", u: "undo", " ": "play" };

load();
$("save").onclick = save;
if (items.length) {
  for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
  for (const side of ["start", "end"]) $(side).oninput = () => moveEnd(side);
  items.forEach((_, index) => {
    const button = $("list").appendChild(document.createElement("li")).appendChild(document.createElement("button"));
    button.onclick = () => {
      show(index, { play: true });
      $("card").scrollIntoView({ block: "nearest" });
    };
  });
  $("stage").onclick = (event) => {
    const box = $("stage").getBoundingClientRect();
    $("player").currentTime = ((event.clientX - box.left) / box.width) * (items[current].to - items[current].from);
    resume();
  };
  $("player").ontimeupdate = () => {
    $("cursor").style.left = `${Math.min(100 * shareOf(items[current], items[current].from + $("player").currentTime), 99.5)}%`;
  };
  document.onkeydown = (event) => {
    const action = actions[KEYS[event.key.toLowerCase()]];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) action();
  };
  // Some browsers would also press the button that has the focus.
  document.onkeyup = (event) => event.key !== " ";
  show(firstOpen(0) ?? 0, { play: false });
}
refresh();
