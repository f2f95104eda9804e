"use strict";
// Text reaches the page only as text nodes, so nothing in a file's name is ever markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
// Packets carry no counts of events.
const hasEvents = data.totals.events > 0;
const COLOURS = ["var(--first)", "var(--second)"];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const whole = new Intl.NumberFormat("en").format;
const percent = (part, all) => (all ? `${((100 * part) / all).toFixed(1)}%` : "none");
const count = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

function add(parent, tag, attributes = {}, ...children) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return parent.appendChild(node);
}

function fill(table, heading, rows) {
  if (heading) {
    const row = add(table, "tr");
    for (const text of heading) add(row, "th", {}, text);
  }
  return rows.map((cells) => {
    const row = add(table, "tr");
    for (const text of cells) add(row, "td", {}, text);
    return row;
  });
}

// An axis maps values to 0..1, and names some of them.
function linear(top) {
  const unit = 10 ** Math.floor(Math.log10(top || 1));
  const end = unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= top);
  return { at: (v) => v / end, ticks: [0, end / 2, end].map((v) => [v, short(v)]) };
}

function logarithmic(ticks) {
  const low = Math.log(ticks[0]), span = Math.log(ticks.at(-1)) - low;
  return {
    at: (v) => Math.min(Math.max((Math.log(v) - low) / span, 0), 1),
    ticks: ticks.map((v) => [v, String(v)]),
  };
}

function chart(parent, title, [width, height], x, y, series) {
  const figure = add(parent, "figure");
  const caption = add(figure, "figcaption", {}, title);
  const svg = add(figure, "svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });
  const [left, right, top, bottom] = [48, width - 28, 10, height - 22];
  const px = (v) => left + x.at(v) * (right - left), py = (v) => bottom - y.at(v) * (bottom - top);
  for (const [v, text] of y.ticks) {
    add(svg, "line", { class: "rule", x1: left, x2: right, y1: py(v), y2: py(v) });
    add(svg, "text", { x: left - 6, y: py(v) + 4, "text-anchor": "end" }, text);
  }
  for (const [v, text] of x.ticks) add(svg, "text", { x: px(v), y: height - 5, "text-anchor": "middle" }, text);
  series.forEach(({ name, points }, n) => {
    if (name) add(caption, "span", { style: `--colour: ${COLOURS[n]}` }, name);
    const style = `stroke: ${COLOURS[n]}`;
    add(svg, "polyline", { points: points.map(([u, v]) => `${px(u)},${py(v)}`).join(" "), style });
    if (points.length === 1) add(svg, "circle", { cx: px(points[0][0]), cy: py(points[0][1]), r: 3, style: `fill: ${COLOURS[n]}` });
  });
  const fractionAt = (event) => {
    const box = svg.getBoundingClientRect();
    return (((event.clientX - box.left) / box.width) * width - left) / (right - left);
  };
  return { svg, px, top, bottom, fractionAt };
}

function showTotals() {
  const { recordings, windows, events, kept, packet_bytes, with_people, dropped } = data.totals;
  byId("about").textContent = `${count(recordings, "recording")} · model ${data.model} · footfall ${data.version}`;
  const tiles = [
    [whole(windows), windows === 1 ? "window" : "windows"],
    ...(hasEvents ? [[short(events), "events"], [percent(events - kept, events), "removed by the filters"]] : []),
    [whole(Math.round(packet_bytes / (windows || 1))), "bytes a packet"],
    [percent(with_people, windows), "of windows with people"],
    ...data.crossings.map(([forward, backward], n) => [`${forward} / ${backward}`, `over line ${n + 1}, forward / back`]),
  ];
  if (dropped) tiles.push([whole(dropped), "events lost at the sensor port"]);
  for (const [value, name] of tiles) {
    const tile = add(byId("totals"), "div");
    add(tile, "b", {}, value);
    add(tile, "span", { class: "quiet" }, name);
  }
  fill(byId("settings"), null, data.settings);
}

function showAccuracy({ rows, scored, curve, presence }) {
  byId("accuracy").hidden = false;
  byId("scored").textContent = scored;
  fill(byId("figures"), ["Figure", "Value", rows.some((row) => row[2]) ? "95% interval" : ""], rows);
  if (!curve) return;
  const points = (xs, ys) => [{ points: xs.map((v, n) => [v, ys[n]]) }];
  const size = [440, 260];
  chart(byId("curves"), "Precision against recall", size, linear(1), linear(1), points(curve.recall, curve.precision));
  const missed = points(curve.false_per_window.filter((v) => v <= 10), curve.recall.map((v) => 1 - v));
  const title = `Miss rate against false ${presence ? "alarms per empty" : "boxes per"} window`;
  chart(byId("curves"), title, size, logarithmic([0.001, 0.01, 0.1, 1, 10]), logarithmic([0.01, 0.1, 1]), missed);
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

function showTimelines(seek) {
  const { window: first, seconds, events, kept, packet_bytes, people } = data.timeline;
  const last = Math.max(data.totals.windows - 1, 1);
  const marks = [...new Set([0, 1, 2, 3, 4, 5].map((n) => Math.round((n * (first.length - 1)) / 5)))];
  const name = (n) => (data.totals.recordings > 1 ? `#${first[n] + 1}` : `${short(seconds[n])} s`);
  const x = { at: (v) => v / last, ticks: marks.map((n) => [first[n], name(n)]) };
  const timelines = [
    ["Events a second", { "from the sensor": events, "after the filters": kept }],
    ["Bytes a packet", { "": packet_bytes }],
    [data.presence ? "Person in view" : "People in view", { "": people }],
  ].slice(hasEvents ? 0 : 1);
  const cursors = timelines.map(([title, named]) => {
    const series = Object.entries(named).map(([name, values]) => ({ name, points: values.map((v, n) => [first[n], v]) }));
    const y = linear(Math.max(...Object.values(named).flat()));
    const { svg, px, top, bottom, fractionAt } = chart(byId("timelines"), title, [920, 125], x, y, series);
    svg.onclick = (event) => seek(fractionAt(event) * last);
    return { px, line: add(svg, "line", { class: "cursor", y1: top, y2: bottom }) };
  });
  return (index) => {
    for (const { px, line } of cursors) for (const end of ["x1", "x2"]) line.setAttribute(end, px(index));
  };
}

function showPlayer() {
  const { frames } = data, canvas = byId("picture"), position = byId("position"), pen = canvas.getContext("2d");
  const scratch = document.createElement("canvas"), scratchPen = scratch.getContext("2d", { willReadFrequently: true });
  const moveCursors = showTimelines((index) => {
    const distances = frames.map((frame) => Math.abs(frame.window - index));
    position.value = distances.indexOf(Math.min(...distances));
    draw();
  });

  // A picture's red is 16 times its code: 1 to 4 for OFF, 5 to 8 for ON, 9 for removed only.
  function paint(image) {
    [scratch.width, scratch.height] = [image.width, image.height];
    scratchPen.drawImage(image, 0, 0);
    const pixels = scratchPen.getImageData(0, 0, image.width, image.height), dark = [13, 17, 23];
    const shades = (colour) => [0.55, 0.7, 0.85, 1].map((k) => (byId("kept").checked ? colour.map((v) => v * k) : dark));
    const colours = [dark, ...shades([63, 151, 255]), ...shades([244, 247, 251]), byId("removed").checked ? [255, 84, 112] : dark];
    for (let at = 0; at < pixels.data.length; at += 4) pixels.data.set(colours[(pixels.data[at] + 8) >> 4], at);
    scratchPen.putImageData(pixels, 0, 0);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(scratch, 0, 0, canvas.width, canvas.height);
  }

  function outline([x, y, w, h], zoom, colour, dashes, text) {
    Object.assign(pen, { strokeStyle: colour, fillStyle: colour, lineWidth: 3, font: "600 19px system-ui, sans-serif" });
    pen.setLineDash(dashes);
    pen.strokeRect(x * zoom, y * zoom, w * zoom, h * zoom);
    if (!text) return;
    const top = Math.max(y * zoom - 25, 0);
    pen.fillRect(x * zoom - 1.5, top, pen.measureText(text).width + 12, 25);
    pen.fillStyle = "#0d1117";
    pen.fillText(text, x * zoom + 4, top + 19);
  }

  async function draw() {
    const frame = frames[position.value], image = new Image(), least = Number(byId("score").value);
    image.src = `data:image/png;base64,${frame.png}`;
    await image.decode();
    if (frame !== frames[position.value]) return;
    const zoom = 1100 / Math.max(...frame.size);
    [canvas.width, canvas.height] = frame.size.map((side) => Math.max(Math.round(side * zoom), 1));
    paint(image);
    if (byId("labels").checked) {
      for (const box of frame.ignore) outline(box, zoom, "#7d8896", [3, 6]);
      for (const box of frame.truth) outline(box, zoom, "#3ddc97", [10, 6]);
    }
    for (const [x1, y1, x2, y2] of data.lines) {
      Object.assign(pen, { strokeStyle: "#d68cff", lineWidth: 3 });
      pen.setLineDash([]);
      pen.stroke(new Path2D(`M${x1 * zoom} ${y1 * zoom}L${x2 * zoom} ${y2 * zoom}`));
    }
    const boxes = frame.boxes.filter((box) => box[4] >= least);
    if (byId("boxes").checked) {
      for (const box of boxes) outline(box, zoom, "#ffc933", [], (box[5] ? `#${box[5]}  ` : "") + box[4].toFixed(2));
    }
    const found = data.presence ? `${frame.score >= least ? "a person" : "nobody"} (${frame.score.toFixed(2)})` : `${boxes.length} found`;
    const filtered = [count(frame.events, "event"), `${percent(frame.events - frame.kept, frame.events)} removed`];
    byId("where").textContent = [
      frame.source, `${frame.seconds.toFixed(2)} s`, ...(hasEvents ? filtered : []), `a packet of ${count(frame.packet_bytes, "byte")}`, found,
    ].join(" · ");
    byId("score-text").textContent = least.toFixed(2);
    moveCursors(frame.window);
  }

  let timer = null;
  byId("play").onclick = () => {
    const advance = () => {
      position.value = (Number(position.value) + 1) % frames.length;
      draw();
    };
    timer = timer ? clearInterval(timer) : setInterval(advance, data.period_ms);
    byId("play").textContent = timer ? "Pause" : "Play";
  };
  position.max = frames.length - 1;
  position.value = data.first_frame;
  Object.assign(byId("score"), { min: data.least_score, value: data.min_score });
  byId("removed-switch").hidden = !hasEvents;
  byId("boxes-switch").hidden = data.presence;
  byId("labels-switch").hidden = !frames.some((frame) => frame.truth.length + frame.ignore.length);
  byId("player").oninput = draw;
  if (frames.length < data.totals.windows) {
    byId("sampling").textContent = `The player holds ${whole(frames.length)} of the ${whole(data.totals.windows)} windows, in evenly spaced clips. The figures and charts cover them all.`;
  }
  draw();
}

showTotals();
if (data.frames.length) showPlayer();
else byId("player").hidden = byId("time").hidden = true;
if (data.accuracy) showAccuracy(data.accuracy);
if (data.build) showBuild(data.build);
