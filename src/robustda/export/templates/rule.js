// A discriminant rule, written by robustda {{ version }}. It needs no library.
//
// A row is an object with a value for each of `columns`: a number, a level, or null for a blank.
//   predictProba(row)  {class: probability}
//   predict(row)       the class, as the rule's costs or threshold decide
//   explain(row)       [{column, logOdds}], what each adds for that class against the next likeliest
// Each throws an Error that says why, if the row cannot be scored.

const about = {{ about }};

export const classes = about.classes;
export const columns = about.columns.map(({ name, levels, date, range }) => ({ name, levels, date, range }));

export function predictProba(row) {
  const { chances } = scored(row);
  return Object.fromEntries(about.names.map((name, k) => [name, chances[k]]));
}

export function predict(row) {
  return classes[scored(row).predicted[0]];
}

// A column is credited with what the log odds lose as it moves to each of the two classes' centres.
// With very many columns, it gives up after that many milliseconds and returns null.
export function explain(row, patience = Infinity) {
  const { scores, predicted: [best], typed, values, blank } = scored(row), start = Date.now();
  const next = scores.reduce((a, score, k) => (k !== best && (a < 0 || score > scores[a]) ? k : a), -1);
  const credits = [];
  for (const [j, column] of about.used.entries()) {
    if (Date.now() - start > patience) return null;
    const moved = [best, next].map((k) => {
      const cells = values.map((value, i) => (about.owners[i] === j ? about.centres[k][i] : value));
      const other = score(typed.numbers, typed.states, cells, blank).scores;
      return other[best] - other[next];
    });
    credits.push({ column, logOdds: scores[best] - scores[next] - (moved[0] + moved[1]) / 2 });
  }
  return credits;
}

function scored(row) {
  const cells = about.columns.map((column) => read(column, row));
  const typed = { numbers: cells.map((cell) => cell ?? 0), states: cells.map((cell) => +(cell === null)) };
  const { values, blank } = transform(typed.numbers, typed.states);
  const found = score(typed.numbers, typed.states, values, blank);
  const reason = about.reasons[found.refusal[0]];
  if (reason) throw new Error(reason);
  return { ...found, typed, values, blank };
}

// A number, a level's number, or null for a blank or an unknown level.
function read({ name, exact, lower, date }, row) {
  if (!Object.hasOwn(row, name)) throw new Error(`${name} is absent: give null for a blank`);
  let cell = row[name];
  if (cell === null || cell === undefined || Number.isNaN(cell)) return null;
  if (exact) {
    const find = (pairs, text) => pairs.find(([own]) => own === text)?.[1];
    const tidy = String(cell).normalize("NFC").replace(/\s+/g, " ").trim();
    const folded = tidy.toLowerCase();
    return find(exact, String(cell)) ?? find(exact, tidy) ?? find(lower, folded) ?? find(lower, folded.replace(/\.$/, "")) ?? null;
  }
  if (date && (cell instanceof Date || /^\d{4}-\d\d-\d\d$/.test(cell))) cell = new Date(cell) / 864e5;
  if (typeof cell === "string" && !cell.trim()) return null;
  const numeric = typeof cell === "string" ? /^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*$/i.test(cell) : typeof cell !== "object";
  if (!numeric || Number.isNaN(Number(cell))) throw new Error(`${name} is not a ${date ? "date" : "number"}`);
  return Math.max(-{{ huge }}, Math.min(Number(cell), {{ huge }}));
}

// Arithmetic on arrays, in which one of length 1 goes with any other.
const each = (work) => (...parts) => {
  const [a, b = a, c = a] = parts, found = new Array(Math.max(a.length, b.length, c.length));
  for (let i = 0; i < found.length; i++) found[i] = +work(a[i % a.length], b[i % b.length], c[i % c.length]);
  return found;
};
const dot = (a, b) => a.reduce((total, value, i) => total + value * b[i], 0);
const middle = (values) => {
  const sorted = Float64Array.from(values).sort(), n = sorted.length;
  return (sorted[(n - 1) >> 1] + sorted[n >> 1]) / 2;
};
const f = {
  add: each((a, b) => a + b),
  subtract: each((a, b) => a - b),
  multiply: each((a, b) => a * b),
  divide: each((a, b) => a / b),
  min: each((a, b) => Math.min(a, b)),
  max: each((a, b) => Math.max(a, b)),
  less: each((a, b) => a < b),
  equal: each((a, b) => a === b),
  and: each((a, b) => a && b),
  or: each((a, b) => a || b),
  not: each((a) => !a),
  abs: each(Math.abs),
  log: each(Math.log),
  exp: each(Math.exp),
  sqrt: each(Math.sqrt),
  // A side that was skipped is null, and is not chosen.
  where: (test, a, b) => each((t, x, y) => (t ? x : y))(test, a ?? b, b),
  middle: (...parts) => parts[0].map((_, i) => middle(parts.map((part) => part[i]))),
  sum: (a) => [a.reduce((total, value) => total + value, 0)],
  top: (a) => [a.reduce((most, value) => Math.max(most, value))],
  first: (a) => [a.findIndex(Boolean)],
  median: (a, among) => [middle(a.filter((_, i) => among[i]))],
  running: (a) => {
    let most = -Infinity;
    return a.map((value) => (most = Math.max(most, value)));
  },
  take: (a, places) => places.map((i) => a[i % a.length]),
  gather: (a, places) => places.map((i) => a[i]),
  join: (...parts) => parts.flat(),
  times: (a, matrix) => matrix.map((line) => dot(line, a)),
  lines: (a, knots, heights) => knots.map((x, i) => {
    const y = heights[i], k = x.findIndex((knot) => knot > a[i]);
    return k <= 0 ? y.at(k) : y[k - 1] + (y[k] - y[k - 1]) * (a[i] - x[k - 1]) / (x[k] - x[k - 1]);
  }),
  marginal: (unused, ...rest) => {
    const scatter = rest.pop(), pattern = unused.join("");
    if (scatter.pattern !== pattern) {
      const seen = unused.flatMap((no, j) => (no ? [] : [j]));
      Object.assign(scatter, { pattern }, scatter.lower ? dense(scatter, seen) : lowRank(scatter, seen));
    }
    return [...rest.map(scatter.length), scatter.volume];
  },
};

// Cholesky's factor of the matrix with these entries: its log determinant, and L^-1 of a vector.
function factored(size, entry) {
  const root = [];
  let volume = 0;
  const reduced = (values) => {
    const found = [];
    for (let j = 0; j < root.length; j++) found.push((values(j) - dot(found, root[j])) / root[j][j]);
    return found;
  };
  for (let i = 0; i < size; i++) {
    const line = reduced((j) => entry(i, j)), pivot = entry(i, i) - dot(line, line);
    root.push([...line, Math.sqrt(pivot)]);
    volume += Math.log(pivot);
  }
  return { root, volume, reduced };
}

// A covariance on the cells that are seen: its log determinant, and a gap's squared length.
function dense({ lower }, seen) {
  const { volume, reduced } = factored(seen.length, (i, j) => lower[seen[i]][seen[j]]);
  return { volume, length: (gap) => ((z) => dot(z, z))(reduced((j) => gap[seen[j]])) };
}

// The same for D + F'F, by Woodbury's identity.
function lowRank({ diagonal, factor }, seen) {
  const sizes = seen.map((j) => Math.sqrt(diagonal[j])), scaled = (line) => seen.map((j, i) => line[j] / sizes[i]);
  const lines = factor.map(scaled);
  const { root, volume, reduced } = factored(lines.length, (i, j) => (i === j) + dot(lines[i], lines[j]));
  const length = (gap) => {
    const rest = scaled(gap), along = reduced((i) => dot(lines[i], rest));
    for (let i = along.length - 1; i >= 0; i--) {
      along[i] /= root[i][i];
      for (let j = 0; j < i; j++) along[j] -= root[i][j] * along[i];
      lines[i].forEach((value, j) => { rest[j] -= value * along[i]; });
    }
    return dot(rest, rest) + dot(along, along);
  };
  return { volume: sizes.reduce((total, size) => total + 2 * Math.log(size), volume), length };
}

function transform(numbers, states) {
{{ transform }}
}

function score(numbers, states, values, blank) {
{{ score }}
}

const C = [
{{ constants }}
];
