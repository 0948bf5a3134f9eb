// The page works without this script. It only hides, shows and copies; it never makes markup out of text.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const one = (selector, within = document) => within.querySelector(selector);
const folded = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f`*]/g, "").replace(/[‘’ʼ]/g, "'").replace(/[“”„]/g, '"').toLowerCase();
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const search = one("#search");

function pagedList(list) {
  const rows = [...one(".rows", list).children];
  const [more, type] = [".more", "select"].map((selector) => one(selector, list));
  const page = Number(list.dataset.page);
  const texts = new Map();
  let limit = page;
  let matching = rows;

  function textOf(row) {
    if (!texts.has(row)) texts.set(row, folded(row.textContent));
    return texts.get(row);
  }

  function draw() {
    const shown = new Set(matching.slice(0, limit));
    for (const row of rows) row.classList.toggle("off", !shown.has(row));
    const [noun, isFiltered] = [list.dataset.noun, matching.length < rows.length];
    one("[role=status]", list).textContent = matching.length
      ? `Showing ${shown.size.toLocaleString("en")} of ${counted(matching.length, isFiltered ? `matching ${noun}` : noun)}`
      : `No ${noun} matches`;
    more.hidden = shown.size === matching.length;
    more.parentElement.hidden = !isFiltered && rows.length <= page;
  }

  function filter() {
    const words = folded(search.value).split(/\s+/).filter(Boolean);
    const state = one("[name=state]:checked", list)?.value;
    matching = rows.filter(
      (row) =>
        (!state || row.dataset.states.split(" ").includes(state)) &&
        (!type?.value || row.dataset.type === type.value) &&
        words.every((word) => textOf(row).includes(word)),
    );
    if (state === "suspect") for (const box of all(".doubts", list)) box.checked = true;
    limit = page;
    draw();
  }

  one(".tools", list)?.addEventListener("input", filter);
  search.addEventListener("input", filter);
  more.addEventListener("click", () => {
    const next = matching[limit];
    limit += Math.max(50, Math.min(limit, 500));
    draw();
    one("summary", next).focus();
  });
  draw();
}

function budgetChart(chart) {
  const points = all(".point", chart);
  let current = points.length - 1;

  function choose(wanted) {
    points[current].classList.remove("on");
    current = Math.max(0, Math.min(points.length - 1, wanted));
    points[current].classList.add("on");
    for (const value of all("[data-reads]")) value.textContent = points[current].dataset[value.dataset.reads];
    chart.setAttribute("aria-valuenow", current + 1);
    chart.setAttribute("aria-valuetext", one(".legend").textContent.replace(/\s+/g, " "));
  }

  function point(event) {
    const box = one("svg", chart).getBoundingClientRect();
    choose(Math.round(((event.clientX - box.left) / box.width) * (points.length - 1)));
  }

  chart.addEventListener("pointermove", point);
  chart.addEventListener("pointerdown", point);
  chart.addEventListener("keydown", (event) => {
    const far = points.length;
    const by = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10, Home: -far, End: far }[event.key];
    if (!by) return;
    event.preventDefault();
    choose(current + by);
  });
  choose(current);
}

function fleetGraph(graph) {
  const about = one("#about");
  const key = about.textContent;

  function light(vertex) {
    graph.classList.toggle("lit", Boolean(vertex));
    about.textContent = vertex ? vertex.getAttribute("aria-label") : key;
    for (const edge of all(".edge", graph)) {
      edge.classList.toggle("on", [edge.dataset.a, edge.dataset.b].includes(vertex?.dataset.name));
    }
  }

  // A focus listener on an SVG element would make it a tab stop of its own.
  for (const name of ["pointerover", "focusin"]) {
    graph.parentElement.addEventListener(name, (event) => light(event.target.closest(".vertex")));
  }
  graph.parentElement.addEventListener("focusout", () => light(null));
}

async function copy(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.dataset.label = "Copied";
  } catch {
    getSelection().selectAllChildren(code); // The browser denied access to the clipboard, so the user copies.
    button.dataset.label = "Selected";
  }
  one("#said").textContent = `${button.dataset.label}: ${code.textContent}`;
  setTimeout(() => (button.dataset.label = "Copy"), 1500);
}

// A link leads to all of what it names, whatever was searched for before.
function follow(link) {
  const choice = all("[name=state]").find((input) => input.value === (link.dataset.show ?? ""));
  if (choice) choice.checked = true;
  for (const input of [search, ...all(".tools select")]) input.value = "";
  search.dispatchEvent(new Event("input"));
  const target = one(link.hash);
  if (!target?.matches(".row")) return;
  target.classList.remove("off");
  target.open = true;
}

function switchTheme() {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
  localStorage.theme = root.dataset.theme;
}

search.addEventListener("input", (event) => {
  document.body.classList.toggle("searching", Boolean(search.value.trim()));
  if (event.isTrusted) scrollTo(0, 0);
});
all(".list").forEach(pagedList);
all("#chart").forEach(budgetChart);
all("#graph").forEach(fleetGraph);
for (const cut of all(".scissors")) cut.parentElement.scrollTop = cut.offsetTop - cut.parentElement.clientHeight / 2;

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  else if (target.closest("#theme")) switchTheme();
  else if (target.closest("a")) follow(target.closest("a"));
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("[type=search]")) return;
  event.preventDefault();
  search.focus();
});
// This comes last, since a browser that blocks storage throws here.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
