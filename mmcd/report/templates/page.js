const MAX_MATCHES = 50;
const indexElement = document.getElementById("sample-index");
// `rows` starts with one row of cells for each sample, in the order of each array in `levels`.
const { rows, aliases, levels } = JSON.parse(indexElement.textContent);

function escapeCsv(text) {
  const isFormula = /^[=+\-@\t\r]/.test(text) && !/^-\d+$/.test(text);
  const cell = isFormula ? `'${text}` : text;
  return /[",\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

function downloadLabels(level) {
  const lines = levels[level].map((label, index) => `${escapeCsv(rows[index][0])},${label}\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["sample,community\n", ...lines], { type: "text/csv" }));
  link.download = `labels_${level}_communities.csv`;
  link.click();
}

// Case and punctuation are ignored, so that TCGA.OR.A5J1 finds TCGA-OR-A5J1.
function normaliseId(text) {
  return text.normalize("NFKC").toLowerCase().replace(/[\s._-]+/g, "-");
}

function findSamples(query) {
  const matches = [];
  rows.forEach((cells, index) => {
    const hits = [cells[0], ...(aliases[index] ?? [])].filter((id) => normaliseId(id).includes(query));
    const exact = hits.find((id) => normaliseId(id) === query);
    if (hits.length) matches.push({ cells, id: exact ?? hits[0], isExact: exact !== undefined });
  });
  return matches.sort((first, second) => second.isExact - first.isExact);
}

function createRow({ cells, id }) {
  const row = document.createElement("tr");
  const heading = row.appendChild(document.createElement("th"));
  heading.appendChild(document.createElement("span")).textContent =
    id === cells[0] ? id : `${cells[0]} (as ${id})`;
  for (const text of cells.slice(1)) Object.assign(row.insertCell(), { textContent: text, className: "wrap" });
  return row;
}

const figure = indexElement.nextElementSibling;
const initialRows = [...figure.querySelector("tbody").rows];
document.querySelector("input[type=search]").addEventListener("input", ({ target }) => {
  const query = normaliseId(target.value.trim());
  const matches = query ? findSamples(query) : [];
  const shownRows = query ? matches.slice(0, MAX_MATCHES).map(createRow) : initialRows;
  figure.querySelector("tbody").replaceChildren(...shownRows);
  figure.classList.toggle("filtered", Boolean(query));
  const limit = matches.length > MAX_MATCHES ? `; the first ${MAX_MATCHES} are shown` : "";
  document.querySelector("output").textContent = query && `${matches.length} found${limit}`;
});

for (const button of document.querySelectorAll("button[data-level]")) {
  button.addEventListener("click", () => downloadLabels(button.dataset.level));
}
for (const control of document.querySelectorAll(".control")) control.hidden = false;
