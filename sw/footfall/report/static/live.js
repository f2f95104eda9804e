// The live page. It asks for the state when it is ready for more, so it can never fall behind.
const POLL_MS = 80, HISTORY_MS = 5000, TRAIL_US = 2e6, GRIP_PX = 24;
const scene = new Scene(byId("stage")), trails = new Map(), shown = {};
const keyOf = (place) => `${place.kind} ${place.name}`;
const clock = (time, options) => new Date(time).toLocaleString([], { hour: "2-digit", minute: "2-digit", ...options });
let state = null, frame = null, past = null, draft = null, cards = [], chart = null;

function duration(s) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]].find(([size]) => s >= 2 * size) ?? [1, "s"];
  return `${Number((s / size).toFixed(s < 10 ? 1 : 0))} ${unit}`;
}

// Rebuilding only what has changed leaves the focus and any selected text alone.
function ifChanged(name, value, show) {
  if (shown[name] !== (shown[name] = JSON.stringify(value))) show(value);
}

async function ask(path, body) {
  const change = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { signal: AbortSignal.timeout(8000), ...change });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function showStatus(text, problems) {
  ifChanged("status", [text, problems], () => {
    Object.assign(byId("status"), { textContent: text, className: `status ${text === "Counting" ? "good" : ""}` });
    Object.assign(byId("problems"), { textContent: problems.join(" "), hidden: !problems.length });
  });
}

function follow({ t_end_us, boxes }) {
  for (const [x, y, w, h, , id] of boxes) trails.set(id, [...(trails.get(id) ?? []), [x + w / 2, y + h / 2, t_end_us]]);
  for (const [id, trail] of trails) {
    const recent = trail.filter(([, , t]) => t > t_end_us - TRAIL_US && t <= t_end_us);
    if (boxes.some((box) => box[5] === id)) trails.set(id, recent);
    else trails.delete(id);
  }
}

function drawScene() {
  const { view, watching, health } = state, fresh = watching && frame && health.result_age_s < 1;
  scene.say(draft || fresh ? "" : watching ? "No events just now." : "Waiting for the source.");
  byId("seen").textContent = fresh ? `${count(frame.boxes.length, "person", "people")} in view` : "";
  if (!view) return;
  const places = state.places.filter((place) => draft?.isNew || !draft || keyOf(place) !== keyOf(draft));
  const live = fresh && { png: frame.png, boxes: frame.boxes.map((box) => described(box)), trails: [...trails.values()] };
  scene.show({ view, places, draft, ...live });
}

function showPlaces() {
  const { places } = state;
  ifChanged("names", places.map(keyOf), () => {
    byId("places").replaceChildren();
    cards = places.map((_, n) => {
      const card = placeCard(byId("places"));
      card.head.append(button("Edit", () => (edit(state.places[n]), scene.stage.scrollIntoView({ block: "nearest" })), ""));
      card.head.lastChild.setAttribute("aria-label", `Edit ${places[n].name}`);
      return card;
    });
    byId("charted").replaceChildren();
    for (const { kind, name } of places) if (kind === "line") add(byId("charted"), "option", { value: name }, name);
    byId("nothing").hidden = places.length > 0;
    byId("hours").hidden = !byId("charted").length;
    byId("charted").hidden = byId("charted").length < 2;
  });
  ifChanged("places", [places, state.view], () => {
    places.forEach((place, n) => cards[n].update(place, scene));
    shown.history = 0;
  });
  for (const control of [...cards.map((card) => card.head.lastChild), byId("add-line"), byId("add-zone")]) control.disabled = !state.view;
}

function showState() {
  const { health, problems, recent, watching } = state;
  if (state.frame) follow((frame = state.frame));
  const counting = state.places.length ? "Counting" : "No line yet";
  showStatus(watching ? counting : problems.source ? "Source lost" : "Waiting", Object.values(problems));
  drawScene();
  showPlaces();
  ifChanged("recent", recent, () => {
    byId("latest").hidden = !recent.length;
    const rows = recent.map(({ time, line, direction }) => [clock(time, { second: "2-digit" }), line, direction]);
    fill(byId("crossing-list"), ["When", "Line", "Direction"], rows.reverse());
  });
  const rows = [
    ["Sensor", state.view ? state.view.sensor.join("x") : "not known yet"],
    ["Model", data.model],
    health.events_per_s !== null && ["Events a second", short(health.events_per_s)],
    ["Last window", health.result_age_s === null ? "none yet" : health.result_age_s < 1 ? "just now" : `${duration(health.result_age_s)} ago`],
    ["Dropped", health.dropped_events ? `${count(health.dropped_events, "event")}, ${duration(health.dropped_us / 1e6)}` : "nothing"],
    ["Damage on the way", health.damaged ? count(health.damaged, "time") : "none"],
    data.broker && ["MQTT broker", problems.broker ? "out of reach" : "connected"],
    ["Running for", duration(health.running_s)],
  ];
  ifChanged("health", rows, () => fill(byId("health"), null, rows.filter(Boolean)));
}

// The hours are the browser's own. The server sends quarters, since not every zone's hours start together.
function showHistory() {
  if (!past) return;
  const end = new Date(past.now_s * 1000), name = byId("charted").value;
  const start = end - ((end.getMinutes() * 60 + end.getSeconds()) * 1000 + end.getMilliseconds()) - 23 * 3.6e6;
  const hours = Array.from({ length: 24 }, (_, n) => ({ text: clock(start + n * 3.6e6), sums: [0, 0] }));
  for (const [start_s, line, ...sums] of past.quarters) {
    const hour = line === name && hours[Math.floor((start_s * 1000 - start) / 3.6e6)];
    if (hour) hour.sums = hour.sums.map((sum, n) => sum + sums[n]);
  }
  const content = {
    x: { at: (v) => v / 24, ticks: hours.flatMap(({ text }, n) => (n % 4 === 3 ? [[n + 0.5, text]] : [])) },
    y: linear(Math.max(2, ...hours.flatMap((hour) => hour.sums))),
    series: ["forward", "backward"].map((way, k) => ({ name: way, points: hours.map(({ text, sums }, n) => [n, sums[k], `${text}: ${sums[k]} ${way}`]) })),
    bars: 1,
  };
  chart ??= new Chart(byId("chart"), "People an hour", 150, content);
  ifChanged("chart", [content, byId("hours").hidden], () => Object.assign(chart, { content }).draw());
  ifChanged("gaps", past.gaps, (gaps) => {
    byId("gaps").hidden = !gaps.length;
    const rows = gaps.map(([start_s, end_s, cause]) => [clock(start_s * 1000, { month: "short", day: "numeric" }), duration(end_s - start_s).replace(" ", "\u00A0"), cause]);
    fill(byId("gap-list"), ["From", "For", "Why"], rows).forEach((row) => (row.firstChild.style.whiteSpace = "nowrap"));
  });
}

async function poll() {
  try {
    state = await ask(`state?have=${frame?.number ?? ""}`);
    showState();
    if (!(Date.now() - shown.history < HISTORY_MS)) {
      shown.history = Date.now();
      past = await ask("history");
      showHistory();
    }
    setTimeout(poll, document.hidden ? 2000 : POLL_MS);
  } catch (error) {
    frame = null;
    showStatus("Offline", ["This page cannot reach footfall, so its figures are old. It keeps trying."]);
    scene.say("Offline.");
    setTimeout(poll, 1000);
  }
}

// Editing. A draft counts nobody until it is saved.
function edit(place, isNew = false) {
  draft = place && { kind: place.kind, name: place.name, points: [...place.points], isNew };
  byId("editor").hidden = !draft;
  byId("tools").hidden = Boolean(draft);
  scene.stage.classList.toggle("editing", Boolean(draft));
  if (!draft) return drawScene();
  Object.assign(byId("name"), { value: draft.name, disabled: !isNew });
  byId("remove").hidden = isNew;
  byId("reverse").hidden = draft.kind !== "line";
  byId("hint").textContent = draft.kind === "line"
    ? "Drag an end or the line, or draw it anew. The arrow points forward. Someone counts when the middle of their box crosses."
    : "Drag a corner or the zone, or draw it anew. Someone is inside when the middle of their box is.";
  reshape(draft.points);
}

function reshape(points) {
  draft.points = points.map((v, n) => clamp(Math.round(v), 0, state.view.sensor[n % 2]));
  byId("points").value = draft.points.join(",");
  byId("refusal").hidden = true;
  drawScene();
}

function create(kind, fractions) {
  const [x, y, width, height] = state.view.roi, taken = new Set(state.places.map(keyOf));
  let number = 1;
  while (taken.has(keyOf({ kind, name: `${kind} ${number}` }))) number++;
  edit({ kind, name: `${kind} ${number}`, points: fractions.map((v, n) => (n % 2 ? y + v * height : x + v * width)) }, true);
}

async function submit(points) {
  try {
    await ask("places", { kind: draft.kind, name: byId("name").value.trim(), points, new: draft.isNew });
    edit(null);
  } catch (error) {
    Object.assign(byId("refusal"), { hidden: false, textContent: `Not saved. ${error.message}` });
  }
}

function isOn({ points }, [x, y], inside = true) {
  const path = new Path2D(`M${pairs(points).join("L")}Z`);
  ruler.lineWidth = GRIP_PX / scene.zoom;
  ruler.lineJoin = "round";
  return ruler.isPointInStroke(path, x, y) || (inside && ruler.isPointInPath(path, x, y, "evenodd"));
}

// A mouse takes hold of a line at once. A finger taps it first, since it may be scrolling past.
function pick(event) {
  const at = !draft && scene.content && scene.toSensor(event);
  const place = at && (state.places.find((each) => isOn(each, at, false)) ?? state.places.find((each) => isOn(each, at)));
  if (place) edit(place);
}

scene.stage.onclick = pick;
scene.stage.onpointerdown = (event) => {
  if (event.pointerType === "mouse") pick(event);
  if (!draft) return;
  const from = scene.toSensor(event), before = draft.points, [x0, y0] = from;
  const distances = pairs(before).map(([x, y]) => Math.hypot(x - x0, y - y0) * scene.zoom);
  const nearest = Math.min(...distances), grip = nearest <= GRIP_PX ? distances.indexOf(nearest) : -1, held = isOn(draft, from);
  scene.stage.setPointerCapture(event.pointerId);
  scene.stage.onpointermove = (move) => {
    const [x, y] = scene.toSensor(move), shift = [x - x0, y - y0];
    if (!draft || Math.hypot(...shift) * scene.zoom < 4) return;
    if (grip >= 0) return reshape(before.map((v, n) => (n >> 1 === grip ? v + shift[n % 2] : v)));
    if (!held) return reshape(draft.kind === "line" ? [x0, y0, x, y] : [x0, y0, x, y0, x, y, x0, y]);
    // The shape stops at the picture's edge, and is not squashed against it.
    const room = shift.map((by, axis) => pairs(before).reduce((most, p) => clamp(most, -p[axis], state.view.sensor[axis] - p[axis]), by));
    reshape(before.map((v, n) => v + room[n % 2]));
  };
};
scene.stage.onlostpointercapture = () => (scene.stage.onpointermove = null);

const typed = () => (byId("points").value.match(/-?\d+(\.\d+)?/g) ?? []).map(Number);
byId("points").oninput = () => {
  const points = typed(), fits = draft.kind === "line" ? points.length === 4 : points.length >= 6 && points.length % 2 === 0;
  if (fits) Object.assign(draft, { points });
};
byId("name").oninput = () => (draft.name = byId("name").value);
byId("add-line").onclick = () => create("line", [0.5, 0.15, 0.5, 0.85]);
byId("add-zone").onclick = () => create("zone", [0.3, 0.3, 0.7, 0.3, 0.7, 0.7, 0.3, 0.7]);
byId("reverse").onclick = () => reshape(pairs(draft.points).reverse().flat());
byId("cancel").onclick = () => edit(null);
byId("remove").onclick = () => confirm(`Stop counting at ${draft.name}? Its past counts stay.`) && submit(null);
byId("editor").onsubmit = (event) => (event.preventDefault(), submit(typed()));
byId("editor").onkeydown = (event) => event.key === "Escape" && edit(null);
byId("charted").onchange = showHistory;
byId("unsaved").hidden = data.database;
poll();
