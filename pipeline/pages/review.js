"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const PAGE = 100;
const verdicts = new Map(data.classes.map((row) => [row.label, row.verdict]));
data.samples.forEach((sample, index) => (sample.picture = data.pictures[index]));

// One stored item for each decision, so that two open tabs cannot overwrite each other.
const prefix = `lesionforge ${data.generator} `;
const decisions = new Map();
let listed = [];
let current = 0;

function loadDecisions() {
  for (const row of data.applied) decisions.set(`${row.scope} ${row.name}`, row.decision);
  withStorage(() => {
    for (const [key, decision] of Object.entries(localStorage)) {
      if (key.startsWith(prefix)) decisions.set(key.slice(prefix.length), decision);
    }
  });
}

function withStorage(action) {
  try {
    action();
  } catch {
    $("no-storage").hidden = false;
  }
}

const decisionOn = (scope, name) => decisions.get(`${scope} ${name}`) ?? "auto";

function decide(scope, name, decision) {
  decisions.set(`${scope} ${name}`, decision);
  withStorage(() => localStorage.setItem(`${prefix}${scope} ${name}`, decision));
}

function classKept(label) {
  const decision = decisionOn("class", label);
  return (decision === "auto" ? verdicts.get(label) : decision) === "keep";
}

function isKept(sample) {
  const decision = decisionOn("sample", sample.image_id);
  return decision === "auto" ? sample.picked && classKept(sample.label) : decision === "keep";
}

function describeState(sample) {
  if (decisionOn("sample", sample.image_id) !== "auto") {
    return isKept(sample) ? "kept by you" : "rejected by you";
  }
  if (isKept(sample)) return "kept";
  if (sample.problem === "copy") return "possible copy";
  return sample.problem || (sample.picked ? "class rejected" : "not picked");
}

function showChoice(element, scope, name) {
  for (const button of element.querySelectorAll("[data-decision]")) {
    const pressed = decisionOn(scope, name) === button.dataset.decision;
    button.setAttribute("aria-pressed", pressed);
    button.onclick = () => {
      decide(scope, name, pressed ? "auto" : button.dataset.decision);
      show();
    };
  }
}

function card(position) {
  const sample = listed[position];
  const element = $("card").content.firstElementChild.cloneNode(true);
  const part = (name) => element.querySelector(`.${name}`);
  const percent = (share) => `${Math.round(100 * share)}%`;
  element.dataset.id = sample.image_id;
  element.classList.toggle("rejected", !isKept(sample));
  element.classList.toggle("current", position === current);
  part("sample").src = sample.picture;
  part("real").src = data.real[sample.nearest_row];
  // Turned to match the sample, so that a flipped copy looks like one.
  const flip = ["1, 1", "-1, -1", "-1, 1", "1, -1"][sample.orientation % 4];
  part("real").style.transform = `scale(${flip}) ${sample.orientation < 4 ? "" : "matrix(0, 1, 1, 0, 0, 0)"}`;
  part("label").textContent = sample.label;
  part("state").textContent = describeState(sample);
  part("state").classList.add(isKept(sample) ? "good" : "bad");
  part("scores").textContent =
    `class ${percent(sample.class_probability)} · realism ${percent(sample.realism)} · ` +
    `gap ${sample.copy_distance.toFixed(2)}`;
  element.addEventListener("click", () => (current = position), true);
  part("pair").onclick = enlarge;
  showChoice(element, "sample", sample.image_id);
  return element;
}

function show() {
  data.classes.forEach(({ label }, index) => {
    const row = $("classes").tBodies[0].rows[index];
    const kept = data.samples.filter((sample) => sample.label === label && isKept(sample));
    row.querySelector(".count").textContent = kept.length;
    showChoice(row, "class", label);
  });
  const first = current - (current % PAGE);
  const page = listed.slice(first, first + PAGE);
  $("grid").replaceChildren(...page.map((_, index) => card(first + index)));
  $("position").textContent = page.length ? `${first + 1}–${first + page.length} of ${listed.length}` : "none";
  $("previous").disabled = first === 0;
  $("next").disabled = first + PAGE >= listed.length;
  $("save").textContent = `Save decisions (${[...decisions.values()].filter((d) => d !== "auto").length})`;
  if ($("large").open) {
    const sample = listed[current];
    $("large").firstElementChild.replaceChildren(card(current));
    $("large-note").textContent =
      `Left: ${sample.image_id}. Right: the real ${sample.nearest_image_id} (${sample.nearest_label}). ` +
      "Class: the judge's probability for it. Realism: the share of real images that look stranger. " +
      "Gap: distance from the real image, which is turned to match; below 1 it may be a copy.";
  }
}

function list() {
  const wanted = {
    all: () => true,
    kept: isKept,
    rejected: (sample) => !isKept(sample),
    decided: (sample) => decisionOn("sample", sample.image_id) !== "auto",
    copy: (sample) => sample.copy_distance < 1,
  }[$("show").value];
  const [label, order] = [$("label").value, $("order").value];
  listed = data.samples.filter((sample) => (!label || sample.label === label) && wanted(sample));
  const [sign, score] = [order[0] === "-" ? -1 : 1, order.slice(1)];
  if (order) listed.sort((a, b) => sign * (a[score] - b[score]));
  current = 0;
  show();
}

function moveTo(position) {
  current = Math.max(0, Math.min(listed.length - 1, position));
  show();
  $("grid").querySelector(".current")?.scrollIntoView({ block: "nearest" });
}

function enlarge() {
  if (!$("large").open) $("large").showModal();
  show();
}

function save() {
  // A leading apostrophe keeps a spreadsheet from running a class name as a formula.
  const cell = (text) => `"${text.replace(/^'*[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  const rows = [...decisions].map(([key, decision]) => {
    const gap = key.indexOf(" ");
    return [data.generator, key.slice(0, gap), key.slice(gap + 1), decision].map(cell).join(",");
  });
  const text = ["\ufeffgenerator,scope,name,decision", ...rows, ""].join("\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "decisions.csv";
  link.click();
}

document.addEventListener("keydown", (event) => {
  const sample = listed[current];
  if (!sample || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const decision = { k: "keep", r: "reject", u: "auto" }[event.key.toLowerCase()];
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (decision) {
    if (event.shiftKey) decide("class", sample.label, decision);
    else decide("sample", sample.image_id, decision);
    moveTo(current + (event.shiftKey || decision === "auto" ? 0 : 1));
  } else if (step) moveTo(current + step);
  else if (event.key === "Enter" && event.target === document.body) enlarge();
  else return;
  event.preventDefault();
});
for (const id of ["label", "show", "order"]) {
  $(id).onchange = () => {
    $(id).blur();
    list();
  };
}
$("previous").onclick = () => moveTo(current - (current % PAGE) - PAGE);
$("next").onclick = () => moveTo(current - (current % PAGE) + PAGE);
$("save").onclick = save;
window.addEventListener("storage", () => {
  loadDecisions();
  show();
});
loadDecisions();
list();
