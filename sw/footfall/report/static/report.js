// The report. `frames` are the windows that the player holds; `window` numbers all of the run's.
const { frames, totals } = data;
// Packets carry no counts of events.
const hasEvents = totals.events > 0, several = totals.recordings > 1;
const SWITCHES = ["kept", "removed", "boxes", "labels"];
const scene = new Scene(byId("stage")), followers = [];
const indexOfWindow = new Map(frames.map((frame, index) => [frame.window, index]));
const MISSES = data.presence ? ["missed window", "missed windows"] : ["missed label", "missed labels"];
const FALSE = data.presence ? ["false alarm", "false alarms"] : ["false box", "false boxes"];

// On the recording's own clock, as `footfall detect` gives it.
const seconds = (t_us, digits = 3) => `${(t_us / 1e6).toFixed(t_us % 1000 && digits === 3 ? 6 : digits)} s`;
const moment = (frame) => (several ? `${frame.source}, ` : "") + seconds(frame.t_end_us);

function note(id, text) {
  Object.assign(byId(id), { textContent: text, hidden: !text });
}

function showTotals() {
  const { recordings, windows, events, kept, packet_bytes, with_people, dropped, failed, misses, false_boxes } = totals;
  byId("about").textContent = `${count(recordings, "recording")} · model ${data.model} · footfall ${data.version}`;
  const tiles = [
    [whole(windows), windows === 1 ? "window" : "windows"],
    ...(hasEvents ? [[short(events), "events"], [percent(events - kept, events), "of events removed"]] : []),
    [whole(Math.round(packet_bytes / (windows || 1))), "bytes a packet"],
    [percent(with_people, windows), "of windows with people"],
  ];
  if (data.accuracy) tiles.push([whole(misses), MISSES[1]], [whole(false_boxes), FALSE[1]]);
  if (dropped) tiles.push([whole(dropped), "events lost at the sensor port"]);
  for (const [value, name] of tiles) {
    const tile = add(byId("totals"), "div");
    add(tile, "b", {}, value);
    add(tile, "span", { class: "quiet" }, name);
  }
  if (failed) note("failures", `${whole(failed)} of ${whole(recordings)} recordings could not be read or scored. They head the list of recordings.`);
  fill(byId("settings"), null, data.settings);
}

function showAccuracy({ rows, scored, curve }) {
  byId("accuracy").hidden = false;
  byId("scored").textContent = scored;
  fill(byId("figures"), ["Figure", "Value", rows.some((row) => row[2]) ? "95% interval" : ""], rows);
  if (!curve) return;
  const series = (xs, ys) => [{ points: xs.map((v, n) => [v, ys[n]]) }];
  new Chart(byId("curves"), "Precision against recall", 200, { x: linear(1), y: linear(1), series: series(curve.recall, curve.precision) });
  new Chart(byId("curves"), `Miss rate against false ${data.presence ? "alarms" : "boxes"}`, 200, {
    x: logarithmic([0.001, 0.01, 0.1, 1, 10]),
    y: logarithmic([0.01, 0.1, 1]),
    series: series(curve.false_per_window.filter((v) => v <= 10), curve.recall.map((v) => 1 - v)),
  });
}

function showBuild({ name, clock_mhz, fmax_mhz, resources }) {
  byId("build").hidden = false;
  const verdict = fmax_mhz >= clock_mhz ? "meets" : "misses";
  const timing = fmax_mhz === null ? "is an estimate, not routed" : `${verdict} timing: ${fmax_mhz.toFixed(1)} MHz after routing`;
  byId("timing").textContent = `${name} runs at ${clock_mhz} MHz, and ${timing}.`;
  const rows = resources.map(([kind, used, all]) => [kind, `${whole(used)} of ${whole(all)}`, ""]);
  fill(byId("resources"), ["Resource", "Used", "Share"], rows).forEach((row, n) => {
    const [, used, all] = resources[n];
    add(row.lastChild, "progress", { value: used, max: all || 1 });
    row.lastChild.append(percent(used, all));
  });
}

// Each of `rows` starts with a window and its text, which becomes a link if the player has it.
function fillLinks(id, heading, rows) {
  const link = (window, text) => (indexOfWindow.has(window) ? button(text, () => jump(window)) : text);
  const made = fill(byId(id), heading, rows.map(([window, text, ...rest]) => [link(window, text), ...rest]));
  let marked = [];
  followers.push((frame) => {
    for (const row of marked) row.removeAttribute("aria-current");
    marked = made.filter((_, n) => rows[n][0] === frame.window);
    for (const row of marked) row.setAttribute("aria-current", "true");
  });
  return made;
}

function showCrossings() {
  byId("crossings").hidden = false;
  for (const line of data.lines) placeCard(byId("lines")).update(line, scene);
  const rows = data.crossings.map(({ line, backward, ...when }) => {
    const { name, points } = data.lines[line], way = backward ? "backward" : "forward";
    return [when.window, moment(when), name, `${scene.arrowsOf(points)[Number(backward)]}\u00A0${way}`];
  });
  if (rows.length) fillLinks("crossing-list", ["When", "Line", "Direction"], rows);
  const all = data.lines.reduce((sum, line) => sum + line.forward + line.backward, 0);
  if (rows.length < all) note("crossings-cut", `These are the first ${whole(rows.length)} of ${whole(all)}. footfall count lists them all.`);
}

function showFiles() {
  byId("files").hidden = false;
  const labelled = Boolean(data.accuracy), number = (n) => (n === null ? "–" : whole(n));
  const rows = data.recordings.map((file) => [
    file.window, file.name, whole(file.windows), ...(labelled ? [file.misses, file.false_boxes] : [file.most_people]).map(number),
  ]);
  const made = fillLinks("file-list", ["File", "Windows", ...(labelled ? ["Missed", "False"] : ["Most people"])], rows);
  data.recordings.forEach(({ failure }, n) => {
    if (!failure) return;
    const [cell, ...rest] = made[n].cells;
    for (const each of rest) each.remove();
    cell.colSpan = rest.length + 1;
    add(cell, "div", { class: "quiet bad" }, failure);
  });
  byId("filter").oninput = () => {
    const wanted = byId("filter").value.toLowerCase();
    made.forEach((row, n) => (row.hidden = !data.recordings[n].name.toLowerCase().includes(wanted)));
  };
  if (rows.length < totals.recordings) note("files-cut", `These are the ${whole(rows.length)} of ${whole(totals.recordings)} with the most mistakes.`);
}

function showMistakes() {
  const worst = data.mistakes.map((window) => frames[indexOfWindow.get(window)]).filter(Boolean);
  byId("mistakes").hidden = !worst.length;
  fillLinks("mistake-list", ["When", "Missed", "False"], worst.map((f) => [f.window, moment(f), whole(f.misses), whole(f.false_boxes)]));
}

// The axis counts windows, so that silence takes no room. Its marks are round times where they can be.
function timeAxis({ first, t_us }) {
  const last = Math.max(totals.windows - 1, 1), at = (v) => v / last;
  const picks = [...new Set([0, 1, 2, 3, 4, 5].map((n) => Math.round((n * (first.length - 1)) / 5)))];
  if (several) return { at, ticks: picks.map((n) => [first[n], `window ${whole(first[n] + 1)}`]) };
  const span = t_us.at(-1) - t_us[0], pace = span / (first.at(-1) || 1);
  const even = span > 0 && t_us.every((t, n) => Math.abs(t - t_us[0] - first[n] * pace) < span / 200);
  if (!even) return { at, ticks: picks.map((n) => [first[n], seconds(t_us[n], 2)]) };
  const unit = 10 ** Math.floor(Math.log10(span / 6)), step = unit * [1, 2, 5, 10].find((k) => k * unit >= span / 6), ticks = [];
  for (let t = Math.ceil(t_us[0] / step) * step; (t - t_us[0]) / pace <= last; t += step) {
    ticks.push([(t - t_us[0]) / pace, seconds(t, clamp(6 - Math.floor(Math.log10(step)), 0, 6))]);
  }
  return { at, ticks };
}

function showTimelines() {
  const { timeline, peaks } = data, { first, run } = timeline, x = timeAxis(timeline);
  const highest = run > 1 ? `A point is the highest of ${run} windows. ` : "";
  byId("time-help").textContent = `${highest}Click a chart, or use the arrow keys on it, to move the player.`;
  const charts = [
    ["people", data.presence ? "Person in view" : "People in view", { "": timeline.people }],
    hasEvents && ["events", "Events a second", { "from the sensor": timeline.events, kept: timeline.kept }],
    ["packet_bytes", "Bytes a packet", { "": timeline.packet_bytes }],
  ];
  for (const [key, title, named] of charts.filter(Boolean)) {
    const values = timeline[key], pointOf = (window) => Math.floor(window / run);
    const windows = timeline.window.map((window, n) => (n === pointOf(peaks[key]) ? peaks[key] : window));
    const series = Object.entries(named).map(([name, ys]) => ({ name, points: ys.map((v, n) => [windows[n], v]) }));
    const chart = new Chart(byId("timelines"), title, 104, { x, y: linear(Math.max(...values)), series });
    const { svg } = chart, go = (n) => jump(windows[clamp(n, 0, first.length - 1)]);
    chart.caption.append(button("Go to the peak", () => jump(peaks[key])));
    for (const [name, value] of Object.entries({ tabindex: 0, role: "slider", "aria-valuemin": 1, "aria-valuemax": totals.windows })) svg.setAttribute(name, value);
    svg.onclick = (event) => {
      // Height decides only among the points under the pointer, so that a narrow peak can be hit.
      const { left, top } = svg.getBoundingClientRect();
      const distances = windows.map((window, n) => {
        const across = Math.abs(chart.px(window) + left - event.clientX);
        return across > 3 ? 1000 + across : across + Math.abs(chart.py(values[n]) + top - event.clientY);
      });
      go(distances.indexOf(Math.min(...distances)));
    };
    svg.onkeydown = (event) => {
      const here = pointOf(current().window), steps = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };
      const target = event.key in steps ? here + steps[event.key] : { Home: 0, End: Infinity, Enter: pointOf(peaks[key]) }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      go(target);
    };
    followers.push((frame) => {
      chart.point(frame.window);
      svg.setAttribute("aria-valuenow", frame.window + 1);
      svg.setAttribute("aria-valuetext", `${moment(frame)}: ${whole(values[pointOf(frame.window)])}`);
    });
  }
}

const current = () => frames[byId("position").value];

function draw() {
  const frame = current(), least = Number(byId("score").value), on = Object.fromEntries(SWITCHES.map((id) => [id, byId(id).checked]));
  const moved = Math.abs(least - data.min_score) > 1e-9, passes = (score) => score >= (moved ? least : data.min_score);
  const boxes = frame.boxes.map((box, n) => described(box, on.labels && frame.wrong?.includes(n) ? "wrong" : "box")).filter(({ box }) => passes(box[4]));
  const labels = [
    ...(frame.ignore ?? []).map((box) => ({ box, kind: "ignore" })),
    ...(frame.truth ?? []).map((box, n) => (frame.missed.includes(n) ? { box, kind: "missed", text: "missed" } : { box, kind: "label" })),
  ];
  const places = data.lines.map((line, n) => ({
    ...line,
    note: `: ${frame.totals[n][0]} forward, ${frame.totals[n][1]} back`,
    lit: frame.crossed.includes(n),
  }));
  const found = data.presence ? `${passes(frame.score) ? "a person" : "nobody"} (${frame.score.toFixed(2)})` : `${boxes.length} found`;
  byId("where").textContent = [
    frame.source, seconds(frame.t_end_us), found,
    frame.misses && count(frame.misses, ...MISSES),
    frame.false_boxes && count(frame.false_boxes, ...FALSE),
    hasEvents && `${count(frame.events, "event")} in ${whole((frame.t_end_us - frame.t_start_us) / 1000)} ms, ${percent(frame.events - frame.kept, frame.events)} removed`,
    `a packet of ${count(frame.packet_bytes, "byte")}`,
  ].filter(Boolean).join(" · ");
  byId("position").setAttribute("aria-valuetext", moment(frame));
  byId("score-text").textContent = least.toFixed(2);
  byId("score-notice").hidden = !moved;
  scene.say(frame.png ? "" : "The page had no room for this window's events.");
  for (const follow of followers) follow(frame);
  const hide = { kept: !on.kept, removed: !on.removed };
  scene.show({ view: data.views[frame.view], png: frame.png, hide, places, boxes: on.boxes ? boxes : [], labels: on.labels ? labels : [] });
}

// The address holds the moment and the switches, so that a reload or a link shows the same.
let saving = null;
function save() {
  const state = new URLSearchParams({ window: current().window + 1 });
  for (const id of SWITCHES) if (byId(id).checked !== byId(id).defaultChecked) state.set(id, Number(byId(id).checked));
  if (!byId("score-notice").hidden) state.set("score", byId("score").value);
  history.replaceState(null, "", `#${state}`);
}

// Browsers limit how often the address may change, so a run of changes is saved now and then.
function changed() {
  draw();
  if (saving) return (saving.again = true);
  save();
  saving = {};
  setTimeout(() => {
    const { again } = saving;
    saving = null;
    if (again) changed();
  }, 350);
}

function restore() {
  const state = new URLSearchParams(location.hash.slice(1)), number = (name, usual) => (Number.isFinite(parseFloat(state.get(name))) ? parseFloat(state.get(name)) : usual);
  const distances = frames.map((frame) => Math.abs(frame.window + 1 - number("window", data.first_window + 1)));
  byId("position").value = distances.indexOf(Math.min(...distances));
  for (const id of SWITCHES) byId(id).checked = number(id, byId(id).defaultChecked);
  byId("score").value = number("score", data.min_score);
  play(false);
  draw();
}

let timer = null;
function play(on) {
  clearInterval(timer);
  timer = on ? setInterval(() => step(1), data.period_ms) : null;
  byId("play").textContent = on ? "Pause" : "Play";
}

function step(by) {
  byId("position").value = (Number(byId("position").value) + by + frames.length) % frames.length;
  changed();
}

// A click is rare enough to be saved at once.
function settle() {
  play(false);
  draw();
  save();
}

function jump(window) {
  byId("position").value = indexOfWindow.get(window);
  settle();
  const { top, bottom } = byId("stage").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) byId("stage").scrollIntoView({ block: "nearest" });
}

function showPlayer() {
  byId("position").max = frames.length - 1;
  byId("score").min = data.least_score;
  byId("play").onclick = () => (timer ? settle() : play(true));
  for (const [id, by] of [["back", -1], ["next", 1]]) byId(id).onclick = () => (play(false), step(by));
  byId("left").oninput = (event) => (event.target.type === "checkbox" ? (draw(), save()) : changed());
  byId("left").onpointerup = byId("left").onkeyup = () => setTimeout(save);
  const reset = button("Go back to that", () => ((byId("score").value = data.min_score), draw(), save()));
  byId("score-notice").append(`The counts, the charts and the marks of mistakes stay at a score of ${data.min_score.toFixed(2)}. `, reset);
  byId("removed-switch").hidden = !hasEvents;
  byId("boxes-switch").hidden = data.presence;
  byId("labels-switch").hidden = !data.accuracy;
  if (frames.length < totals.windows) {
    note("sampling", `The player holds ${whole(frames.length)} of the ${whole(totals.windows)} windows: those that the lists and charts lead to, and clips between. The figures cover them all.`);
  }
  addEventListener("hashchange", restore);
  addEventListener("pageshow", (event) => event.persisted && restore());
  restore();
  showTimelines();
  showMistakes();
}

showTotals();
if (several || totals.failed) showFiles();
if (data.accuracy) showAccuracy(data.accuracy);
if (data.build) showBuild(data.build);
if (frames.length) showPlayer();
else byId("left").hidden = byId("time").hidden = true;
if (data.lines.length) showCrossings();
if (frames.length) draw();
