"use strict";
// What the report and the live page share. Text reaches a page only as text nodes and attribute
// values, so nothing in the name of a file or a line is ever markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const SERIES = ["var(--first)", "var(--second)"];
const INK = { box: "#ffc933", label: "#3ddc97", missed: "#ff8a3d", wrong: "#ff5470", ignore: "#8d98a6", line: "#d9a0ff", zone: "#5ce1e6" };
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const whole = new Intl.NumberFormat("en").format;
const percent = (part, all) => (all ? `${((100 * part) / all).toFixed(1)}%` : "none");
const count = (n, noun, plural = `${noun}s`) => `${whole(n)} ${n === 1 ? noun : plural}`;
const clamp = (value, low, high) => Math.max(Math.min(value, high), low);
const pairs = (points) => points.flatMap((x, n) => (n % 2 ? [] : [[x, points[n + 1]]]));

function add(parent, tag, attributes = {}, ...children) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return parent.appendChild(node);
}

function button(text, action, kind = "link") {
  return Object.assign(document.createElement("button"), { type: "button", className: kind, textContent: text, onclick: action });
}

// A cell is text or a node.
function fill(table, heading, rows) {
  table.replaceChildren();
  if (heading) {
    const row = add(table, "tr");
    for (const text of heading) add(row, "th", { scope: "col" }, text);
  }
  return rows.map((cells) => {
    const row = add(table, "tr");
    for (const cell of cells) add(row, "td", {}, cell);
    return row;
  });
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";
const widthOf = (text) => ruler.measureText(text).width;

// Calls `draw` now and when the element's width changes. Drawings are in CSS pixels, so that their
// text keeps its size on a phone.
function onResize(element, draw) {
  let width = element.clientWidth;
  new ResizeObserver(() => width !== (width = element.clientWidth) && requestAnimationFrame(draw)).observe(element);
  draw();
}

// An axis maps values to 0..1, and names some of them.
function linear(top) {
  const unit = 10 ** Math.floor(Math.log10(top || 1));
  const end = unit * [1, 2, 4, 6, 8, 10].find((step) => step * unit >= top);
  return { at: (v) => v / end, ticks: [0, end / 2, end].map((v) => [v, short(v)]) };
}

function logarithmic(ticks) {
  const low = Math.log(ticks[0]), span = Math.log(ticks.at(-1)) - low;
  return { at: (v) => clamp((Math.log(v) - low) / span, 0, 1), ticks: ticks.map((v) => [v, String(v)]) };
}

// Each of `series` has a `name` and `points`. With `bars`, they are bars of that width in x.
class Chart {
  constructor(parent, title, height, content) {
    const figure = add(parent, "figure");
    this.caption = add(figure, "figcaption", {}, title);
    this.svg = add(figure, "svg", { height, role: "img", "aria-label": title });
    Object.assign(this, { height, content, cursor: null });
    content.series.forEach(({ name }, n) => name && add(this.caption, "span", { style: `--colour: ${SERIES[n]}` }, name));
    onResize(figure, () => this.draw());
  }

  draw() {
    const { svg, height } = this, { x, y, series, bars } = this.content, width = svg.clientWidth;
    const [left, right, top, bottom] = [40, width - 6, 8, height - 20];
    const px = (v) => left + x.at(v) * (right - left), py = (v) => bottom - y.at(v) * (bottom - top);
    svg.replaceChildren();
    for (const [v, text] of y.ticks) {
      add(svg, "line", { class: "rule", x1: left, x2: right, y1: py(v), y2: py(v) });
      add(svg, "text", { x: left - 6, y: py(v) + 4, "text-anchor": "end" }, text);
    }
    let free = 0;
    for (const [v, text] of x.ticks) {
      const half = widthOf(text) / 2, middle = clamp(px(v), half, width - half);
      if (middle - half < free) continue;
      free = middle + half + 16;
      add(svg, "line", { class: "rule", x1: px(v), x2: px(v), y1: bottom, y2: bottom + 4 });
      add(svg, "text", { x: middle, y: height - 4, "text-anchor": "middle" }, text);
    }
    series.forEach(({ points }, n) => {
      const colour = SERIES[n], step = (0.8 * (px(bars ?? 0) - px(0))) / series.length;
      for (const [u, v, hint] of bars ? points : []) {
        const bar = { x: px(u) + step * (n + 0.25), y: py(v), width: Math.max(step, 0), height: bottom - py(v) };
        add(add(svg, "rect", { ...bar, style: `fill: ${colour}` }), "title", {}, hint);
      }
      if (bars) return;
      add(svg, "polyline", { points: points.map(([u, v]) => [px(u), py(v)]).join(" "), style: `stroke: ${colour}` });
      if (points.length === 1) add(svg, "circle", { cx: px(points[0][0]), cy: py(points[0][1]), r: 3, style: `fill: ${colour}` });
    });
    Object.assign(this, { px, py, line: add(svg, "line", { class: "cursor", y1: top, y2: bottom }) });
    this.point(this.cursor);
  }

  point(value) {
    this.cursor = value;
    this.line.style.display = value === null ? "none" : "";
    for (const end of ["x1", "x2"]) this.line.setAttribute(end, this.px(value ?? 0));
  }
}

// The sensor's picture the way up that the network sees it, under an overlay of boxes and places.
class Scene {
  constructor(stage) {
    this.stage = stage;
    this.canvas = add(stage, "canvas", { id: "picture", role: "img", "aria-label": "A window's events" });
    this.svg = add(stage, "svg", { "aria-hidden": "true" });
    this.message = add(stage, "p", { hidden: "" });
    this.scratch = document.createElement("canvas");
    onResize(stage, () => this.draw());
    // A browser may discard a canvas while the page is away.
    for (const name of ["pageshow", "visibilitychange"]) addEventListener(name, () => this.paint());
  }

  say(text) {
    this.message.textContent = text;
    this.message.hidden = !text;
  }

  // `content` has `view` and any of `png`, `hide`, `boxes`, `labels`, `trails`, `places` and `draft`.
  async show(content) {
    const turn = (this.turn = {});
    let image = null;
    this.content ??= { view: content.view };
    if (content.png && content.png === this.content.png) image = this.image;
    else if (content.png) {
      image = new Image();
      await new Promise((done) => Object.assign(image, { onload: done, onerror: done, src: `data:image/png;base64,${content.png}` }));
    }
    if (turn !== this.turn) return;
    Object.assign(this, { content, image });
    const [width, height] = this.turned(...content.view.sensor);
    this.stage.style.setProperty("--aspect", width / height);
    this.paint();
    this.draw();
  }

  turned(x, y) {
    return this.content.view.transpose ? [y, x] : [x, y];
  }

  mirrored(x, y) {
    const { sensor, mirror_x, mirror_y } = this.content.view;
    return [mirror_x ? sensor[0] - x : x, mirror_y ? sensor[1] - y : y];
  }

  get zoom() {
    return this.stage.clientWidth / this.turned(...this.content.view.sensor)[0];
  }

  toScreen([x, y]) {
    return this.turned(...this.mirrored(x, y)).map((v) => v * this.zoom);
  }

  toSensor({ clientX, clientY }) {
    const { left, top } = this.stage.getBoundingClientRect();
    return this.mirrored(...this.turned((clientX - left) / this.zoom, (clientY - top) / this.zoom));
  }

  // The unit vector on the screen in which a line counts forward.
  forwardOf([x1, y1, x2, y2]) {
    const [a, b] = [[0, 0], [y2 - y1, x1 - x2]].map((point) => this.turned(...this.mirrored(...point)));
    const length = Math.hypot(b[0] - a[0], b[1] - a[1]) || 1;
    return [(b[0] - a[0]) / length, (b[1] - a[1]) / length];
  }

  arrowsOf(points) {
    const [x, y] = this.forwardOf(points), eighth = Math.round(Math.atan2(y, x) / (Math.PI / 4)) + 8;
    return [eighth, eighth + 4].map((n) => `${"→↘↓↙←↖↑↗"[n % 8]}\uFE0E`);
  }

  // A picture's red is 16 times its code: 1 to 4 for OFF, 5 to 8 for ON, 9 for removed only.
  paint() {
    const { canvas, scratch, image } = this, pen = canvas.getContext("2d");
    if (!image?.width) return pen.reset();
    const { hide = {}, view } = this.content, scratchPen = scratch.getContext("2d", { willReadFrequently: true });
    [scratch.width, scratch.height] = [image.width, image.height];
    scratchPen.drawImage(image, 0, 0);
    const pixels = scratchPen.getImageData(0, 0, image.width, image.height), words = new Uint32Array(pixels.data.buffer);
    const dark = [13, 17, 23], shades = (colour) => [0.55, 0.7, 0.85, 1].map((k) => (hide.kept ? dark : colour.map((v) => v * k)));
    const colours = [dark, ...shades([63, 151, 255]), ...shades([244, 247, 251]), hide.removed ? dark : [176, 80, 106]];
    const palette = new Uint32Array(Uint8Array.from(colours.flatMap((colour) => [...colour, 255])).buffer);
    for (let at = 0; at < words.length; at++) words[at] = palette[(pixels.data[4 * at] + 8) >> 4];
    scratchPen.putImageData(pixels, 0, 0);
    const scale = Math.ceil(1000 / Math.max(image.width, image.height)), size = [image.width * scale, image.height * scale];
    [canvas.width, canvas.height] = this.turned(...size);
    if (view.transpose) pen.transform(0, 1, 1, 0, 0, 0);
    pen.transform(view.mirror_x ? -1 : 1, 0, 0, view.mirror_y ? -1 : 1, view.mirror_x * size[0], view.mirror_y * size[1]);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(scratch, 0, 0, ...size);
  }

  draw() {
    if (!this.content) return;
    const { view, boxes = [], labels = [], trails = [], places = [], draft } = this.content;
    this.svg.replaceChildren();
    this.tags = [];
    const outline = (box) => {
      const { x, y, width, height } = this.rectangle(box);
      return `M${x} ${y}h${width}v${height}h${-width}z`;
    };
    if (view.roi[2] * view.roi[3] < view.sensor[0] * view.sensor[1]) {
      add(this.svg, "path", { d: outline([0, 0, ...view.sensor]) + outline(view.roi), fill: "#46505ca0", "fill-rule": "evenodd" });
      this.shape("rect", { ...this.rectangle(view.roi), class: "region" }, "#c9d2dd", "2 4");
    }
    for (const [x, y] of view.hot_pixels ?? []) {
      const [cx, cy] = this.toScreen([x + 0.5, y + 0.5]);
      this.shape("circle", { cx, cy, r: 5, class: "hot-pixel" }, INK.wrong);
    }
    for (const trail of trails) this.shape("polyline", { points: trail.map((p) => this.toScreen(p)).join(" "), opacity: 0.6 }, INK.box);
    const tags = [];
    for (const { box, kind, text } of [...labels, ...boxes]) {
      const at = this.rectangle(box), dashes = { label: "7 4", missed: "7 4", ignore: "2 4" }[kind];
      this.shape("rect", { ...at, class: kind }, INK[kind], dashes);
      for (const stroke of box[8] ?? []) this.shape("polyline", { points: stroke.map((p) => this.toScreen(p)).join(" "), class: "body" }, INK[kind]);
      if (text) tags.push([text, at.x - 1, at.y - 17, INK[kind]]);
    }
    for (const place of draft ? [...places, draft] : places) tags.unshift(this.place(place));
    for (const tag of tags) this.tag(...tag);
    for (const point of draft ? pairs(draft.points) : []) {
      const [cx, cy] = this.toScreen(point);
      add(this.svg, "circle", { cx, cy, r: 10, class: "grip", fill: "#fff", stroke: INK[draft.kind], "stroke-width": 4 });
    }
  }

  rectangle([x, y, w, h]) {
    const [[x1, y1], [x2, y2]] = [[x, y], [x + w, y + h]].map((point) => this.toScreen(point));
    return { x: Math.min(x1, x2), y: Math.min(y1, y2), width: Math.abs(x2 - x1), height: Math.abs(y2 - y1) };
  }

  shape(tag, attributes, stroke, dashes = "none") {
    return add(this.svg, tag, { fill: "none", "stroke-width": 2, ...attributes, stroke, "stroke-dasharray": dashes });
  }

  // Draws a line with its forward arrow, or a zone, and returns its tag.
  place({ kind, name, points, note = "", lit }) {
    const corners = pairs(points).map((point) => this.toScreen(point)), colour = lit ? "#fff" : INK[kind];
    const text = (name.length > 20 ? `${name.slice(0, 19)}…` : name) + note;
    const [x, y] = corners.reduce((best, next) => (next[1] + next[0] / 1e4 < best[1] + best[0] / 1e4 ? next : best));
    if (kind === "zone") {
      this.shape("polygon", { points: corners.join(" "), class: kind, fill: `${INK.zone}1c`, "fill-rule": "evenodd" }, colour);
      return [text, x + 12, y + 3, colour];
    }
    const [dx, dy] = this.forwardOf(points), [cx, cy] = [0, 1].map((n) => (corners[0][n] + corners[1][n]) / 2);
    const at = (along, across) => [cx + along * dx - across * dy, cy + along * dy + across * dx];
    const d = `M${corners[0]}L${corners[1]}M${at(0, 0)}L${at(26, 0)}M${at(17, -7)}L${at(26, 0)}L${at(17, 7)}`;
    this.shape("path", { d, "stroke-width": 6, "stroke-linecap": "round" }, "#0d1117");
    this.shape("path", { d, class: kind, "stroke-width": 3, "stroke-linecap": "round" }, colour);
    return [text, x + 12, y + 3, colour];
  }

  // A tag stays inside the picture, and moves up a little, or else down, until it covers no other.
  tag(text, wantedX, wantedY, colour) {
    const { clientWidth, clientHeight } = this.stage, width = Math.min(widthOf(text) + 8, clientWidth), height = 17;
    const x = clamp(wantedX, 0, clientWidth - width);
    const rows = Array.from({ length: 24 }, (_, n) => clamp(wantedY + (height + 1) * (n < 3 ? -n : n - 2), 0, clientHeight - height));
    const y = rows.find((y) => !this.tags.some((t) => x < t.x + t.width && t.x < x + width && Math.abs(t.y - y) < height));
    if (y === undefined) return;
    this.tags.push({ x, y, width });
    if (Math.abs(y - wantedY) > height) this.shape("path", { d: `M${x + 1} ${y + height / 2}L${wantedX + 1} ${wantedY + height}`, "stroke-width": 1 }, colour);
    add(this.svg, "rect", { x, y, width, height, rx: 2, fill: colour, class: "tag" });
    add(this.svg, "text", { x: x + 4, y: y + 13 }, text);
  }
}

// A box is x, y, w, h, score, track id and class, and with a body its distance and the lines that draw it.
function described(box, kind = "box") {
  const [, , , , score, id, name, metres] = box;
  return { box, kind, text: [kind === "wrong" && "false", name, id !== null && `#${id}`, score.toFixed(2), metres && `${metres.toFixed(1)} m`].filter(Boolean).join(" ") };
}

// A line's or a zone's name and figures. `update` takes the place again, with the scene if it has a view.
function placeCard(parent) {
  const card = add(parent, "div", { class: "place" }), head = add(card, "div", { class: "spread" });
  const title = add(head, "h3"), row = add(card, "div", { class: "figures" });
  function update(place, scene) {
    const arrows = place.kind === "line" && scene.content ? scene.arrowsOf(place.points) : ["", ""];
    const dwell = place.mean_dwell_s === null ? "–" : `${place.mean_dwell_s} s`;
    const figures = place.kind === "line"
      ? ["forward", "backward"].map((way, n) => [way, `${arrows[n]} ${whole(place[way])}`])
      : [["inside now", whole(place.occupancy)], ["visits", whole(place.visits)], ["mean stay", dwell]];
    title.textContent = place.name;
    for (const name of ["name", "forward", "backward", "occupancy"]) if (name in place) card.dataset[name] = place[name];
    row.replaceChildren();
    for (const [name, value] of figures) {
      const figure = add(row, "div", { class: name });
      add(figure, "b", {}, value);
      add(figure, "span", { class: "quiet" }, name);
    }
  }
  return { card, head, update };
}
