// Every control is added here, so that the page has none that is dead without scripts.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
const button = (textContent, ariaLabel, onclick) =>
  made("button", { type: "button", textContent, ariaLabel, onclick });

function tools(...controls) {
  const box = made("span", { className: "tools" });
  box.append(...controls);
  return box;
}

// Folding

const folds = all("details");
const unfold = button("Open all", null, () => {
  const open = folds.some((fold) => !fold.open);
  for (const fold of folds) fold.open = open;
});
document.addEventListener("toggle", () => {
  unfold.textContent = folds.some((fold) => !fold.open) ? "Open all" : "Fold all";
}, true);
document.querySelector("nav").append(tools(unfold));
for (const link of all("nav a")) {
  link.onclick = () => void (document.querySelector(link.hash).closest("details").open = true);
}
let folded = [];
addEventListener("beforeprint", () => {
  folded = folds.filter((fold) => !fold.open);
  for (const fold of folded) fold.open = true;
});
addEventListener("afterprint", () => folded.forEach((fold) => (fold.open = false)));

// Saving figures

const DPI = 300;

function standalone(svg) {
  const copy = svg.cloneNode(true), { width, height } = svg.viewBox.baseVal;
  copy.setAttribute("version", "1.1");
  copy.setAttribute("width", `${width.toFixed(1)}pt`);
  copy.setAttribute("height", `${height.toFixed(1)}pt`);
  copy.removeAttribute("role");
  copy.removeAttribute("aria-label");
  return `<?xml version="1.0" encoding="utf-8"?>\n${new XMLSerializer().serializeToString(copy)}`;
}

// A canvas does not record its resolution. PNG keeps that in a pHYs chunk, after the header.
function resolutionChunk() {
  const chunk = new Uint8Array(21), view = new DataView(chunk.buffer);
  view.setUint32(0, 9);
  chunk.set(new TextEncoder().encode("pHYs"), 4);
  for (const place of [8, 12]) view.setUint32(place, Math.round(DPI / 0.0254));
  chunk[16] = 1;
  let crc = ~0;
  for (const byte of chunk.subarray(4, 17)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  view.setUint32(17, ~crc);
  return chunk;
}

async function png(svg) {
  const image = made("img", { src: `data:image/svg+xml,${encodeURIComponent(standalone(svg))}` });
  await image.decode();
  const box = svg.viewBox.baseVal;
  const [width, height] = [box.width, box.height].map((points) => Math.round((points * DPI) / 72));
  const canvas = made("canvas", { width, height }), pen = canvas.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, width, height);
  pen.drawImage(image, 0, 0, width, height);
  const plain = await new Promise((done) => canvas.toBlob(done)), header = 33;
  return [plain.slice(0, header), resolutionChunk(), plain.slice(header)];
}

function save(name, type, parts) {
  made("a", { download: name, href: URL.createObjectURL(new Blob(parts, { type })) }).click();
}

for (const figure of all("figure")) {
  const svg = figure.querySelector("svg"), name = figure.id, spoken = name.replace("-", " ");
  figure.querySelector("figcaption").append(" ", tools(
    button("SVG", `Save ${spoken} as SVG`, () => save(`${name}.svg`, "image/svg+xml", [standalone(svg)])),
    button("PNG", `Save ${spoken} as PNG`, async () => save(`${name}.png`, "image/png", await png(svg))),
  ));
}

// Pointing at rows

const REACH = 7, MOST_NAMED = 5;
const tip = document.getElementById("tip"), tips = JSON.parse(document.getElementById("tips").text);

function rowsAt(svg, points, { clientX, clientY, pointerType }) {
  const place = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
  const near = points
    .map(([x, y, row]) => [Math.hypot(x - place.x, y - place.y), row])
    .filter(([gap]) => gap < (pointerType === "touch" ? 2 * REACH : REACH))
    .sort((a, b) => a[0] - b[0]);
  // Points pile up, above all at the margin, so those that touch the nearest are named too.
  return near.filter(([gap]) => gap < near[0][0] + 1.5).map(([, row]) => row);
}

for (const drawing of all("[data-points]")) {
  const svg = drawing.querySelector("svg"), points = JSON.parse(drawing.dataset.points);
  svg.onpointermove = svg.onpointerdown = (event) => {
    const lines = rowsAt(svg, points, event).map((row) => tips[row]), { clientX: x, clientY: y } = event;
    if (lines.length > MOST_NAMED + 1) lines.splice(MOST_NAMED, Infinity, `and ${lines.length - MOST_NAMED} more`);
    tip.textContent = lines.join("\n");
    tip.hidden = !lines.length;
    drawing.classList.toggle("pointing", !tip.hidden);
    tip.style.left = `${Math.max(4, Math.min(x + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${y > tip.offsetHeight + 14 ? y - tip.offsetHeight - 10 : y + 18}px`;
  };
  svg.onpointerleave = ({ pointerType }) => void (tip.hidden ||= pointerType !== "touch");
  svg.onclick = (event) => {
    const line = document.querySelector(`tr[data-row="${rowsAt(svg, points, event)[0]}"]`);
    if (!line || event.pointerType === "touch") return;
    for (const other of all(".chosen")) other.classList.remove("chosen");
    line.classList.add("chosen");
    line.hidden = false;
    line.closest("details").open = true;
    line.scrollIntoView({ block: "center" });
  };
}
addEventListener("touchmove", () => (tip.hidden = true));
addEventListener("wheel", () => (tip.hidden = true));

// Copying tables

// A word processor reads no style sheet, so the rules and the alignment go into the cells.
function forPaper(table) {
  const copy = made("table", { cellSpacing: 0, cellPadding: 3 }), rule = "1px solid #000";
  copy.style.borderCollapse = "collapse";
  const lines = [...table.rows].filter((line) => !line.hidden), headings = table.tHead.rows.length;
  lines.forEach((line, i) => {
    const row = (i < headings ? copy.createTHead() : copy.tBodies[0] ?? copy.createTBody()).insertRow();
    for (const { tagName, textContent, colSpan, rowSpan, classList } of line.cells) {
      const align = classList.contains("span") ? "center" : classList.contains("text") ? "left" : "right";
      const cell = row.appendChild(made(tagName, { textContent, align }));
      if (colSpan * rowSpan > 1) Object.assign(cell, { colSpan, rowSpan });
      cell.style.padding = "2px 6px";
      if (i === 0) cell.style.borderTop = rule;
      if (i < headings || i === lines.length - 1) cell.style.borderBottom = rule;
      // Excel's own mark for a cell that is text, whatever it looks like.
      if (inert(textContent) !== textContent) cell.setAttribute("style", `${cell.style.cssText} mso-number-format: "\\@"`);
    }
  });
  return copy;
}

// A spreadsheet would run a pasted name such as =1+1.
const inert = (text) => (/^\s*[=+\-@]/.test(text) && !/^[+-]?[\d.,]+(e[+-]\d+)?$/.test(text) ? `'${text}` : text);

function tabbed(table) {
  const grid = [...table.rows].map(() => []);
  [...table.rows].forEach((line, i) => {
    for (const cell of line.cells) {
      let j = 0;
      while (j in grid[i]) j++;
      for (let down = 0; down < cell.rowSpan; down++) {
        for (let across = 0; across < cell.colSpan; across++) {
          grid[i + down][j + across] = down ? "" : inert(cell.textContent);
        }
      }
    }
  });
  return grid.map((cells) => cells.join("\t")).join("\n");
}

function copyTable(box) {
  const tables = all("table", box).map(forPaper), html = made("div");
  const [title, note] = [".caption span", ".note"].map((part) => box.querySelector(part)?.textContent ?? "");
  html.append(made("p", { textContent: title }));
  for (const table of tables) html.append(table, made("p", { textContent: table === tables.at(-1) ? note : "" }));
  document.addEventListener("copy", (event) => {
    event.clipboardData.setData("text/html", `<meta charset="utf-8">${html.innerHTML}`);
    event.clipboardData.setData("text/plain", tables.map(tabbed).join("\n\n"));
    event.preventDefault();
  }, { once: true });
  return document.execCommand("copy"); // navigator.clipboard is missing from pages served without TLS.
}

for (const box of all(".table")) {
  const copy = button("Copy", `Copy ${box.id.replace("-", " ")}`, () => {
    copy.textContent = copyTable(box) ? "Copied" : "Not copied";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  });
  box.querySelector(".caption").append(tools(copy));
}

// Sorting and filtering

const collator = new Intl.Collator("en", { numeric: true });
const number = (text) => (text.startsWith("<") ? 0 : Number(text.replaceAll(",", "").replace("inf", "Infinity")));

function sort(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1, body = table.tBodies[0];
  for (const other of all("th", table)) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = heading.classList.contains("text") ? collator.compare : (a, b) => number(a) - number(b) || 0;
  const keyed = [...body.rows].map((line) => [line.cells[heading.dataset.column].textContent, line]);
  keyed.sort(([a], [b]) => !a - !b || sign * compare(a, b));
  body.append(...keyed.map(([, line]) => line));
}

for (const box of all(".listing")) {
  const table = box.querySelector("table"), lines = [...table.tBodies[0].rows];
  for (const heading of all("th[data-column]", table)) {
    heading.tabIndex = 0;
    heading.title = "Sort by this column";
    heading.onclick = () => sort(table, heading);
    heading.onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      sort(table, heading);
    };
  }
  const filter = made("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const count = made("output");
  filter.oninput = () => {
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const line of lines) {
      const text = [...line.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      line.hidden = !words.every((word) => text.includes(word));
    }
    const shown = lines.filter((line) => !line.hidden).length;
    count.value = filter.value ? `${shown} of ${lines.length} rows match “${filter.value}”` : "";
  };
  box.querySelector(".tools").prepend(filter);
  box.querySelector(".caption").append(count);
}
