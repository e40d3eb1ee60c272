// Draws the JSON that html.cpp writes. Text from a model is only ever set as textContent.
(() => {
  "use strict";
  const WIDTH = 196, HEIGHT = 46, GAP = 26, CHARACTERS = 30;
  const BAND = 120;  // Dagre takes quadratic time and recurses deeply, so it gets a band at a time.
  const REACH = 60;  // An arrow that passes more boxes than this is not routed around them.

  const $ = (id) => document.getElementById(id);
  const { title, measure, unit, boxes, rows, facts, notes } = JSON.parse($("data").textContent);
  const canvas = $("canvas");
  const edges = boxes.flatMap((box, to) => box.sources.map((from) => ({ from, to })));

  function add(parent, tag, text = "", attributes = {}) {
    const element = document.createElementNS(parent.namespaceURI, tag);
    element.textContent = text;
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return parent.appendChild(element);
  }

  function scaled(value, base, names) {
    const power = Math.floor(Math.log(value) / Math.log(base) + 1e-9);
    const index = Math.max(0, Math.min(names.length - 1, power));
    return `${Number((value / base ** index).toPrecision(3))} ${names[index]}`.trim();
  }
  const FORMATS = {
    count: (value) => (value < 1e5 ? String(value) : scaled(value, 1000, ["", "k", "M", "G", "T"])),
    bytes: (value) => scaled(value, 1000, ["B", "kB", "MB", "GB"]),
    seconds: (value) => scaled(value * 1e6, 1000, ["\u00b5s", "ms", "s"]),
    error: (value) => `${Number((value * 100).toPrecision(3))}%`,
  };
  const format = (value, kind = unit) => (value === null ? "not finite" : FORMATS[kind](value));

  // Names differ most at their ends.
  const tail = (text, most) => (text.length > most ? `\u2026${text.slice(1 - most)}` : text);
  const head = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}\u2026` : text);

  // The end of the band that starts here: where the fewest arrows cross.
  function endOfBand(start) {
    if (boxes.length - start <= BAND) return boxes.length;
    let best = { count: Infinity };
    for (let end = start + BAND / 2; end <= start + BAND; ++end) {
      const count = edges.filter(({ from, to }) => from < end && to >= end).length;
      if (count <= best.count) best = { end, count };
    }
    return best.end;
  }

  function layOut() {
    for (let start = 0, end, top = 0; start < boxes.length; start = end) {
      end = endOfBand(start);
      const graph = new dagre.graphlib.Graph().setGraph({ nodesep: 18, ranksep: GAP, edgesep: 14 });
      for (let i = start; i < end; ++i) graph.setNode(i, { width: WIDTH, height: HEIGHT });
      const isRouted = ({ from, to }) => graph.hasNode(from) && graph.hasNode(to) &&
        (to - from <= REACH || boxes[to].sources.length === 1);
      const routed = edges.filter(isRouted);
      for (const { from, to } of routed) graph.setEdge(from, to, {});
      dagre.layout(graph);

      const above = Math.max(-1, ...boxes[start].sources.filter((from) => from < start));
      const left = (boxes[above]?.x ?? 0) - graph.node(start).x;
      const moved = ({ x, y }) => ({ x: x + left, y: y + top });
      for (let i = start; i < end; ++i) Object.assign(boxes[i], moved(graph.node(i)));
      for (const edge of routed) {
        edge.bends = graph.edge(edge.from, edge.to).points.slice(1, -1).map(moved);
      }
      top += graph.graph().height + GAP;
    }
  }

  function drawEdge(edge) {
    const [from, to] = [boxes[edge.from], boxes[edge.to]];
    const toward = (box, other) => box.x + Math.max(-70, Math.min(70, (other.x - box.x) / 2));
    const bends = edge.bends ?? [];
    const points = [
      { x: toward(from, bends[0] ?? to), y: from.y + HEIGHT / 2 },
      ...bends,
      { x: toward(to, bends.at(-1) ?? from), y: to.y - HEIGHT / 2 },
    ];
    const curves = points.slice(1, -1).map(({ x, y }, i) =>
      `Q${x} ${y} ${(x + points[i + 2].x) / 2} ${(y + points[i + 2].y) / 2}`);
    const [first, last] = [points[0], points.at(-1)];
    edge.element = add($("edges"), "path", "", {
      d: `M${first.x} ${first.y}${curves.join("")}L${last.x} ${last.y}`,
      class: !edge.bends && last.y - first.y > 4 * GAP ? "far" : "",
    });
  }

  function drawBox(box, index, most) {
    const value = box.rows.reduce((sum, row) => sum + (row.value ?? most), 0);
    box.element = add($("boxes"), "g", "", {
      transform: `translate(${box.x} ${box.y})`,
      class: box.kind + (box.rows.some((row) => row.mark) ? " marked" : ""),
    });
    box.element.style.setProperty("--heat", `${100 * Math.min(1, value / most)}%`);
    const rx = box.kind === "input" || box.kind === "output" ? HEIGHT / 2 : 5;
    add(box.element, "rect", "", { x: -WIDTH / 2, y: -HEIGHT / 2, width: WIDTH, height: HEIGHT, rx });
    const own = box.rows.some((row) => row.boxes[0] === index && row.value);
    const amount = own ? ` \u00b7 ${format(value)}` : "";
    const lines = [
      head(box.op.split(",")[0], CHARACTERS - amount.length) + amount,
      tail(box.name, CHARACTERS),
      head(box.type, CHARACTERS),
    ];
    lines.forEach((line, i) => add(box.element, "text", line, { y: 13 * i - 9 }));
    box.element.addEventListener("click", () => choose([index], box.rows));
  }

  function drawRow(row, most, total) {
    row.element = add($("rows"), "tr", "", { tabindex: 0, class: row.mark === "blocker" ? "blocker" : "" });
    const cell = add(row.element, "td");
    const others = row.boxes.length > 1 ? ` +${row.boxes.length - 1}` : "";
    add(cell, "div", tail(row.name, 38 - others.length) + others, { title: row.name });
    add(cell, "small", row.detail, { title: row.detail });
    const amount = add(row.element, "td");
    amount.style.setProperty("--bar", `${100 * (row.value ?? most) / most}%`);
    add(amount, "div", row.value === 0 ? "" : format(row.value));
    const share = unit !== "error" && row.value ? `${(100 * row.value / total).toFixed(1)}%` : "";
    add(amount, "small", `${row.mark} ${share}`.trim());
    const find = () => {
      choose(row.boxes, [row]);
      if (row.boxes.length) centre(boxes[row.boxes[0]], Math.max(view.scale, 1));
    };
    row.element.addEventListener("click", find);
    row.element.addEventListener("keydown", (event) => event.key === "Enter" && find());
  }

  function choose(indices, chosenRows) {
    for (const element of document.querySelectorAll(".chosen")) element.classList.remove("chosen");
    const chosen = indices.map((index) => boxes[index]);
    const touching = edges.filter(({ from, to }) => indices.includes(from) || indices.includes(to));
    for (const { element } of [...chosen, ...touching, ...chosenRows]) element.classList.add("chosen");
    chosenRows[0]?.element.scrollIntoView({ block: "nearest" });
    const lines = [
      ...chosen.flatMap((box) => [box.name, `${box.op}  ${box.type}`]),
      ...chosenRows.flatMap((row) => [row.detail, row.value === 0 ? "" : `${measure}: ${format(row.value)}`]),
    ];
    $("details").replaceChildren();
    for (const line of new Set(lines)) add($("details"), "div", line);
    $("details").hidden = false;
  }

  const view = { x: 0, y: 0, scale: 1 };
  function show(change) {
    Object.assign(view, change);
    $("scene").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
    canvas.classList.toggle("distant", view.scale < 0.3);
  }
  function centre({ x, y }, scale) {
    show({ x: canvas.clientWidth / 2 - x * scale, y: canvas.clientHeight / 2 - y * scale, scale });
  }
  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const scale = Math.max(0.002, Math.min(4, view.scale * factor));
    const ratio = scale / view.scale;
    show({ x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio, scale });
  }
  function fit() {
    const { x, y, width, height } = $("scene").getBBox();
    const scale = Math.min(1, canvas.clientWidth / (width + 40), canvas.clientHeight / (height + 40));
    centre({ x: x + width / 2, y: y + height / 2 }, scale);
  }

  function listen() {
    canvas.addEventListener("pointermove", (event) => {
      if (event.buttons !== 1 || !(event.movementX || event.movementY)) return;
      canvas.setPointerCapture(event.pointerId);  // Only now, so that a click reaches its box.
      show({ x: view.x + event.movementX, y: view.y + event.movementY });
    });
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const { left, top } = canvas.getBoundingClientRect();
      if (event.ctrlKey || event.metaKey) {  // A pinch comes as this too.
        zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
      } else {
        show({ x: view.x - event.deltaX, y: view.y - event.deltaY });
      }
    }, { passive: false });
    $("closer").addEventListener("click", () => zoom(1.5));
    $("farther").addEventListener("click", () => zoom(1 / 1.5));
    $("fit").addEventListener("click", fit);
    $("filter").addEventListener("input", ({ target }) => {
      for (const row of rows) {
        const words = [row.name, row.detail, row.mark, ...row.boxes.map((i) => boxes[i].name + boxes[i].op)];
        row.element.hidden = !words.join(" ").toLowerCase().includes(target.value.toLowerCase());
      }
    });
  }

  document.title = $("title").textContent = title.split("/").at(-1) || title;
  $("measure").textContent = measure;
  for (const [name, value, kind] of facts) {
    add($("facts"), "dt", name);
    add($("facts"), "dd", format(value, kind));
  }
  for (const note of notes) add($("notes"), "li", note);

  const rank = (row) => (row.mark === "blocker" || row.value === null ? Number.MAX_VALUE : row.value);
  rows.sort((a, b) => rank(b) - rank(a));
  const most = rows.reduce((largest, row) => Math.max(largest, row.value), Number.MIN_VALUE);
  const total = rows.reduce((sum, row) => sum + row.value, 0);
  for (const box of boxes) box.rows = [];
  for (const row of rows) {
    for (const index of row.boxes) boxes[index].rows.push(row);
    drawRow(row, most, total);
  }
  layOut();
  edges.forEach(drawEdge);
  boxes.forEach((box, index) => drawBox(box, index, most));
  listen();
  fit();
  if (view.scale < 0.6) {  // Too small to read, so start at the top.
    centre(boxes[0], 0.9);
    show({ y: 24 });
  }
})();
